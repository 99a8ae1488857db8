"""All of an entity's components: the main one of its kind, then one for each field and action that is left."""

from collections.abc import Iterator, Mapping

from bridge.mqtt.discovery.capabilities import SET, STATE, TOPICS, Capabilities, Component, Config
from bridge.mqtt.discovery.main_components import MAIN, events
from bridge.mqtt.discovery.templates import either, field, literal, number, one_of, payload, setter, show
from hub import fields
from hub.model import DISARMED, Field, Kind, Role, Value

_MAX_STATE_LENGTH = 255
_UNBOUNDED = 1e12
_CLASS_BY_UNIT = {
    "°C": "temperature", "°F": "temperature", "W": "power", "kW": "power", "Wh": "energy", "kWh": "energy",
    "lx": "illuminance", "V": "voltage", "A": "current", "Hz": "frequency", "hPa": "pressure",
}  # fmt: skip
_CLASS_BY_NAME = {("humidity", "%"): "humidity", ("battery", "%"): "battery", ("co2", "ppm"): "carbon_dioxide"}
_FLAG_CLASSES = {
    "motion": "motion", "open": "opening", "leak": "moisture", "smoke": "smoke", "fire": "smoke", "gas": "gas",
    "carbon_monoxide": "carbon_monoxide", "tamper": "tamper", "battery_low": "battery", "locked": "lock",
    "moving": "moving", "running": "running", "active": "running", "fault": "problem", "alarm": "safety",
}  # fmt: skip
_OPENING_CLASSES = {Role.DOOR: "door", Role.GATE: "door", Role.WINDOW: "window", Role.GARAGE: "garage_door"}
_USUAL = {"battery": fields.PERCENT, "humidity": fields.PERCENT, "power": fields.POWER, "energy": fields.ENERGY}
_DIAGNOSTIC = {"battery", "battery_low", "fault", "moving"}
_SAFE_MOVES = {"on": {"turn_off": False}, "open": {"close": False}, "locked": {"lock": True}}


def guess_field(name: str, value: Value, temperature_unit: str) -> Field:
    """Describe a reading that the adapter did not declare."""
    if isinstance(value, bool | str):
        return fields.FLAG if isinstance(value, bool) else fields.TEXT
    return Field("number", unit=f"°{temperature_unit}") if name == "temperature" else _USUAL.get(name, fields.NUMBER)


def components(caps: Capabilities) -> Iterator[Component]:
    build = MAIN.get(caps.entity.kind)
    main = build(caps) if build else None
    yield from filter(None, (main, events(caps)))
    covered = main.covers if main else set()
    for name, described in caps.fields.items():
        if name in caps.controls - covered:
            yield _control(caps, name, described)
        elif name not in covered:
            yield _reading(caps, name, described)
            # Of a guarded move only the safe direction is offered.
            for key, value in _safe_moves(caps, name).items():
                if caps.may_set(name, value):
                    yield _button(key, payload(name, value))
    for name, action in caps.entity.device.actions.items():
        if name not in covered and not (action.arguments or action.free) and caps.may_run(name):
            yield _button(name, literal({"action": name}))


def _safe_moves(caps: Capabilities, name: str) -> Mapping[str, Value]:
    if name == "mode" and caps.entity.device.kind is Kind.ALARM:
        return {f"arm_{mode}": mode for mode in caps.fields[name].choices if mode != DISARMED}
    return _SAFE_MOVES.get(name, {})


def _button(key: str, command: str) -> Component:
    return Component("button", key, {"command_topic": SET, "payload_press": command})


def _control(caps: Capabilities, name: str, described: Field) -> Component:
    if described.type == "bool":
        config = TOPICS | {"payload_on": payload(name, True), "payload_off": payload(name, False)}
        config |= {"value_template": either(name), "state_on": "ON", "state_off": "OFF"}
        outlet = name == "on" and caps.entity.role is Role.SOCKET
        return Component("switch", name, config | ({"device_class": "outlet"} if outlet else {}))
    config = TOPICS | {"command_template": setter(name)}
    if described.type == "choice":
        config |= {"options": described.choices, "value_template": one_of(name, described.choices)}
        return Component("select", name, config)
    if described.type == "number":
        low = -_UNBOUNDED if described.minimum is None else described.minimum
        high = _UNBOUNDED if described.maximum is None else described.maximum
        within = f"{field(name)} is number and {literal(low)} <= {field(name)} <= {literal(high)}"
        config |= {"min": low, "max": high, "step": described.step or (1 if described.unit == "%" else 0.001)}
        config["value_template"] = show(f"{field(name)} if {within} else none")
        return Component("number", name, config | _measure(name, described))
    return Component("text", name, config | {"value_template": _text(name, unknown="''")})


def _reading(caps: Capabilities, name: str, described: Field) -> Component:
    config: Config = {"state_topic": STATE} | ({"entity_category": "diagnostic"} if name in _DIAGNOSTIC else {})
    if described.type == "bool":
        # A lock sensor is "on" when it is unlocked.
        config["value_template"] = either(name, "OFF", "ON") if name == "locked" else either(name)
        if device_class := _flag_class(caps, name):
            config["device_class"] = device_class
        return Component("binary_sensor", name, config)
    if described.type == "number":
        config |= {"value_template": number(name)} | _measure(name, described)
        config["state_class"] = "total_increasing" if config.get("device_class") == "energy" else "measurement"
    else:
        config["value_template"] = _text(name, unknown="none")
    return Component("sensor", name, config)


def _flag_class(caps: Capabilities, name: str) -> str | None:
    if name == "open" and caps.entity.role in _OPENING_CLASSES:
        return _OPENING_CLASSES[caps.entity.role]
    return "light" if name == "on" and caps.entity.kind is Kind.LIGHT else _FLAG_CLASSES.get(name)


def _measure(name: str, described: Field) -> Config:
    """A class goes by the unit, because Home Assistant rejects one with a unit that it does not expect."""
    if not (unit := described.unit):
        return {}
    device_class = _CLASS_BY_NAME.get((name, unit)) or _CLASS_BY_UNIT.get(unit)
    return {"unit_of_measurement": unit} | ({"device_class": device_class} if device_class else {})


def _text(name: str, unknown: str) -> str:
    return show(f"{unknown} if {field(name)} is none else ({field(name)}|string)[:{_MAX_STATE_LENGTH}]")
