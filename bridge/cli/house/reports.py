"""What an installer takes away: a printable report, and tables for a spreadsheet."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

import typer

from bridge.cli.client import Client, Reply, hub_of
from bridge.cli.house.history import By, Field, HistoryOptions, Targets, flat_figures
from bridge.cli.options import ConfigFile, Until, option_group, phrase
from bridge.cli.output import progress, warn, words
from bridge.config.atomic_write import replacing
from bridge.reports.spreadsheet import BYTE_ORDER_MARK, header, to_csv

PAGE = 4000
LARGEST_USERS = 30
Out = Annotated[Path | None, typer.Option("--out", "-o", dir_okay=False, help="The file. Default: standard output.")]
Pages = Iterator[tuple[list[Reply], float | None]]
"""Rows, each time with the share of the work that is done, if that is known."""
_PERIOD = {"since", "until"}
_SELECTS = {"targets", *HistoryOptions.__required_keys__}


def report(
    *,
    site: Annotated[str | None, typer.Option(help="Only this site or controller.")] = None,
    title: Annotated[str | None, typer.Option(help="The heading. Default: the site's name.")] = None,
    since: Annotated[str, typer.Option(help="The start of the period, such as 'last month'.")] = "30d",
    until: Until = None,
    out: Annotated[Path, typer.Option("--out", "-o", dir_okay=False, help="The file.")] = Path("lintel-report.html"),
    config: ConfigFile,
) -> None:
    """It is one HTML file that needs no network. Print it from a browser."""
    from bridge.reports.site_report import render

    hub, period = hub_of(config), {"since": since, "until": until}
    with progress("Gathering the report"):
        overview, selection = hub.call("get_overview"), {"controller": site, **period}
        entities = [row for rows, _ in _entities(hub, selection) for row in rows]
        controllers = {entity["controller"] for entity in entities}
        page = render(
            title=title or site or "Home",
            now=overview["time"],
            entities=entities,
            absences=[row for rows, _ in _statistics(hub, selection | {"field": "available"}) for row in rows],
            controllers=[each for each in overview["controllers"] if not site or each["name"] in controllers],
            outages=hub.call("get_history", limit=1, **selection),
            problems=[] if site else list(overview["problems"].get("hub", {}).values()),
            rules=[_rule(each) for each in _rules(hub, site)],
            energy=hub.call("get_statistics", field="energy", limit=LARGEST_USERS, **selection),
        )
    with replacing(out) as file:
        file.write(page.encode(errors="replace"))
    warn(f"Wrote {out}.")


@option_group
def export(
    table: Annotated[Literal["entities", "history", "statistics", "audit"], typer.Argument(help="What to export.")],
    target: Targets = None,
    *,
    field: Field = None,
    by: By = None,
    out: Out = None,
    config: ConfigFile,
    **options: Unpack[HistoryOptions],
) -> None:
    """Without --since, history and the audit log are exported whole, and statistics for today."""
    given = {"targets": phrase(target), "field": field, "by": by, **options}
    given = {name: value for name, value in given.items() if value}
    read, takes, names = _EXPORTS[table]
    if unused := sorted(given.keys() - takes):
        raise typer.BadParameter(f"`export {table}` takes no {', '.join(unused)}.")
    pages, columns, count = read(hub_of(config), given), names.split(), 0
    output = replacing(out) if out else nullcontext(sys.stdout.buffer)
    with output as file, _progress_bar(hidden=not out and sys.stdout.isatty()) as bar:
        start = (BYTE_ORDER_MARK if out else b"") + header(columns)
        task = bar.add_task("Exporting", total=None)
        for rows, done in pages:
            file.write(start + to_csv(map(flat_figures, rows), columns))
            start, count = b"", count + len(rows)
            bar.update(task, description=f"{count:,} rows", total=None if done is None else 1, completed=done)
    if out:
        warn(f"Wrote {count:,} rows to {out}.")


def _progress_bar(hidden: bool) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    disable = hidden or not sys.stderr.isatty()
    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=disable)


def _nested(given: Mapping[str, Any]) -> dict[str, Any]:
    """Operations take the selector as one argument."""
    rest = {name: given[name] for name in given.keys() & {*_PERIOD, "field"}}
    return rest | {"selector": {name: value for name, value in given.items() if name not in rest and value}}


def _entities(hub: Client, given: Mapping[str, Any]) -> Pages:
    reply: Reply = {"next_offset": 0}
    while "next_offset" in reply:
        reply = hub.query("list_inventory", offset=reply["next_offset"], **_nested(given))
        yield reply["entities"], reply["next_offset"] / reply["total"] if "next_offset" in reply else 1


def _history(hub: Client, given: Mapping[str, Any]) -> Pages:
    reply: Reply = {"next": {}}
    while "next" in reply:
        reply = hub.query("export_history", **{"since": "1970-01-02"} | _nested(given) | reply["next"])
        yield [change for change in reply["changes"] if change], reply.get("done", 1)


def _statistics(hub: Client, given: Mapping[str, Any]) -> Pages:
    offset, reply = 0, Reply(more=True)
    while "more" in reply:
        reply = hub.call("get_statistics", limit=PAGE, offset=offset, **given)
        given = {**given, "since": reply["since"], "until": reply["until"]}
        offset += len(reply["rows"])
        yield reply["rows"], offset / max(1, offset + reply.get("more", 0))


def _audit(hub: Client, given: Mapping[str, Any]) -> Pages:
    reply: Reply = {"next_before": None}
    newest = 0
    while "next_before" in reply:
        reply = hub.call("get_audit_log", limit=200, before=reply["next_before"], **given)
        left = reply.get("next_before", 0)
        newest = max(newest, left, 1)
        yield reply["entries"], 1 - left / newest


_EXPORTS = {
    "entities": (
        _entities,
        _SELECTS,
        "id name kind role site area controller model address tags guard available state battery "
        "battery_low fault last_report silent_hours ignored_commands failed_commands",
    ),
    "history": (_history, {*_SELECTS, "field"}, "at id name area field to cause via command"),
    "statistics": (
        _statistics,
        {*_SELECTS, "field", "by"},
        "name id area from kwh cost min mean max seconds_true seconds_false count covered",
    ),
    "audit": (_audit, _PERIOD, "command at by door tool arguments outcome reason results more_results later"),
}
"""For each table: what reads it, the options that it takes, and its columns."""


def _rules(hub: Client, site: str | None) -> list[Reply]:
    rules = hub.all_pages("get_rules", "rules")
    if not site:
        return rules
    names = hub.query("list_site_rules", site=site)["rules"]
    return [rule for rule in rules if rule["name"] in names]


def _rule(rule: Reply) -> Reply:
    def describe(*keys: str) -> str:
        return "; ".join(
            f"{'' if key in ('when', 'then') else key} {words(rule[key])}" for key in keys if rule.get(key)
        )

    return {
        "name": rule["name"],
        "enabled": rule.get("enabled", True),
        "when": describe("when", "targets", "area", "kind", "tag", "for", "at", "during", "days"),
        "does": describe("then", "keep", "on_clear", "notify"),
        "warnings": words(rule.get("warnings")),
    }
