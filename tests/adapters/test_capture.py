"""A capture of each simulator, taken at the terminal, runs as the same house and tells nothing private."""

import asyncio
import json
import re
import shlex
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.indigo.adapter import IndigoAdapter
from adapters.indigo.simulator import IndigoSimulator, family_house
from adapters.indigo.simulator import objects as make
from adapters.larnitech.adapter import LarnitechAdapter
from adapters.larnitech.simulator import LarnitechSimulator
from bridge.cli.running import demo
from hub import capture
from hub.capture import Anonymiser, read_capture
from hub.errors import LintelError
from tests.cli.terminal import Terminal
from tests.indigo.homes import every_class
from tests.larnitech.samples import EVERY_TYPE, OFF, device
from tests.support.house import LINTEL, connect, running_house, write_config
from tests.support.programs import eventually, free_port

ADAPTERS = {"indigo": IndigoAdapter, "larnitech": LarnitechAdapter}
PRIVATE = (
    "LEAK",
    "192.0.2.7",
    "90417733",
    "4711",
    "51.5",
    "127.0.0.1",
    "simulated-",
    "00:1b:63",
    "4C45414B",
    "4711",
    "13.4049",
)


@asynccontextmanager
async def indigo():
    states = {
        "host": "LEAK", "serialNumber": 90417733, "lastCaller": "me@LEAK.example", "latitude": 51.5, "qrCode": "LEAK",
        "rssi_00:1b:63:84:45:e6": 3, "lastEntered": 4711, "lastEntered.ui": "4711", "east": 13.4049, "visitor": "04711",
    }  # fmt: skip
    odd = [
        make.device(
            "",
            30,
            "Agatha NAS 192.0.2.7",
            "Agatha",
            states=states,
            displayStateId="latitude",
            displayStateValRaw=51.5,
            props={"innocent": "LEAK-1"},
        ),
        make.relay(31, "Shelly", subType="192.0.2.7 - LEAK", address="192.0.2.7", description="LEAK under mat 2"),
        make.relay(32, "Barrier", props={"zwClassIds": [4, 64, 7]}, remoteDisplay=False),
        make.relay(33, "Opener", subType="Switch,ui=LEAK Gate", tags=["a"]),
        make.device("Hover", 34, "Drone", subType="Quadcopter"),
        make.variable(35, "alarm_pin", "4711"),
        make.variable(36, "shed", "4711"),
        make.variable(37, "car", "13.4049"),
    ]
    async with IndigoSimulator([*family_house(), *every_class(), *odd]) as sim:

        def live():
            sim.push(101, brightness=sim.objects[101]["brightness"] % 90 + 1)
            sim.push(30, states={"lastCaller": f"{sim.objects[101]['brightness']}@LEAK.example"})

        yield sim, live, lambda: sim.commands


@asynccontextmanager
async def larnitech():
    described = {"0": {"typ": "Fabrication No"}, "1": {"typ": "Volume", "dim": "m3"}}
    odd = [
        device("dimmer-lamp", OFF | {"level": 5, "sparkle": 1}, 901, name="Agatha 192.0.2.7", area="Agatha"),
        device("json/MBUS", {"0": 90417733, "1": 2, "descr": described, "hr": "90417733:A"}, 902),
        device("virtual/text", {"state": "LEAK at 192.0.2.7"}, 903),
        device("virtual/long-text", {"hex": "0x4C45414B"}, 904),
        device("security-card-reader", {"hex": "0x90417733"}, 905),
        device("speaker", {"state": "playing", "url": "http://me:LEAK@192.0.2.7/a"}, 906),
        device("hoverboard", {"state": 3, "rider": 4711}, 907),
    ]
    samples = [record | {"addr": f"1:{at}"} for at, (record, *_) in enumerate(EVERY_TYPE, 1)]
    async with LarnitechSimulator([*samples, *odd]) as sim:
        sim.project = '<smart-house><item addr="1:907" system="yes" password="LEAK"/></smart-house>'

        def live():
            sim.push("1:901", {"level": sim.status("1:901")["level"] % 90 + 1})
            sim.push("1:902", {"0": 90417733})

        yield sim, live, lambda: sim.writes


