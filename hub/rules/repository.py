"""The rules that there are, from the config and from callers, and who may change which."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hub.access import Caller, Scope, Source
from hub.errors import Forbidden, Refused, StoreError, look_up
from hub.rules.context import RuleContext
from hub.rules.rule import Rule
from hub.text import fold

MAX_RULES = 2000
CONFIG = "config"


class Entry(NamedTuple):
    rule: Rule
    author: Caller
    """The rights that it runs with."""
    made_by: str


class _Saved(Struct):
    rule: dict[str, Any]
    author: Caller
    made_by: str


class _Stop(Struct):
    reason: str
    rule: dict[str, Any]
    """As it was then. A rule that has been edited since is in force again."""


class RuleRepository:
    def __init__(self, context: RuleContext) -> None:
        self.entries: dict[str, Entry] = {}
        self._context = context
        self._saved = context.store.documents("rules", _Saved)
        self._stops = context.store.documents("rule_stops", _Stop)

    def configure(self, rules: Sequence[Rule]) -> None:
        """Take up the config's rules. One of them stands in for a saved rule of the same name."""
        saved = self._saved.items()
        self.entries = {name: Entry(Rule.model_validate(each.rule), each.author, each.made_by) for name, each in saved}
        for rule in rules:
            author = Caller(name=rule.name, source=Source.RULES, scope=Scope(self._context.home.rule_scope))
            self.entries[rule.name] = Entry(rule, author, CONFIG)
        for name, stop in list(self._stops.items()):
            if name not in self.entries or self.entries[name].rule.written() != stop.rule:
                del self._stops[name]

    def visible(self, caller: Caller) -> dict[str, Entry]:
        """A rule that reaches further than the caller would tell it of the rest of the house."""
        return {name: entry for name, entry in self.entries.items() if _within(entry.author, caller)}

    def why_off(self, entry: Entry) -> str | None:
        if stop := self._stops.get(entry.rule.name):
            return stop.reason
        with suppress(StoreError):  # Alerts go on without the store. Commands look the token up again.
            if self._context.tokens.renew(entry.author) is None:
                return f"The token of its author, {entry.made_by}, was revoked or has expired."
        return None if entry.rule.enabled else "It is disabled."

    def stop(self, rule: Rule, reason: str) -> None:
        self._stops[rule.name] = _Stop(reason, rule.written())

    async def switch(self, entry: Entry, enabled: bool, caller: Caller) -> None:
        """Switch a rule on or off. It keeps its author's rights, unless their token is gone."""
        if entry.made_by != CONFIG:
            rule = Rule.model_validate(entry.rule.written() | {"enabled": enabled})
            orphan = enabled and self._context.tokens.renew(entry.author) is None
            await self.save(authored(rule, caller) if orphan else entry._replace(rule=rule))
        elif not enabled:
            self.stop(entry.rule, f"It was disabled by {caller.label}.")
        elif entry.rule.enabled:
            self._stops.pop(entry.rule.name, None)
        else:
            raise Refused(f"The config has `enabled = false` for the rule '{entry.rule.name}'. Change it there.")

    def spelling(self, name: str) -> str:
        """Return the name as its rule has it, so that 'leak' does not become a second rule beside 'Leak'."""
        name = " ".join(name.split())
        return name if name in self.entries else next((each for each in self.entries if fold(each) == fold(name)), name)

    def changeable(self, caller: Caller, name: str) -> Entry:
        if name in self.entries and name not in self.visible(caller):
            raise Forbidden(f"The name '{name}' is taken by a rule that reaches further than {caller.label}.")
        entry = look_up(self.visible(caller), name, "rule")
        caller.require(Scope.ADMIN if entry.made_by == CONFIG else entry.author.scope, f"Changing the rule '{name}'")
        return entry

    async def save(self, entry: Entry) -> None:
        name = entry.rule.name
        if name not in self._saved and len(self._saved) >= MAX_RULES:
            raise Refused(f"There are {MAX_RULES} saved rules, which is the limit. Delete some.")
        await self._saved.put(name, _Saved(entry.rule.written(), entry.author, entry.made_by))
        self.entries[name] = entry
        self._stops.pop(name, None)

    async def delete(self, name: str) -> None:
        await self._saved.delete(name)
        self.entries.pop(name, None)
        self._stops.pop(name, None)


def authored(rule: Rule, caller: Caller) -> Entry:
    author = replace(caller, name=rule.name, source=Source.RULES, chain=(), command=0, approved=frozenset())
    return Entry(rule, author, caller.label)


def _within(author: Caller, caller: Caller) -> bool:
    limits = (author.areas, caller.areas), (author.controllers, caller.controllers)
    return all(not outer or (inner and inner <= outer) for inner, outer in limits)
