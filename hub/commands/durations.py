"""How a `duration` ends. Pure."""

from collections.abc import Callable, Iterator

from hub.commands.plan import Plan
from hub.errors import Refused
from hub.intents import POWER_FIELDS, merge, restorer
from hub.model import Intent
from hub.values import shows

_BEGINNINGS = {**dict.fromkeys(POWER_FIELDS, True), "locked": False}


def endings(plan: Plan, direct: bool, pending: Callable[[str], Intent | None]) -> Iterator[tuple[Plan, Intent]]:
    """Yield each part of a plan that has to be put back, with the intent that does it.

    `direct` says that its entity was selected itself, and not through a scene.
    """
    own = restorer(plan.entity, plan.intent, plan.basis)
    if plan.intent.action and (earlier := pending(plan.entity.id)) and earlier.action:
        own = earlier  # It is running, since it was started for a while before.
    opposite = {name: not value for name, value in _BEGINNINGS.items() if plan.intent.state == {name: value}}
    if direct and opposite and (own is None or shows(plan.entity, plan.intent.state, plan.basis)):
        own = Intent(opposite)  # "On for ten minutes" ends in off, even if it was on already.
    for part, back in [(plan, own)] if own else plan.ways_back():
        if (earlier := pending(part.entity.id)) and _undoes(part, earlier):
            back = _continued(earlier, back)
        if back is None:
            raise Refused(
                f"The hub cannot tell how to put {part.entity.name} back after a `duration`. "
                "Give the duration to set_state, apply_look or a scene made with save_scene instead."
            )
        if _undoes(part, back):
            yield part, back


def _continued(earlier: Intent, back: Intent | None) -> Intent:
    """Ten more minutes go back to where the first ten began."""
    if back is None or earlier.action or back.action or earlier.state.get("on") is False:
        return earlier
    return merge(back, earlier)


def _undoes(part: Plan, back: Intent) -> bool:
    during = {**part.basis, **part.intent.state}
    if back.action or not part.intent.state:
        return True
    return not shows(part.entity, back.state, during) and not (back.state.get("on") is during.get("on") is False)
