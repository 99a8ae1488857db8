"""Saves, switches, tries and deletes rules for a caller, within the caller's rights."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from hub.access import Caller
from hub.arguments import validated
from hub.errors import Refused, look_up
from hub.leases.repository import BY_COMMAND
from hub.operations import Reply
from hub.rules.bound_rule import BoundRule
from hub.rules.description import describe_rule
from hub.rules.dry_run import current_matches, replay
from hub.rules.engine import RuleEngine
from hub.rules.repository import CONFIG, Entry, authored
from hub.rules.rule import Rule
from hub.rules.step_commands import check_steps
from hub.rules.warnings import find_warnings
from hub.tasks import pause
from hub.times import parse_duration, parse_moment

DRY_RUN_OVER = "7d"
KEYS = {field.alias or name: field for name, field in Rule.model_fields.items() if name != "name"}


async def save(
    engine: RuleEngine, caller: Caller, name: str, changes: Mapping[str, Any], unset: Collection[str]
) -> Reply:
    """Make a rule, or change the given keys of one. Nothing changes if it is refused."""
    async with engine.editing:
        repository, name = engine.repository, engine.repository.spelling(caller, name)
        if changes.keys() == {"enabled"} and not unset:
            entry = repository.changeable(caller, name)
            await repository.switch(entry, validated(Rule, entry.rule.written() | dict(changes)).enabled, caller)
            _end_timers(engine, entry.rule)
            engine.refresh(name)
            return {"saved": "changed"} | await describe(engine, repository.entries[name])
        old = _existing(engine, caller, name)
        if old and old.made_by == CONFIG:
            raise _in_config(name)
        entry = _draft(engine, caller, name, changes, unset, old)
        _check(engine, bound := engine.bind(entry, changes.keys()), old)
        await repository.save(entry)
        repository.remember(entry.rule, bound.names)
        if "enabled" in (*changes, *unset):
            _end_timers(engine, entry.rule)
        engine.refresh(name, anew=True)
        return {"saved": "changed" if old else "created"} | await describe(engine, entry)


async def switch(engine: RuleEngine, caller: Caller, name: str, enabled: bool) -> None:
    """Switch a rule as an entity. A scene or the end of a pause must not revive the rule of a revoked token."""
    async with engine.editing:
        entry = engine.repository.changeable(caller, name)
        if enabled and engine.context.tokens.renew(entry.author) is None:
            _end_timers(engine, entry.rule)
            raise Refused("The token of its author is no longer valid. `save_rule` with `enabled` makes it yours.")
        await engine.repository.switch(entry, enabled, caller)
        engine.refresh(name)


async def delete(engine: RuleEngine, caller: Caller, name: str) -> str:
    """Return the name as the rule had it."""
    async with engine.editing:
        entry = engine.repository.changeable(caller, name)
        if entry.made_by == CONFIG:
            raise _in_config(entry.rule.name)
        await engine.repository.delete(entry.rule.name)
        _end_timers(engine, entry.rule, delays_too=True)
        engine.refresh(entry.rule.name)
        return entry.rule.name


async def try_edit(
    engine: RuleEngine, caller: Caller, name: str, changes: Mapping[str, Any], unset: Collection[str]
) -> Reply:
    """Return the dry run of what `save` would make."""
    old = _existing(engine, caller, name := engine.repository.spelling(caller, name))
    return await _dry_run(engine, engine.bind(_draft(engine, caller, name, changes, unset, old), changes.keys()))


async def try_rule(
    engine: RuleEngine, caller: Caller, name: str | None, rule: Mapping[str, Any] | None, since: str
) -> Reply:
    """Return the dry run of a new rule, or else of the one with this name."""
    if rule:
        entry = _draft(engine, caller, rule.get("name") or name or "Dry run", rule, (), None)
        return await _dry_run(engine, engine.bind(entry, KEYS), since)
    if not name:
        raise Refused("Give the `name` of a rule, or a new `rule`.")
    return await _dry_run(engine, engine.bind(engine.repository.find(caller, name)), since)


async def describe(engine: RuleEngine, entry: Entry, with_decisions: bool = False) -> Reply:
    """Return a rule as it was written and as a sentence, with what it matches now and what may be wrong with it."""
    await pause()  # It may look at the whole house, as may what came before.
    rule, context, bound = entry.rule, engine.context, engine.bind(entry)
    off, found = engine.repository.why_off(entry), await current_matches(context, bound)
    found["warnings"] += filter(None, [engine.runner.problem(rule.name)])
    found["warnings"] += [
        f"There is no channel '{each}'." for each in rule.channels if each not in context.notifier.channels
    ]
    if rule.raises_alerts and not rule.channels:
        found["warnings"].append("It has no `notify`, so its alerts show only in the overview and on MQTT.")
    if _is_past(engine, rule):
        found["warnings"].append("Its time has passed. `delete_rule` removes it.")
    details = {"off_because": off, "last_run": engine.runner.last_run(rule.name)}
    shown = rule.written() | {"sentence": describe_rule(context, bound), "entity": rule.entity_id, "enabled": not off}
    shown |= {"made_by": entry.made_by, "scope": entry.author.scope} | found
    if with_decisions:
        shown["decisions"] = [
            {"at": context.stamp(at), "decision": verdict, "detail": detail}
            for at, verdict, detail in context.decisions.get(rule.name, ())
        ]
    return shown | {key: value for key, value in details.items() if value}


def _end_timers(engine: RuleEngine, rule: Rule, delays_too: bool = False) -> None:
    """Whoever switches or deletes a paused rule has the last word, as on any entity."""
    timers = engine.context.commands.timers
    ended = [timer for timer in timers.on(rule.entity_id) if timer.is_lease or delays_too]
    timers.give_way(ended, BY_COMMAND)


def _existing(engine: RuleEngine, caller: Caller, name: str) -> Entry | None:
    if name in engine.repository.visible(caller):
        return engine.repository.changeable(caller, name)
    if name in engine.repository.entries:
        raise Refused("That name is not free. Choose another.")
    return None


def _draft(
    engine: RuleEngine, caller: Caller, name: str, changes: Mapping[str, Any], unset: Collection[str], old: Entry | None
) -> Entry:
    removed = {key: look_up(KEYS, key, "key") for key in unset}
    kept = {key: value for key, value in old.rule.written().items() if key not in removed} if old else {}
    written = kept | dict(changes) | {"name": name}
    if isinstance(at := written.get("at"), str | list | tuple):
        written["at"] = [_absolute(engine, each) for each in ([at] if isinstance(at, str) else at)]
    rule = validated(Rule, written)
    rule.check_against(engine.context.home, engine.context.notifier.channels)
    engine.context.commands.check_names(caller, (rule.selector, *rule.steps))
    return authored(rule, caller, old)


def _absolute(engine: RuleEngine, at: object) -> object:
    """Turn "+20m" into a date, so that a restart or an edit does not start the wait again."""
    if not (isinstance(at, str) and at.strip().startswith("+")):
        return at
    try:
        wait = parse_duration(at.strip()[1:])
    except ValueError as error:
        raise Refused(f"at: {error}.") from None
    return engine.context.stamp(engine.context.now() + wait + 1)  # Whole seconds, not sooner.


def _check(engine: RuleEngine, bound: BoundRule, old: Entry | None) -> None:
    """Refuse a rule that cannot fire or act. A fault that it had before does not stand in the way of another edit."""
    context, rule = engine.context, bound.rule
    # While a controller has never answered, its entities are unknown, but only an unclear name has candidates.
    had = find_warnings(context, engine.bind(old)) if old else []
    if unclear := next((each for each in bound.unresolved if each.candidates and str(each) not in had), None):
        raise unclear
    if _is_past(engine, rule) and not (old and old.rule.at == rule.at):
        raise Refused(f"at: that time has passed. It is now {context.stamp(context.now())}.")
    new = [each for each in find_warnings(context, bound) if each not in had]
    if new and all(context.registry.controllers[name].online for name in _controllers_of(engine, bound)):
        raise Refused(f"The rule could never work. {' '.join(new[:3])}")
    check_steps(context, bound)


def _controllers_of(engine: RuleEngine, bound: BoundRule) -> set[str]:
    """Return the controllers that may have what a rule lacks."""
    rule, controllers = bound.rule, engine.context.registry.controllers
    if bound.unresolved or (rule.own_fields and not rule.targets):
        return {rule.controller} if rule.controller in controllers and not bound.unresolved else set(controllers)
    return {entity.controller for entity in (*bound.members.values(), *bound.named.values(), *bound.quoted.values())}


def _is_past(engine: RuleEngine, rule: Rule) -> bool:
    return rule.schedule is not None and rule.schedule.next_run(engine.context.now(), engine.context.home) is None


async def _dry_run(engine: RuleEngine, bound: BoundRule, since: str = DRY_RUN_OVER) -> Reply:
    context, now = engine.context, engine.context.now()
    try:
        start = parse_moment(since, datetime.fromtimestamp(now, context.home.timezone))
    except ValueError as error:
        raise Refused(f"{error}.") from None
    earliest = now - context.home.history_days * 86400
    shown = {"name": bound.rule.name, "sentence": describe_rule(context, bound)} | await current_matches(context, bound)
    return shown | await replay(context, bound, max(start.timestamp(), earliest))


def _in_config(name: str) -> Refused:
    return Refused(f"The rule '{name}' is in the config, so edit it there. From here, `enabled` can switch it off.")
