"""When a condition counts as met, and how late that was learned. Pure, so a dry run and the engine cannot disagree."""

from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from hub.conditions import Read
from hub.rules.rule import Rule

LATE_AFTER = 60.0


class Timing(IntEnum):
    """How promptly the hub learned of something, which decides what it may still move."""

    ON_TIME = 0
    DELAYED = 1
    """Found after a gap of under a minute. All but guarded moves run."""
    LATE = 2
    """Only moves towards off, closed and locked run."""
    UNSEEN = 3
    """It may have been so all along. Nothing runs."""

    @classmethod
    def after_gap(cls, seconds: float) -> "Timing":
        return cls.DELAYED if abs(seconds) < LATE_AFTER else cls.LATE


class Match(Struct, frozen=True, omit_defaults=True):
    """A condition that holds for one subject, or did when it was last known."""

    since: float
    earliest: float | None = None
    """When it was last known not to hold. None if it never was."""
    met: bool = False
    """It has held for as long as the rule asks."""
    interrupted: bool = False
    """Its beginning, or a part of its wait, went unseen."""
    unknown_since: float | None = None

    def timing(self, rule: Rule, now: float) -> Timing:
        """Say how late it is to act, at the worst, if it has just been met."""
        if self.earliest is None:
            return Timing.UNSEEN
        overdue = now - self.earliest - rule.hold
        return Timing.after_gap(overdue) if self.interrupted or overdue >= LATE_AFTER else Timing.ON_TIME

    def unknown_from(self, at: float) -> "Match":
        return self if self.unknown_since is not None else replace(self, interrupted=True, unknown_since=at)

    def shifted(self, seconds: float) -> "Match":
        earliest, unknown_since = (at and at + seconds for at in (self.earliest, self.unknown_since))
        return replace(self, since=self.since + seconds, earliest=earliest, unknown_since=unknown_since)


def judge(rule: Rule, match: Match | None, read: Read) -> bool | None:
    holds = rule.condition.test(read) if rule.condition else True
    if holds or not (match and match.met and rule.clearing):
        return holds
    cleared = rule.clearing.test(read)
    return None if cleared is None else not cleared


def advance(
    rule: Rule, match: Match | None, holds: bool | None, now: float, allowed: bool, earliest: float | None
) -> Match | None:
    """Return the match after one reading. `allowed` says whether the rule is in its window, and armed.

    Once met, only a known reading ends it: neither the end of the window nor a dead sensor is evidence of a dry floor.
    """
    if holds is False or not (holds or match) or not (allowed or (match and match.met)):
        return None
    match = match or Match(now, earliest, interrupted=earliest != now)
    if holds is None:
        return match.unknown_from(now)
    return replace(match, met=match.met or now >= match.since + rule.hold, unknown_since=None)
