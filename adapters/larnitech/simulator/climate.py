"""What heating, cooling and ventilation do with a write."""

from adapters.larnitech.simulator.devices import FollowUp, InvalidParameter, SimulatedDevice, Status

PRESET_TARGETS = {"Eco": 18.0, "Away": 12.0}
FAN_WORDS = ("auto", "low", "middle", "high")
_USUAL: Status = {"setpoint-heat": 21.0, "setpoint-cool": 25.0}


def regulated(device: SimulatedDevice, write: Status) -> FollowUp:
    status, vent = device.status, device.record["type"] == "vent"
    before = {"state": status.get("state")}
    if "automation" in write and (vent or "current" in status):
        _choose_preset(device, write["automation"], 800.0 if vent else PRESET_TARGETS.get(write["automation"], 22.0))
    preset = status.get("automation")
    wanted = {} if preset == "always-off" else device.switched(write)
    if not (vent and "state" in write):  # vent-state-then-fan
        wanted |= device.stored(write, "fan")
    device.change(wanted | device.taken(write, "target", "mode"))  # target-needs-preset
    if "fan" in write and device.addr in device.devices.fixed_fans:
        return device.later({"fan": 100.0})
    if preset:
        return device.later({"state": "on" if demand(status, vent) else "off"})
    if "mode" in write:
        return device.later({"state": "off"})  # fancoil-mode-then-state
    return device.later(before) if "automation" in write else None  # automation-before-off


def _choose_preset(device: SimulatedDevice, name: str, target: float) -> None:
    if name in device.record.get("automations", ()):
        device.change({"automation": name, "target": target})
    elif name == "always-off":
        device.drop("target")
        device.change({"automation": name})
    elif not name:
        device.drop("automation", "target")


def demand(status: Status, vent: bool = False) -> bool:
    excess: float = status.get("current", 0) - status["target"] if "target" in status else 0
    return excess > 0 if vent or status.get("mode") == "cool" else excess < 0


def conditioner(device: SimulatedDevice, write: Status) -> FollowUp:
    if write.get("fan", "auto") not in FAN_WORDS:
        raise InvalidParameter  # ac-fan-words
    if write.get("auto-state") is False:
        device.drop("auto-state")
    wanted = device.switched(write) | device.taken(write, "mode", "target", "fan", "vane-ver", "vane-hor")
    wanted |= {"auto-state": True} if write.get("auto-state") else {}
    if "target" in wanted and device.record["type"] == "conditioner":
        wanted["target"] = float(int(wanted["target"]))
    if write.get("state") == "on" and "mode" in write and "target" not in write:
        wanted["target"] = -128.0  # ac-target-reset
    return device.later(wanted)  # ac-slow


def zone(device: SimulatedDevice, write: Status) -> FollowUp:
    """preset-leaves-outputs: the devices that it drives are not touched."""
    status = device.status
    wanted = device.switched(write) | device.taken(write, "setpoint", *_USUAL, "target-humidity")
    if write.get("automation") in device.record.get("automations", ()):
        heat = PRESET_TARGETS.get(write["automation"], 21.0)
        wanted |= {"automation": write["automation"]} | _group(device, status.get("mode", "auto"), heat, heat + 4)
    if write.get("mode") in ("heat", "cool", "auto"):
        heat, cool = ((_USUAL | status | wanted)[key] for key in _USUAL)
        wanted = {key: value for key, value in wanted.items() if not key.startswith("setpoint")}
        wanted |= {"mode": write["mode"]} | _group(device, write["mode"], heat, cool)
    device.change(wanted)
    return None


def _group(device: SimulatedDevice, mode: str, heat: float, cool: float) -> Status:
    """setpoint-group"""
    every = {"setpoint": (heat + cool) / 2, "setpoint-heat": heat, "setpoint-cool": cool}
    used = every if mode == "auto" else {f"setpoint-{mode}": every[f"setpoint-{mode}"]}
    device.drop(*every.keys() - used.keys())
    return used
