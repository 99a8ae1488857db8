"""Finding and showing entities, and what they and their areas are called. Nothing changes on a controller."""

from typing import Annotated, Unpack

import typer

from bridge.cli.client import Reply, exit_with, hub_of
from bridge.cli.options import AsJson, ConfigFile, Limit, Selection, Where, option_group
from bridge.cli.output import say, show_details, show_json, show_table, warn, words

ENTITY_COLUMNS = "id", "name", "kind", "area", "state"
Aliases = Annotated[list[str] | None, typer.Option(help="Another name. Repeat for more; they replace the old ones.")]
Clear = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Take back your own, such as `aliases`.")]
Target = Annotated[list[str], typer.Argument(help="An id or a name.")]


@option_group
def find(
    query: Annotated[list[str] | None, typer.Argument(help="Words, such as: kitchen lights.")] = None,
    *,
    where: Where = None,
    limit: Limit = 50,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    as_json: AsJson = False,
    config: ConfigFile,
    **selection: Unpack[Selection],
) -> None:
    text = " ".join(query or ())
    reply = hub_of(config).call("find_entities", query=text, where=where, limit=limit, offset=offset, **selection)
    if as_json:
        show_json(reply)
        return
    _show_entities(reply["entities"])
    _explain_state_test(reply)
    if reply.get("near"):
        say(f"Nearest: {words([each['name'] for each in reply['near']])}")
    if "next_offset" in reply:
        warn(f"{reply['total']} match. For the next ones add --offset {reply['next_offset']}.")


def _explain_state_test(reply: Reply) -> None:
    """A short list must not be taken for the whole house."""
    if note := reply.get("note"):
        warn(words(note))
    if counts := reply.get("counts"):
        warn(words(f"{counts['test']}: {counts['yes']} yes, {counts['no']} no, {counts['unknown']} unknown."))
    if filtered := reply.get("filtered"):
        warn(words(f"Only where {filtered['by']}: {filtered['left_out']} left out."))
        if unknown := filtered.get("unknown"):
            warn(f"Not known for {unknown}: {words([each['name'] for each in filtered['unknown_entities']])}.")


def get(target: Target, *, as_json: AsJson = False, config: ConfigFile) -> None:
    reply = hub_of(config).call("get_entity", target=" ".join(target))
    if as_json:
        show_json(reply)
    elif "entities" in reply:
        _show_entities(reply["entities"])
        warn(reply["note"])
    else:
        show_details(reply)


def _show_entities(entities: list[Reply]) -> None:
    rows = [each if each.get("available", True) else each | {"state": "unavailable"} for each in entities]
    show_table(rows, ENTITY_COLUMNS, "Nothing matches.")


def edit(
    target: Target,
    *,
    name: Annotated[str | None, typer.Option(help="Its new name.")] = None,
    area: Annotated[str | None, typer.Option(help="Its new area.")] = None,
    alias: Aliases = None,
    tag: Annotated[list[str] | None, typer.Option(help="Repeat for more; they replace the old ones.")] = None,
    notes: Annotated[str | None, typer.Option(help="Free text, found by search.")] = None,
    sweep: Annotated[bool | None, typer.Option("--sweep/--no-sweep", help='Whether "everything" includes it.')] = None,
    clear: Clear = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    labels = {"name": name, "area": area, "aliases": alias, "tags": tag, "notes": notes, "sweep": sweep, "clear": clear}
    exit_with(hub_of(config).call("edit_entity", target=" ".join(target), **labels), as_json)


def area(
    name: Annotated[list[str] | None, typer.Argument(help="The area to change. Leave out to list them.")] = None,
    *,
    floor: Annotated[str | None, typer.Option(help="The floor that it is on.")] = None,
    alias: Aliases = None,
    merge: Annotated[list[str] | None, typer.Option(metavar="AREA", help="Another area that is the same room.")] = None,
    clear: Clear = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    hub, changes = hub_of(config), {"floor": floor, "aliases": alias, "merge": merge, "clear": clear}
    if name or any(changes.values()):
        exit_with(hub.manage("edit_area", area=" ".join(name or ()), **changes), as_json)
    elif as_json:
        show_json(hub.query("list_areas"))
    else:
        show_table(hub.query("list_areas")["areas"], ("name", "floor", "aliases", "kinds"), "There are no areas.")
