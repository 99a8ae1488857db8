import asyncio
import sqlite3
import subprocess
import sys
import time
from contextlib import asynccontextmanager, closing
from datetime import datetime

import psutil
import pytest

from tests.faults.rig import RECOVERS_WITHIN
from tests.support.house import LINTEL, ToolError, spawned_house, write_config
from tests.support.mqtt import subscriber
from tests.support.programs import eventually, need
from tests.support.villa import (
    CEILING,
    SOCKET,
    STRIP,
    outcomes,
    written,
)


async def own_faults(house):
    return (await house.call("get_overview"))["problems"].get("hub", {})


async def still_works_and_says_so(rig, house):
    reply = await house.call("set_state", targets=[CEILING], state={"on": True})
    assert outcomes(reply) == {CEILING: "confirmed"}
    assert "audit log" in reply["warning"]
    assert "store" in await own_faults(house)
    with pytest.raises(ToolError, match="store cannot be used"):
        await house.call("save_group", name="Never", members=[CEILING])
    [timed] = (await house.call("set_state", targets=[SOCKET], state={"on": True}, duration="1h"))["results"]
    assert (timed["outcome"], rig.villa.status("1:5")["state"]) == ("failed", "off")
    await rig.leak_is_reported()


async def recovers(house):
    async def recorded():
        return "warning" not in await house.call("set_state", targets=[CEILING], state={"on": False})

    await eventually(recorded, within=60)
    assert True in [each["to"] for each in (await house.call("get_history", target=CEILING))["changes"]]
    assert "store" not in await own_faults(house)


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on a running process")
async def test_a_full_disk(rig):
    async with rig.hub() as house, rig.load():
        hub = psutil.Process(house.process.pid)
        hub.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
        await still_works_and_says_so(rig, house)
        hub.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        await recovers(house)


async def test_a_locked_database(rig):
    async with rig.hub() as house, rig.load():
        with closing(sqlite3.connect(rig.folder / "data/lintel.db", isolation_level=None, timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            await still_works_and_says_so(rig, house)
        await recovers(house)


@pytest.mark.parametrize("intact", [0, 4096], ids=["from its header on", "after its first page"])
async def test_a_damaged_database_is_left_alone_and_the_house_goes_on(rig, intact):
    async with rig.hub():
        pass
    file = rig.folder / "data/lintel.db"
    damaged = file.read_bytes()[:intact] + rig.dice.randbytes(file.stat().st_size - intact)
    file.write_bytes(damaged)

    async with damaged_hub(rig) as log, subscriber(rig.broker.port) as bus:
        await bus.sees("lintel/status", "online")
        await bus.sees("lintel/villa/status", "online")
        assert (await bus.command("lintel/villa/1-1", "ON"))["outcome"] == "confirmed"
        await rig.leak_is_reported()
        assert "is left as it is" in log.read_text()
    assert file.read_bytes() == damaged


@asynccontextmanager
async def damaged_hub(rig):
    """With the tokens gone, only the interfaces that need none can be tried."""
    with (log := rig.folder / "log").open("w") as output:
        process = await asyncio.create_subprocess_exec(
            *LINTEL, "serve", "--config", write_config(rig.folder, rig.config()), stderr=output
        )
    try:
        yield log
    finally:
        process.terminate()
        await process.wait()


async def test_a_clock_that_jumps_starts_nothing_and_stops_nothing(rig):
    offset = rig.folder / "offset"
    offset.write_text("+0")
    faking = [need("faketime"), "--exclude-monotonic", "-f", "+0", "printenv", "LD_PRELOAD"]
    library = subprocess.check_output(faking, text=True).strip()
    clock = [
        f"LD_PRELOAD={library}",
        f"FAKETIME_TIMESTAMP_FILE={offset}",
        "FAKETIME_CACHE_DURATION=1",
        "FAKETIME_DONT_FAKE_MONOTONIC=1",
    ]

    async def jump(house, days):
        offset.write_text(f"{days:+}d")

        async def noticed():
            shown = datetime.fromisoformat((await house.call("get_overview"))["time"]).timestamp()
            return abs(shown - time.time() - days * 86400) < 60

        await eventually(noticed)

    async with spawned_house(rig.folder, rig.config(), command=["env", *clock, *LINTEL]) as house:
        await house.call("set_state", targets=[STRIP], state={"on": True}, delay="1h")
        await house.call("set_state", targets=[CEILING], state={"on": True}, duration="1h")
        async with rig.load(house):
            await jump(house, 400)
            await house.call("set_state", targets=[SOCKET], state={"on": True}, duration=4)
            await jump(house, -400)
            await eventually(lambda: rig.villa.status("1:5")["state"] == "off", within=30)
            await rig.leak_is_reported()
        await eventually(lambda: rig.agrees(house), RECOVERS_WITHIN)
    assert (STRIP in written(rig.villa), written(rig.villa).count(CEILING)) == (False, 1)


async def test_damage_that_is_met_later_stops_all_writing_to_the_file(rig):
    async with rig.hub():
        pass
    with closing(sqlite3.connect(file := rig.folder / "data/lintel.db")) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'history'")
    with file.open("r+b") as stored:
        stored.seek((page - 1) * 4096)
        stored.write(rig.dice.randbytes(4096))

    async with rig.hub() as house:
        with pytest.raises(ToolError, match="malformed"):
            await house.call("get_history", target=CEILING)
        await still_works_and_says_so(rig, house)
