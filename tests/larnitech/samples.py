"""A device of every type, with the state that it must read as, and small helpers for these tests."""

import json

from websockets.asyncio.client import connect

from adapters.larnitech.simulator.sample_homes import record
from tests.support.programs import eventually

ON, OFF, UNDEFINED = {"state": "on"}, {"state": "off"}, {"state": "undefined"}
PRESETS = {"automations": ["Eco", "Comfort"]}
A, B, C = "villa.1-1", "villa.1-2", "villa.1-3"


def device(model, status, channel=1, **more):
    return record(f"1:{channel}", model, more.pop("name", f"Thing {channel}"), more.pop("area", "Den"), status, **more)


def heating(model="valve-heating", channel=1, **status):
    return device(model, ON | {"automation": "Comfort", "target": 22, "current": 20.5} | status, channel, **PRESETS)


def conditioner(model="AC", **more):
    status = OFF | {"mode": "cool", "target": 24, "current": 26.5, "fan": "low", "vane-ver": 3, "vane-hor": 1}
    return device(model, status, **more)


def zone():
    setpoints = {"setpoint": 22, "setpoint-heat": 20, "setpoint-cool": 24}
    status = ON | {"mode": "auto", "automation": "Comfort", "current-temperature": 21.5, "current-humidity": 0.0}
    return device("climate-control", status | setpoints | {"pid-temperature": -15}, modes=["heat", "cool"], **PRESETS)


def speaker(**status):
    playing = {"state": "playing", "url": "http://radio.example/a", "volume": 20, "priority": 0, "position": "1.000"}
    return device("speaker", playing | status)


def meter(channel=1):
    described = {
        "0": {"typ": "Energy", "dim": "Wh", "stor": 1},
        "1": {"typ": "Energy", "dim": "Wh"},
        "2": {"typ": "Return Temperature", "dim": "C"},
        "3": {"typ": "Volume", "dim": "m3"},
    }
    return device("json/MBUS", {"0": 51000, "1": 64250, "2": 35, "3": 7.125, "descr": described, "hr": "1:A"}, channel)


def sent(sim):
    return [status for _, status in sim.writes]


async def reads(house, target, /, **wanted):
    """Wait until an entity has these values, and return its whole state."""

    async def so():
        state = await house.state(target)
        return wanted.items() <= state.items() and state

    return await eventually(so)


async def controller(house):
    return (await house.call("get_overview"))["controllers"][0]


async def names(house):
    return sorted(entity["name"] for entity in (await house.call("find_entities", controller="villa"))["entities"])


async def naively(sim, status, addr="1:1", request="status-set"):
    """Ask as a client that knows no quirk would, wait until the controller has thought it over, return its reply."""
    async with connect(sim.url, proxy=None) as socket:
        for body in {"request": "authorize", "key": sim.key}, {"request": request, "addr": addr, "status": status}:
            await socket.send(json.dumps(body))
            reply = await socket.recv()
    await eventually(lambda: not sim.tasks)
    return json.loads(reply)


_REGULATED = {"on": True, "active": True, "preset": "Comfort", "target": 22, "temperature": 20.5}
_COOLING = {"on": False, "mode": "cool", "target": 24, "temperature": 26.5, "fan": "low", "vane_vertical": "middle"}
_ALARMS = {"fire": "fire", "smoke": "smoke", "gas": "gas", "co2": "co2_alarm", "leak": "leak", "glass": "glass_break"}
_ALARMS |= {"alarm": "alarm", "motion": "motion", "contact": "open"}
_INTERNAL = "com-port ir-transmitter ir-receiver remote-control intercom mic rtsp security-card-reader panel1 low-level"
INTERNAL = [*_INTERNAL.split(), "import-script", "goog-control", "json/btunreg"]


def _each(models, status, kind, state):
    return [(device(model, status), kind, state) for model in models.split()]


