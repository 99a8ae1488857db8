"""What has happened, and what is happening."""

import time
from typing import Annotated, Any

import typer

from bridge.cli.client import hub_of
from bridge.cli.options import Area, AsJson, ConfigFile, Controller, Kind, Limit, Since, Tag
from bridge.cli.output import say, show_details, show_json, show_table, warn, words

WATCH_EVERY = 0.25
Until = Annotated[str | None, typer.Option(help="The end, in the same forms. Default: now.")]
Targets = Annotated[list[str] | None, typer.Argument(help="An id, a name or a phrase. Default: all.")]
Field = Annotated[str | None, typer.Option(help="Only this field.")]
By = Annotated[str | None, typer.Option(help="One row for each entity (the default), area, hour, day or month.")]
_CHANGE_COLUMNS = "at", "name", "area", "field", "from", "to", "cause", "via", "command", "outcome", "likely_cause"
_FIGURE_COLUMNS = "name", "area", "kwh", "cost", "min", "mean", "max", "seconds_true", "count", "covered"


def watch(
    target: Targets = None,
    *,
    area: Area = None,
    kind: Kind = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """Ctrl-C stops it. With --json, each change is one line."""
    hub, filters = hub_of(config), {"targets": [" ".join(target)] if target else [], "area": area, "kind": kind}
    reply, shown = hub.call("watch_changes", **filters), 0
    warn("Watching. Ctrl-C stops it.")
    while True:
        time.sleep(0 if reply.get("more") else WATCH_EVERY)
        reply = hub.call("watch_changes", cursor=reply["cursor"], limit=1000, **filters)
        if "missed" in reply:
            warn(reply["missed"])
        for change in reply["changes"]:
            if as_json:
                show_json(change, indent=None)
            else:
                say(_describe(change))
            if (shown := shown + 1) == count:
                return


def _describe(change: dict[str, Any]) -> str:
    what = change.get("event") or f"{change['field']} {_value(change['from'])} -> {_value(change['to'])}"
    cause = f"  by {words(change['cause'])}" if "cause" in change else ""
    return f"{change['at'][11:19]}  {change['id']}  {words(change['name'])}: {words(what)}{cause}"


def _value(value: Any) -> str:
    return "unknown" if value is None else words(value)


def history(
    target: Targets = None,
    *,
    area: Area = None,
    kind: Kind = None,
    controller: Controller = None,
    tag: Tag = None,
    field: Field = None,
    since: Since = None,
    until: Until = None,
    bucket: Annotated[str | None, typer.Option(help="Sum up one entity by this long, such as 1h or 1d.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """With nothing selected it shows the house's events: doors, locks, motion, lights, alerts and commands."""
    selector = selector_of(None, area, kind, controller, tag) | {"target": " ".join(target or ())}
    filters = {"field": field, "since": since, "until": until, "bucket": bucket, "limit": limit}
    reply = hub_of(config).call("get_history", **selector, **filters)
    if as_json:
        show_json(reply)
        return
    if "buckets" in reply:
        show_table(reply["buckets"])
    else:
        changes = [each | {end: _value(each[end]) for end in each.keys() & {"from", "to"}} for each in reply["changes"]]
        empty = f"{words(reply['name'])} did not change in that time." if "name" in reply else "Nothing happened."
        show_table(changes, _CHANGE_COLUMNS, empty)
    for gap in reply.get("gaps", ()):
        if gap["from"] != gap["until"]:
            about = f" of {gap['controller']}" if "controller" in gap else ""
            warn(f"Nothing is known{about} from {_moment(gap['from'])} to {_moment(gap['until'])}: {gap['reason']}.")
    if "note" in reply:
        warn(reply["note"])
    if "more" in reply:
        warn("There are earlier changes. Raise --limit, or use `lintel export history`.")


def stats(
    target: Targets = None,
    *,
    area: Area = None,
    kind: Kind = None,
    controller: Controller = None,
    tag: Tag = None,
    field: Annotated[str | None, typer.Option(help="Such as on, open or temperature. Default: energy.")] = None,
    since: Since = None,
    until: Until = None,
    by: By = None,
    limit: Limit = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """Without --since it is for today. COVERED is the share of the time that is known."""
    filters = {"field": field, "since": since, "until": until, "by": by, "limit": limit}
    reply = hub_of(config).call("get_statistics", **selector_of(target, area, kind, controller, tag), **filters)
    if as_json:
        show_json(reply)
        return
    rows = [*reply["rows"], {"name": "Total"} | reply["total"]] if reply["rows"] else []
    shown = [flat_figures(row) | {"covered": f"{row['covered'] * 100:g}%"} for row in rows]
    unit = f" in {reply['unit']}" if "unit" in reply else ""
    warn(words(f"{reply['field'].capitalize()}{unit} from {_moment(reply['since'])} to {_moment(reply['until'])}."))
    show_table(shown, _FIGURE_COLUMNS, "There are no figures.")
    if "note" in reply:
        warn(reply["note"])
    if "more" in reply:
        warn(f"The total includes {reply['more']} more. Raise --limit to see them.")


def selector_of(
    target: list[str] | None, area: str | None, kind: str | None, controller: str | None, tag: str | None
) -> dict[str, Any]:
    return {
        "targets": [" ".join(target)] if target else None,
        "area": area,
        "kind": kind,
        "controller": controller,
        "tag": tag,
    }


def flat_figures(row: dict[str, Any]) -> dict[str, Any]:
    return row | {f"seconds_{state}": seconds for state, seconds in row.get("seconds", {}).items()}


def _moment(stamp: str) -> str:
    return stamp[:19].replace("T", " ")


def audit(
    command: Annotated[int | None, typer.Argument(help="Show this one in full.")] = None,
    *,
    since: Since = None,
    until: Until = None,
    by: Annotated[str | None, typer.Option(help="A token, a rule or an interface.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Such as refused, failed or unconfirmed.")] = None,
    text: Annotated[str | None, typer.Option(help="An id, or any text in the entry.")] = None,
    before: Annotated[int | None, typer.Option(help="Only commands with a lower number.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    filters = {"since": since, "until": until, "by": by, "outcome": outcome, "text": text, "before": before}
    reply = hub_of(config).call("get_audit_log", command=command, limit=limit, **filters)
    if as_json:
        show_json(reply)
        return
    if command is not None and reply["entries"]:
        show_details(reply["entries"][0])
        return
    show_table(reply["entries"], ("command", "at", "by", "tool", "outcome", "arguments", "reason"), "No commands.")
    if "more" in reply and reply["entries"]:
        warn(f"For earlier ones add --before {reply['entries'][-1]['command']}.")
