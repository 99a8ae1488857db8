"""The rules that there are, from the config and from callers, and who may change which."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hub.access import Caller, Scope, Source
from hub.arguments import validated
from hub.conditions.binding import NameBindings
from hub.errors import Refused, look_up
from hub.rules.context import RuleContext
from hub.rules.rule import Rule
from hub.text import fold

MAX_RULES = 2000
CONFIG = "config"


class Entry(NamedTuple):
    """A rule, and whose it is."""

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


class _Ids(Struct):
    ids: dict[str, str]
    rule: dict[str, Any]
    """As it was then, to tell which names have been written anew since."""


class RuleRepository:
    """Stores rules, whether each is switched off, and the ids behind its names."""

    def __init__(self, context: RuleContext) -> None:
        self.entries: dict[str, Entry] = {}
        self._context = context
        self._saved = context.store.documents("rules", _Saved)
        self._stops = context.store.documents("rule_stops", _Stop)
        self._ids = context.store.documents("rule_ids", _Ids)

    def configure(self, rules: Sequence[Rule], at_start: bool) -> None:
        """Take up the config's rules. One of them stands in for a saved rule of the same name."""
        before, self.entries = self.entries, {}
        for name, saved in list(self._saved.items()):
            if name in before and before[name].made_by != CONFIG:
                self.entries[name] = before[name]
                continue
            try:
                self.entries[name] = Entry(validated(Rule, saved.rule | {"name": name}), saved.author, saved.made_by)
            except Refused as refusal:
                self._saved.set_aside(name, str(refusal))
        scope = Scope(self._context.home.rule_scope)
        for rule in rules:
            self.entries[rule.name] = Entry(rule, Caller(name=rule.name, source=Source.RULES, scope=scope), CONFIG)
        for name, stop in list(self._stops.items()):
            if self.entries[name].rule.written() != stop.rule if name in self.entries else at_start:
                del self._stops[name]
        # Not on a reload: a file that is being edited may lack a rule for a moment.
        for name in self._ids.keys() - self.entries.keys() if at_start else ():
            del self._ids[name]

    def visible(self, caller: Caller) -> dict[str, Entry]:
        """A rule that reaches further than the caller would tell it of the rest of the house."""
        return {name: entry for name, entry in self.entries.items() if reaches_within(entry.author, caller)}

    def find(self, caller: Caller, name: str) -> Entry:
        return look_up(self.visible(caller), self.spelling(caller, name), "rule")

    def spelling(self, caller: Caller, name: str) -> str:
        """Return the name as its rule has it, so that 'leak' does not become a second rule beside 'Leak'."""
        name, visible = " ".join(name.split()), self.visible(caller)
        return name if name in visible else next((each for each in visible if fold(each) == fold(name)), name)

    def changeable(self, caller: Caller, name: str) -> Entry:
        self.authorise(caller, entry := self.find(caller, name))
        return entry

    def authorise(self, caller: Caller, entry: Entry) -> None:
        # The owner wrote the config's rules, so one of them may switch another, as a house mode does.
        own = self.entries.get(caller.name) if caller.source is Source.RULES and caller.token_id is None else None
        if not (own and own.made_by == entry.made_by == CONFIG):
            needed = Scope.ADMIN if entry.made_by == CONFIG else entry.author.scope
            caller.require(needed, f"Changing the rule '{entry.rule.name}'")

    def why_off(self, entry: Entry) -> str | None:
        if stop := self._stops.get(entry.rule.name):
            return stop.reason
        if self._context.tokens.is_revoked(entry.author):
            return f"The token of its author, {entry.made_by}, was revoked or has expired."
        return None if entry.rule.enabled else "It is disabled."

    def is_stopped(self, entry: Entry) -> bool:
        return entry.rule.name in self._stops

    def stop(self, rule: Rule, reason: str) -> None:
        self._stops[rule.name] = _Stop(reason, rule.written())

    async def switch(self, entry: Entry, enabled: bool, caller: Caller) -> None:
        """Switch a rule on or off. It stays its author's, unless their token is gone."""
        if entry.made_by != CONFIG:
            rule = Rule.model_validate(entry.rule.written() | {"enabled": enabled})
            orphan = enabled and self._context.tokens.renew(entry.author) is None
            await self.save(authored(rule, caller, entry, adopt=True) if orphan else entry._replace(rule=rule))
        elif not enabled:
            await self._stops.put(entry.rule.name, _Stop(f"It was disabled by {caller.label}.", entry.rule.written()))
        elif entry.rule.enabled:
            await self._stops.delete(entry.rule.name)
        else:
            raise Refused(f"The config has `enabled = false` for the rule '{entry.rule.name}'. Change it there.")

    async def save(self, entry: Entry) -> None:
        name = entry.rule.name
        if name not in self._saved and len(self._saved) >= MAX_RULES:
            raise Refused(f"There are {MAX_RULES} saved rules, which is the limit. Delete some.")
        await self._saved.put(name, _Saved(entry.rule.written(), entry.author, entry.made_by))
        self.entries[name] = entry
        self._stops.pop(name, None)

    async def delete(self, name: str) -> None:
        await self._saved.delete(name)
        for table in (self.entries, self._stops, self._ids):
            table.pop(name, None)

    def bindings(self, entry: Entry, rewritten: Collection[str] = ()) -> NameBindings:
        """Return the ids behind a rule's names. `rewritten` holds keys that were given again, changed or not."""
        rule, context = entry.rule, self._context
        known, stored = self._ids.get(rule.name), self.entries.get(rule.name)
        if known is None or not stored or not reaches_within(stored.author, entry.author):
            return NameBindings(context.registry, context.selection, entry.author, {}, ())
        changed = [key for key, value in rule.written().items() if known.rule.get(key) != value]
        renew = rule.names_under({*changed, *rewritten})
        return NameBindings(context.registry, context.selection, entry.author, known.ids, renew)

    def remember(self, rule: Rule, bindings: NameBindings) -> None:
        if bindings.ids and self._ids.get(rule.name) != (ids := _Ids(bindings.ids, rule.written())):
            self._ids[rule.name] = ids
        elif not bindings.ids:
            self._ids.pop(rule.name, None)


def authored(rule: Rule, caller: Caller, old: Entry | None = None, adopt: bool = False) -> Entry:
    """A rule runs on the token of whoever last edited it, and never gains scope or reach by an edit."""
    if old and caller.token_id is None and old.author.scope is not Scope.ADMIN and not adopt:
        return old._replace(rule=rule)  # With no token, it would be trusted as the config's rules are.
    author = replace(caller, name=rule.name, source=Source.RULES, chain=(), command=0, approved=frozenset())
    if old:
        author = replace(author, scope=old.author.scope, areas=old.author.areas, controllers=old.author.controllers)
    return Entry(rule, author, caller.label)


def reaches_within(author: Caller, caller: Caller) -> bool:
    if caller.areas and author.controllers and not caller.controllers:
        return False  # Its controllers may be another home's, which an area alone does not reach.
    limits = (author.areas, caller.areas), (author.controllers, caller.controllers)
    return all(not outer or (inner and inner <= outer) for inner, outer in limits)
