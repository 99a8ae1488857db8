"""What each type does with a write. Written from the controller's side, and sharing nothing with the adapter's table.

A handler changes the status at once, and may return a coroutine for what follows, which replaces any earlier one.
"""

from collections.abc import Callable

from adapters.larnitech.simulator.climate import conditioner, regulated, zone
from adapters.larnitech.simulator.devices import FollowUp, InvalidParameter, NotAcknowledged, SimulatedDevice, Status

PERCENTAGES = ("level", "hue", "saturation", "color-white", "color-temp")
_PLAYBACK = {"play": "playing", "next": "playing", "previous": "playing", "pause": "pause", "stop": "stopped"}


def _relay(device: SimulatedDevice, write: Status) -> FollowUp:
    before = device.status.get("state")
    if write.get("auto-state") is False:
        device.drop("auto-state")
    rules = {"auto-state": True} if write.get("auto-state") is True else {}
    device.change(device.switched(write) | device.stored(write, *PERCENTAGES) | rules)
    if device.status.get("auto-state") and not rules:
        return device.later({"state": before})  # auto-state-override
    return None


def _lock(device: SimulatedDevice, write: Status) -> FollowUp:
    device.change(device.switched(write))
    return None if device.devices.pulse is None else device.later({"state": "off"}, device.devices.pulse)


def _script(device: SimulatedDevice, write: Status) -> FollowUp:
    _scheme(device, write)
    return _relay(device, write)


def _scheme(device: SimulatedDevice, write: Status) -> FollowUp:
    """scheme-no-feedback: this is the variant whose state only recalls the last command."""
    device.change(device.switched(write))
    if write.get("state") == "on":
        for addr, status in device.devices.schemes.get(device.addr, {}).items():
            device.devices.write(addr, status)
    return None


def _motor(device: SimulatedDevice, write: Status) -> FollowUp:
    """verb-not-state"""
    verb, state = write.get("state"), device.status.get("state")
    if verb == "stop" and state in ("opening", "closing"):
        return device.later({"state": "middle"}, 0)
    on_the_way, there = {"open": ("opening", "opened"), "close": ("closing", "closed")}.get(str(verb), (None, state))
    if state == there:
        return None
    device.change({"state": on_the_way})
    return device.later({"state": there}, device.devices.travel)


def _blinds(device: SimulatedDevice, write: Status) -> FollowUp:
    verbs = {"open": 0, "close": 100, "stop": device.status.get("position")}
    if (target := write.get("target", verbs.get(write.get("state", "")))) is None:
        return None
    device.change(device.stored({"target": target}, "target"))
    return _slide(device, device.status["position"], device.status["target"])


async def _slide(device: SimulatedDevice, start: float, end: float) -> None:
    overshoot = {0: -2, 100: 102}.get(round(end), end) if start != end else end  # blinds-overshoot
    for position in (round((start + end) / 2, 1), overshoot):
        await device.later({"position": position}, device.devices.travel / 2)
    device.change({"position": end})


def _valve(device: SimulatedDevice, write: Status) -> FollowUp:
    """valve-verbs"""
    if write.get("state") in ("opened", "closed"):
        raise InvalidParameter
    if state := {"open": "opened", "close": "closed"}.get(write.get("state", "")):
        device.change({"state": state})
    return None


def _speaker(device: SimulatedDevice, write: Status) -> FollowUp:
    status, priority = device.status, write.get("priority", 0)
    held = status.get("priority", 0)
    if priority < held or write.keys() <= {"priority"}:
        raise NotAcknowledged  # speaker-priority
    if write.get("state", "play") not in _PLAYBACK:
        device.change({"state": "error"})  # speaker-bad-state
        raise NotAcknowledged
    interrupted = device.devices.interrupted.setdefault(device.addr, [])
    if write.get("state") == "stop":
        device.change(interrupted.pop() if interrupted else {"state": "stopped", "priority": 0})
        return None
    if priority > held:
        interrupted.append({key: status[key] for key in ("state", "url") if key in status} | {"priority": held})
    wanted = {"priority": priority} | device.stored(write, "volume") | device.taken(write, "position")
    if "state" in write:
        wanted["state"] = _PLAYBACK[write["state"]]  # speaker-words
    if "url" in write:
        device.drop("duration")
        wanted |= {"url": write["url"], "position": "0.000"}
    if write.get("muted") is False:
        device.drop("muted")
    device.change(wanted | ({"muted": True} if write.get("muted") else {}))
    return None


WRITE_HANDLERS: dict[str, Callable[[SimulatedDevice, Status], FollowUp]] = {
    **dict.fromkeys(("lamp", "dimmer-lamp", "dimer-lamp", "rgb-lamp", "socket", "switch-relay"), _relay),
    **dict.fromkeys(("virtual/lamp", "virtual/dimmer-lamp", "virtual/dimer-lamp", "virtual/rgb-lamp"), _relay),
    **dict.fromkeys(("gate", "gate120", "jalousie", "jalousie120", "curtain"), _motor),
    **dict.fromkeys(("valve-heating", "fancoil", "vent"), regulated),
    **dict.fromkeys(("AC", "conditioner", "virtual/ventilation"), conditioner),
    "climate-control": zone,
    "speaker": _speaker,
    "lamp/lock": _lock,
    "script": _script,
    "light-scheme": _scheme,
    "blinds": _blinds,
    "valve": _valve,
}
