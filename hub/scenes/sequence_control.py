"""Starts, steps and stops sequences, and says what state each is in."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from hub import fields
from hub.access import Caller, Scope
from hub.adapter import Link
from hub.audit import Audit
from hub.commands.service import CommandService
from hub.errors import Refused, Rejected, suggest
from hub.model import Action, Field, Intent, Move, Result, State, Value
from hub.scenes.close_after_sequence import RunClosings
from hub.scenes.models import MIN_TEMPO, Sequence
from hub.scenes.repository import SceneRepository
from hub.scenes.sequence_player import Player
from hub.tasks import Tasks
from hub.text import fold
from hub.writes import Step, Write

MAX_PLAYING = 50

Frame = tuple[str, str, float | None]
"""The key, the action, and a cue's index or a tempo."""
_ACTIONS = {
    "activate": fields.ACTIVATE,
    "stop": fields.STOP,
    "pause": Action("Fire no cue until `resume`.", harmless=True),
    "resume": Action("Play on."),
}
_CUE_ACTIONS = {
    "next": Action("GO: fire the next cue."),
    "previous": Action("Fire the cue before."),
    "go_to": Action("Fire a cue, by its name or its number from 1.", {"step": fields.TEXT}),
}
_START_AND_STOP = ("activate", "stop")
_CUE_FIELDS = {"step": fields.NUMBER, "cue": fields.TEXT, "next_cue": fields.TEXT, "waiting": fields.FLAG}


def actions_of(sequence: Sequence) -> Mapping[str, Action]:
    return _ACTIONS | _CUE_ACTIONS if sequence.has_cue_sheet else _ACTIONS


def fields_of(sequence: Sequence) -> Mapping[str, Field]:
    tempo = Field("number", writable=True, unit="%", minimum=MIN_TEMPO, maximum=sequence.fastest_tempo)
    always = {"running": fields.FLAG, "paused": fields.FLAG, "tempo": tempo}
    return always | _CUE_FIELDS if sequence.has_cue_sheet else always


