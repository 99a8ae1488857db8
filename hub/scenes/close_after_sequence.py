"""Closes or locks what a sequence has opened, when its own cue cannot."""

import asyncio
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from hub.adapter import Link
from hub.entities.guarded_moves import is_guarded, towards_rest
from hub.errors import Refused, StoreError
from hub.leases.repository import Timers
from hub.leases.timer_record import Timer
from hub.model import Result
from hub.scenes.repository import SceneRepository
from hub.scenes.sequence_player import Player

SAVE_TIMEOUT = 1.0


class UnfinishedRun(Struct, frozen=True):
    """A sequence with something guarded in it that has fired some of its cues and not all."""

    name: str
    opened: frozenset[str] = frozenset()
    """The entities on which it has made a guarded move."""
    owed: tuple[Timer, ...] = ()
    """The next move that closes each of them, where that waits for no GO and has no `where`."""


class RunClosings:
    """Stores each run's closing moves as it plays, and makes timers of them if the run is cut short or one fails."""

    def __init__(self, link: Link, repository: SceneRepository, timers: Timers) -> None:
        self._link = link
        self._repository = repository
        self._timers = timers
        self.runs = link.documents("guarded_runs", UnfinishedRun)
        self._unsaved = False
        self._saving = asyncio.Lock()

    def note(self, key: str, player: Player) -> None:
        """Bring a run's record into line with its player."""
        if player.upcoming is None and not player.firing:
            self.forget(key)
            return
        cues, repository = player.sequence.cues, self._repository
        made = repository.expanded(move for index in player.firing for move in repository.due(cues[index].moves))
        run = self.runs.get(key) or UnfinishedRun(player.sequence.name)
        opened = run.opened.union(entity.id for entity, intent in made if is_guarded(entity, intent))
        self._unsaved |= opened != run.opened
        run = replace(run, opened=opened, owed=tuple(self._closing(player, player.coming(), opened)))
        if run != self.runs.get(key):
            self.runs[key] = run

    async def saved(self) -> None:
        """Wait until what is about to be opened is on disk. Cues pass in order, so no lock overtakes its unlock."""
        async with self._saving:
            if self._unsaved:
                self._unsaved = False
                with suppress(StoreError, TimeoutError):
                    await asyncio.wait_for(self.runs.put_all({}), SAVE_TIMEOUT)

    def retry(self, key: str, player: Player, index: int, results: Iterable[Result]) -> None:
        """Keep trying the closing moves of a cue that went wrong."""
        if run := self.runs.get(key):
            failed = run.opened.intersection(result.id for result in results if result.went_wrong)
            self._hand_over(self._closing(player, [(0, index)], failed))

    def cut_short(self, key: str, why: str) -> None:
        if run := self.runs.pop(key, None):
            self._hand_over(run.owed)
            timers = "Timers will close or lock what it was going to. " if run.owed else ""
            text = f"{why} while {run.name} was playing, so its last cues were not fired. {timers}"
            self._link.problem(key, f"{text}Check that what it opens or unlocks is shut.")

    def forget(self, key: str) -> None:
        self.runs.pop(key, None)

    def _closing(self, player: Player, cues: Iterable[tuple[float, int]], opened: frozenset[str]) -> Iterator[Timer]:
        left, now, caller = set(opened), self._timers.now(), player.caller
        for seconds, index in cues:
            if not left:
                return
            moves = (move for move in player.sequence.cues[index].moves if not move.where)
            for entity, intent in self._repository.expanded(moves):
                if entity.id in left and towards_rest(entity, intent) and not is_guarded(entity, intent):
                    left.remove(entity.id)
                    # The same for each round of a loop, so that its failures do not pile up as timers.
                    same = f"{zlib.crc32(f'{caller.command} {entity.id}'.encode()):08x}"
                    yield Timer(id=same, entity_id=entity.id, intent=intent, made=now, due=now + seconds, caller=caller)

    def _hand_over(self, owed: Iterable[Timer]) -> None:
        for timer in owed:
            with suppress(Refused):  # There are too many timers.
                self._timers.add(timer)
                self._timers.from_before_restart.add(timer.id)  # So it is never made if it has become guarded.
