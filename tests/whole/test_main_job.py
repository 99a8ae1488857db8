import asyncio
import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from adapters.indigo.simulator import IndigoSimulator, objects
from tests.support import qlc as show
from tests.support.house import running_house, spawned_house
from tests.support.mail import MailServer
from tests.support.mqtt import Mosquitto, subscriber
from tests.support.programs import WINDOWS_LINTEL, WINDOWS_PYTHON, eventually, need
from tests.support.pushover import PushoverStandIn
from tests.support.villa import (
    CEILING,
    LEAK,
    SPOTS,
    STRIP,
    addr,
    outcomes,
    tables,
)

PROJECT = Path(__file__).parents[2]
LIGHTS = {"mac.7", SPOTS, "stage.fixture-0"}


@pytest.fixture
async def platforms(villa, tmp_path):
    engine = show.rgb(0, "Wash", 1) + show.smoke(1, "Fogger", 10) + show.group(0, "Kitchen", [0, 1])
    async with (
        IndigoSimulator([objects.dimmer(7, "Pendant", "kitchen")]) as mac,
        show.running_qlc(tmp_path, engine) as stage,
    ):
        config = tables(villa, indigo={"mac": mac.table(writes="on")}, qlc={"stage": stage.table(writes="on")})
        yield mac, stage, config


@pytest.fixture
def installed(tmp_path):
    """The `lintel` of a wheel, in an environment of its own outside the checkout."""
    if WINDOWS_PYTHON:
        return WINDOWS_LINTEL
    uv, environment = need("uv", "pipx && pipx install uv"), tmp_path / "environment"
    subprocess.run([uv, "build", "-q", "--wheel", "--out-dir", tmp_path, PROJECT], check=True)
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, environment], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", environment, *tmp_path.glob("*.whl")], check=True)
    return [environment / "bin/lintel"]


def any_house(folder, config):
    return spawned_house(folder, config, command=WINDOWS_LINTEL) if WINDOWS_PYTHON else running_house(folder, config)


@pytest.mark.timeout(400)
async def test_three_platforms_in_and_mqtt_and_notifications_out(installed, platforms, villa, tmp_path):
    mac, stage, config = platforms
    async with Mosquitto(tmp_path) as broker, MailServer() as mail, PushoverStandIn() as phone:
        leak = {
            "name": "Leak",
            "when": "leak = true",
            "notify": ["phone", "mail"],
            "message": "Water at {name} in {area}",
        }
        config |= {"mqtt": broker.table(), "notify": {"phone": phone.table(), "mail": mail.table()}, "rules": [leak]}
        async with spawned_house(tmp_path, config, command=installed) as house, subscriber(broker.port) as bus:
            found = (await house.call("find_entities", query="kitchen lights"))["entities"]
            assert {each["id"] for each in found} == LIGHTS | {CEILING, STRIP}

            reply = await house.call("set_state", targets=sorted(LIGHTS), state={"brightness": 60})

            assert outcomes(reply) == dict.fromkeys(LIGHTS, "confirmed")
            await stage.shows(1, [153, 153, 153])
            assert (mac.objects[7]["brightness"], villa.status("1:2")["level"], stage.dmx(10)) == (60, 60, [0])
            for light in LIGHTS:
                topic = f"lintel/{light.replace('.', '/')}/state"
                await bus.sees(topic, {"brightness": 60})
                listening = [
                    need("mosquitto_sub", "mosquitto-clients"),
                    "-p",
                    str(broker.port),
                    "-t",
                    topic,
                    "-C",
                    "1",
                    "-W",
                    "10",
                ]
                heard = json.loads(await asyncio.to_thread(subprocess.check_output, listening))
                assert (heard["on"], heard["brightness"], heard["available"]) == (True, 60, True)

            villa.push(addr(LEAK), {"state": "leakage"})

            await eventually(lambda: mail.mails and phone.messages)
            assert "Water at Under Sink in" in mail.mails[0].body
            assert "Water at Under Sink in" in phone.messages[0]["message"]
            assert "overview" in str(await house.call("get_docs"))
            async with httpx2.AsyncClient(trust_env=False) as http:
                assert "<html" in (await http.get(house.url)).text


async def test_one_cue_list_drives_all_three_platforms(platforms, villa, tmp_path):
    mac, stage, config = platforms
    steps = [
        {"at": 0, "targets": sorted(LIGHTS), "state": {"brightness": 100}},
        {"at": "0:00.600", "targets": ["Wash"], "state": {"color": "blue"}},
        {"at": "1.2s", "targets": sorted(LIGHTS), "state": {"brightness": 20}},
    ]
    async with any_house(tmp_path, config) as house:
        await house.call("save_sequence", name="Show", steps=steps)
        await house.call("run_action", targets=["Show"])

        await stage.shows(1, [0, 0, 51])
        await eventually(lambda: (mac.objects[7]["brightness"], villa.status("1:2")["level"]) == (20, 20))
    assert [255, 255, 255] in stage.seen(1, 3)
    assert [0, 0, 255] in stage.seen(1, 3)
    assert [status["level"] for _, status in villa.writes] == [100, 20]


async def test_a_native_scene_started_twice_for_a_while_stops(tmp_path):
    async with (
        show.running_qlc(tmp_path, show.rgb(0, "Wash", 1) + show.scene(0, "Red", {0: [255, 0, 0]})) as stage,
        any_house(tmp_path, {"qlc": {"stage": stage.table(writes="on")}}) as house,
    ):
        await house.call("run_action", targets=["stage.function-0"], duration="1h")
        await stage.shows(1, [255, 0, 0])
        await house.call("run_action", targets=["stage.function-0"], duration=0.3)

        await stage.shows(1, [0, 0, 0])

        async def stopped():
            return (await house.state("stage.function-0"))["running"] is False

        await eventually(stopped)
