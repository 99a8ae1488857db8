"""The main component of each kind. A builder returns None where the entity, or its rights, do not fit one."""

from collections.abc import Callable, Mapping

from bridge.mqtt.discovery.capabilities import EVENT, SET, STATE, TOPICS, Capabilities, Component, Config
from bridge.mqtt.discovery.templates import either, field, literal, mapped, number, one_of, payload, setter, show
from hub.model import DISARMED, Kind, Role, Value

_COVER_CLASSES = Role.GATE, Role.GARAGE, Role.DOOR, Role.WINDOW, Role.BLIND
_HVAC_MODES = {mode: mode for mode in ("off", "heat", "cool", "auto", "dry", "heat_cool", "fan_only")}
_HVAC_MODES["fan"] = "fan_only"
_ARMED_MODES = ("home", "away", "night", "vacation", "custom_bypass")
_RANGE = {"target_heat": "temperature_low", "target_cool": "temperature_high"}
_FADE = '{% if transition is defined %},"transition":{{ transition }}{% endif %}'
_LIGHT_COMMANDS = {
    "brightness": '{% if brightness is defined %},"brightness":{{ [1, (brightness / 2.55)|round]|max }}{% endif %}',
    "color": '{% if red is defined %},"color":"{{ "#%02x%02x%02x"|format(red, green, blue) }}"{% endif %}',
}


def _setting(option: str, name: str, reading: str, reads: str = "state") -> Config:
    """Tie one of Home Assistant's options to a field, both ways. Its key for the reading varies with the option."""
    config = {
        "state_topic": STATE,
        f"{reads}_template": reading,
        "command_topic": SET,
        "command_template": setter(name),
    }
    return {f"{option}_{key}": value for key, value in config.items()}


def _light(caps: Capabilities) -> Component | None:
    if "on" not in caps.controls:
        return None
    covers = caps.controls & {"on", "brightness", "color", "kelvin"}
    commands = [command for name, command in _LIGHT_COMMANDS.items() if name in covers]
    config: Config = {"schema": "template", **TOPICS, "state_template": either("on", "on", "off")}
    if "brightness" in covers:
        config["brightness_template"] = show(f"((({field('brightness')} or 0) * 2.55)|round|int)")
    if "color" in covers:
        for place, part in enumerate(("red", "green", "blue")):
            digits = f"{field('color')}[{1 + 2 * place}:{3 + 2 * place}]"
            config[f"{part}_template"] = show(f"{digits}|int(base=16) if {field('color')} else none")
    if "kelvin" in covers:
        low, high = int(caps.fields["kelvin"].minimum or 2000), int(caps.fields["kelvin"].maximum or 6500)
        config |= {"color_temp_kelvin": True, "min_kelvin": low, "max_kelvin": high}
        # Here Home Assistant warns of `None`. It ignores an empty value, and a known colour takes precedence.
        config["color_temp_template"] = show(f"{field('kelvin')}|int if {field('kelvin')} else ''")
        nearest = show(f"[{low}, color_temp, {high}]|median")
        commands.append(f'{{% if color_temp is defined %}},"kelvin":{nearest}{{% endif %}}')
    fade = _FADE if "brightness" in covers else ""
    config["command_on_template"] = f'{{"on":true{"".join(commands)}{fade} }}'
    config["command_off_template"] = f'{{"on":false{fade} }}'
    return Component("light", "", config, covers)


def _group(caps: Capabilities) -> Component | None:
    if "brightness" in caps.fields:
        return _light(caps)
    return _cover(caps) if "position" in caps.fields else None


def _opening(caps: Capabilities) -> Config:
    """What covers and valves share. A direction that is not allowed gets no payload, and so no button."""
    name, opened, shut = ("open", True, False) if "open" in caps.entity.writable else ("position", 100, 0)
    reading = field("open") if "open" in caps.fields else f"({field('position')} > 0 if {field('position')} is number)"
    payloads = {
        "payload_open": payload(name, opened) if caps.may_set(name, opened) else None,
        "payload_close": payload(name, shut) if caps.may_set(name, shut) else None,
        "payload_stop": "STOP" if caps.may_run("stop") else None,
    }
    config: Config = {"state_topic": STATE, "value_template": show(mapped(reading, {True: "open", False: "closed"}))}
    return config | payloads | ({"command_topic": SET} if any(payloads.values()) else {})


def _cover(caps: Capabilities) -> Component | None:
    if not caps.fields.keys() & {"open", "position"}:
        return None
    config = _opening(caps)
    if caps.entity.role in _COVER_CLASSES:
        config["device_class"] = caps.entity.role
    if "position" in caps.fields:
        config["position_topic"] = STATE
        config["position_template"] = show(f"{field('position')} if {field('position')} is number else ''")
    if "position" in caps.controls:
        config |= {"set_position_topic": SET, "set_position_template": setter("position")}
    return Component("cover", "", config, {"open", "position", "stop"})


def _valve(caps: Capabilities) -> Component | None:
    return Component("valve", "", _opening(caps), {"open", "stop"}) if "open" in caps.fields else None


