"""Who or what was behind recent changes, from the contexts that Home Assistant attaches to them."""

from bisect import bisect
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

MAX_CHANGES = 10_000
MAX_ORIGINS = 5_000
ROUNDING, SAME_MOMENT = 1e-6, 1e-3
"""History rounds to microseconds, and moves a change on by one where two coincide."""


class Context(NamedTuple):
    """All that one call, script or automation does has the same `id`."""

    id: str = ""
    parent_id: str | None = None
    user_id: str | None = None

    def updated(self, given: str | dict[str, str | None] | None) -> "Context":
        """Only the parts that differ from the entity's last context are sent, and an id alone as bare text."""
        if isinstance(given, dict):
            parent, user = given.get("parent_id", self.parent_id), given.get("user_id", self.user_id)
            return Context(given.get("id") or self.id, parent, user)
        return Context(given, self.parent_id, self.user_id) if given else self


class Causes:
    """Remembers the newest changes that had a cause, in memory."""

    def __init__(self) -> None:
        self.people: dict[str | None, str] = {}
        """The keys of people by their user id."""
        self._origins: OrderedDict[str | None, str | None] = OrderedDict()
        self._changes: deque[tuple[str, float, Context]] = deque(maxlen=MAX_CHANGES)

    def began(self, context_id: str, key: str | None) -> None:
        """Note the automation, script or scene that a context stands for, or None for the hub's own call."""
        if key is None or context_id not in self._origins:
            self._origins[context_id] = key
        if len(self._origins) > MAX_ORIGINS:
            self._origins.popitem(last=False)

    def changed(self, key: str, at: float, context: Context) -> None:
        if context.user_id or context.parent_id or context.id in self._origins:
            self._changes.append((key, at, context))

    def explain(self, key: str, moments: Sequence[float], title: Callable[[str], str | None]) -> dict[float, str]:
        """`title` names an entity by its key, unless it is hidden."""
        changes = [(at, context) for each, at, context in self._changes if each == key]
        causes = {}
        for moment in moments:
            place = bisect(changes, moment, key=lambda change: change[0] - ROUNDING)
            if place and abs(changes[place - 1][0] - moment) < SAME_MOMENT:
                causes[moment] = self._name(changes[place - 1][1], title)
        return causes

    def _name(self, context: Context, title: Callable[[str], str | None]) -> str:
        if context.id in self._origins:
            origin = self._origins[context.id]
            return f"{title(origin) or 'an automation'} in Home Assistant" if origin else "a command from Lintel"
        if not context.user_id:
            return "an automation in Home Assistant"
        person = self.people.get(context.user_id)
        return f"{(person and title(person)) or 'a user'} in Home Assistant"
