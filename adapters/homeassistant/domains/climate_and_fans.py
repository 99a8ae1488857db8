"""Thermostats and fans."""

from adapters.homeassistant.domain_profile import (
    ON_OFF,
    POWER,
    Call,
    Channel,
    HassState,
    Profile,
    among,
    choices,
    chosen,
    flag,
    number,
    only_off,
    present,
    setting,
    switched,
    text,
)
from adapters.homeassistant.units import Scale, Temperatures, degrees
from hub import fields
from hub.errors import Refused
from hub.model import Field, Kind, State, Value
from hub.units import tidy

_TARGET, _RANGE, _HUMIDITY, _FAN_MODE, _PRESET, _SWING, _CLIMATE_ON = 1, 2, 4, 8, 16, 32, 256
_SPEED, _OSCILLATE, _DIRECTION, _FAN_PRESET, _FAN_OFF, _FAN_ON = 1, 2, 4, 8, 16, 32
_ACTIVE = among(("heating", "cooling", "drying", "fan", "preheating", "defrosting"), ("idle", "off"))
_ENDS = ("target_heat", "target_cool")


def _setpoint(now: HassState, attribute: str, scale: Scale, unit: str) -> Channel:
    step = number(now.get("target_temp_step")) or (1 if unit == "°F" else 0.5 if scale.factor != 1 else 0.1)
    low, high = (scale.read(number(now.get(limit))) for limit in ("min_temp", "max_temp"))

    def theirs(value: float) -> float:
        return tidy(round(scale.write(value) / step) * step)

    return Channel(
        Field("number", writable=True, unit=scale.unit, minimum=low, maximum=high, tolerance=0.05),
        lambda now: scale.read(number(now.get(attribute))),
        lambda value: Call("set_temperature", {attribute: theirs(value)}),
        lambda value: scale.read(theirs(value)),
    )


def _modes(now: HassState) -> dict[str, Channel]:
    ours = {mode: "fan" if mode == "fan_only" else mode for mode in choices(now.get("hvac_modes"))}
    theirs, working = {mine: mode for mode, mine in ours.items()}, [mode for mode in ours if mode != "off"]
    if not working:
        return {}
    set_mode = setting("set_hvac_mode", "hvac_mode")
    mode = Channel(fields.choice(*theirs), lambda now: ours.get(now.state), lambda mode: set_mode(theirs[mode]))
    start = Call("turn_on") if now.supports(_CLIMATE_ON) else set_mode(working[0])
    power = flag(among(working, ("off",)))
    if "off" in ours:
        power = power._replace(field=fields.SWITCHABLE, write=lambda on: start if on else set_mode("off"))
    return {"on": power, "mode": mode}


def _adjust_climate(wanted: State, current: State) -> State:
    """`on` and `mode` are one setting there, and a range is only taken with both of its ends."""
    state = dict(wanted)
    if "mode" in state and "on" in state:
        del state["on" if state["on"] else "mode"]
    if state.keys() & _ENDS:
        state = state | {end: state.get(end, current.get(end)) for end in _ENDS}
        if None in state.values():
            raise Refused("It has no range now. Give both `target_heat` and `target_cool`.")
    return state


def _target_humidity(now: HassState) -> Channel:
    low, high = number(now.get("min_humidity")), number(now.get("max_humidity"))
    described = Field("number", writable=True, unit="%", minimum=low, maximum=high, tolerance=0.5)
    write = setting("set_humidity", "humidity")
    return Channel(described, lambda now: number(now.get("humidity")), lambda value: write(round(value)))


def _listed(now: HassState, feature: int, attribute: str) -> Channel | None:
    return chosen(now.get(f"{attribute}s"), attribute, f"set_{attribute}") if now.supports(feature) else None


def climate(now: HassState, temperatures: Temperatures) -> Profile:
    scale = degrees(*temperatures)

    def setpoint(feature: int, attribute: str) -> Channel | None:
        return _setpoint(now, attribute, scale, temperatures.theirs) if now.supports(feature) else None

    humidity = Channel(fields.PERCENT, lambda now: number(now.get("current_humidity")))
    channels = _modes(now) | present(
        preset=_listed(now, _PRESET, "preset_mode"),  # Before the setpoints, which it may change.
        target=setpoint(_TARGET, "temperature"),
        target_heat=setpoint(_RANGE, "target_temp_low"),
        target_cool=setpoint(_RANGE, "target_temp_high"),
        target_humidity=_target_humidity(now) if now.supports(_HUMIDITY) else None,
        fan=_listed(now, _FAN_MODE, "fan_mode"),
        swing=_listed(now, _SWING, "swing_mode"),
        temperature=Channel(
            Field("number", unit=scale.unit), lambda now: scale.read(number(now.get("current_temperature")))
        ),
        humidity=humidity if "current_humidity" in now.attributes else None,
        active=Channel(fields.FLAG, lambda now: _ACTIVE.get(text(now.get("hvac_action")) or "")),
    )
    return Profile(Kind.CLIMATE, channels, timeout=10, adjust=_adjust_climate)


def _speed(now: HassState) -> Channel:
    count = round(100 / min(100, max(1, number(now.get("percentage_step")) or 1)))

    def nearest(percent: float) -> Value:
        return max(1, round(percent * count / 100)) * 100 // count if percent else 0

    service = "turn_on" if now.supports(_FAN_ON) else "set_percentage"
    return Channel(
        fields.LEVEL,
        lambda now: number(now.get("percentage")),
        lambda percent: Call(service, {"percentage": nearest(percent)}),
        nearest,
    )


def fan(now: HassState, _: Temperatures) -> Profile:
    channels = present(
        on=POWER if now.supports(_FAN_ON | _FAN_OFF) else flag(ON_OFF),
        speed=_speed(now) if now.supports(_SPEED) else None,
        preset=_listed(now, _SPEED | _FAN_PRESET, "preset_mode"),
        oscillating=switched("oscillating", "oscillate") if now.supports(_OSCILLATE) else None,
        direction=chosen(["forward", "reverse"], "direction", "set_direction") if now.supports(_DIRECTION) else None,
    )
    return Profile(Kind.FAN, channels, adjust=only_off)
