"""What the command pipeline must know of a playing sequence, to tell which of its moves are still wanted."""

from dataclasses import dataclass, field

from hub.commands.plan import Plan
from hub.model import Intent


@dataclass(eq=False)
class Cues:
    """The newest move of one run of a sequence for each entity, and the entities that it has given up."""

    gives_way: bool
    """True for a chase, which lets go of an entity once another command has set it."""
    stopped: bool = False
    newest: dict[str, Plan] = field(default_factory=dict)
    taken_over: set[str] = field(default_factory=set)

    @property
    def all_taken_over(self) -> bool:
        return bool(self.newest) and self.newest.keys() <= self.taken_over

    def take_over(self, entity_id: str) -> None:
        if self.gives_way:
            self.taken_over.add(entity_id)

    def wants(self, plan: Plan) -> bool:
        """Asked when the entity's turn comes. A slow device skips what a later cue overwrites, and so never lags."""
        newest = self.newest[plan.entity.id]
        overwritten = newest is not plan and _overwrites(newest.intent, plan.intent)
        return not (self.stopped or overwritten or plan.entity.id in self.taken_over)


def _overwrites(later: Intent, earlier: Intent) -> bool:
    if later.action or earlier.action:
        return False
    return later.state.get("on") is False or earlier.state.keys() <= later.state.keys()
