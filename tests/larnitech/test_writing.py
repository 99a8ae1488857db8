"""The quirks of lights, covers, valves and speakers. Where a naive write fails, the test first shows that it does."""

import pytest

from tests.larnitech.samples import OFF, ON, A, B, device, naively, reads, sent, speaker
from tests.support.house import ToolError

CLOSED = {"state": "closed"}


async def act(house, action, **arguments):
    [result] = (await house.call("run_action", targets=[A], action=action, arguments=arguments))["results"]
    return result


@pytest.mark.parametrize("events_first", [False, True])
async def test_plain_relay_is_confirmed_by_its_event_alone(villa, events_first, monkeypatch):
    monkeypatch.setattr("adapters.larnitech.device_types.write_builders.READ_BACK", 2)
    sim, house = await villa(device("lamp", OFF))
    sim.events_first = events_first
    sim.requests.clear()
    assert (await house.set(A, on=True))["outcome"] == "confirmed"
    assert sim.requests == ["status-set"]


async def test_ack_means_nothing(villa):
    sim, house = await villa(device("lamp", OFF))
    sim.ignore("1:1")
    result = await house.set(A, on=True)
    assert (result["outcome"], result["state"], sent(sim)) == ("unconfirmed", {"on": False}, [ON])


async def test_no_event_after_write(villa):
    sim, house = await villa(device("lamp", OFF))
    sim.silent.add("1:1")
    assert (await house.set(A, on=True))["outcome"] == "confirmed"
    assert sim.requests[-2:] == ["status-set", "status-get"]


async def test_hex_ack(villa):
    sim, house = await villa(device("lamp", OFF))
    assert (await naively(sim, "0x01"))["devices"] == ["1:1"]
    sim.replies["status-set"] = b'{"response":"status-set","devices":["1:1"]}'
    assert (await house.set(A, on=True))["outcome"] == "failed"


async def test_every_shape_of_refusal_is_a_failure_in_the_controllers_words(villa):
    sim, house = await villa(device("lamp", OFF))
    for reply, reason in {
        b'{"response":"status-set","error":{"code":9,"description":"bad"}}': "bad (code 9)",
        b'{"error":"busy"}': "busy",
        b'{"response":"status-set","result":"denied"}': "denied",
        b'{"response":"status-set","devices":[{"addr":"1:1","success":false}]}': "no success",
        b'{"response":"status-set","devices":[{"addr":"1:2","success":true}]}': "did not accept",
    }.items():
        sim.replies["status-set"] = reply
        result = await house.set(A, on=True)
        assert result["outcome"] == "failed"
        assert reason in result["reason"]


async def test_percent_snap(villa):
    sim, house = await villa(device("dimmer-lamp", OFF | {"level": 50, "color-temp": 0}))
    result = await house.set(A, brightness=5, kelvin=2900)
    assert sim.status("1:1") == ON | {"level": 5.2, "color-temp": 80}
    assert (result["outcome"], result["state"]) == ("confirmed", {"on": True, "brightness": 5, "kelvin": 2900})


async def test_hue_percent(villa):
    sim, house = await villa(device("rgb-lamp", OFF | {"level": 50, "hue": 0, "saturation": 0}))
    assert (await house.set(A, color="teal"))["outcome"] == "confirmed"
    assert sent(sim) == [ON | {"hue": 50, "saturation": 100}]
    with pytest.raises(ToolError, match="black"):
        await house.set(A, color="black")


async def test_auto_state_override(villa):
    sim, house = await villa(device("lamp", OFF | {"auto-state": True}))
    await naively(sim, ON)
    assert sim.status("1:1")["state"] == "off"
    await house.query("villa", "raw_status", target=A)
    result = await house.set(A, on=True)
    assert (result["outcome"], sim.status("1:1")) == ("confirmed", ON)
    assert result["side_effects"] == [{"field": "automatic", "from": True, "to": False}]
    await house.call("undo")
    assert sim.status("1:1") == OFF | {"auto-state": True}


async def test_lock_inverted(villa):
    sim, house = await villa(device("lamp/lock", OFF))
    sim.pulse = 0
    [result] = (await house.confirmed("set_state", targets=[A], state={"locked": False}))["results"]
    assert (result["outcome"], sent(sim)) == ("confirmed", [ON])
    assert await reads(house, A, locked=True)


