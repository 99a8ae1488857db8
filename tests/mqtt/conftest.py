import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from tests.mqtt.home import RECORDS
from tests.support.mqtt import Embedded, Mosquitto, subscriber


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("hub.supervisor.MAX_WAIT", 0.25)
    monkeypatch.setattr("bridge.mqtt.client.MAX_WAIT", 0.2)


@pytest.fixture
async def mosquitto(tmp_path):
    async with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture(params=["mosquitto", "embedded"])
async def broker(request, tmp_path):
    async with Mosquitto(tmp_path) if request.param == "mosquitto" else Embedded() as broker:
        yield broker


@pytest.fixture
async def bus(broker):
    async with subscriber(broker.port) as bus:
        yield bus


@pytest.fixture
async def sim():
    async with LarnitechSimulator(RECORDS, travel=0.1) as sim:
        yield sim
