import asyncio
import itertools
import sqlite3
from contextlib import closing

import pytest

from tests.faults.rig import LONG
from tests.support.house import new_token
from tests.support.programs import eventually
from tests.support.villa import (
    CEILING,
    LEAK,
    SOCKET,
    STRIP,
    addr,
)

ROUNDS = 200 if LONG else 3


async def keep_asking(house, name, acknowledged):
    """Make one of each durable thing after another, noting each once the hub has answered for it."""
    for number in itertools.count():
        label = f"{name}-{number}"
        reply = await house.call("set_state", targets=[SOCKET], state={"on": number % 2 == 0})
        acknowledged["commands"].add(str(reply["command"]))
        if number < 4:
            await new_token(house.folder, label, "read")
            acknowledged["tokens"].add(label)
            await house.call("save_rule", name=f"rule {label}", when="temperature > 500", notify=["mail"])
            acknowledged["documents"].add(f'"rule {label}"')
            await house.call("save_scene", name=f"scene {label}", steps=[{"targets": CEILING, "state": {"on": True}}])
            acknowledged["documents"].add(f'"scene {label}"')
            [result] = (await house.call("set_state", targets=[STRIP], state={"on": True}, delay="9h"))["results"]
            acknowledged["documents"].add(result["reason"].split()[1])
        if number == 0:
            await house.call("send_message", message=f"message {label}.", channels=["mail"])
            acknowledged["messages"].add(f"message {label}.")


def lost(folder, acknowledged):
    with closing(sqlite3.connect(folder / "data/lintel.db")) as database:
        assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        commands = {str(command) for (command,) in database.execute("SELECT command FROM outcomes")}
        tokens = {name for (name,) in database.execute("SELECT name FROM tokens")}
        [(documents,)] = database.execute("SELECT coalesce(group_concat(body), '') FROM documents")
    missing = {each for each in acknowledged["documents"] if each not in documents}
    return missing | (acknowledged["commands"] - commands) | (acknowledged["tokens"] - tokens)


@pytest.mark.timeout(ROUNDS * 30 + 60)
async def test_kills_at_random_moments_lose_nothing_and_move_nothing(rig):
    acknowledged = {kind: set() for kind in ("commands", "tokens", "documents", "messages")}
    rig.wires["mail"].fail("vanish")
    rig.villa.push(addr(LEAK), {"state": "leakage"})
    async with rig.load():
        for number in range(ROUNDS):
            await eventually(lambda: not rig.villa.clients)
            rig.villa.writes.clear()
            async with rig.hub() as house:
                await asyncio.sleep(0.1)
                assert (rig.villa.writes, rig.mac.commands) == ([], [])
                asking = asyncio.create_task(keep_asking(house, f"r{number}", acknowledged))
                await eventually(lambda: acknowledged["messages"], within=30)  # By then there is one of each kind.
                await asyncio.sleep(rig.dice.uniform(0.02, 0.8))
                assert not asking.done(), asking.result()
                asking.cancel()
                await house.kill()
            assert lost(rig.folder, acknowledged) == set()

    rig.wires["mail"].mend()
    async with rig.hub():

        def delivered():
            text = "".join(mail.body for mail in rig.mail.mails)
            return "Under Sink" in text and all(message in text for message in acknowledged["messages"])

        await eventually(delivered, within=600 if LONG else 60)
