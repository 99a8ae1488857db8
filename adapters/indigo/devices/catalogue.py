"""From any Indigo object to its profile, its state, and the commands that carry out an intent."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from adapters.indigo.devices import relays_and_dimmers, sensors
from adapters.indigo.devices.profile import Channel, Command, Locale, Profile, flag, plain_action, value_at
from adapters.indigo.devices.sprinklers import sprinkler
from adapters.indigo.devices.thermostats import thermostat
from adapters.indigo.incoming_redaction import clean, is_secret, scrub
from adapters.indigo.object_types import ACTION_GROUP, DEVICE, SCHEDULE, VARIABLE, Family, Raw
from hub import fields
from hub.errors import Refused
from hub.model import Action, Field, Intent, Kind, Role, State
from hub.secrets import BLANK, blank_text

VIRTUAL_DEVICES = "com.perceptiveautomation.indigoplugin.devicecollection"
CLASSES: dict[str, Callable[[Raw, Locale], Profile]] = {
    "indigo.RelayDevice": relays_and_dimmers.relay,
    "indigo.DimmerDevice": relays_and_dimmers.dimmer,
    "indigo.SpeedControlDevice": relays_and_dimmers.speed_control,
    "indigo.MultiIODevice": relays_and_dimmers.input_output,
    "indigo.SensorDevice": sensors.sensor,
    "indigo.ThermostatDevice": thermostat,
    "indigo.SprinklerDevice": sprinkler,
}
_STATUS = {"status_request": plain_action(Action("Ask the hardware.", harmless=True), "device.statusRequest")}
_LINK_STATES = ("availability", "online", "connected", "deviceOnline")
_LINK_DOWN = (False, "false", "False", "offline", "Offline")


def profile_of(family: Family, raw: Raw, locale: Locale) -> Profile:
    if family is DEVICE:
        own = CLASSES.get(raw.get("class", ""), sensors.custom)(raw, locale)
        # A virtual switch runs action groups, so "everything off" should pass it by.
        virtual = raw.get("pluginId") == VIRTUAL_DEVICES and own.kind is Kind.SWITCH
        return own._replace(
            channels={**own.channels, **sensors.extras(raw, locale, own.channels)},
            actions={**own.actions, **_STATUS} if own.actions else _STATUS,
            role=own.role or (Role.SCRIPT if virtual else None),
        )
    if family is VARIABLE:
        return _variable(raw)
    actions = {"activate": plain_action(fields.ACTIVATE, f"{family.name}.execute")}
    if family is ACTION_GROUP:
        return Profile(Kind.SCENE, {}, actions)
    channels = {"enabled": Channel(fields.SWITCHABLE, value_at("enabled", flag), partial(_enable, family))}
    if family is SCHEDULE:
        channels["next_run"] = Channel(fields.TEXT, partial(_next_run, locale))
    return Profile(Kind.AUTOMATION, channels, actions)


def _variable(raw: Raw) -> Profile:
    secret = is_secret(raw["name"])
    value = Channel(
        Field("text", writable=not raw.get("readOnly"), secret=secret),
        lambda raw: None if secret or raw.get("value") is None else blank_text(clean(str(raw["value"]))),
        _update_variable,
    )
    return Profile(Kind.VARIABLE, {"value": value})


def _update_variable(raw: Raw, text: str) -> Command:
    if BLANK in text:
        raise Refused(f"{raw['name']}: the text holds {BLANK}, which would overwrite the real one. Give it in full.")
    return "variable.updateValue", {"value": text}


def _enable(family: Family, raw: Raw, enabled: bool) -> Command:
    return f"{family.name}.enable", {"value": enabled}


def _next_run(locale: Locale, raw: Raw) -> str | None:
    when = raw.get("nextExecution")
    if not when or when.startswith("2000-") or not raw.get("enabled"):
        return None
    return datetime.fromisoformat(when).replace(tzinfo=locale.zone).isoformat(timespec="seconds")


def read(family: Family, profile: Profile, raw: Raw) -> tuple[State, bool]:
    """Return the state, and whether it is current rather than only the last known."""
    state = {name: channel.read(raw) for name, channel in profile.channels.items()}
    if family is not DEVICE:
        return state, True
    if raw.get("enabled") is False:
        state["fault"] = "disabled in Indigo"
    elif error := raw.get("errorState"):
        state["fault"] = scrub(str(error))
    elif (states := raw.get("states")) and any(states.get(key) in _LINK_DOWN for key in _LINK_STATES):
        state["fault"] = "its plugin reports it offline"
    else:
        return state, True
    return state, False


def encode(profile: Profile, raw: Raw, intent: Intent, current: State) -> tuple[list[Command], State]:
    """Return the commands, and the state that shows success."""
    if intent.action:
        command, expected = profile.actions[intent.action].plan(raw, intent.arguments)
        return [command], expected
    wanted = dict(intent.state)
    if profile.kind is Kind.CLIMATE:
        wanted, raw = _thermostat_changes(raw, wanted, current)
    elif wanted.get("on") is False and profile.kind in (Kind.LIGHT, Kind.FAN):
        wanted = {"on": False}
    # Turning on a lit dimmer can send it to its default level, and a level turns it on anyway.
    lit = len(wanted) > 1 and (wanted.get("brightness") or wanted.get("speed") or current.get("on"))
    implied = "on" if lit and profile.kind in (Kind.LIGHT, Kind.FAN) else "open" if "position" in wanted else None
    commands = [
        channel.write(raw, wanted[name])
        for name, channel in profile.channels.items()
        if channel.write and name in wanted and name != implied
    ]
    if profile.kind is Kind.VARIABLE:
        return commands, {} if is_secret(raw["name"]) else {"value": blank_text(str(wanted["value"]))}
    return commands, wanted


def _thermostat_changes(raw: Raw, wanted: Raw, current: State) -> tuple[Raw, Raw]:
    """Its fields overlap, so of a state that was read and edited only the edits count."""
    wanted = {name: value for name, value in wanted.items() if value != current.get(name)} or wanted
    if "mode" not in wanted:
        return wanted, raw
    if wanted.pop("on", wanted["mode"] != "off") != (wanted["mode"] != "off"):
        raise Refused(f"{raw['name']}: `on` and `mode` contradict each other. Give one of them.")
    # `target` then means the setpoint of the new mode.
    return wanted, raw | {"hvacMode": wanted["mode"].removeprefix("program_")}
