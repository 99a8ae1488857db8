import sqlite3
from contextlib import closing

import pytest

from adapters.indigo.simulator import IndigoSimulator, objects
from tests.support.house import ToolError, running_house
from tests.support.villa import (
    CEILING,
    LOCK,
)


async def entries(home, **filters):
    return (await home.call("get_audit_log", **filters))["entries"]


async def test_writes_and_refusals_are_recorded_and_searchable(home):
    await home.set(CEILING, on=True)
    async with home.assistant("helper") as helper:
        for arguments in ({"targets": [LOCK], "state": {"locked": False}}, {"target": LOCK}):
            with pytest.raises(ToolError):
                await helper.call("set_state", **arguments)
        await helper.call("find_entities")

    misspelt, refused, done = await entries(home)
    assert (done["by"], done["door"], done["tool"], done["outcome"]) == ("token:admin", "mcp", "set_state", "confirmed")
    assert done["arguments"] == [{"targets": [CEILING], "state": {"on": True}}]
    assert done["ms"] > 0
    assert "needs the admin scope" in refused["reason"]
    assert await entries(home, by="helper", outcome="refused") == [misspelt, refused]
    assert await entries(home, text="ceiling", since="1h") == [done]
    assert await entries(home, before=refused["command"]) == [done]


async def test_secrets_are_blanked_by_name_and_by_value(home, villa):
    with pytest.raises(ToolError):
        await home.call("run_action", targets=[LOCK], action=f"x {villa.key}", arguments={"pin": "4711"})

    stored = str(home.hub.store.read("SELECT * FROM commands JOIN outcomes ON id = command"))
    assert "[secret]" in stored
    assert "4711" not in stored
    assert villa.key not in stored


async def test_the_log_cannot_be_changed(home):
    await home.set(CEILING, on=True)

    with closing(sqlite3.connect(home.hub.store.path)) as database:
        for statement in ("DELETE FROM commands", "UPDATE outcomes SET outcome = 'x'"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(statement)


async def test_a_pin_for_a_variable_is_never_stored_however_the_command_ends(tmp_path):
    pin = {"targets": ["alarm_pin"], "state": {"value": "4711"}}
    async with (
        IndigoSimulator([objects.variable(5, "alarm_pin", "0000")]) as mac,
        running_house(tmp_path, {"indigo": {"mac": mac.table(writes="on")}}) as home,
    ):
        await home.call("set_state", **pin)
        for tool, arguments in [
            ("set_state", pin | {"area": "Nowhere"}),
            ("save_scene", {"name": "A", "steps": [pin]}),
        ]:
            with pytest.raises(ToolError):
                await home.call(tool, **arguments)

        assert (mac.objects[5]["value"], len(await entries(home))) == ("4711", 3)
        assert "4711" not in str(home.hub.store.read("SELECT arguments, details FROM commands JOIN outcomes"))


async def test_a_refusal_that_never_became_a_command_is_recorded_once(home):
    for tool, arguments in [
        ("apply_look", {"template": "disco", "area": "Hall"}),
        ("confirm", {"token": "x"}),
        ("undo", {}),
    ]:
        with pytest.raises(ToolError):
            await home.call(tool, **arguments)

    assert [entry["tool"] for entry in await entries(home, outcome="refused")] == ["undo", "confirm", "apply_look"]
