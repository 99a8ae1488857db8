import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from tests.rules.home import RECORDS, Home
from tests.rules.virtual_home import VirtualHome
from tests.support.mail import MailServer
from tests.support.pushover import PushoverStandIn


@pytest.fixture
async def home(tmp_path):
    async with LarnitechSimulator(RECORDS) as sim, MailServer() as mail, PushoverStandIn() as phone:
        yield Home(tmp_path, sim, mail, phone)


@pytest.fixture
def virtual(tmp_path):
    return VirtualHome(tmp_path)
