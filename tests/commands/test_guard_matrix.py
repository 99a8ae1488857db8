import asyncio
import json

import httpx2
import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from hub.access import Source
from tests.support.house import ToolError, running_house
from tests.support.mqtt import Mosquitto, subscriber
from tests.support.programs import eventually
from tests.support.villa import (
    BED_CEILING,
    CEILING,
    GATE,
    KEY,
    LOCK,
    RECORDS,
    SCHEME,
    SOCKET,
    addr,
    tables,
    written,
)

UNLOCK = {"targets": [LOCK], "state": {"locked": False}}
ORDERS = {
    "unlock": UNLOCK,
    "open": {"targets": [GATE], "state": {"open": True}},
    "marked": {"targets": [SOCKET], "state": {"on": True}},
    "toggle": {"targets": [LOCK], "action": "toggle"},
    "toggled field": {"targets": [GATE], "state": {"open": "toggle"}},
    "alias": {"targets": ["reading lamp"], "state": {"locked": False}},
    "kind": {"kind": "lock", "state": {"locked": False}},
    "group": {"targets": ["hub:Ways In"], "state": {"locked": False}},
    "scene": {"targets": ["hub:Let In"], "action": "activate"},
    "scene in a group": {"targets": ["hub:Scenes"], "action": "activate"},
    "sequence": {"targets": ["hub:Arrival"], "action": "activate"},
    "scheme": {"targets": [SCHEME], "action": "activate"},
    "delay": UNLOCK | {"delay": 0.01},
    "timed revert": {"targets": ["villa.2-7"], "state": {"locked": True}, "duration": 0.01},
}
SCOPES = ("read", "write", "admin")


@pytest.fixture
async def guarded(tmp_path):
    """A house with every route to a guarded move laid out. Yields it with its orders, by route."""
    records = [*RECORDS, RECORDS[6] | {"addr": "2:7", "name": "Back Door", "status": {"state": "on"}}]
    marks = {SOCKET: {"guarded": True}, LOCK: {"aliases": ["reading lamp"]}}
    async with LarnitechSimulator(records) as sim, Mosquitto(tmp_path) as broker:
        config = tables(sim, entities=marks, mqtt=broker.table())
        async with running_house(tmp_path, config) as house:
            saved = [
                await house.call("save_group", name="Ways In", members=[LOCK, CEILING]),
                await house.call("save_scene", name="Let In", steps=[UNLOCK]),
                await house.call("save_group", name="Scenes", members=["Let In"]),
                await house.call("save_sequence", name="Arrival", steps=[{"targets": ["Let In"]}]),
            ]
            text = json.dumps(ORDERS)
            for each in saved:
                text = text.replace(f"hub:{each['name']}", each["id"])
            house.sim, house.broker, house.config, house.orders = sim, broker, config, json.loads(text)
            yield house


async def tool_calls(house):
    """Every route as a tool call, with those that only tools have."""
    await house.manage("hub", "save_snapshot", name="Open", kind="lock")
    locking = await house.call("set_state", targets=["villa.2-7"], state={"locked": True})
    late = {
        "undo": ("undo", {"command": locking["command"]}),
        "snapshot": ("manage_platform", {"operation": "restore_snapshot", "arguments": {"name": "Open"}}),
    }
    raw = {"controller": "villa", "operation": "raw_write", "arguments": {"target": LOCK, "status": {"state": "on"}}}
    calls = {name: ("run_action" if "action" in order else "set_state", order) for name, order in house.orders.items()}
    calls["timed revert"] = "set_state", {"targets": [BED_CEILING], "state": {"on": False}, "duration": 0.01}
    calls["batch"] = "run_batch", {"steps": [{"targets": [CEILING], "state": {"on": True}}, UNLOCK]}
    calls["lock, then unlock"] = "run_batch", {"steps": [UNLOCK | {"state": {"locked": True}}, UNLOCK]}
    await house.set(BED_CEILING, on=True)
    await house.reconfigure(house.config | {"entities": house.config["entities"] | {BED_CEILING: {"guarded": True}}})
    house.sim.writes.clear()
    return calls | late | {"raw": ("manage_platform", raw)}


async def over_mcp(assistant, tool, arguments):
    return json.loads((await assistant.client.call_tool(tool, arguments)).content[0].text)


async def over_http(house, assistant, door, tool, arguments):
    async with httpx2.AsyncClient(base_url=house.url, trust_env=False, verify=False) as http:
        headers = {"Authorization": f"Bearer {assistant.token}"}
        return (await http.post(f"/api/tools/{tool}", json=arguments, headers=headers)).json()


@pytest.mark.parametrize("door", [Source.MCP, Source.CLI])
async def test_no_guarded_move_passes_a_tool_without_admin_and_a_confirmation(guarded, door):
    calls = await tool_calls(guarded)
    for scope in SCOPES:
        async with guarded.assistant(f"a-{scope}", scope) as assistant:
            for route, call in calls.items():
                reply = await (
                    over_mcp(assistant, *call) if door is Source.MCP else over_http(guarded, assistant, door, *call)
                )
                if scope == "admin":
                    assert "confirm_token" in reply, (route, reply)
                else:
                    assert " scope, and " in reply.get("error", ""), (route, scope, reply)
    await asyncio.sleep(0.2)
    assert guarded.sim.writes == []


@pytest.mark.parametrize("scope", SCOPES)
async def test_no_guarded_move_passes_mqtt(guarded, scope):
    await guarded.reconfigure(guarded.config | {"mqtt": guarded.broker.table(scope=scope)})
    async with subscriber(guarded.broker.port) as bus:
        await bus.sees("lintel/status", "online")
        for route, order in guarded.orders.items():
            if "." in (target := order.get("targets", [""])[0]):
                payload = {name: value for name, value in order.items() if name != "targets"}
                answer = str(await bus.command(f"lintel/{target.replace('.', '/')}", payload))
                assert "nobody can confirm" in answer or "needs the write scope" in answer, (route, answer)
    assert guarded.sim.writes == []


@pytest.mark.parametrize("scope", SCOPES)
async def test_no_guarded_move_passes_a_rule(guarded, scope):
    rules = [{"name": route, "when": "event = press", "then": [order]} for route, order in guarded.orders.items()]
    await guarded.reconfigure(guarded.config | {"rules": rules, "hub": {"rule_scope": scope}})

    guarded.sim.push(addr(KEY), {"hex": "0xFC00"})

    async def refused():
        return len((await guarded.call("get_audit_log", by="rules", outcome="refused"))["entries"]) == len(rules)

    await eventually(refused)
    async with guarded.assistant("author", scope) as author:
        for route, order in guarded.orders.items():
            with pytest.raises(ToolError, match=r"nobody can confirm|needs the write scope"):
                await author.call("save_rule", name=f"my {route}", when="event = press", then=[order])
    assert guarded.sim.writes == []


async def test_the_owner_can_let_one_door_pass_one_guard(guarded):
    await guarded.reconfigure(
        guarded.config | {"entities": {LOCK: {"unattended": "mqtt"}, GATE: {"unattended": "rules"}}}
    )
    async with subscriber(guarded.broker.port) as bus:
        await bus.sees("lintel/status", "online")
        await bus.command("lintel/villa/2-2", "OPEN")
        await bus.command("lintel/villa/2-1", "UNLOCK")
    assert written(guarded.sim) == [LOCK]
