"""Covers and valves."""

from msgspec.structs import replace

from adapters.homeassistant.domain_profile import Call, Channel, Command, HassState, Profile, among, flag, number, text
from adapters.homeassistant.units import Temperatures
from hub import fields
from hub.model import Action, Kind, Role

_OPEN, _CLOSE, _SET_POSITION, _STOP, _OPEN_TILT, _CLOSE_TILT, _STOP_TILT, _SET_TILT = (1 << bit for bit in range(8))
_TIMEOUT = 15  # Slats, and many motors, report nothing until they have arrived.
_POSITION = replace(fields.LEVEL, tolerance=1)
_IS_OPEN = among(("open", "opening", "closing"), ("closed",))
_MOVING = flag(among(("opening", "closing"), ("open", "closed")))
_ROLES = {"garage": Role.GARAGE, "gate": Role.GATE, "door": Role.DOOR, "window": Role.WINDOW}
_ROLES |= dict.fromkeys(("awning", "blind", "curtain", "shade", "shutter"), Role.BLIND)


def _travel(now: HassState, domain: str) -> tuple[dict[str, Channel], dict[str, Command]]:
    """Return what covers and valves share, down to their feature bits."""
    ends = {100: f"open_{domain}"} if now.supports(_OPEN) else {}
    ends |= {0: f"close_{domain}"} if now.supports(_CLOSE) else {}

    def move(position: float) -> Call:
        whole = round(position)
        return Call(ends[whole]) if whole in ends else Call(f"set_{domain}_position", {"position": whole})

    channels = {"open": flag(_IS_OPEN), "moving": _MOVING}
    if now.supports(_OPEN | _CLOSE | _SET_POSITION):
        channels["open"] = flag(_IS_OPEN, (f"open_{domain}", f"close_{domain}"))
    position = Channel(fields.PERCENT, lambda now: number(now.get("current_position")))
    if now.supports(_SET_POSITION):
        channels["position"] = position._replace(field=_POSITION, write=move)
    elif "current_position" in now.attributes:
        channels["position"] = position
    return channels, {"stop": Command(fields.STOP, f"stop_{domain}")} if now.supports(_STOP) else {}


def cover(now: HassState, _: Temperatures) -> Profile:
    channels, commands = _travel(now, "cover")
    if now.supports(_SET_TILT):
        channels["tilt"] = Channel(
            _POSITION,
            lambda now: number(now.get("current_tilt_position")),
            lambda tilt: Call("set_cover_tilt_position", {"tilt_position": round(tilt)}),
        )
    else:
        for feature, verb in ((_OPEN_TILT, "open"), (_CLOSE_TILT, "close")):
            if now.supports(feature):
                commands[f"{verb}_tilt"] = Command(Action(f"{verb.title()} its slats."), f"{verb}_cover_tilt")
    if now.supports(_STOP_TILT):
        commands["stop_tilt" if "stop" in commands else "stop"] = Command(fields.STOP, "stop_cover_tilt")
    return Profile(Kind.COVER, channels, commands, _ROLES.get(text(now.get("device_class")) or ""), timeout=_TIMEOUT)


def valve(now: HassState, _: Temperatures) -> Profile:
    return Profile(Kind.VALVE, *_travel(now, "valve"), timeout=_TIMEOUT)
