import json

import pytest

from adapters.indigo.simulator import IndigoSimulator, objects
from adapters.larnitech.simulator import LarnitechSimulator
from hub import secrets
from tests.support.house import ToolError, running_house
from tests.support.villa import CEILING, LOCK, RECORDS, SOCKET, tables

PIN = "4711"
STEP = {"targets": ["alarm_pin"], "state": {"valu": PIN}}


@pytest.fixture(autouse=True)
def own_secrets(monkeypatch):
    monkeypatch.setattr(secrets, "_known", type(secrets._known)())


async def test_a_pin_under_any_wrong_name_stays_out_of_the_record(tmp_path):
    slips = [
        ("set_state", STEP),
        ("set_state", {"targets": ["alarm_pin"], "stat": {"value": PIN}}),
        ("set_state", {"targets": ["alarm_pin"], "code": PIN}),
        ("set_state", {"targets": ["alarm_pin"], "state": PIN}),
        ("set_state", {"targets": ["alarm_pin"], "state": f'{{"value": "{PIN}"'}),
        ("run_action", {"targets": ["alarm_pin"], "action": "set", "arguments": {"to": int(PIN)}}),
        ("run_batch", {"steps": [{"targets": ["alarm_pin"], "to": PIN}]}),
        ("save_scene", {"name": "A", "steps": json.dumps([STEP])}),
        ("save_rule", {"name": "A", "at": "07:00", "then": [STEP]}),
        ("manage_platform", {"controller": "mac", "operation": "nothing", "arguments": {"to": PIN}}),
    ]
    async with (
        IndigoSimulator([objects.variable(5, "alarm_pin", "0000")]) as mac,
        running_house(tmp_path, {"indigo": {"mac": mac.table(writes="on")}}) as home,
    ):
        for tool, arguments in slips:
            with pytest.raises(ToolError):
                await home.call(tool, **arguments)

        stored = home.hub.store.read("SELECT arguments, details FROM commands JOIN outcomes ON id = command")
        assert len(stored) == len(slips)
        assert [row for row in stored if PIN in str(row)] == []


async def test_a_password_that_is_a_controllers_name_breaks_no_id_and_no_undo(tmp_path):
    async with LarnitechSimulator(RECORDS) as sim:
        config = {
            "larnitech": {"cottage": sim.table(writes="on")},
            "mqtt": {"enabled": False, "username": "a", "password": "cottage"},
        }
        async with running_house(tmp_path, config) as home:
            assert (await home.set("Kettle", on=True))["id"] == "cottage.1-5"
            assert (await home.call("undo"))["results"][0]["state"] == {"on": False}


def test_a_secret_inside_an_id_or_equal_to_an_outcome_is_blanked_only_in_free_text():
    secrets.remember_controller("mac")
    for secret in ("123456", "failed"):
        secrets.remember_secret(secret)
    reply = {"id": "mac.device-91234567", "outcome": "failed", "reason": "mac.device-91234567 refused 123456"}

    blanked = reply | {"reason": "mac.device-91234567 refused [secret]"}
    assert json.loads(secrets.blank_json(json.dumps(reply, separators=(",", ":")))) == secrets.blank(reply) == blanked


async def test_ordinary_words_in_variables_with_secret_names_blank_nothing_else(villa, tmp_path):
    variables = [objects.variable(5, "token_status", "failed"), objects.variable(6, "secret_santa_room", "Kitchen")]
    async with (
        IndigoSimulator(variables) as mac,
        running_house(tmp_path, tables(villa, indigo={"mac": mac.table()})) as home,
    ):
        found = await home.call("find_entities", query="kitchen kettle")
        assert [(each["id"], each["area"]) for each in found["entities"]] == [(SOCKET, "Kitchen")]
        assert await home.state("secret_santa_room") == {"value": None}
        await villa.stop()
        assert (await home.set(CEILING, on=True))["outcome"] in ("failed", "unconfirmed")


async def test_what_is_recorded_of_a_huge_refused_call_is_small(home):
    async with home.assistant("reader", "read") as reader:
        with pytest.raises(ToolError):
            await reader.call("edit_entity", target=CEILING, notes="a" * 60_000, tags=["b" * 900] * 900)

    [(size,)] = home.hub.store.read("SELECT length(arguments) FROM commands")
    assert size < 17_000


async def test_a_pin_that_a_refusal_quotes_stays_out_of_the_audit_log(home):
    for state in ({"locked": "774411"}, {"locked": False, "mode": "774411"}):
        with pytest.raises(ToolError):
            await home.set(LOCK, **state)

    log = await home.call("get_audit_log", outcome="refused")
    assert len(log["entries"]) == 2
    assert "774411" not in str(log)
