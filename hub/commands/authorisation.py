"""Whether a caller may do it, and whether a person must confirm it first. No interface has a check of its own."""

from collections.abc import Iterable, Mapping

from hub.access import Caller, Scope, Source
from hub.entities.guarded_moves import Guard
from hub.entities.registry import Registry
from hub.errors import Forbidden
from hub.supervisor import Controller
from hub.writes import Reach


class Rights:
    """Each method refuses, or returns what needs a confirmation: the reason by entity id."""

    def __init__(self, registry: Registry, controllers: Mapping[str, Controller]) -> None:
        self._registry = registry
        self._controllers = controllers

    def to_write(self, caller: Caller, controller: str, subject_id: str) -> dict[str, str]:
        caller.require(Scope.WRITE, "Changing anything")
        adapter = self._controllers[controller].adapter
        adapter.authorise(caller, subject_id)
        writes = adapter.settings.writes
        if writes == "off":
            raise Forbidden(
                f"Writes to {controller} are off. The owner can allow them in a terminal: "
                f"`lintel controller writes {controller} on`."
            )
        if writes == "on":
            return {}
        return self.to_ask(caller, Guard(subject_id, f"every write to {controller} needs a confirmation"))

    def to_pass(self, caller: Caller, guards: Iterable[Guard]) -> dict[str, str]:
        asks: dict[str, str] = {}
        for guard in guards:
            if caller.attended:
                caller.require(Scope.ADMIN, f"Refused, because {guard.reason}. That")
            asks |= self.to_ask(caller, guard)
        return asks

    def to_reach(self, caller: Caller, reach: Reach) -> None:
        reached = (self._registry.everything.get(move.entity_id) for move in reach.moves)
        if not all(caller.reaches(entity) for entity in reached if entity):
            raise Forbidden(f"That would also move things outside the part of the house given to {caller.label}.")

    def to_ask(self, caller: Caller, guard: Guard) -> dict[str, str]:
        if guard.entity_id in caller.approved:
            return {}
        if caller.attended:
            return {guard.entity_id: guard.reason}
        if caller.source in self._registry.naming.settings_of(guard.entity_id).unattended:
            # Only the config and the owner's terminal make rules without a token.
            if caller.source is Source.RULES and caller.token_id is not None and caller.scope is not Scope.ADMIN:
                raise Forbidden(
                    f"Refused, because {guard.reason}. `unattended` allows that only to a rule that an admin saved, "
                    "or one in the config."
                )
            return {}
        table = guard.entity_id if guard.entity_id in self._registry.entities else "ID"
        raise Forbidden(
            f"Refused, because {guard.reason}, and nobody can confirm through {caller.source}. The owner can allow it "
            f'with `unattended = ["{caller.source}"]` under [entities."{table}"] in the config.'
        )


class Inspection(Rights):
    """Refuses nothing, for finding out which guards a move would meet."""

    def to_write(self, caller: Caller, controller: str, subject_id: str) -> dict[str, str]:
        return {}
