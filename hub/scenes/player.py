"""Plays one sequence."""

import asyncio
import time
from collections import Counter

from hub.access import Caller
from hub.audit import Audit
from hub.commands.cues import Cues
from hub.commands.service import CommandService
from hub.errors import LintelError
from hub.model import Outcome, Result
from hub.scenes.saved import Cue, Sequence
from hub.scenes.timetable import timetable
from hub.tasks import Tasks

MAX_PROBLEMS = 20
STALLED_AFTER = 5.0


class Player:
    def __init__(self, commands: CommandService, audit: Audit, sequence: Sequence, caller: Caller) -> None:
        self._commands = commands
        self._audit = audit
        self._sequence = sequence
        self.caller = caller
        self._cues = Cues(gives_way=sequence.repeat != "once")
        self._started = time.monotonic()
        self._outcomes: Counter[str] = Counter()
        self._problems: dict[str, Result] = {}
        self._refusal: str | None = None
        self._ended = asyncio.Event()
        self._firing = Tasks()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def has_cued(self, entity_id: str) -> bool:
        return entity_id in self._cues.newest

    def stop(self) -> None:
        """Fire nothing more. A write that has left is seen through."""
        self._cues.stopped = True
        self._ended.set()
        self._commands.halt(self.caller, self._cues)

    async def play(self) -> None:
        try:
            with self._commands.playing(self._cues):
                await self._fire_on_time()
                await self._firing.finish(60)
        finally:
            await self._firing.close()
            self._record()

    async def _fire_on_time(self) -> None:
        for due, cue in timetable(self._sequence):
            if not await self._wait_for(due) or (due > self._sequence.length and self._cues.all_taken_over):
                return
            # After the machine has slept, a chase skips what it missed; catching up would strobe.
            if self._sequence.repeat == "once" or self.elapsed - due < STALLED_AFTER:
                self._firing.spawn(self._fire(cue))  # Its own task, so that a slow controller delays no other cue.
        cues = self._sequence.cues
        fades = (cue.at + (move.intent.transition or 0) for cue in cues for move in cue.moves if move.intent)
        await self._wait_for(max(self._sequence.length, *fades, 0))

    async def _wait_for(self, due: float) -> bool:
        """Wait until a time counted from the one start, so that lateness never adds up. False if stopped first."""
        try:
            async with asyncio.timeout(due - self.elapsed):
                await self._ended.wait()
        except TimeoutError:
            return not self._cues.stopped
        return False

    async def _fire(self, cue: Cue) -> None:
        try:
            results = await self._commands.follow(self.caller, cue.moves, self._cues)
        except LintelError as refusal:
            self._refusal = str(refusal)
            self.stop()
            return
        for result in results:
            self._outcomes[result.outcome] += 1
            if result.went_wrong and len(self._problems) < MAX_PROBLEMS:
                self._problems[result.id] = result

    def _record(self) -> None:
        outcome = Outcome.FAILED if self._refusal or self._problems else "stopped" if self._cues.stopped else "done"
        details = {"moves": self._outcomes, "results": list(self._problems.values()), "reason": self._refusal}
        self._audit.append(self.caller.command, outcome, {name: each for name, each in details.items() if each})
