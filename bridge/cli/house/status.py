"""The house at a glance, and the hub's own problems."""

from typing import Annotated, Any

import typer

from bridge.cli.client import hub_of
from bridge.cli.options import AsJson, ConfigFile
from bridge.cli.output import say, show_details, show_json, show_list, show_table, warn, words


def status(*, as_json: AsJson = False, config: ConfigFile) -> None:
    overview = hub_of(config).call("get_overview")
    if as_json:
        show_json(overview)
        return
    show_table(overview.pop("controllers"), empty="There are no controllers. Add one with `lintel setup`.")
    say()
    show_details({name: overview.pop(name) for name in ("time", "kinds", "areas")})
    del overview["temperature_unit"]
    found = overview.pop("problems")
    sections = {"problems (see `lintel problems`)": list(found.pop("hub", {}).values())} | found | overview
    for title, items in sections.items():
        if items:
            say(f"\n{title.replace('_', ' ').capitalize()}:")
            for each in items if isinstance(items, list) else [items]:
                say(f"  {_line(each)}")


def _line(item: Any) -> str:
    if not isinstance(item, dict):
        return words(item)
    if "more" in item:
        return f"and {item['more']} more"
    rest = {name: value for name, value in item.items() if name != "name" and value is not None}
    return f"{words(item.get('name'))}  {words(rest)}".strip()


def problems(
    *,
    dismiss: Annotated[str | None, typer.Option(metavar="PROBLEM", help="Stop showing it. Repairs nothing.")] = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """Such as a move that is still owed, a rule that has lost its device, or a failing store."""
    hub = hub_of(config)
    if dismiss:
        hub.manage("dismiss_problem", problem=dismiss)
        warn(f"Dismissed {words(dismiss)}.")
    found = hub.all_pages("list_problems", "problems", operation=True)
    show_list("problems", found, as_json, "There are no problems.", ("problem", "since", "text"))
