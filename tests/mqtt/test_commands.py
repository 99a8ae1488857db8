"""Every `set` gets its outcome, and only what was meant moves."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from adapters.mqtt_shared.payloads import Command
from bridge.mqtt.set_payloads import read_command, read_payload, read_request_id, to_order
from hub import fields
from hub.errors import Refused
from hub.model import Device, Entity, Kind
from tests.mqtt.home import BLIND, DIMMER, GATE, LAMP, house_on, one_broker, tables
from tests.support.mqtt import subscriber
from tests.support.programs import eventually


@one_broker
async def test_a_set_is_answered_with_its_outcome_after_the_new_state(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)):
        result = await bus.command(DIMMER, {"brightness": "+30", "request_id": "a1"})
        assert (result["request_id"], result["id"], result["outcome"]) == ("a1", "villa.1-2", "confirmed")
        assert result["state"]["brightness"] == bus.latest[f"{DIMMER}/state"]["brightness"] == 70
        assert (await bus.command(DIMMER, bus.latest[f"{DIMMER}/state"]))["outcome"] == "unchanged"
        for word, state in (("ON", "on"), (" off\n", "off"), ("TOGGLE", "on"), ({"state": "OFF"}, "off")):
            assert (await bus.command(LAMP, word))["outcome"] == "confirmed"
            assert sim.status("1:1")["state"] == state
        await bus.command(BLIND, "OPEN")
        await bus.sees(f"{BLIND}/state", {"position": 100})


@one_broker
async def test_commands_to_one_entity_keep_their_order(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)):
        for level in range(1, 21):
            bus.client.publish(f"{DIMMER}/set", json.dumps({"brightness": level, "request_id": level}))
        await eventually(lambda: len(bus.on(f"{DIMMER}/result")) == 20)
    assert all(result["state"]["brightness"] == result["request_id"] for result in bus.on(f"{DIMMER}/result"))
    assert [status["level"] for _, status in sim.writes if "level" in status] == list(range(1, 21))


BAD = [
    ("{oops", "not a JSON object"),
    (b"\xff\xfe", "not a JSON object"),
    ("", "not a JSON object"),
    ("[" * 20_000, "not a JSON object"),
    ('{"on": ' + "[" * 50 + "]" * 50 + "}", "nested"),
    ({"on": True, "pad": "x" * 40_000}, "the limit is 32768"),
    ({"brightness": 101}, "takes 0 to 100"),
    ({"brihgtness": 5}, "Did you mean 'brightness'"),
    ({"on": False, "request_id": [1]}, "`request_id` must be"),
    ({"on": False, "transition": "soon"}, "not a duration"),
    ({"action": 5}, "not valid"),
    ({}, "Say what to do"),
]


async def test_bad_payloads_get_an_error_and_move_nothing(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker) | {"entities": {"villa.1-1": {"hidden": True}}}) as house:
        for payload, why in BAD:
            result = await bus.command(DIMMER, payload)
            assert result["outcome"] == "failed" and why in result["error"], payload
        for base in (LAMP, "lintel/villa/Lamp", "lintel/nowhere/1-2"):
            assert "There is no entity" in (await bus.command(base, "ON"))["error"]
        assert (await bus.command(DIMMER, {"brightness": -1, "request_id": 7}))["request_id"] == 7
        assert house.hub.metrics.counters["commands_refused_total"] == len(BAD) + 4
    assert not sim.writes


async def test_a_command_retained_before_the_start_moves_nothing(tmp_path, sim, broker, bus, caplog):
    await bus.publish(f"{LAMP}/set", "ON", retain=True)
    async with house_on(bus, tmp_path, tables(sim, broker)):
        assert "retained" in (await bus.sees(f"{LAMP}/result", {"outcome": "failed"}))["error"]
    assert not sim.writes
    assert caplog.text.count("retained command") == 1


async def test_a_command_retained_while_the_hub_runs_moves_nothing(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)):
        assert "retained" in (await bus.command(LAMP, "ON", retain=True))["error"]
    assert not sim.writes


@one_broker
async def test_a_command_that_arrives_twice_runs_once(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker, qos=1)):
        first = await bus.command(LAMP, {"on": "toggle", "request_id": "once"})
        again = await bus.command(LAMP, {"on": "toggle", "request_id": "once"})
    assert again == first | {"repeated": True}
    assert len(sim.writes) == 1


async def test_a_request_id_that_is_used_for_every_command_swallows_none(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto)):
        for on in (True, False, True):
            assert "repeated" not in await bus.command(LAMP, {"on": on, "request_id": "flow"})
    assert len(sim.writes) == 3


async def test_commands_are_answered_while_the_door_closes(tmp_path, sim, mosquitto, monkeypatch):
    monkeypatch.setattr("bridge.mqtt.commands.FINISH_WITHIN", 0.01)
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto)) as house:
        sim.delays["status-set"] = 0.3
        for _ in range(5):
            await bus.publish(f"{LAMP}/set", "TOGGLE")
        await eventually(lambda: "status-set" in sim.requests)
        await house.reconfigure(tables(sim, mosquitto, qos=1))
        sim.delays.clear()
        await eventually(lambda: len(bus.on(f"{LAMP}/result")) == 5)
        assert bus.latest[f"{LAMP}/result"]["outcome"] == "unconfirmed"
        await eventually(lambda: len(sim.writes) == 5)


async def test_a_command_sent_while_the_hub_is_down_is_not_run_later(tmp_path, sim, broker, bus):
    for _ in range(2):
        async with house_on(bus, tmp_path, tables(sim, broker, qos=1)):
            assert (await bus.command(LAMP, "OFF"))["outcome"] == "unchanged"
        await bus.publish(f"{LAMP}/set", "ON")
    assert not sim.writes


async def test_the_response_topic_gets_the_result_unless_others_act_on_it(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port, version=5) as bus, house_on(bus, tmp_path, tables(sim, mosquitto)):
        properties = Properties(PacketTypes.PUBLISH)
        properties.CorrelationData = b"\x01\x02"
        for topic in (f"{DIMMER}/set", f"{DIMMER}/state", "a/" * 300, "replies/me"):
            properties.ResponseTopic = topic
            result = await bus.command(LAMP, "TOGGLE", properties=properties)
        assert bus.on("replies/me") == [result]
        assert [each.properties.CorrelationData for each in bus.messages if each.topic == "replies/me"] == [b"\x01\x02"]
        assert not bus.on(f"{DIMMER}/set") and "outcome" not in bus.latest[f"{DIMMER}/state"]


@pytest.mark.parametrize(
    ("writes", "scope", "why"),
    [("off", "write", "Writes to villa are off"), ("confirm", "write", "nobody can confirm"), ("on", "read", "scope")],
)
async def test_rights_hold(tmp_path, sim, mosquitto, writes, scope, why):
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto, writes, scope=scope)):
        assert why in (await bus.command(LAMP, "ON"))["error"]
    assert not sim.writes


async def test_a_gate_opens_only_once_the_owner_allows_it(tmp_path, sim, mosquitto):
    config = tables(sim, mosquitto, scope="admin")
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, config) as house:
        assert bus.latest[f"{GATE}/info"]["guarded"]
        assert "guarded" in (await bus.command(GATE, "OPEN"))["error"]
        assert not sim.writes
        await house.reconfigure(config | {"entities": {"villa.1-4": {"unattended": ["mqtt"]}}})
        assert (await bus.command(GATE, "OPEN"))["outcome"] in ("in_progress", "confirmed")


async def test_groups_and_scenes_run(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto)) as house:
        await house.call("save_group", name="Both", members=["villa.1-1", "villa.1-2"])
        await house.call("save_scene", name="Dark", steps=[{"targets": ["villa.1-2"], "state": {"on": False}}])
        group, scene = [f"lintel/{(await house.call('get_entity', target=name))['id']}" for name in ("Both", "Dark")]
        result = await bus.command(group.replace(".", "/"), "ON")
        assert {each["id"]: each["outcome"] for each in result["results"]} == {
            "villa.1-1": "confirmed",
            "villa.1-2": "unchanged",
        }
        assert (await bus.command(scene.replace(".", "/"), {"action": "activate"}))["outcome"] == "confirmed"
    assert (sim.status("1:1")["state"], sim.status("1:2")["state"]) == ("on", "off")


async def test_a_flood_is_bounded_and_all_of_it_is_answered(tmp_path, sim, mosquitto, monkeypatch):
    monkeypatch.setattr("bridge.mqtt.commands.MAX_IN_FLIGHT", 5)
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto)):
        sim.delays["status-set"] = 0.1
        for _ in range(100):
            bus.client.publish(f"{LAMP}/set", "TOGGLE")
        await eventually(lambda: len(bus.on(f"{LAMP}/result")) == 100)
    refused = [result for result in bus.on(f"{LAMP}/result") if "the limit" in result.get("error", "")]
    assert refused and len(sim.writes) == 100 - len(refused)


@pytest.mark.parametrize(
    ("payload", "meant"),
    [
        (b"OFF", Command(state={"on": False})),
        (b'{"action": "stop"}', Command(action="stop")),
        (b'{"on": true, "duration": "5m"}', Command(state={"on": True}, duration="5m")),
        (b'{"on": true, "duration": 215}', Command(state={"on": True, "duration": 215})),
        (b'{"action": "stop", "available": true}', Command(state={"action": "stop", "available": True})),
    ],
)
def test_a_reading_with_the_name_of_an_option_neither_hides_nor_becomes_it(payload, meant):
    device = Device(key="1", name="Player", kind=Kind.MEDIA, fields={"on": fields.SWITCHABLE})
    player = Entity("villa", device, {"on": True, "state": "idle", "action": "stop", "duration": 215}, 0)
    assert read_command(player, read_payload(payload)) == meant


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["ON", "OPEN", "5s"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@given(st.binary() | st.dictionaries(st.sampled_from([*Command.__struct_fields__, "on"]), JSON).map(json.dumps))
def test_any_payload_is_refused_or_orders_only_its_own_entity(payload):
    lamp = Entity("villa", Device(key="1", name="Lamp", kind=Kind.LIGHT, fields={"on": fields.SWITCHABLE}), {}, 0)
    with suppress(Refused):
        read_request_id(body := read_payload(payload if isinstance(payload, bytes) else payload.encode()))
        assert to_order(lamp, read_command(lamp, body)).targets == ("villa.1",)
