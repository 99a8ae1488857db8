"""What each type does with a write. Written from the controller's side, and sharing nothing with the adapter's table.

A behaviour changes the status at once, and may return a coroutine for what follows, which replaces any earlier one.
"""

from collections.abc import Callable

from adapters.larnitech.simulator.climate import conditioner, regulated, zone
from adapters.larnitech.simulator.device import Circuit, FollowUp, InvalidParameter
from adapters.larnitech.simulator.speaker import speaker
from adapters.larnitech.simulator.state import Status

PERCENTAGES = ("level", "hue", "saturation", "color-white", "color-temp")


def _relay(circuit: Circuit, write: Status) -> FollowUp:
    before = circuit.status.get("state")
    if write.get("auto-state") is False:
        circuit.drop("auto-state")
    rules = {"auto-state": True} if write.get("auto-state") is True else {}
    circuit.change(circuit.switched(write) | circuit.stored(write, *PERCENTAGES) | rules)
    if circuit.status.get("auto-state") and not rules:
        return circuit.later({"state": before})  # auto-state-override
    return None


def _lock(circuit: Circuit, write: Status) -> FollowUp:
    circuit.change(circuit.switched(write))
    return None if circuit.devices.pulse is None else circuit.later({"state": "off"}, circuit.devices.pulse)


def _script(circuit: Circuit, write: Status) -> FollowUp:
    _scheme(circuit, write)
    return _relay(circuit, write)


def _scheme(circuit: Circuit, write: Status) -> FollowUp:
    """scheme-no-feedback: this is the variant whose state only recalls the last command."""
    circuit.change(circuit.switched(write))
    if write.get("state") == "on":
        for addr, status in circuit.devices.schemes.get(circuit.addr, {}).items():
            circuit.devices.write(addr, status)
    return None


def _motor(circuit: Circuit, write: Status) -> FollowUp:
    """verb-not-state"""
    verb, state = write.get("state"), circuit.status.get("state")
    if verb == "stop" and state in ("opening", "closing"):
        return circuit.later({"state": "middle"}, 0)
    on_the_way, there = {"open": ("opening", "opened"), "close": ("closing", "closed")}.get(str(verb), (None, state))
    if state == there:
        return None
    circuit.change({"state": on_the_way})
    return circuit.later({"state": there}, circuit.devices.travel)


def _blinds(circuit: Circuit, write: Status) -> FollowUp:
    verbs = {"open": 0, "close": 100, "stop": circuit.status.get("position")}
    if (target := write.get("target", verbs.get(write.get("state", "")))) is None:
        return None
    circuit.change(circuit.stored({"target": target}, "target"))
    return _slide(circuit, circuit.status["position"], circuit.status["target"])


async def _slide(circuit: Circuit, start: float, end: float) -> None:
    overshoot = {0: -2, 100: 102}.get(round(end), end) if start != end else end  # blinds-overshoot
    for position in (round((start + end) / 2, 1), overshoot):
        await circuit.later({"position": position}, circuit.devices.travel / 2)
    circuit.change({"position": end})


def _valve(circuit: Circuit, write: Status) -> FollowUp:
    """valve-verbs"""
    if write.get("state") in ("opened", "closed"):
        raise InvalidParameter
    if state := {"open": "opened", "close": "closed"}.get(write.get("state", "")):
        circuit.change({"state": state})
    return None


BEHAVIOURS: dict[str, Callable[[Circuit, Status], FollowUp]] = {
    **dict.fromkeys(("lamp", "dimmer-lamp", "dimer-lamp", "rgb-lamp", "socket", "switch-relay"), _relay),
    **dict.fromkeys(("virtual/lamp", "virtual/dimmer-lamp", "virtual/dimer-lamp", "virtual/rgb-lamp"), _relay),
    **dict.fromkeys(("gate", "gate120", "jalousie", "jalousie120", "curtain"), _motor),
    **dict.fromkeys(("valve-heating", "fancoil", "vent"), regulated),
    **dict.fromkeys(("AC", "conditioner", "virtual/ventilation"), conditioner),
    "climate-control": zone,
    "speaker": speaker,
    "lamp/lock": _lock,
    "script": _script,
    "light-scheme": _scheme,
    "blinds": _blinds,
    "valve": _valve,
}
