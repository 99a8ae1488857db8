"""Connecting, staying connected, and following a house that changes."""

import asyncio
import json

import pytest
from pydantic import ValidationError
from websockets.exceptions import InvalidHandshake

from adapters.larnitech.settings import LarnitechSettings
from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from tests.larnitech.samples import OFF, ON, A, B, controller, device, naively, names, reads, sent
from tests.support.house import running_house
from tests.support.mail import self_signed
from tests.support.programs import eventually

LAMPS = device("lamp", OFF), device("lamp", OFF, 2)


async def offline(house, because=""):
    async def reason():
        said = (await controller(house)).get("reason", "")
        return because in said and said

    return await eventually(reason)


async def snapshots(sim, count=2):
    asked = sim.requests.count("get-devices")
    await eventually(lambda: sim.requests.count("get-devices") >= asked + count)


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ({"serial": " a1b2c3 "}, "wss://a1b2c3.in.larnitech.com:8443/api"),
        ({"host": "a1b2c3.in.larnitech.com"}, "wss://a1b2c3.in.larnitech.com:8443/api"),
        ({"host": "de-mg.example"}, "ws://de-mg.example:2041/api"),
        ({"host": "de-mg.example", "port": 2050}, "ws://de-mg.example:2050/api"),
        ({"host": "[::1]:2050"}, "ws://[::1]:2050/api"),
        ({"url": "de-mg.example:2041/"}, "ws://de-mg.example:2041/api"),
        ({"url": " WS://de-mg.example/api/ "}, "ws://de-mg.example:2041/api"),
        ({"url": "wss://proxy.example/house/api"}, "wss://proxy.example/house/api"),
    ],
)
def test_address_as_people_type_it(given, address):
    assert LarnitechSettings(key="some-key", **given).address == address


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "exactly one"),
        ({"host": "a.example", "serial": "b"}, "exactly one"),
        ({"url": "http://a.example/API2/"}, "is a WebSocket"),
        ({"url": "ws://a.example/api?key=1"}, "goes in `key`"),
        ({"host": "a.example:port"}, "Port"),
        ({"serial": "elsewhere.example/"}, "pattern"),
        ({"host": "a.example", "keep_alive": "10m"}, "120"),
    ],
)
def test_unusable_address_is_refused_with_the_cause(given, cause):
    with pytest.raises(ValidationError, match=cause):
        LarnitechSettings(key="some-key", **given)


async def test_refused_key_says_where_to_look(villa):
    _, house = await villa(*LAMPS, key="not-the-key", online=False)
    reason = await offline(house, "refused the key")
    assert "Security > Show API key" in reason
    assert "switched off looks the same" in reason
    assert "not-the-key" not in reason


async def test_api_switched_off_while_connected_is_noticed(villa):
    sim, house = await villa(*LAMPS, keep_alive=0.05)
    sim.api_on = False
    assert await offline(house, "General > API")


async def test_outage_is_shown_and_healed_with_what_was_missed(villa):
    sim, house = await villa(*LAMPS)
    await sim.stop()
    await offline(house)
    assert (await house.set(B, on=True))["outcome"] == "failed"
    sim.push("1:1", ON)
    await sim.start()
    assert await reads(house, A, on=True)
    assert sim.writes == []


async def test_no_pong(villa):
    sim, house = await villa(*LAMPS)
    socket = house.hub.controllers["villa"].adapter._connection._socket
    assert socket.ping_interval is None
    pong = await socket.ping()
    await house.set(A, on=True)
    assert ([client.pings for client in sim.clients], pong.done()) == ([1], False)
    pong.cancel()


async def test_idle_close(villa):
    sim, house = await villa(*LAMPS, keep_alive=0.05, prepare=lambda sim: setattr(sim, "idle_limit", 1.5))

    def chatter():
        sim.push("1:1", ON)  # Events must not put the keep-alive off.
        return sim.requests.count("status-get") > 35

    await eventually(chatter)
    assert sim.requests.count("authorize") == 1
    sim.idle_limit = 0.001
    assert await offline(house, "closed the connection")


