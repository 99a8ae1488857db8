"""Plays one run of a sequence."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import islice

from msgspec.structs import replace

from hub.access import Caller
from hub.audit import Audit
from hub.commands.service import CommandService
from hub.commands.superseded_cues import Cues
from hub.errors import LintelError
from hub.model import Move, Outcome, Result
from hub.scenes.models import NORMAL_TEMPO, Sequence
from hub.scheduler import Scheduler
from hub.tasks import Tasks

MAX_PROBLEMS = 20
STALLED_AFTER = 5.0


@dataclass(eq=False)
class Player:
    """One run of a sequence. It goes by the sequence's own time, at its tempo, so that lateness never adds up."""

    commands: CommandService
    audit: Audit
    sequence: Sequence
    caller: Caller
    _: KW_ONLY
    protected: bool
    """It holds something guarded, which one of its cues may be about to close or lock."""
    moves_of: Callable[[int, bool], list[Move]]
    """Says what a cue does, given its index and whether it was jumped to."""
    on_cue: Callable[[], object]
    saved: Callable[[], Awaitable[None]]
    """A protected one awaits this before each cue's writes."""
    on_results: Callable[["Player", int, list[Result]], object]

    def __post_init__(self) -> None:
        sequence = self.sequence
        self.paused = False
        self.current: int | None = None
        self.firing: list[int] = []
        """The cues whose writes are under way."""
        self.refusal: str | None = None
        self._cues = Cues(gives_way=sequence.repeat != "once" and not (self.protected or sequence.waits))
        self._timetable = sequence.timetable()
        self._upcoming = next(self._timetable, None)
        self._rate = sequence.tempo / NORMAL_TEMPO
        self._position, self._since = 0.0, time.monotonic()
        self._scheduler = Scheduler()
        self._outcomes: Counter[str] = Counter()
        self._problems: dict[str, Result] = {}
        self._ended = asyncio.Event()
        self._tasks = Tasks()
        self._schedule()

    @property
    def elapsed(self) -> float:
        return self._position + (0 if self.paused else (time.monotonic() - self._since) * self._rate)

    @property
    def upcoming(self) -> int | None:
        return self._upcoming[1] if self._upcoming else None

    @property
    def waiting(self) -> bool:
        return self.upcoming is not None and self.sequence.cues[self.upcoming].go

    @property
    def taken_over(self) -> set[str]:
        """The entities that a chase has let go of, since another command set them."""
        return self._cues.taken_over

    def coming(self) -> Iterator[tuple[float, int]]:
        """Yield the seconds until each cue, and its index: those under way, then a round of those that need no one."""
        yield from ((0, index) for index in self.firing)
        if self._upcoming and not self.paused:
            (due, first), cues = self._upcoming, self.sequence.cues
            for at, index in islice(self.sequence.timetable(first), 2 * len(cues)):
                if cues[index].go:
                    return
                yield max(0, due + at - cues[first].at - self.elapsed) / self._rate, index

    def has_cued(self, entity_id: str) -> bool:
        return entity_id in self._cues.newest

    def go_to(self, index: int) -> None:
        """Fire this cue now, and play on from it."""
        if jumped := index != self.upcoming:
            self._timetable = self.sequence.timetable(index)
            self._upcoming = next(self._timetable)
        self._position, self._since, self.paused = self._upcoming[0] if self._upcoming else 0, time.monotonic(), False
        self._advance(jumped)

    def set_speed(self, paused: bool, tempo: float | None = None) -> None:
        self._position, self._since = self.elapsed, time.monotonic()
        self.paused, self._rate = paused, tempo / NORMAL_TEMPO if tempo else self._rate
        self._schedule()

    def stop(self) -> None:
        """Fire nothing more. A write that has left is seen through."""
        self._cues.stopped = True
        self._scheduler.close()
        self._ended.set()
        self.commands.halt(self.caller, self._cues)

    async def play(self) -> None:
        """Return when it has ended and its last writes are judged."""
        try:
            with self.commands.playing(self._cues):
                await self._ended.wait()
                await self._tasks.finish(60)
        finally:
            self._scheduler.close()
            await self._tasks.close()
            self._record()

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    def _schedule(self) -> None:
        sequence = self.sequence
        if self.paused or self.waiting or (not self._upcoming and sequence.waits):
            # After its last cue, a list on GO stays, so that one GO too many does nothing.
            self._scheduler.cancel(self)
        elif self._upcoming:
            self._scheduler.after(self, (self._upcoming[0] - self.elapsed) / self._rate, self._advance)
        else:
            self._scheduler.after(self, (sequence.end - self.elapsed) / self._rate, self._ended.set)

    def _advance(self, jumped: bool = False) -> None:
        if not self._upcoming or (self._upcoming[0] > self.sequence.length and self._cues.all_taken_over):
            self._ended.set()
            return
        (due, self.current), self._upcoming = self._upcoming, next(self._timetable, None)
        # After the machine has slept, a chase skips what it missed; catching up would strobe.
        if self.sequence.repeat == "once" or self.elapsed - due < STALLED_AFTER:
            # Its own task, so that a slow controller delays no other cue.
            self._tasks.spawn(self._fire(self.current, self.moves_of(self.current, jumped)))
            self.firing.append(self.current)
        self._schedule()
        self.on_cue()

    async def _fire(self, index: int, moves: list[Move]) -> None:
        if self.protected:
            await self.saved()
        try:
            results = await self.commands.follow(self.caller, [self._at_tempo(move) for move in moves], self._cues)
        except LintelError as refusal:
            self.refusal = str(refusal)
            self.stop()
            return
        for result in results:
            self._outcomes[result.outcome] += 1
            if result.went_wrong and len(self._problems) < MAX_PROBLEMS:
                self._problems[result.id] = result
        self.firing.remove(index)
        self.on_results(self, index, results)

    def _at_tempo(self, move: Move) -> Move:
        if move.intent and move.intent.transition:
            return Move(move.entity_id, replace(move.intent, transition=move.intent.transition / self._rate))
        return move

    def _record(self) -> None:
        outcome = Outcome.FAILED if self.refusal or self._problems else "stopped" if self._cues.stopped else "done"
        details = {"moves": self._outcomes, "results": list(self._problems.values()), "reason": self.refusal}
        self.audit.append(self.caller.command, outcome, {name: each for name, each in details.items() if each})
