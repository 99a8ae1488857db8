"""The real Home Assistant discovers Lintel's entities through MQTT, reads them and commands them."""

import asyncio
import re
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import tomlkit

from hub import fields
from hub.model import Device, Kind, Report
from tests.homeassistant.home import real, running_home
from tests.support import villa as villa_home
from tests.support.house import LINTEL, connect
from tests.support.mqtt import Mosquitto, subscriber
from tests.support.programs import eventually, free_port

pytestmark = real
CONTROLS = {"light", "switch", "fan", "lock", "climate", "number", "select", "text", "button", "scene"}


@asynccontextmanager
async def process(log, *command):
    with log.open("w") as output:
        running = await asyncio.create_subprocess_exec(*command, stdout=output, stderr=output)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            running.terminate()
        await running.wait()


async def discovered(owner, prefix="lintel"):
    """Return by Lintel's id its device's name and area, and its entities' states by domain and key."""
    states = {each["entity_id"]: each for each in await owner.ask("get_states")}
    areas = {area["area_id"]: area["name"] for area in await owner.ask("config/area_registry/list")}
    entities, house = await owner.ask("config/entity_registry/list"), {}
    for device in await owner.ask("config/device_registry/list"):
        for domain, identifier in device["identifiers"]:
            if domain == "mqtt" and identifier.startswith(f"{prefix}/"):
                own = [each for each in entities if each["device_id"] == device["id"] and each["entity_id"] in states]
                parts = {domain_and_key(each): states[each["entity_id"]] for each in own}
                house[identifier.removeprefix(f"{prefix}/")] = device["name"], areas.get(device["area_id"]), parts
    return house


def domain_and_key(row):
    return row["entity_id"].split(".")[0], re.sub(r"^((-.|[^_-])*_){4}", "", row["unique_id"])


def complaints(hass, before):
    return re.findall(r".*(?:WARNING|ERROR).*(?:mqtt|template).*", hass.log().removeprefix(before))


def word(value, true, false):
    return "unknown" if value is None else true if value else false


def expectations(domain, key, info, state):
    """Yield what Home Assistant should show: the attribute, or `state`, and its value."""
    value = state.get(key)
    if not state["available"]:
        yield "state", "unavailable"
    elif domain in ("light", "fan"):
        yield "state", word(state["on"], "on", "off")
        if state["on"] and state.get("brightness") and domain == "light":
            yield "brightness", round(state["brightness"] * 2.55)
        if state["on"] and state.get("color") == "#ff0000":
            yield "rgb_color", [255, 0, 0]
        if state.get("speed") is not None:
            yield "percentage", round(state["speed"])
    elif domain in ("cover", "valve"):
        yield "state", word(state.get("open", state.get("position")), "open", "closed")
        yield "current_position", state.get("position")
    elif domain == "lock":
        yield "state", word(state["locked"], "locked", "unlocked")
    elif domain == "climate":
        yield from climate_expectations(state)
    elif domain in ("switch", "binary_sensor"):
        yield (
            "state",
            word(value, "off", "on") if (domain, key) == ("binary_sensor", "locked") else word(value, "on", "off"),
        )
    elif domain in ("sensor", "number", "select", "text"):
        yield "state", ("" if domain == "text" else "unknown") if value is None else value
        if unit := info.get("fields", {}).get(key, {}).get("unit"):
            yield "unit_of_measurement", unit


def climate_expectations(state):
    mode = "off" if state.get("on") is False else state.get("mode", "heat")
    yield "state", {"fan": "fan_only", None: "unknown"}.get(mode, mode)
    yield "current_temperature", state.get("temperature")
    if "target" in state:
        yield "temperature", state["target"]
    elif {"target_heat", "target_cool"} <= state.keys():
        yield "target_temp_low", state["target_heat"]
        yield "target_temp_high", state["target_cool"]
    if state.get("preset"):
        yield "preset_mode", state["preset"]


def same(shown, wanted):
    with suppress(TypeError, ValueError):
        return abs(float(shown) - float(wanted)) < 0.06
    return shown == wanted


def differences(house, bus):
    for topic, info in list(bus.latest.items()):
        if not topic.endswith("/info"):
            continue
        state = bus.latest[topic.replace("/info", "/state")]
        if info["id"] not in house:
            if info.get("fields") or info.get("events") or (info.get("actions") and not info.get("guarded")):
                yield f"{info['id']} is missing"
            continue
        name, area, parts = house[info["id"]]
        if (name, area) != (" ".join(info["name"].split()), info["area"]):
            yield f"{info['id']} is {name!r} in {area!r}"
        for (domain, key), shown in parts.items():
            for attribute, wanted in expectations(domain, key, info, state):
                if not same(found := (shown | shown["attributes"]).get(attribute), wanted):
                    yield f"{shown['entity_id']}: {attribute} is {found!r}, not {wanted!r}"