def shape(house, with_names):
    """Return all that a rehearsal depends on. Free text and serials are what a capture changes."""

    def of(entity):
        changed = {"value", "url", "hex", "latitude", "serial_number", "fabrication_no"}
        changed |= {"last_entered", "east", "visitor", "rider"}
        numbers = {
            name: each for name, each in entity.state.items() if not isinstance(each, str) and name not in changed
        }
        named = (entity.name.replace("192.0.2.7", "").partition(" Text")[0].strip(), entity.area) if with_names else ()
        readings = {name: each for name, each in numbers.items() if not name.startswith(("rssi", "text"))}
        return entity.device.kind, entity.device.role, entity.hidden, entity.available, entity.writable, readings, named

    return {entity.device.key: of(entity) for entity in house.hub.registry.of("home")}


async def captured(folder, platform, sim, live, *options):
    write_config(folder, {platform: {"home": sim.table()}})
    out = folder / "house.json"
    command = "controller", "capture", "home", "--out", str(out), "--seconds", "1", *options
    running = asyncio.create_task(Terminal(folder)(*command))
    for _ in range(1200):
        live()
        if (await asyncio.wait([running], timeout=0.05))[0]:
            break
    return out, (await running).output


@pytest.mark.parametrize("keep_names", [False, True])
@pytest.mark.parametrize("controller", [indigo, larnitech])
async def test_a_capture_replays_as_the_same_house_and_holds_nothing_private(
    tmp_path, monkeypatch, controller, keep_names
):
    monkeypatch.setattr(capture, "LEAD_IN", 0)
    platform, (real, copy) = controller.__name__, (tmp_path / "real", tmp_path / "copy")
    real.mkdir(), copy.mkdir()
    async with controller() as (sim, live, written):
        out, said = await captured(tmp_path, platform, sim, live, *["--keep-names"] * keep_names)
        assert written() == []
        async with running_house(real, {platform: {"home": sim.table()}}) as house:
            original = shape(house, keep_names)
    text, recording = out.read_text(encoding="utf-8"), read_capture(out).recording
    assert [word for word in PRIVATE if word in text] == []
    assert ("Agatha" in text) == keep_names
    expected = {
        "indigo": ["class indigo.HoverDevice", "sub-type 'Quadcopter'", "field tags of indigo.RelayDevice"],
        "larnitech": ["type hoverboard", "field sparkle of dimmer-lamp"],
    }
    assert [finding for finding in expected[platform] if finding not in said] == []
    assert "onState" not in said and "field level" not in said

    lamp = {"indigo": "101", "larnitech": "1-901"}[platform]
    last = int(
        re.findall(r'"brightness", \[\d+, (\d+)\]|"level": (\d+)', json.dumps(recording.events))[-1][
            platform != "indigo"
        ]
    )
    original[lamp][5]["brightness"] = last
    async with ADAPTERS[platform].replay(recording) as table, running_house(copy, {platform: {"home": table}}) as house:
        await eventually(lambda: shape(house, keep_names)[lamp] == original[lamp])
        assert shape(house, keep_names) | {lamp: original[lamp]} == original


