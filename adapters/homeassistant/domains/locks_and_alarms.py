"""Locks, alarm panels and sirens."""

from adapters.homeassistant.domain_profile import (
    ON_OFF,
    POWER,
    STATE_TEXT,
    Call,
    Channel,
    Command,
    HassState,
    Profile,
    among,
    flag,
)
from adapters.homeassistant.units import Temperatures
from hub import fields
from hub.model import DISARMED, Action, Kind, Role

JAMMED = "jammed"
LOCK_ENDS = {"lock": ("locked",), "unlock": ("unlocked", "open"), "open": ("open", "unlocked")}
"""By service, the state that it asks for, and others in which a lock may come to rest after it."""
_TURNING = ("locking", "unlocking", "opening")
_LOCK = {
    "locked": flag(among(("locked",), ("unlocked", "open", *_TURNING)), ("lock", "unlock")),
    "moving": flag(among(_TURNING, ("locked", "unlocked", "open", JAMMED))),
    "fault": Channel(fields.TEXT, lambda now: JAMMED if now.state == JAMMED else None),
    "status": STATE_TEXT,
}
_UNLATCH = 1
_ARMED = {"home": 1, "away": 2, "night": 4, "custom_bypass": 16, "vacation": 32}
_TRIGGER = 8
_SIREN_ON_OFF = 1 | 2


def lock(now: HassState, _: Temperatures) -> Profile:
    unlatch = Command(Action("Pull the latch, so that the door opens."), "open", expect={"status": "open"})
    return Profile(Kind.LOCK, _LOCK, {"open": unlatch} if now.supports(_UNLATCH) else {}, timeout=1)


def alarm_panel(now: HassState, _: Temperatures) -> Profile:
    modes = {DISARMED: DISARMED} | {f"armed_{mode}": mode for mode, feature in _ARMED.items() if now.supports(feature)}
    at_rest, changing = (DISARMED, "pending", *(f"armed_{mode}" for mode in _ARMED)), ("arming", "disarming")
    channels = {
        "mode": Channel(
            fields.choice(*modes.values()),
            lambda now: modes.get(now.state),
            lambda mode: Call("alarm_disarm" if mode == DISARMED else f"alarm_arm_{mode}"),
        ),
        "alarm": flag(among(("triggered",), (*at_rest, *changing))),
        "moving": flag(among(changing, (*at_rest, "triggered"))),
        "status": STATE_TEXT,
    }
    trigger = Command(Action("Set the alarm off."), "alarm_trigger", expect={"alarm": True})
    return Profile(Kind.ALARM, channels, {"trigger": trigger} if now.supports(_TRIGGER) else {}, timeout=10)


def siren(now: HassState, _: Temperatures) -> Profile:
    return Profile(Kind.SWITCH, {"on": POWER if now.supports(_SIREN_ON_OFF) else flag(ON_OFF)}, role=Role.SIREN)
