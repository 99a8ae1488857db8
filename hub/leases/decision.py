"""What to do about a timer that is due. Pure."""

from enum import Enum, auto
from typing import NamedTuple

from hub.intent_normalising import POWER_FIELDS
from hub.leases.stack import is_back
from hub.leases.timer_record import Timer
from hub.model import Entity, Intent

MAX_GUARDED_LATENESS, MAX_DELAY_LATENESS, MAX_SWITCH_ON_LATENESS = 5.0, 60.0, 3600.0
ON_TIME = 1.0
AFTER_RESTART = "a guarded move is never made after a restart"


class Next(Enum):
    """The next step: wait, read the device, write, or forget the timer since nothing is owed."""

    WAIT = auto()
    READ = auto()
    WRITE = auto()
    FINISH = auto()


class Missed(NamedTuple):
    """The move is not made, and that is reported as a problem."""

    reason: str


class Situation(NamedTuple):
    """All that the decision depends on, besides the timer."""

    entity: Entity | None
    online: bool
    late: float
    """Seconds since it was due."""
    guarded: bool
    safe: bool
    """It can only lead towards off, closed or locked."""
    running_for: float | None
    """Seconds since the hub started, if the timer is from before that."""
    read: bool
    """The device has just been read."""
    tried: bool


def decide(timer: Timer, now: Situation) -> Next | Missed:
    entity = now.entity
    if entity is None:
        return Missed("it no longer exists") if now.online and now.late > MAX_DELAY_LATENESS else Next.WAIT
    if timer.is_lease and now.read and is_back(entity, timer) and not entity.device.polled:
        return Next.FINISH
    if reason := _guarded_too_late(now) or (not timer.is_lease and _delay_too_late(timer, now)):
        return Missed(reason)
    # A device in an error state may need a command to leave it, so a safe move is tried all the same.
    if not now.online or not (entity.available or now.safe):
        return Next.WAIT
    if not now.read:
        return Next.READ
    if timer.is_lease and now.late > MAX_SWITCH_ON_LATENESS and _switches_on(entity, timer.intent):
        return Missed("it is over an hour late, and would switch something on")
    if timer.is_lease and entity.state.get("moving") and (now.tried or timer.before is None):
        return Next.WAIT
    return Next.WRITE


def _guarded_too_late(now: Situation) -> str | None:
    if not now.guarded:
        return None
    if now.running_for is not None:
        return AFTER_RESTART
    if now.tried:
        return "a guarded move is tried only once"
    return "a guarded move is never made late" if now.late > MAX_GUARDED_LATENESS else None


def _delay_too_late(timer: Timer, now: Situation) -> str | None:
    if timer.duration and now.late > max(timer.duration, ON_TIME):
        return "the time for which it was meant is over"
    if now.safe:
        return None
    if now.tried:
        return "only a move towards off, closed or locked is repeated"
    fell_due_while_down = now.running_for is not None and now.late >= now.running_for
    if fell_due_while_down or now.late > MAX_DELAY_LATENESS:
        return "it is overdue, and a late delay only turns off, closes or locks"
    return None


def _switches_on(entity: Entity, back: Intent) -> bool:
    if back.action:
        return not (back.action in entity.device.actions and entity.device.actions[back.action].harmless)
    state = entity.state
    starts = any(back.state.get(name) is True and state.get(name) is not True for name in POWER_FIELDS)
    return starts or back.state.get("locked") is False or state.get("mode") == "off" != back.state.get("mode", "off")