async def test_scheme_no_feedback(villa):
    sim, house = await villa(device("light-scheme", ON), device("lamp", OFF, 2))
    sim.schemes["1:1"] = {"1:2": ON}
    result = await act(house, "activate")
    assert (result["outcome"], sent(sim)) == ("sent", [ON])
    assert result["side_effects"] == [{"id": B, "field": "on", "from": False, "to": True}]


async def test_scheme_and_script_need_a_confirmation_where_they_could_open_a_gate(villa):
    sim, house = await villa(device("light-scheme", OFF), device("script", OFF, 2), device("gate", CLOSED, 3))
    assert "confirm_token" in await house.call("run_action", targets=[A], action="activate")
    assert "confirm_token" in await house.call("set_state", targets=[B], state={"on": True})
    assert sim.writes == []


async def test_verb_not_state(villa):
    sim, house = await villa(device("gate", CLOSED))
    assert (await naively(sim, {"state": "opened"}))["devices"][0]["success"]
    assert sim.status("1:1") == CLOSED
    sim.travel = 60
    [result] = (await house.confirmed("set_state", targets=[A], state={"open": True}))["results"]
    assert (result["outcome"], sent(sim)[-1]) == ("in_progress", {"state": "open"})
    assert (await act(house, "stop"))["outcome"] in ("confirmed", "in_progress")
    assert await reads(house, A, open=True, ajar=True, moving=False)
    sim.travel = 0
    await house.set(A, open=False)
    assert await reads(house, A, open=False) == {"open": False, "moving": False}


async def test_half_open_jalousie_opens_the_rest_of_the_way(villa):
    sim, house = await villa(device("jalousie", {"state": "middle"}))
    assert (await house.set(A, open=True))["outcome"] in ("in_progress", "confirmed")
    assert sent(sim) == [{"state": "open"}]


async def test_blinds_inverted(villa):
    sim, house = await villa(device("blinds", {"position": 100, "target": 100}))
    await house.set(A, position=70)
    assert await reads(house, A, position=70, open=True, moving=False)
    await house.set(A, open=True)
    assert await reads(house, A, position=100, moving=False)
    assert sent(sim) == [{"target": 30}, {"target": 0}]


async def test_valve_verbs(villa):
    sim, house = await villa(device("valve", {"state": "opened"}))
    assert (await naively(sim, CLOSED))["error"]["code"] == 9
    assert (await house.set(A, open=False))["outcome"] == "confirmed"
    assert sim.status("1:1") == CLOSED


async def test_speaker_words(villa):
    sim, house = await villa(speaker(muted=True, duration="3:00.000", url="http://me:pw@nas.example/a"))
    entity = await house.call("get_entity", target=A)
    assert entity["state"]["url"] == entity["platform"]["status"]["url"] == "http://nas.example/a"
    assert (await house.set(A, playing=False))["state"]["playback"] == "paused"
    assert (await house.set(A, muted=False, url="http://radio.example/b", playing=True))["outcome"] == "confirmed"
    assert await reads(house, A, playing=True, muted=False, duration=None)
    assert (await act(house, "seek", seconds=75))["outcome"] == "sent"
    assert sim.status("1:1")["position"] == "75.000"
    assert (await act(house, "stop"))["state"]["playback"] == "stopped"


async def test_speaker_bad_state(villa):
    sim, house = await villa(speaker())
    await naively(sim, {"state": "paused"})
    assert await reads(house, A, playing=False, fault="it cannot play this source")
    result = await house.set(A, playing=True)
    assert (result["outcome"], result["state"].get("fault")) == ("confirmed", None)


async def test_speaker_priority(villa):
    sim, house = await villa(speaker(priority=8))
    await naively(sim, {"volume": 40})
    assert sim.status("1:1")["volume"] == 20
    assert (await house.set(A, volume=40))["state"].items() >= {"volume": 40, "priority": 8}.items()
    with pytest.raises(ToolError, match="held at priority 8"):
        await act(house, "announce", url="http://nas.example/bell", priority=3)
    assert (await act(house, "announce", url="http://nas.example/bell"))["state"]["priority"] == 9
    await act(house, "stop")
    assert await reads(house, A, playing=True, priority=8, url="http://radio.example/a")
