"""Finding entities, and showing one."""

from typing import Annotated, Any

import typer

from bridge.cli.client import Reply, hub_of
from bridge.cli.options import Area, AsJson, ConfigFile, Controller, Kind, Limit, Tag, Where
from bridge.cli.output import say, show_details, show_json, show_table, warn, words

ENTITY_COLUMNS = "id", "name", "kind", "area", "state"


def find(
    query: Annotated[list[str] | None, typer.Argument(help="Words, such as: kitchen lights.")] = None,
    *,
    area: Area = None,
    kind: Kind = None,
    controller: Controller = None,
    tag: Tag = None,
    where: Where = None,
    limit: Limit = 50,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    filters = {"area": area, "kind": kind, "controller": controller, "tag": tag, "where": where}
    reply = hub_of(config).call("find_entities", query=" ".join(query or ()), limit=limit, offset=offset, **filters)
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


def get(
    target: Annotated[list[str], typer.Argument(help="An id or a name.")],
    *,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    reply = hub_of(config).call("get_entity", target=" ".join(target))
    if as_json:
        show_json(reply)
    elif "entities" in reply:
        _show_entities(reply["entities"])
        warn(reply["note"])
    else:
        show_details(reply)


def _show_entities(entities: list[dict[str, Any]]) -> None:
    rows = [each if each.get("available", True) else each | {"state": "unavailable"} for each in entities]
    show_table(rows, ENTITY_COLUMNS, "Nothing matches.")
