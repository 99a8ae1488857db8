"""What a media point does with a write."""

from adapters.larnitech.simulator.device import FollowUp, NotAcknowledged, SimulatedDevice
from adapters.larnitech.simulator.state import Status

_READ_AS = {"play": "playing", "next": "playing", "previous": "playing", "pause": "pause", "stop": "stopped"}


def speaker(device: SimulatedDevice, write: Status) -> FollowUp:
    status, priority = device.status, write.get("priority", 0)
    held = status.get("priority", 0)
    if priority < held or write.keys() <= {"priority"}:
        raise NotAcknowledged  # speaker-priority
    if write.get("state", "play") not in _READ_AS:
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
        wanted["state"] = _READ_AS[write["state"]]  # speaker-words
    if "url" in write:
        device.drop("duration")
        wanted |= {"url": write["url"], "position": "0.000"}
    if write.get("muted") is False:
        device.drop("muted")
    device.change(wanted | ({"muted": True} if write.get("muted") else {}))
    return None
