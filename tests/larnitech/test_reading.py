"""The quirks of what a controller says."""

from tests.larnitech.samples import OFF, ON, UNDEFINED, A, B, C, conditioner, device, heating, meter, reads
from tests.support.programs import eventually

DIMMER = device("dimmer-lamp", ON | {"level": 50, "color-white": 0})


async def test_partial_events(villa):
    sim, house = await villa(DIMMER)
    sim.push("1:1", {"level": 20})
    assert await reads(house, A, brightness=20) == {"on": True, "brightness": 20, "kelvin": 6500}


async def test_thin_status_get(villa):
    sim, house = await villa(device("lamp/lock", OFF, name="Strike"))
    sim.status("1:1").update(ON)
    await house.query("villa", "raw_status", target=A)
    entity = await house.call("get_entity", target=A)
    assert (entity["name"], entity["area"], entity["state"]) == ("Strike", "Den", {"locked": False})


async def test_vanishing_keys(villa):
    sim, house = await villa(heating())
    sim.write("1:1", {"automation": "always-off"})
    assert (await reads(house, A, target=None))["preset"] == "always-off"


async def test_hex_events(villa):
    sim, house = await villa(DIMMER, device("leak-sensor", {"state": "ok"}, 2))
    sim.hex_events = True
    sim.push("1:1", {"level": 10})
    assert await reads(house, A, brightness=10)
    sim.send_raw(
        b'{"event":"statuses","devices":[{"addr":"1:1","status":"0x01"},{"addr":"1:2","status":{"state":"leak"}}]}'
    )
    assert await reads(house, B, leak=True)


async def test_undefined(villa):
    sim, house = await villa(DIMMER, device("switch", UNDEFINED, 2), device("virtual/text", UNDEFINED, 3))
    sim.push("1:1", UNDEFINED)
    assert await reads(house, A, on=None) == {"on": None, "brightness": None, "kelvin": None}
    assert [(await house.call("get_entity", target=each))["available"] for each in (A, B, C)] == [False, True, True]
    assert await house.state(C) == {"value": None}
    sim.push("1:1", OFF)
    sim.status("1:1")["level"] = 30
    assert await reads(house, A, on=False, brightness=30)
    assert (await house.call("get_entity", target=A))["available"]


async def test_malfunction(villa):
    sim, house = await villa(device("leak-sensor", {"state": "ok"}))
    sim.push("1:1", {"malfunction": 2})
    assert await reads(house, A, leak=None) == {"leak": None, "fault": "malfunction 2"}
    sim.push("1:1", {"state": "leakage"})
    assert await reads(house, A, leak=True) == {"leak": True}
    sim.push("1:1", {"state": "damp"})
    assert await reads(house, A, leak=None) == {"leak": None}


async def test_all_null(villa):
    sim, house = await villa(meter())
    sim.push("1:1", dict.fromkeys(sim.status("1:1")))
    assert set((await reads(house, A, energy=None)).values()) == {None}
    await house.query("villa", "raw_status", target=A)
    sim.push("1:1", {"1": 65000})
    assert await reads(house, A, energy=65, volume=None)
    assert (await house.call("get_entity", target=A))["fields"]["energy"]["unit"] == "kWh"


async def test_no_value(villa):
    sim, house = await villa(conditioner(), device("temperature-sensor", {"state": 0}, 2), device("co2-sensor", ON, 3))
    assert await house.state(B) == {"temperature": 0}
    sim.push("1:3", {"state": 65535})
    sim.push("1:2", {"state": -127})
    sim.push("1:1", {"target": -128, "current": 0.0})
    assert await reads(house, A, target=None, temperature=None)
    assert (await house.state(B), await house.state(C)) == ({"temperature": None}, {"co2": None})


async def test_double_brace(villa):
    sim, house = await villa(meter(), device("virtual/text", {"state": '"status":{{"0":1}}'}, 2))
    sim.push("1:1", {"3": 8.5})
    assert await reads(house, A, volume=8.5, energy=64.25)
    assert await house.state(B) == {"value": '"status":{{"0":1}}'}


async def test_control_chars(villa):
    sim, house = await villa(device("virtual/long-text", {"state": "Ready\0\0"}))
    assert await house.state(A) == {"value": "Ready"}
    sim.push("1:1", {"state": "Filter\x07:\n\tdirty\0"})
    assert await reads(house, A, value="Filter:\n\tdirty")


async def test_text_cut_in_mid_character_keeps_the_connection(villa):
    sim, house = await villa(device("virtual/text", {"state": ""}))
    sim.send_raw(b'-JSON-{\n\t"event":"statuses","devices":[{"addr":"1:1","status":{"state":"\xd0\x94\xd0"}}]}')
    assert await reads(house, A, value="Д\ufffd")
    assert sim.requests.count("authorize") == 1


async def test_motion_level(villa):
    sim, house = await villa(device("motion-sensor", {"state": 15}))
    assert await house.state(A) == {"motion": False}
    sim.push("1:1", {"state": 15.5})
    assert await reads(house, A, motion=True)


async def test_raw_256(villa):
    sim, house = await villa(device("power-sensor", {"state": 0}))
    sim.push("1:1", {"state": 64})
    assert await reads(house, A, power=250)


async def test_blinds_overshoot(villa):
    sim, house = await villa(device("blinds", {"position": 102, "target": 100}))
    assert await house.state(A) == {"position": 0, "open": False, "moving": False}
    sim.push("1:1", {"position": -2, "target": 0})
    assert await reads(house, A, position=100, moving=False)


async def test_button_stale_hex(villa):
    sim, house = await villa(device("switch", {"hex": "0xFF00"}), device("lamp", OFF, 2), resync=0.02)
    seen = []
    house.hub.registry.events.subscribe(lambda event: seen.append((event.name, event.data.get("seconds"))))
    sim.drop_clients()
    await eventually(lambda: sim.requests.count("authorize") == 2 and sim.requests[-3:] == ["get-devices"] * 3)
    assert seen == []
    for code in ("FF00", "FF00", "FC00", "FD03", "FD04", "FF0A"):
        sim.push("1:1", {"hex": f"0x{code}"})
    sim.push("1:2", ON)
    await reads(house, B, on=True)
    tap = [("press", None), ("release", 0)]
    assert seen == [*tap, *tap, ("press", None), ("hold", 0.38), ("release", 1.28)]


async def test_name_escapes(villa):
    sim, house = await villa(device("lamp", OFF, name="Night\\10light", area="Back \\10Hall"))
    entity = await house.call("get_entity", target="Night light")
    assert (entity["name"], entity["area"]) == ("Night light", "Back Hall")
    assert ((await house.set("Night light", on=True))["outcome"], len(sim.writes)) == ("confirmed", 1)