async def agreed(owner, bus):
    """Return the house once Home Assistant shows all of it as the bus has it. The demo never stands still."""
    for _ in range(30):
        house = await discovered(owner)
        if not (wrong := list(differences(house, bus))):
            return house
        await asyncio.sleep(0.7)
    raise AssertionError("\n".join(wrong))


async def command_everything(owner, bus, house):
    by_name = {name: (entity_id, parts) for entity_id, (name, _, parts) in house.items()}
    calls = [
        ("Mirror Light", "light", "turn_on", {}, {"on": True}),
        ("Bookshelf Strip", "light", "turn_on", {"brightness_pct": 30, "rgb_color": [255, 0, 0]}, {"color": "#ff0000"}),
        ("Worktop Lights", "light", "turn_on", {"color_temp_kelvin": 3500, "brightness_pct": 25}, {"brightness": 25}),
        ("Living Room Spots", "light", "turn_off", {"transition": 1}, {"on": False}),
        ("Terrace Blinds", "cover", "set_cover_position", {"position": 70}, {"position": 70}),
        ("Bedroom Blinds", "cover", "close_cover", {}, {"position": 0}),
        ("Living Room Floor Heating", "climate", "set_temperature", {"temperature": 23.5}, {"target": 23.5}),
        ("Bathroom Floor Heating", "climate", "set_preset_mode", {"preset_mode": "Eco"}, {"preset": "Eco"}),
        ("Bedroom Air Conditioner", "climate", "set_hvac_mode", {"hvac_mode": "heat"}, {"on": True, "mode": "heat"}),
        ("Coffee Machine", "switch", "turn_on", {}, {"on": True}),
        ("Extractor Fan", "fan", "turn_on", {}, {"on": True}),
        ("Water Main", "valve", "close_valve", {}, {"open": False}),
        ("Front Door Lock", "lock", "unlock", {}, {"locked": False}),
        ("Kitchen Radio", "number", "set_value", {"value": 40}, {"volume": 40}),
    ]
    for name, domain, service, data, state in calls:
        entity_id, parts = by_name[name]
        target = next(part["entity_id"] for (each, _), part in parts.items() if each == domain)
        await owner.post(f"services/{domain}/{service}", entity_id=target, **data)
        await bus.sees(f"lintel/{entity_id.replace('.', '/')}/state", state)
    await owner.post("services/scene/turn_on", entity_id=by_name["Lights Out"][1]["scene", "scene"]["entity_id"])
    await bus.sees("lintel/larnitech/104-1/state", {"on": False})
    gate = by_name["Driveway Gate"][1]["cover", "cover"]
    assert not gate["attributes"]["supported_features"] & 1, "a guarded gate is offered for opening"


async def start_demo(stack, folder, port):
    """Return an MCP client of the demo, and its config file."""
    log, http_port = folder / "demo.log", free_port()
    await stack.enter_async_context(process(log, *LINTEL, "demo", "--port", str(http_port), "--mqtt-port", str(port)))
    config = await eventually(lambda: re.search(r"LINTEL_CONFIG=(\S+)", log.read_text()), within=60)
    token = re.search(r"Bearer ([\w-]+)", log.read_text())[1]
    lintel = await stack.enter_async_context(connect(f"http://127.0.0.1:{http_port}", token))
    off = {"targets": ["Mirror Light"], "state": {"on": False}}
    await lintel.call("save_group", name="Kitchen Pair", members=["Kitchen Ceiling", "Worktop Lights"])
    await lintel.call("save_scene", name="Lights Out", steps=[off])
    await lintel.call("save_sequence", name="Slow Fade", steps=[off | {"at": "1s"}])
    return lintel, Path(config[1])


@asynccontextmanager
async def edited(lintel, config):
    tables = tomlkit.parse(config.read_text())
    yield tables
    config.write_text(tomlkit.dumps(tables))
    await lintel.manage("hub", "reload_config")


async def test_it_shows_and_commands_the_whole_demo(hass, owner, tmp_path):
    async with AsyncExitStack() as stack:
        lintel, config = await start_demo(stack, tmp_path, port := free_port())
        async with edited(lintel, config) as tables:
            tables["mqtt"]["discovery"] = True
            # The demo has no lock that MQTT may open, and nothing of an unknown kind.
            tables["entities"] = {"larnitech.105-2": {"unattended": ["mqtt"]}, "larnitech.107-5": {"kind": "other"}}
        bus = await stack.enter_async_context(subscriber(port, "lintel/#"))
        await bus.sees("lintel/status", "online")
        before = hass.log()
        entry = await stack.enter_async_context(hass.on_broker(owner, port, "3.1.1"))
        await command_everything(owner, bus, await agreed(owner, bus))
        await owner.post(f"{entry}/reload")
        await agreed(owner, bus)
        async with edited(lintel, config) as tables:
            for platform in ("indigo", "larnitech", "qlc"):
                for controller in tables.get(platform, {}).values():
                    controller["writes"] = "off"

        async def nothing_to_press():
            now = await discovered(owner)
            return not {domain for key in now if not key.startswith("hub.") for domain, _ in now[key][2]} & CONTROLS

        await eventually(nothing_to_press, within=60)
        assert complaints(hass, before) == []