async def test_one_socket(villa):
    sim, house = await villa(*LAMPS, prepare=lambda sim: setattr(sim, "one_socket", True))
    with pytest.raises((InvalidHandshake, OSError)):
        await naively(sim, ON)
    results = (await house.call("set_state", targets=[A, B], state={"on": True}))["results"]
    assert [result["outcome"] for result in results] == ["confirmed"] * 2
    assert sim.requests.count("authorize") == 1


async def test_late_reply(villa):
    sim, house = await villa(*LAMPS, timeout=1)
    sim.ignore("1:1")
    sim.delays["status-set"] = 1.2
    first = asyncio.create_task(house.set(A, on=True))
    await eventually(lambda: sim.requests.count("authorize") >= 2)
    sim.delays.clear()
    await house.all_online()
    assert (await house.set(B, on=True))["outcome"] == "confirmed"
    result = await first
    assert (result["outcome"], sent(sim)) == ("unconfirmed", [ON, ON])
    assert "not resent" in result["reason"]


async def test_reply_to_a_cancelled_request_is_not_taken_for_the_next(villa):
    sim, house = await villa(*LAMPS)
    sim.delays["status-set"] = 0.2
    adapter = house.hub.controllers["villa"].adapter
    abandoned = asyncio.create_task(adapter.send({"addr": "1:1", "status": ON}, None))
    await eventually(lambda: sim.writes)
    abandoned.cancel()
    assert (await house.set(B, on=True))["outcome"] == "confirmed"
    assert sim.requests.count("authorize") == 1


async def test_empty_snapshot(villa):
    sim, house = await villa(*LAMPS, resync=0.02)
    short = {"response": "get-devices", "devices": LAMPS[:1], "found": 2}
    for reply in {"response": "get-devices"}, {"response": "get-devices", "devices": []}, {"error": "busy"}, short:
        sim.replies["get-devices"] = json.dumps(reply).encode()
        await snapshots(sim)
        assert await names(house) == ["Thing 1", "Thing 2"]
    sim.replies["get-devices"] = b'{"response":"get-devices"}'
    sim.drop_clients()
    await offline(house, "sent no devices")
    assert await names(house) == ["Thing 1", "Thing 2"]


async def test_one_undecodable_device_loses_no_other(villa):
    sim, house = await villa(*LAMPS, resync=0.02)
    sim.replies["get-devices"] = (
        b'{"response":"get-devices","devices":[{"addr":"1:1","type":"lamp","name":"5" lamp","status":{}},'
        b'{"addr":"1:2","type":"lamp","status":{"state":"on"}},{"addr":"1:3","type":7,"status":[]}],"found":3}'
    )
    assert await reads(house, B, on=True)
    assert (await house.call("get_entity", target=A))["available"] is False
    assert (await house.call("get_entity", target="villa.1-3"))["kind"] == "other"


async def test_rubbish_is_counted_and_the_house_read_again(villa):
    sim, house = await villa(*LAMPS)
    sim.status("1:1").update(ON)
    for frame in b"\xff\xfe", b"[" * 100_000, b'{"event":"she-hello"}', b'{"response":"status-set"}', b'{"event":[]}':
        sim.send_raw(frame)
    assert await reads(house, A, on=True)
    assert house.hub.metrics.counters["larnitech_frames_dropped_total"] == 2
    assert sim.requests.count("authorize") == 1


async def test_binary_and_fragmented_messages_are_read(villa):
    sim, house = await villa(*LAMPS)
    [client] = sim.clients
    await client.send([b'{"event":"statuses","devi', b'ces":[{"addr":"1:1","stat', b'us":{"state":"on"}}]}'])
    assert await reads(house, A, on=True)