async def test_the_manuals_commands_rehearse_on_a_copy_and_leave_the_house_alone(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/capture.md").read_text(encoding="utf-8")
    record, rehearse = (shlex.split(line) for line in re.findall(r"^lintel (.*)", manual, re.M)[:2])
    async with IndigoSimulator() as sim:
        config = write_config(tmp_path, {"indigo": {"mac": sim.table()}})
        quick = "--seconds", "0", "--config", config
        recording = await asyncio.create_subprocess_exec(*LINTEL, *record, *quick, cwd=tmp_path)
        assert await recording.wait() == 0
        ports = "--port", str(free_port()), "--mqtt-port", str(free_port())
        process = await asyncio.create_subprocess_exec(*LINTEL, *rehearse, *ports, cwd=tmp_path, stdout=subprocess.PIPE)
        try:
            printed = (await asyncio.wait_for(process.stdout.readuntil(b"Ctrl-C"), 60)).decode()
            async with connect(*re.search(r"(http\S+)/#token=(\S+)", printed).groups()) as assistant:
                assert (await assistant.set("Bedside Lamp", brightness=30))["outcome"] == "confirmed"
        finally:
            process.send_signal(signal.SIGINT)
            await process.wait()
        assert sim.commands == []


def a_capture(platform="larnitech", **recording):
    devices = {"devices": [{"addr": "1:1", "type": "lamp"}], "project": {}}
    whole = {"lintel_capture": 1, "platform": platform, "temperature_unit": "C"}
    return json.dumps(whole | {"recording": {"snapshot": devices} | recording}).encode()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "Cannot read"),
        (b"", "not a capture"),
        (b'{"devices": []}', "lintel_capture"),
        (b"[" * 100_000, "not a capture"),
        (a_capture()[:-9], "truncated"),
        (a_capture().decode().encode("utf-16"), "not UTF-8"),
        (a_capture() + b" " * 200_000, "larger than"),
        (a_capture("acme"), "no platform 'acme'"),
        (a_capture("qlc"), "cannot replay"),
        (a_capture("indigo"), "damaged"),
        (a_capture(snapshot={"devices": [{"addr": 7}], "project": {}}), "devices[0].addr"),
        (a_capture(settings={"motion_threshold": "high"}), "`motion_threshold` is not valid"),
        (a_capture(events=[[-1, {}]]), "events[0]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_is_no_sound_capture_is_refused_with_the_cause(tmp_path, monkeypatch, content, reason):
    monkeypatch.setattr(capture, "MAX_BYTES", 150_000)
    if content is not None:
        (tmp_path / "given.json").write_bytes(content)
    with pytest.raises(LintelError) as refusal:
        await demo._run(tmp_path, "127.0.0.1:0", "127.0.0.1:0", tmp_path / "given.json")
    assert reason in str(refusal.value)


@pytest.mark.parametrize("platform", ADAPTERS)
async def test_a_capture_cannot_say_where_to_connect_or_what_to_allow(platform):
    snapshot = {"device": []} if platform == "indigo" else {"devices": [{"addr": "1:1"}], "project": {}}
    asked = {"url": "ws://127.0.0.1:1", "key": "file:key", "allow_code": True, "companion_secret": "env:HOME"}
    async with ADAPTERS[platform].replay(capture.Recording(snapshot=snapshot, settings=asked)) as table:
        assert not asked.items() & table.items()


@pytest.mark.parametrize("platform", ADAPTERS)
async def test_a_failed_capture_says_why_and_writes_nothing(tmp_path, platform):
    async def refusal(out):
        said = await Terminal(tmp_path)(
            "controller", "capture", "home", "--out", out, status=4 if out.endswith("json") else 3
        )
        return said.output

    async with IndigoSimulator() if platform == "indigo" else LarnitechSimulator() as sim:
        config = write_config(tmp_path, {platform: {"home": sim.table(key="not-the-key")}})
        assert "the key" in await refusal(str(tmp_path / "a.json"))
    assert "cannot reach it" in await refusal(str(tmp_path / "a.json"))
    assert "is not a capture" in await refusal(str(config))
    assert (not (tmp_path / "a.json").exists(), "not-the-key" in config.read_text()) == (True, True)


_TEXTS = st.text("aZ1.: /@-", max_size=12).map(lambda text: f"{text}Agatha")
_DATA = st.recursive(
    _TEXTS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "ip", "state"]), inner)
)


@given(_DATA)
def test_no_free_text_outlasts_the_anonymiser(data):
    anonymiser = Anonymiser(keep_names=False)
    assert "agatha" not in json.dumps(copied := anonymiser.copy(data)).lower()
    assert anonymiser.copy(data) == copied