@asynccontextmanager
async def both_ways(hass, owner, villa, folder, **tables):
    """Yield a hub that has Home Assistant as a controller and is discovered by it, with MQTT 5, and a subscriber."""
    async with Mosquitto(folder) as broker, subscriber(broker.port) as bus:
        tables |= villa_home.tables(villa) | {"mqtt": broker.table(discovery=True, prefix="my_house")}
        async with running_home(folder, hass, tables) as home, hass.on_broker(owner, broker.port, "5"):
            yield home, bus


async def parts_of(owner, entity_id):
    async def announced():
        return (await discovered(owner, "my_house")).get(entity_id, (None, None, None))[2]

    return await eventually(announced, within=30)


async def becomes(owner, part, state):
    async def there():
        return (await owner.state(part["entity_id"]))["state"] == state

    await eventually(there)


async def test_nothing_echoes_in_either_direction(hass, owner, villa, tmp_path):
    async with both_ways(hass, owner, villa, tmp_path) as (home, bus):
        await parts_of(owner, home.house.hub.registry.of("villa")[-1].id)
        foreign = {"name": "Foreign", "unique_id": "foreign", "state_topic": "other/state"}
        foreign["device"] = {"identifiers": ["other/device"], "name": "Meter"}
        await bus.publish("homeassistant/sensor/foreign/config", foreign)
        await home.id("sensor.meter_foreign")
        entities = home.house.hub.registry.of("ha")
        through_mqtt = [await home.call("get_entity", target=each.id) for each in entities if not each.hidden]
        assert [each["name"] for each in through_mqtt if each["platform"]["integration"] == "mqtt"] == ["Meter Foreign"]
        assert [each for each in await discovered(owner, "my_house") if each.startswith("ha.")] == []
        assert [topic for topic in list(bus.latest) if topic.endswith("/config") and "/ha_" in topic] == []
        await bus.sees(f"my_house/{home.find('light.bed_light').replace('.', '/')}/info", {"name": "Bed Light"})


async def test_variables_rules_alarm_panels_people_and_diagnostics_are_offered(hass, owner, villa, tmp_path):
    before, lifted = hass.log(), {"villa.open": {"unattended": "mqtt"}}
    async with both_ways(hass, owner, villa, tmp_path, entities=lifted) as (home, bus):
        panel = {"mode": fields.choice("home", "away", "disarmed"), "alarm": fields.FLAG}
        link = home.house.hub.link("villa")
        for key in ("open", "guarded"):
            link.report(Report(Device(key=key, name=key, kind=Kind.ALARM, fields=panel), {"mode": "away"}))
        link.report(
            Report(Device(key="ann", name="Ann", kind=Kind.PERSON, fields={"home": fields.FLAG}), {"home": True})
        )
        signal = Device(key="signal", name="Signal", kind=Kind.SENSOR, fields={"value": fields.NUMBER}, secondary=True)
        link.report(Report(signal, {"value": 3}))
        await home.call("save_variable", name="House Mode", value="day", choices=["day", "night"])
        mode = (await home.call("get_entity", target="House Mode"))["id"]
        await home.call("save_rule", name="Night", targets=[mode], when="value == 'night'")
        rule = (await home.call("get_entity", target="Rule: Night"))["id"]

        select = (await parts_of(owner, mode))["select", "value"]
        await becomes(owner, select, "day")
        await owner.call("select.select_option", select["entity_id"], option="night")
        await bus.sees(f"my_house/{mode.replace('.', '/')}/state", {"value": "night"})
        await becomes(owner, next(iter((await parts_of(owner, rule)).values())), "on")
        await becomes(owner, (await parts_of(owner, "villa.ann"))["device_tracker", "device_tracker"], "home")
        diagnostic = (await parts_of(owner, "villa.signal"))["sensor", "value"]["entity_id"]
        assert (await owner.ask("config/entity_registry/get", entity_id=diagnostic))["entity_category"] == "diagnostic"
        assert (await parts_of(owner, "villa.guarded")).keys() == {
            ("sensor", "mode"), ("binary_sensor", "alarm"), ("button", "arm_home"), ("button", "arm_away"),
        }  # fmt: skip
        alarm = (await parts_of(owner, "villa.open"))["alarm_control_panel", "alarm_control_panel"]
        await becomes(owner, alarm, "armed_away")
        await owner.call("alarm_control_panel.alarm_disarm", alarm["entity_id"])
        await bus.sees("my_house/villa/open/set", {"state": {"mode": "disarmed"}})
        link.update("open", {"mode": None, "alarm": True})
        await becomes(owner, alarm, "triggered")
        assert complaints(hass, before) == []
