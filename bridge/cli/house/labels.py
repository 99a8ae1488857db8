"""What things are called. These change the hub's names, and nothing on a controller."""

from typing import Annotated

import typer

from bridge.cli.client import hub_of, report
from bridge.cli.options import AsJson, ConfigFile
from bridge.cli.output import show_json, show_table

Aliases = Annotated[list[str] | None, typer.Option(help="Another name. Repeat for more; they replace the old ones.")]
Clear = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Take back your own, such as `aliases`.")]


def edit(
    target: Annotated[list[str], typer.Argument(help="An id or a name.")],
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
    report(hub_of(config).call("edit_entity", target=" ".join(target), **labels), as_json)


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
        report(hub.manage("edit_area", area=" ".join(name or ()), **changes), as_json)
    elif as_json:
        show_json(hub.query("list_areas"))
    else:
        show_table(hub.query("list_areas")["areas"], ("name", "floor", "aliases", "kinds"), "There are no areas.")
