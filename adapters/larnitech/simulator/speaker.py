"""What a media point does with a write."""

from adapters.larnitech.simulator.device import Circuit, FollowUp, NotAcknowledged
from adapters.larnitech.simulator.state import Status

_READ_AS = {"play": "playing", "next": "playing", "previous": "playing", "pause": "pause", "stop": "stopped"}


def speaker(circuit: Circuit, write: Status) -> FollowUp:
    status, priority = circuit.status, write.get("priority", 0)
    held = status.get("priority", 0)
    if priority < held or write.keys() <= {"priority"}:
        raise NotAcknowledged  # speaker-priority
    if write.get("state", "play") not in _READ_AS:
        circuit.change({"state": "error"})  # speaker-bad-state
        raise NotAcknowledged
    interrupted = circuit.devices.interrupted.setdefault(circuit.addr, [])
    if write.get("state") == "stop":
        circuit.change(interrupted.pop() if interrupted else {"state": "stopped", "priority": 0})
        return None
    if priority > held:
        interrupted.append({key: status[key] for key in ("state", "url") if key in status} | {"priority": held})
    wanted = {"priority": priority} | circuit.stored(write, "volume") | circuit.taken(write, "position")
    if "state" in write:
        wanted["state"] = _READ_AS[write["state"]]  # speaker-words
    if "url" in write:
        circuit.drop("duration")
        wanted |= {"url": write["url"], "position": "0.000"}
    if write.get("muted") is False:
        circuit.drop("muted")
    circuit.change(wanted | ({"muted": True} if write.get("muted") else {}))
    return None
