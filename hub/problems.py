"""What the owner should know about the hub itself: something owed, a rule that lost its target, a failing store."""

import logging
import time
from collections.abc import Iterable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hub.scheduler import Scheduler
from hub.secrets import blank_text
from hub.signals import Signal
from hub.store import Store

log = logging.getLogger(__name__)

MAX_PROBLEMS = 1000
MAX_TEXT_LENGTH = 1000
PASSING, STORE_RECOVERS_WITHIN = 60.0, 10.0
"""Seconds before the owner is told of what often ends by itself, such as a lost connection."""
FOUND_AGAIN_WITHIN = 900.0
"""Seconds after a start in which a problem counts as the one that was told before it. Later it is news."""


class Problem(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that is wrong, under an id such as `mqtt` or `rule:Leak`."""

    id: str
    text: str
    since: float
    entities: tuple[str, ...] = ()
    """Only a caller who sees them all sees the problem. With none, it is for the whole house."""
    command: int | None = None
    """The command that it goes back to, whose record is kept."""
    lasting: bool = False
    """Nothing would find it again after a restart, so it stands until it is settled or dismissed."""
    urgent: bool = False
    """It is told during quiet hours too."""
    told: bool = False
    dismissed: bool = False


class Problems:
    """Each problem is shown until it is settled or dismissed, and is told once, across restarts too."""

    def __init__(self, store: Store) -> None:
        self.changed: Signal[str] = Signal()
        self.due: Signal[Problem] = Signal()
        """It is time to tell the owner."""
        self._scheduler = Scheduler()
        self._stored = store.documents("problems", Problem)
        self._started = time.monotonic()
        self._before_restart = {
            key: self._stored.pop(key) for key, each in dict(self._stored).items() if not each.lasting
        }
        for problem in self._stored.values():
            self._tell_later(problem, 0)
        store.problems.subscribe(lambda found: self.update(*found, tell_after=STORE_RECOVERS_WITHIN))

    def report(
        self,
        key: str,
        text: str,
        *,
        entities: Iterable[str] = (),
        command: int | None = None,
        lasting: bool = False,
        urgent: bool = False,
        tell_after: float = 0,
    ) -> None:
        """Raise a problem, or reword one that stands. It is told if it still stands after `tell_after` seconds."""
        text, standing = blank_text(text)[:MAX_TEXT_LENGTH], self._stored.get(key)
        if standing and standing.text == text:
            return
        log.warning("%s", text)
        if time.monotonic() - self._started > FOUND_AGAIN_WITHIN:
            self._before_restart.clear()
        known = standing or self._before_restart.pop(key, None) or Problem(id=key, text=text, since=time.time())
        if urgent and not known.urgent:  # It has become worse than what was told or dismissed.
            known = replace(known, told=False, dismissed=False)
        problem = replace(known, text=text, entities=tuple(entities), command=command, lasting=lasting, urgent=urgent)
        self._keep(problem)
        self._tell_later(problem, tell_after)
        if len(self._stored) > MAX_PROBLEMS:
            self.settle(min(self._stored.values(), key=lambda each: (each.urgent, each.lasting, each.since)).id)

    def settle(self, key: str) -> None:
        """It is over. If it comes back, it is told again."""
        self._before_restart.pop(key, None)
        if self._stored.pop(key, None):
            self._scheduler.cancel(key)
            self.changed.emit(key)

    def update(self, key: str, text: str | None, tell_after: float = PASSING) -> None:
        """For what comes and goes: report it, or settle it if there is no text."""
        if text:
            self.report(key, text, tell_after=tell_after)
        else:
            self.settle(key)

    def dismiss(self, key: str) -> None:
        """Stop showing it. One that goes on stays hidden until it has been settled."""
        if self._stored[key].lasting:
            self.settle(key)
        else:
            self._scheduler.cancel(key)
            self._keep(replace(self._stored[key], dismissed=True))

    def text_of(self, key: str) -> str | None:
        return problem.text if (problem := self._stored.get(key)) else None

    def standing(self) -> list[Problem]:
        """Return those that are not dismissed, newest first."""
        return sorted((each for each in self._stored.values() if not each.dismissed), key=lambda each: -each.since)

    def close(self) -> None:
        self._scheduler.close()

    def _keep(self, problem: Problem) -> None:
        self._stored[problem.id] = problem
        self.changed.emit(problem.id)

    def _tell_later(self, problem: Problem, seconds: float) -> None:
        if not (problem.told or problem.dismissed):
            self._scheduler.within(problem.id, seconds, partial(self._tell, problem.id))

    def _tell(self, key: str) -> None:
        self._stored[key] = replace(self._stored[key], told=True)
        self.due.emit(self._stored[key])