async def test_message_past_the_limit_is_named_as_the_reason(villa, monkeypatch):
    monkeypatch.setattr("adapters.larnitech.websocket.MAX_MESSAGE_BYTES", 1 << 20)
    _, house = await villa(device("lamp", OFF, name="x" * (1 << 20)), timeout=2, online=False)
    assert await offline(house, "more than 1 MiB")


async def test_event_that_overtakes_a_snapshot_is_not_undone_by_it(villa):
    sim, house = await villa(device("leak-sensor", {"state": "ok"}), resync=0.02)
    sim.delays["get-devices"] = 0.2
    await snapshots(sim, 1)
    seen = []
    house.hub.registry.changed.subscribe(lambda change: seen.append(change.changed))
    sim.push("1:1", {"state": "leakage"})
    await snapshots(sim)
    assert seen == [{"leak": True}]


async def test_renamed_retyped_and_removed_devices_are_picked_up(villa):
    sim, house = await villa(*LAMPS, device("lamp", OFF, 3), resync=0.02)
    sim.records["1:1"] |= {"name": "Reading Light", "area": "Loft"}
    sim.records["1:2"]["sub-type"] = "lock"
    del sim.records["1:3"]
    assert await reads(house, B, locked=True)
    assert await names(house) == ["Reading Light", "Thing 2"]
    assert (await house.call("find_entities", query="loft reading"))["entities"][0]["id"] == A


async def test_event_from_an_unknown_address_brings_the_device_and_its_later_events(villa):
    sim, house = await villa(LAMPS[0])
    sim.records["1:2"] = device("temperature-sensor", {"state": 20}, 2)
    sim.send_raw(b'{"event":"statuses","devices":[{"addr":"1:2","status":{"state":20}}]}')
    await eventually(lambda: sim.requests.count("get-devices") == 3)
    sim.push("1:2", {"state": 21})
    assert await reads(house, B, temperature=21)


async def test_event_of_another_type_brings_one_snapshot_and_later_events_count(villa):
    sim, house = await villa(device("dimmer-lamp", ON | {"level": 10}))
    event = b'{"event":"statuses","devices":[{"addr":"1:1","type":"dimer-lamp","status":{"level":%d}}]}'
    sim.status("1:1")["level"] = 20
    sim.send_raw(event % 20)
    assert await reads(house, A, brightness=20)
    sim.send_raw(event % 30)
    assert await reads(house, A, brightness=30)
    assert sim.requests.count("get-devices") == 2


async def test_controller_that_hangs_on_the_project_request_is_not_asked_again(villa):
    sim, house = await villa(*LAMPS, timeout=1, prepare=lambda sim: sim.delays.update({"logic-get": 60}))
    assert sim.requests.count("logic-get") == 1
    assert await house.state(A) == {"on": False}


async def test_large_home_is_searchable(villa):
    _, house = await villa(*generate_home(2000, seed=1))
    assert (await controller(house))["entities"] == 2000
    assert (await house.call("find_entities", query="Attic 7 Pendant"))["entities"][0]["name"] == "Attic 7 Pendant"


async def test_the_cloud_is_reached_over_tls_and_a_strange_certificate_never_gets_the_key(tmp_path, monkeypatch):
    sim = LarnitechSimulator(LAMPS)
    sim.tls = self_signed(tmp_path)
    async with sim:
        monkeypatch.setattr("adapters.larnitech.settings.CLOUD", "host")
        monkeypatch.setattr("adapters.larnitech.settings.CLOUD_PORT", sim.port)
        monkeypatch.setenv("no_proxy", "*")
        tables = {"larnitech": {"villa": {"serial": "local", "key": sim.key, "writes": "on"}}}
        async with running_house(tmp_path, tables, online=False) as house:
            await offline(house, "certificate is not trusted")
            assert sim.requests == []
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "localhost.pem"))
            await house.all_online()
            assert (await house.set(A, on=True))["outcome"] == "confirmed"
            sim.drop_clients()
            sim.push("1:2", ON)
            assert await reads(house, B, on=True)