def _lock(caps: Capabilities) -> Component | None:
    if "locked" not in caps.controls:
        return None
    return Component("lock", "", TOPICS | {"value_template": either("locked", "LOCKED", "UNLOCKED")}, {"locked"})


def _fan(caps: Capabilities) -> Component | None:
    if "on" not in caps.controls:
        return None
    config = TOPICS | {"state_value_template": either("on")}
    if "speed" in caps.controls:
        config |= _setting("percentage", "speed", number("speed", "|round|int"), "value")
    return Component("fan", "", config, {"on"} | caps.controls & {"speed"})


def _climate(caps: Capabilities) -> Component | None:
    targets = [name for name in ("target", *_RANGE) if name in caps.controls]
    if not targets:
        return None
    # Home Assistant takes one setpoint, or both ends of a range.
    options = _RANGE if targets == list(_RANGE) else {targets[0]: "temperature"}
    config, covers = _modes(caps)
    limits = caps.fields[targets[0]]
    config |= {"temperature_unit": caps.temperature_unit, "precision": 0.1, "temp_step": limits.step or 0.5}
    config |= {key: at for key, at in (("min_temp", limits.minimum), ("max_temp", limits.maximum)) if at is not None}
    for name, option in options.items():
        config |= _setting(option, name, number(name))
    for name in caps.fields.keys() & {"temperature", "humidity"}:
        config |= {f"current_{name}_topic": STATE, f"current_{name}_template": number(name)}
    for name, reads in (("fan", "state"), ("preset", "value")):
        choices = caps.fields[name].choices if name in caps.controls else ()
        if choices and "none" not in choices:
            config |= _setting(f"{name}_mode", name, one_of(name, choices), reads) | {f"{name}_modes": choices}
            covers.add(name)
    return Component("climate", "", config, covers | options.keys())


def _modes(caps: Capabilities) -> tuple[Config, set[str]]:
    """Fold `on` and `mode` into Home Assistant's one mode. A mode that it lacks gets a select beside it."""
    choices = caps.fields["mode"].choices if "mode" in caps.controls else ()
    names: dict[Value, str] = {choice: _HVAC_MODES[choice] for choice in choices if choice in _HVAC_MODES}
    power = {"on": True} if "on" in caps.controls else {}
    commands: dict[Value, object] = {name: power | {"mode": choice} for choice, name in names.items()}
    commands = commands or {"heat": power}
    reading = mapped(field("mode"), names) if names else literal("heat")
    if power:
        commands["off"] = {"on": False}
        reading = f"'off' if {field('on')} is false else {reading} if {field('on')} else none"
    config: Config = {"modes": list(commands), "mode_state_topic": STATE, "mode_state_template": show(reading)}
    if power or names:
        config |= {"mode_command_topic": SET, "mode_command_template": show(f"{mapped('value', commands)}|to_json")}
    if power:
        config["power_command_topic"] = SET
    return config, {*power, *(["mode"] if choices and len(names) == len(choices) else [])}


def _alarm(caps: Capabilities) -> Component | None:
    """A panel always has a button to disarm, so it is offered only where that is allowed."""
    if "mode" not in caps.controls:
        return None
    choices = caps.fields["mode"].choices
    armed = [mode for mode in choices if mode in _ARMED_MODES]
    reading = mapped(field("mode"), {DISARMED: "disarmed", **{mode: f"armed_{mode}" for mode in armed}})
    config = TOPICS | {
        "value_template": show(f"'triggered' if {field('alarm')} else 'arming' if {field('moving')} else {reading}"),
        "code_arm_required": False,
        "supported_features": [f"arm_{mode}" for mode in armed],
        "payload_disarm": payload("mode", DISARMED),
    }
    config |= {f"payload_arm_{mode}": payload("mode", mode) for mode in armed}
    return Component("alarm_control_panel", "", config, {"mode"} if {DISARMED, *armed} == set(choices) else set())


def _person(caps: Capabilities) -> Component | None:
    if "home" not in caps.fields:
        return None
    config = {"state_topic": STATE, "value_template": either("home", "home", "not_home")}
    return Component("device_tracker", "", config, {"home"} - caps.controls)


def _scene(caps: Capabilities) -> Component | None:
    if not caps.may_run("activate"):
        return None
    return Component("scene", "", {"command_topic": SET, "payload_on": "ACTIVATE"}, {"activate"})


def events(caps: Capabilities) -> Component | None:
    if not (known := caps.entity.device.events):
        return None
    template = show(f'{{"event_type": value_json.event}}|to_json if value_json.event in {literal(known)} else ""')
    config = {"state_topic": EVENT, "event_types": known, "value_template": template}
    if caps.entity.kind is Kind.BUTTON:
        return Component("event", "", config | {"device_class": "button"})
    return Component("event", "event", config)


MAIN: Mapping[Kind, Callable[[Capabilities], Component | None]] = {
    Kind.LIGHT: _light,
    Kind.GROUP: _group,
    Kind.COVER: _cover,
    Kind.VALVE: _valve,
    Kind.LOCK: _lock,
    Kind.FAN: _fan,
    Kind.CLIMATE: _climate,
    Kind.ALARM: _alarm,
    Kind.PERSON: _person,
    Kind.SCENE: _scene,
    Kind.SEQUENCE: _scene,
}