class Playback:
    """The sequences that are playing. Only its starter or an admin steers one that holds something guarded."""

    def __init__(self, link: Link, repository: SceneRepository, commands: CommandService, audit: Audit) -> None:
        self._link = link
        self._repository = repository
        self._commands = commands
        self._audit = audit
        self.players: dict[str, Player] = {}
        self._started: dict[str, list[str]] = {}
        """The functions that each sequence has left running, in this run or the last."""
        self._closings = RunClosings(link, repository, commands.timers)
        self._shutting_down = False
        self._tasks = Tasks()

    def finish_interrupted(self) -> None:
        for key in self._closings.runs.keys() - self.players.keys():
            self._closings.cut_short(key, "The hub stopped")

    async def close(self) -> None:
        self._shutting_down = True
        for player in self.players.values():
            player.stop()
        await self._tasks.finish(3)

    def state(self, key: str, sequence: Sequence) -> State:
        player = self.players.get(key)
        state: dict[str, Value] = {"running": bool(player), "paused": bool(player and player.paused)}
        state["tempo"] = sequence.tempo
        if sequence.has_cue_sheet:
            playing = player.sequence if player else sequence
            current, upcoming = (player.current, player.upcoming) if player else (None, 0)
            state["step"], state["cue"] = (None, None) if current is None else (current + 1, playing.cue_name(current))
            state["next_cue"] = None if upcoming is None else playing.cue_name(upcoming)
            state["waiting"] = bool(player and player.waiting)
        return state

    def plan(self, key: str, sequence: Sequence, intent: Intent) -> Write:
        action, player = intent.action or "tempo", self.players.get(key)
        if action == "tempo":
            return Write(steps=(Step((key, action, intent.state["tempo"])),))
        if action == "stop":
            return Write(steps=(Step((key, action, None)),), expect={"running": False})
        if action in ("pause", "resume"):
            paused = action == "pause"
            later = player.sequence.all_moves if player and not paused else ()
            return Write(steps=(Step((key, action, None)),), expect={"paused": paused}, later=later)
        if not player and len(self.players) >= MAX_PLAYING:
            raise Refused(f"{MAX_PLAYING} sequences are playing, which is the limit. Stop one.")
        if action == "activate":
            return Write(steps=(Step((key, action, None)),), expect={"running": True}, later=sequence.all_moves)
        playing = player.sequence if player else sequence
        index = _find_cue(playing, intent.arguments.get("step")) if action == "go_to" else _neighbour(player, action)
        if index is None:  # Not refused here, since a rule that presses GO can be saved at any time.
            return Write(steps=(Step((key, action, None)),))
        # Whoever presses GO must be allowed what follows from it, up to the next GO.
        follows = _moves_until_go(playing, index) if player and action == "next" else playing.all_moves
        return Write(steps=(Step((key, action, index)),), expect={"step": index + 1}, later=follows)

    async def send(self, frame: Frame, sequence: Sequence, caller: Caller) -> None:
        (key, action, number), player = frame, self.players.get(frame[0])
        self.check_control(key, caller)
        if action == "tempo":
            await self._set_tempo(key, replace(sequence, tempo=number), caller)
        elif action == "stop":
            self.stop(key)
        elif action == "activate":
            self._start(key, sequence, caller)
        elif action in ("pause", "resume"):
            if not player:
                raise Rejected(f"{sequence.name} is not playing. `activate` starts it.")
            player.set_speed(paused=action == "pause")
        elif number is None:
            where = "after" if action == "next" else "before"
            raise Rejected(f"{sequence.name} has no cue {where} this one. `activate` or `go_to` starts it again.")
        else:
            (player if player and not player.ended else self._start(key, sequence, caller)).go_to(int(number))
        self._note_closings(key)
        self._show(key)

    def check_control(self, key: str, caller: Caller) -> None:
        if (player := self.players.get(key)) and player.protected:
            caller.require_own(player.caller.label, "Stopping or changing a guarded sequence")

    def stop(self, key: str) -> None:
        """Stop it, and the sequences that it has started."""
        if player := self.players.pop(key, None):
            player.stop()
            self._closings.forget(key)
            for inner, other in list(self.players.items()):
                if other.caller.command == player.caller.command and player.has_cued(self._link.entity_id(inner)):
                    self.stop(inner)
                    self._show(inner)

    async def _set_tempo(self, key: str, sequence: Sequence, caller: Caller) -> None:
        if not caller.scope.covers(Scope.ADMIN) and self._repository.holds_guarded(self._link.entity_id(key)):
            caller.require(Scope.ADMIN, "Changing the tempo of a sequence that holds something guarded")
        await self._repository.saved.put(key, sequence)
        if player := self.players.get(key):
            player.set_speed(player.paused, min(sequence.tempo, player.sequence.fastest_tempo))

    def _start(self, key: str, sequence: Sequence, caller: Caller) -> Player:
        protected = self._repository.holds_guarded(self._link.entity_id(key))
        self.stop(key)
        self._link.problem(key, None)
        player = self.players[key] = Player(
            self._commands,
            self._audit,
            sequence,
            caller,
            protected=protected,
            moves_of=partial(self._moves, key, sequence),
            on_cue=partial(self._cued, key),
            saved=self._closings.saved,
            on_results=partial(self._fired, key),
        )
        self._tasks.spawn(self._play(key, player))
        return player

    async def _play(self, key: str, player: Player) -> None:
        try:
            await player.play()
        finally:
            if self.players.get(key) is player:
                del self.players[key]
                if player.refusal:
                    self._closings.cut_short(key, "A cue was refused")
                elif not self._shutting_down:
                    self._closings.forget(key)
                self._show(key)

    def _moves(self, key: str, sequence: Sequence, index: int, jumped: bool) -> list[Move]:
        """Return a cue's moves, with a stop for each function that it replaces."""
        cue, repository = sequence.cues[index], self._repository
        moves = repository.due(cue.moves)
        while jumped and index and sequence.cues[index].add:  # What it adds to is not running after a jump.
            index -= 1
            beneath = repository.functions(repository.due(sequence.cues[index].moves))
            moves[:0] = [Move(each, Intent(action=action)) for each, action in beneath if action in _START_AND_STOP]
        actions = dict(repository.functions(moves))
        starts = [each for each, action in actions.items() if action == "activate"]
        earlier = [each for each in self._started.get(key, ()) if actions.get(each) not in _START_AND_STOP]
        adds = not starts if cue.add is None else cue.add and not jumped
        kept = [each for each in earlier if adds or each in actions]
        self._started[key] = kept + starts
        replaced = self._replace(earlier, spared={*kept, *actions, *self.players[key].taken_over})
        return moves + [Move(each, Intent(action="stop")) for each in replaced]

    def _replace(self, functions: list[str], spared: set[str]) -> Iterator[str]:
        """Yield what to stop: these, and what the hub's own sequences among them have left running."""
        for entity_id in functions:
            if entity_id not in spared and self._repository.may_be_replaced(entity_id):
                spared.add(entity_id)
                yield entity_id
                key = entity_id.removeprefix(self._link.entity_id(""))
                if player := self.players.get(key):
                    player.set_speed(paused=True)  # Or it could start one more before its stop arrives.
                yield from self._replace(self._started.pop(key, []), spared)

    def _cued(self, key: str) -> None:
        self._note_closings(key)
        if self.players[key].sequence.has_cue_sheet:
            self._show(key)

    def _fired(self, key: str, player: Player, index: int, results: list[Result]) -> None:
        if self.players.get(key) is player and not self._shutting_down:
            self._closings.retry(key, player, index, results)
            self._note_closings(key)

    def _note_closings(self, key: str) -> None:
        if (player := self.players.get(key)) and player.protected and player.current is not None:
            self._closings.note(key, player)

    def _show(self, key: str) -> None:
        if isinstance(sequence := self._repository.saved.get(key), Sequence):
            self._link.update(key, self.state(key, sequence))


def _find_cue(sequence: Sequence, step: object) -> int:
    """A name comes before a number, since cue sheets name their cues 10, 20 and 25.5."""
    numbers = {str(index + 1): index for index in range(len(sequence.cues))}
    names = {sequence.cue_name(index): index for index in numbers.values()}
    if (index := (numbers | {fold(name): at for name, at in names.items()}).get(fold(str(step)))) is None:
        raise Refused(f"`step` takes a cue's name, or a number from 1 to {len(numbers)}. {suggest(str(step), names)}")
    return index


def _neighbour(player: Player | None, action: str) -> int | None:
    if action == "next":
        return player.upcoming if player else 0
    if not player or player.current is None:
        return None
    # Back to the GO before the last one, since a cue that follows by itself would lead straight here again.
    cues = player.sequence.cues[: player.current + 1]
    stops = [index for index, cue in enumerate(cues) if cue.go or not (index and player.sequence.waits)]
    return stops[-2] if stops[1:] else None


def _moves_until_go(sequence: Sequence, first: int) -> tuple[Move, ...]:
    following = [*sequence.cues[first + 1 :], *(sequence.cues[:first] if sequence.repeat != "once" else ())]
    cues = (sequence.cues[first], *takewhile(lambda cue: not cue.go, following))
    return tuple(move for cue in cues for move in cue.moves)
