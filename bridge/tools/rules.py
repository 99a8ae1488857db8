"""The tools that make, show, try and delete rules."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import ValidationError

from hub.access import Caller, Scope
from hub.arguments import about, describe_invalid
from hub.core import Hub
from hub.errors import Refused, look_up
from hub.operations import Operations, Reply
from hub.rules.actions import rehearse
from hub.rules.dry_run import replay, survey
from hub.rules.repository import CONFIG, Entry, authored
from hub.rules.rule import Rule
from hub.times import parse_moment

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()
DRY_RUN_OVER = "7d"
_KEYS = {field.alias or name: name for name, field in Rule.model_fields.items() if name != "name"}

Names = tuple[str, ...] | None


@TOOLS.add(Scope.WRITE)
async def save_rule(
    hub: Hub,
    caller: Caller,
    name: str,
    when: Annotated[
        str | None,
        about(
            "Tested on each selected entity: 'leak = true', 'battery < 20', 'event = press', 'available = false', "
            "'silent > 2h', 'controller_offline'. Or name them: 'villa.1-2.open and \"Porch\".temperature < 5'."
        ),
    ] = None,
    targets: Annotated[Names, about("Default: every entity with the fields.")] = None,
    area: str | None = None,
    kind: str | None = None,
    controller: str | None = None,
    tag: str | None = None,
    hold: Annotated[str | None, about("Must hold this long: '10m'.", alias="for")] = None,
    clear: Annotated[str | None, about("Ends only when this holds.")] = None,
    during: Annotated[str | None, about("'22:00-06:00', 'sunset to 23:00', 'dark'.")] = None,
    days: Annotated[Names, about("'mon', 'weekdays'.")] = None,
    at: Annotated[Names, about("Schedule: '07:30', 'sunset-15m' or cron.")] = None,
    then: Annotated[
        list[dict[str, Any]] | None, about("Steps as in run_batch. Target '{id}' is the entity that fired.")
    ] = None,
    notify: Annotated[Names, about("Channels; get_rules lists them.")] = None,
    title: str | None = None,
    message: Annotated[str | None, about("May use {name}, {area}, {value}, {since}.")] = None,
    urgent: Annotated[bool | None, about("Ignores quiet hours.")] = None,
    remind: Annotated[str | None, about("Repeat until acknowledged: '1h'.")] = None,
    escalate_after: str | None = None,
    escalate_to: Names = None,
    all_clear: bool | None = None,
    once: bool | None = None,
    enabled: bool | None = None,
    unset: Annotated[tuple[str, ...], about("Keys to remove.")] = (),
    dry_run: Annotated[bool, about("Save nothing; say when it would have fired in the last week.")] = False,
) -> Reply:
    """Make a rule that notifies or acts, or change the given keys of the one with this name. Relay its warnings."""
    arguments, engine, name = locals(), hub.rules, hub.rules.repository.spelling(name)
    changes = {key: arguments[field] for key, field in _KEYS.items() if arguments[field] is not None}
    switching = changes.keys() == {"enabled"} and not (unset or dry_run)
    old = engine.repository.changeable(caller, name) if switching or name in engine.repository.entries else None
    if old and switching:
        await engine.repository.switch(old, bool(enabled), caller)
    else:
        if old and old.made_by == CONFIG and not dry_run:
            raise _in_config(name)
        removed = {key: look_up(_KEYS, key, "key") for key in unset}
        kept = {key: value for key, value in old.rule.written().items() if key not in removed} if old else {}
        entry = _draft(hub, caller, kept | changes | {"name": name})
        if dry_run:
            return await _dry_run(hub, entry, DRY_RUN_OVER)
        watch = engine.watch(entry)
        # While a controller has never answered, its entities are unknown, but only an unclear name has candidates.
        if unclear := next((each for each in watch.unresolved if each.candidates), None):
            raise unclear
        rehearse(hub.rules.context, watch)
        await engine.repository.save(entry)
    engine.refresh()
    return {"saved": "changed" if old else "created"} | _describe(hub, engine.repository.entries[name])


@TOOLS.add(Scope.READ)
async def get_rules(
    hub: Hub,
    caller: Caller,
    name: str | None = None,
    limit: Annotated[int, about("", ge=1, le=200)] = 25,
    offset: Annotated[int, about("", ge=0)] = 0,
) -> Reply:
    """List rules, with what each matches now and its warnings, and the channels that can be notified."""
    visible = hub.rules.repository.visible(caller)
    entries = [look_up(visible, hub.rules.repository.spelling(name), "rule")] if name else list(visible.values())
    listed = [_describe(hub, entry) for entry in entries[offset : offset + limit]]
    more = {"next_offset": offset + limit} if offset + limit < len(entries) else {}
    return {"total": len(entries), "rules": listed, "channels": list(hub.notifier.channels)} | more


@OPERATIONS.add(Scope.WRITE)
async def delete_rule(hub: Hub, caller: Caller, name: str) -> Reply:
    """Delete a rule that was made with save_rule, and its alerts."""
    name = hub.rules.repository.spelling(name)
    if hub.rules.repository.changeable(caller, name).made_by == CONFIG:
        raise _in_config(name)
    await hub.rules.repository.delete(name)
    hub.rules.refresh()
    return {"deleted": name}


@OPERATIONS.add(Scope.READ)
async def dry_run_rule(
    hub: Hub,
    caller: Caller,
    name: Annotated[str | None, about("Of a rule that exists.")] = None,
    rule: Annotated[dict[str, Any] | None, about("Or a new one, with the keys of save_rule.")] = None,
    since: Annotated[str, about("Such as '24h' or 'yesterday'.")] = DRY_RUN_OVER,
) -> Reply:
    """Say what a rule matches now, and when it would have fired over the stored history. Nothing is sent or moved."""
    if rule:
        return await _dry_run(hub, _draft(hub, caller, {"name": name or "Dry run"} | rule), since)
    if not name:
        raise Refused("Give the `name` of a rule, or a new `rule`.")
    repository = hub.rules.repository
    return await _dry_run(hub, look_up(repository.visible(caller), repository.spelling(name), "rule"), since)


def _draft(hub: Hub, caller: Caller, written: dict[str, Any]) -> Entry:
    try:
        rule = Rule.model_validate(written)
    except ValidationError as error:
        raise Refused(describe_invalid(error)) from None
    rule.check_against(hub.home, hub.notifier.channels)
    return authored(rule, caller)


async def _dry_run(hub: Hub, entry: Entry, since: str) -> Reply:
    watch = hub.rules.watch(entry)
    try:
        start = parse_moment(since, datetime.fromtimestamp(hub.registry.clock(), hub.home.timezone))
    except ValueError as error:
        raise Refused(f"{error}.") from None
    earliest = hub.registry.clock() - hub.home.history_days * 86400
    return (
        {"name": entry.rule.name}
        | survey(hub.rules.context, watch)
        | await replay(hub.rules.context, watch, max(start.timestamp(), earliest))
    )


def _describe(hub: Hub, entry: Entry) -> Reply:
    engine, rule = hub.rules, entry.rule
    off, found = engine.repository.why_off(entry), survey(hub.rules.context, engine.watch(entry))
    found["warnings"] += filter(None, [engine.actor.trouble(rule.name)])
    found["warnings"] += [
        f"There is no channel '{each}'." for each in rule.channels if each not in hub.notifier.channels
    ]
    if rule.raises_alerts and not rule.channels:
        found["warnings"].append("It has no `notify`, so its alerts show only in the overview and on MQTT.")
    details = {"off_because": off, "last_run": engine.actor.last_runs.get(rule.name)}
    core = rule.written() | {"enabled": not off, "made_by": entry.made_by, "scope": entry.author.scope} | found
    return core | {key: value for key, value in details.items() if value}


def _in_config(name: str) -> Refused:
    return Refused(f"The rule '{name}' is in the config, so edit it there. From here, `enabled` can switch it off.")
