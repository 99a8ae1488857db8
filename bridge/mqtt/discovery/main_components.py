"""The main component of each kind. A builder returns None where the entity, or its rights, do not fit one."""

from collections.abc import Callable, Mapping

from bridge.mqtt.discovery.capabilities import EVENT, SET, STATE, Component, Config, Offer
from bridge.mqtt.discovery.templates import (
    either,
    field,
    literal,
    look_up,
    number,
    one_of,
    payload,
    setter,
    show,
)
from hub.model import DISARMED, Kind, Role, Value

_COVER_CLASSES = {role: role.value for role in (Role.GATE, Role.GARAGE, Role.DOOR, Role.WINDOW, Role.BLIND)}
_HVAC_MODES = {mode: mode for mode in ("off", "heat", "cool", "auto", "dry", "heat_cool", "fan_only")} | {
    "fan": "fan_only"
}
_ARMED_MODES = ("home", "away", "night", "vacation", "custom_bypass")
_TARGETS = {"target": "temperature", "target_heat": "temperature_low", "target_cool": "temperature_high"}
_FADE = '{% if transition is defined %},"transition":{{ transition }}{% endif %}'
_LIGHT_COMMANDS = {
    "brightness": '{% if brightness is defined %},"brightness":{{ [1, (brightness / 2.55)|round]|max }}{% endif %}',
    "color": '{% if red is defined %},"color":"{{ "#%02x%02x%02x"|format(red, green, blue) }}"{% endif %}',
}


def _light(offer: Offer) -> Component | None:
    if "on" not in offer.controls:
        return None
    covers = offer.controls & {"on", "brightness", "color", "kelvin"}
    commands = [command for name, command in _LIGHT_COMMANDS.items() if name in covers]
    config: Config = {"schema": "template", "state_topic": STATE, "state_template": either("on", "on", "off")}
    if "brightness" in covers:
        config["brightness_template"] = show(f"((({field('brightness')} or 0) * 2.55)|round|int)")
    if "color" in covers:
        for place, part in enumerate(("red", "green", "blue")):
            digits = f"{field('color')}[{1 + 2 * place}:{3 + 2 * place}]"
            config[f"{part}_template"] = show(f"{digits}|int(base=16) if {field('color')} else none")
    if "kelvin" in covers:
        low, high = int(offer.fields["kelvin"].minimum or 2000), int(offer.fields["kelvin"].maximum or 6500)
        config |= {"color_temp_kelvin": True, "min_kelvin": low, "max_kelvin": high}
        # Here Home Assistant warns of `None`. It ignores an empty value, and a known colour takes precedence.
        config["color_temp_template"] = show(f"{field('kelvin')}|int if {field('kelvin')} else ''")
        nearest = show(f"[{low}, color_temp, {high}]|median")
        commands.append(f'{{% if color_temp is defined %}},"kelvin":{nearest}{{% endif %}}')
    fade = _FADE if "brightness" in covers else ""
    config["command_topic"] = SET
    config["command_on_template"] = f'{{"on":true{"".join(commands)}{fade} }}'
    config["command_off_template"] = f'{{"on":false{fade} }}'
    return Component("light", "", config, covers)


def _group(offer: Offer) -> Component | None:
    if "brightness" in offer.fields:
        return _light(offer)
    return _cover(offer) if "position" in offer.fields else None


def _opening(offer: Offer) -> Config:
    """What covers and valves share. A direction that is not allowed gets no payload, and so no button."""
    name, opened, shut = ("open", True, False) if "open" in offer.entity.writable else ("position", 100, 0)
    reading = field("open") if "open" in offer.fields else f"({field('position')} > 0 if {field('position')} is number)"
    payloads = {
        "payload_open": payload(name, opened) if offer.may_set(name, opened) else None,
        "payload_close": payload(name, shut) if offer.may_set(name, shut) else None,
        "payload_stop": "STOP" if offer.may_run("stop") else None,
    }
    config: Config = {"state_topic": STATE, "value_template": show(look_up(reading, {True: "open", False: "closed"}))}
    return config | payloads | ({"command_topic": SET} if any(payloads.values()) else {})


def _cover(offer: Offer) -> Component | None:
    if not offer.fields.keys() & {"open", "position"}:
        return None
    config = _opening(offer)
    if offer.entity.role in _COVER_CLASSES:
        config["device_class"] = _COVER_CLASSES[offer.entity.role]
    if "position" in offer.fields:
        config["position_topic"] = STATE
        config["position_template"] = show(f"{field('position')} if {field('position')} is number else ''")
    if "position" in offer.controls:
        config |= {"set_position_topic": SET, "set_position_template": setter("position")}
    return Component("cover", "", config, {"open", "position", "stop"})


def _valve(offer: Offer) -> Component | None:
    return Component("valve", "", _opening(offer), {"open", "stop"}) if "open" in offer.fields else None


def _lock(offer: Offer) -> Component | None:
    if "locked" not in offer.controls:
        return None
    config = {"state_topic": STATE, "value_template": either("locked", "LOCKED", "UNLOCKED"), "command_topic": SET}
    return Component("lock", "", config, {"locked"})


