import pytest
from hypothesis import HealthCheck, settings

from adapters.larnitech.simulator import LarnitechSimulator
from tests.support.house import running_house
from tests.support.programs import WINDOWS_PYTHON
from tests.support.villa import RECORDS, tables

collect_ignore = [] if WINDOWS_PYTHON else ["windows"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
async def villa():
    async with LarnitechSimulator(RECORDS, travel=0.2) as sim:
        yield sim


@pytest.fixture
async def home(villa, tmp_path):
    """A hub on the villa, with writes on."""
    async with running_house(tmp_path, tables(villa)) as house:
        yield house
