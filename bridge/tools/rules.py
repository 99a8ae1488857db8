"""The tools that make, show, try and delete rules."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import Arguments, about, flat_schema
from hub.core import Hub
from hub.operations import Operation, Operations, Reply
from hub.rules import editing
from hub.rules.recipes import recipes
from hub.rules.rule import Rule

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()
_HINTS = {
    "when": "Per entity: leak, battery < 20, event = press, changed(on), silent > 2h, controller_offline. "
    "Or 'Porch'.temperature < 5",
    "for": "Must hold this long",
    "clear": "Ends only when this holds",
    "armed_by": "Must have held since last firing",
    "during": "22:00-06:00, sunset to 23:00, dark",
    "days": "mon, weekdays",
    "dates": "12-01 to 01-06",
    "at": "07:30, sunset-15m, 2027-03-14 18:00, +20m, cron",
    "then": "run_batch steps. From what fired: target {id}, area {area}, value {brightness}",
    "keep": "Steps held while when/during holds (+linger), then put back",
    "message": "{name} {area} {value} {summary} {'Porch'.temperature}",
    "remind": "Repeat interval",
}
"""Shorter than the model's own descriptions, since every conversation pays for them."""


def _save_rule_arguments() -> type[BaseModel]:
    """Show each key of a rule with its JSON type. The values pass as they are, and `Rule` checks them."""
    shown = flat_schema(Rule)["properties"]
    keys: dict[str, Any] = {}
    for key in editing.KEYS:
        items = {"items": {"type": shown[key]["items"]["type"]}} if "items" in shown[key] else {}
        schema = {"type": shown[key]["type"]} | items
        keys[key] = Any, Field(None, description=_HINTS.get(key), json_schema_extra=schema)
    return create_model(
        "save_rule",
        __config__={"coerce_numbers_to_str": True},
        name=(str, ...),
        **keys,
        unset=(tuple[str, ...], Field((), description="Keys to remove")),
        dry_run=(bool, Field(False, description="Only replay last week")),
    )


async def save_rule(hub: Hub, caller: Caller, name: str, unset: tuple[str, ...], dry_run: bool, **keys: Any) -> Reply:
    changes = {key: value for key, value in keys.items() if value is not None}
    return await (editing.try_edit if dry_run else editing.save)(hub.rules, caller, name, changes, unset)


TOOLS["save_rule"] = Operation(
    name="save_rule",
    help="Make a rule, or change the given keys of one. Relay its warnings. Examples: hub operation list_recipes.",
    arguments=Arguments(_save_rule_arguments),
    function=save_rule,
    scope=Scope.WRITE,
)


@TOOLS.add(Scope.READ)
async def get_rules(
    hub: Hub,
    caller: Caller,
    name: Annotated[str | None, about("Adds why it fired, or not")] = None,
    limit: Annotated[int, about("", ge=1, le=200)] = 25,
    offset: Offset = 0,
) -> Reply:
    """List rules and the channels to notify."""
    repository = hub.rules.repository
    entries = [repository.find(caller, name)] if name else list(repository.visible(caller).values())
    shown = entries[offset : offset + limit]
    described = {entry.rule.name: await editing.describe(hub.rules, entry, bool(name)) for entry in shown}
    listed = page("rules", entries, offset, limit, lambda entry: described[entry.rule.name])
    return listed | {"channels": list(hub.notifier.channels)}


@OPERATIONS.add(Scope.WRITE)
async def delete_rule(hub: Hub, caller: Caller, name: str) -> Reply:
    """Delete a rule that was made with save_rule, and its alerts."""
    return {"deleted": await editing.delete(hub.rules, caller, name)}


@OPERATIONS.add(Scope.READ)
async def dry_run_rule(
    hub: Hub,
    caller: Caller,
    name: Annotated[str | None, about("Of a rule that exists.")] = None,
    rule: Annotated[dict[str, Any] | None, about("Or a new one, with the keys of save_rule.")] = None,
    since: Annotated[str, about("Such as '24h' or 'yesterday'.")] = editing.DRY_RUN_OVER,
) -> Reply:
    """Say what a rule matches now, and when it would have fired over the stored history. Nothing is sent or moved."""
    return await editing.try_rule(hub.rules, caller, name, rule, since)


@OPERATIONS.add(Scope.READ)
async def list_recipes(hub: Hub) -> Reply:
    """List ready-made rules as arguments of save_rule. Replace their example devices and channel."""
    return {"recipes": recipes()}