EVERY_TYPE = [
    *_each("lamp virtual/lamp", ON, "light", {"on": True}),
    *_each("lamp/socket lamp/pump lamp/closing-switch lamp/dehumidifier", OFF, "switch", {"on": False}),
    *_each("socket switch-relay", ON, "switch", {"on": True}),
    *_each("script", ON | {"auto-state": True}, "switch", {"on": True, "automatic": True}),
    *_each("lamp/air-fan", ON, "fan", {"on": True}),
    *_each("lamp/valve-3 lamp/damper", ON, "valve", {"open": True}),
    *_each("lamp/lock", OFF, "lock", {"locked": True}),
    *_each("dimmer-lamp virtual/dimmer-lamp", OFF | {"level": 35.2}, "light", {"on": False, "brightness": 35}),
    *_each("dimer-lamp virtual/dimer-lamp", ON | {"level": 0.4, "color-temp": 100}, "light",
           {"on": True, "brightness": 1, "kelvin": 2000}),
    *_each("rgb-lamp", ON | {"level": 50, "hue": 50, "saturation": 100}, "light",
           {"on": True, "brightness": 50, "color": "#00ffff"}),
    *_each("virtual/rgb-lamp", ON | dict.fromkeys(("level", "hue", "saturation"), 101.6), "light",
           {"on": True, "brightness": None, "color": None}),
    *_each("light-scheme", OFF, "scene", {"running": False}),
    *_each("gate gate120 gate/120", {"state": "closed"}, "cover", {"open": False, "moving": False}),
    *_each("jalousie jalousie120 curtain", {"state": "middle"}, "cover", {"open": True, "moving": False, "ajar": True}),
    *_each("blinds", {"position": 75.2, "target": 75.2}, "cover", {"position": 25, "open": True, "moving": False}),
    *_each("valve", {"state": "closed"}, "valve", {"open": False}),
    (heating(), "climate", _REGULATED),
    (heating("valve-heating/warm-floor", state="off"), "climate", _REGULATED | {"active": False}),
    (heating("fancoil", fan=66.4, mode="heat"), "climate", _REGULATED | {"fan": 66, "mode": "heat"}),
    (heating("vent", fan=40, target=800, current=950), "fan",
     {"on": True, "active": True, "preset": "Comfort", "speed": 40, "target_co2": 800, "co2": 950}),
    *_each("virtual/ventilation", ON | {"fan": "high"}, "fan", {"on": True, "fan": "high"}),
    (conditioner(), "climate", _COOLING),
    (conditioner("conditioner"), "climate", _COOLING | {"vane_horizontal": "left"}),
    (zone(), "climate", {"on": True, "mode": "auto", "preset": "Comfort", "target": 22, "target_heat": 20,
                         "target_cool": 24, "temperature": 21.5, "humidity": None, "demand": -15}),
    *_each("temperature-sensor", {"state": -3.5}, "sensor", {"temperature": -3.5}),
    *_each("humidity-sensor", {"state": 51.25}, "sensor", {"humidity": 51.25}),
    *_each("illumination-sensor", {"state": 50}, "sensor", {"illuminance": 232, "light_level": 50}),
    *_each("motion-sensor", {"state": 40}, "sensor", {"motion": True}),
    *_each("co2-sensor", {"state": 815}, "sensor", {"co2": 815}),
    *_each("current-sensor", {"state": 120}, "sensor", {"current": 120}),
    *_each("voltage-sensor", {"state": 3200}, "sensor", {"voltage": 12.5}),
    *_each("power-sensor", {"state": 384}, "sensor", {"power": 1500}),
    *_each("freq-sensor", {"state": 12800}, "sensor", {"frequency": 50}),
    *_each("consumption-sensor", {"state": 640}, "sensor", {"energy": 2.5}),
    *_each("percent-sensor float-sensor", {"state": 2560}, "sensor", {"value": 10}),
    *((device(f"{name}-sensor", {"state": 7}), "sensor", {name: 7}) for name in ("energy", "pressure", "noise")),
    *_each("leak-sensor", {"state": "ok"}, "sensor", {"leak": False}),
    *_each("door-sensor window-sensor", {"state": "opened"}, "sensor", {"open": True}),
    *((device(f"door-sensor/{sub}", {"state": "opened"}), "sensor", {name: True}) for sub, name in _ALARMS.items()),
    *_each("door-sensor/lock", {"state": "opened"}, "sensor", {"locked": False}),
    *_each("smoke-sensor", {"state": "alarm"}, "sensor", {"smoke": True}),
    *_each("presence-sensor", OFF, "sensor", {"motion": False}),
    *_each("switch", {"hex": "0xFF05"}, "button", {}),
    *_each("virtual/sensor", {"state": 12.75}, "sensor", {"value": 12.75}),
    *_each("virtual/sensor32", {"hex": "0x80feffff"}, "sensor", {"value": -1.5}),
    *_each("virtual/text", {"hex": "0xD094D0B000FF"}, "sensor", {"value": "Да"}),
    *_each("virtual/long-text", {"state": "one\ntwo"}, "sensor", {"value": "one\ntwo"}),
    *_each("virtual/sunrise", {"hex": "0x6D01FFFF"}, "sensor", {"sunrise": "06:05", "sunset": None}),
    *_each("virtual/weather", {"hex": "0x0B50FEF8027D035A002004FB03"}, "sensor",
           {"condition": "rain", "humidity": 80, "temperature": -2, "pressure": 760, "wind_speed": 3.5,
            "wind_bearing": 90, "forecast": "Friday: clear, -5 to 3 °C"}),
    (meter(), "sensor", {"energy_0": 51, "energy": 64.25, "return_temperature": 35, "volume": 7.125}),
    (speaker(duration="1:02:03.400"), "media",
     {"playing": True, "playback": "playing", "volume": 20, "muted": False, "url": "http://radio.example/a",
      "duration": 3723, "priority": 0}),
    *_each("virtual/gate virtual/gate120 virtual/jalousie virtual/jalousie120 virtual/prf", {"hex": "0x01"}, "other",
           {"hex": "0x01", "opaque": True}),
    *_each("virtual/plan", UNDEFINED, "other", {}),
    *_each("security hovercraft lamp/sauna door-sensor/tilt", {"state": "armed"}, "other", {"value": "armed"}),
]  # fmt: skip
WHOLE_HOUSE = [sample | {"addr": f"1:{index}"} for index, (sample, _, _) in enumerate(EVERY_TYPE, 1)]