def _fan(offer: Offer) -> Component | None:
    if "on" not in offer.controls:
        return None
    config: Config = {"state_topic": STATE, "state_value_template": either("on"), "command_topic": SET}
    if "speed" in offer.controls:
        config |= {"percentage_state_topic": STATE, "percentage_value_template": number("speed", "|round|int")}
        config |= {"percentage_command_topic": SET, "percentage_command_template": setter("speed")}
    return Component("fan", "", config, {"on"} | offer.controls & {"speed"})


def _climate(offer: Offer) -> Component | None:
    targets = [name for name in _TARGETS if name in offer.controls]
    if not targets:
        return None
    if len(targets) == 1 or "target" in targets:  # Home Assistant takes one setpoint, or both ends of a range.
        options = {targets[0]: "temperature"}
    else:
        options = {name: _TARGETS[name] for name in targets}
    config, covers = _modes(offer)
    limits = offer.fields[targets[0]]
    config |= {"temperature_unit": offer.temperature_unit, "precision": 0.1, "temp_step": limits.step or 0.5}
    config |= {key: at for key, at in (("min_temp", limits.minimum), ("max_temp", limits.maximum)) if at is not None}
    for name, option in options.items():
        config |= {f"{option}_state_topic": STATE, f"{option}_state_template": number(name)}
        config |= {f"{option}_command_topic": SET, f"{option}_command_template": setter(name)}
    for name in offer.fields.keys() & {"temperature", "humidity"}:
        config |= {f"current_{name}_topic": STATE, f"current_{name}_template": number(name)}
    for name, reads in (("fan", "state"), ("preset", "value")):
        choices = offer.fields[name].choices if name in offer.controls else ()
        if choices and "none" not in choices:
            config |= {f"{name}_mode_state_topic": STATE, f"{name}_mode_{reads}_template": one_of(name, choices)}
            config |= {f"{name}_mode_command_topic": SET, f"{name}_mode_command_template": setter(name)}
            config[f"{name}_modes"] = choices
            covers.add(name)
    return Component("climate", "", config, covers | options.keys())


def _modes(offer: Offer) -> tuple[Config, set[str]]:
    """Fold `on` and `mode` into Home Assistant's one mode. A mode that it lacks gets a select beside it."""
    choices = offer.fields["mode"].choices if "mode" in offer.controls else ()
    names: dict[Value, str] = {choice: _HVAC_MODES[choice] for choice in choices if choice in _HVAC_MODES}
    power = {"on": True} if "on" in offer.controls else {}
    commands: dict[Value, object] = {name: power | {"mode": choice} for choice, name in names.items()} or {
        "heat": power
    }
    reading = look_up(field("mode"), names) if names else literal("heat")
    if power:
        commands["off"] = {"on": False}
        reading = f"'off' if {field('on')} is false else {reading} if {field('on')} else none"
    config: Config = {"modes": list(commands), "mode_state_topic": STATE, "mode_state_template": show(reading)}
    if power or names:
        config |= {"mode_command_topic": SET, "mode_command_template": show(f"{look_up('value', commands)}|to_json")}
    if power:
        config["power_command_topic"] = SET
    return config, {*power, *(["mode"] if choices and len(names) == len(choices) else [])}


def _alarm(offer: Offer) -> Component | None:
    """A panel always has a button to disarm, so it is offered only where that is allowed."""
    if "mode" not in offer.controls:
        return None
    choices = offer.fields["mode"].choices
    armed = [mode for mode in choices if mode in _ARMED_MODES]
    reading = look_up(field("mode"), {DISARMED: "disarmed", **{mode: f"armed_{mode}" for mode in armed}})
    config: Config = {
        "state_topic": STATE,
        "value_template": show(f"'triggered' if {field('alarm')} else 'arming' if {field('moving')} else {reading}"),
        "command_topic": SET,
        "code_arm_required": False,
        "supported_features": [f"arm_{mode}" for mode in armed],
        "payload_disarm": payload("mode", DISARMED),
    }
    config |= {f"payload_arm_{mode}": payload("mode", mode) for mode in armed}
    return Component("alarm_control_panel", "", config, {"mode"} if {DISARMED, *armed} == set(choices) else set())


def _person(offer: Offer) -> Component | None:
    if "home" not in offer.fields:
        return None
    config = {"state_topic": STATE, "value_template": either("home", "home", "not_home")}
    return Component("device_tracker", "", config, {"home"} - offer.controls)


def _scene(offer: Offer) -> Component | None:
    if not offer.may_run("activate"):
        return None
    return Component("scene", "", {"command_topic": SET, "payload_on": "ACTIVATE"}, {"activate"})


def events(offer: Offer) -> Component | None:
    if not (known := offer.entity.device.events):
        return None
    template = show(f'{{"event_type": value_json.event}}|to_json if value_json.event in {literal(known)} else ""')
    config = {"state_topic": EVENT, "event_types": known, "value_template": template}
    if offer.entity.kind is Kind.BUTTON:
        return Component("event", "", config | {"device_class": "button"})
    return Component("event", "event", config)


MAIN: Mapping[Kind, Callable[[Offer], Component | None]] = {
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
