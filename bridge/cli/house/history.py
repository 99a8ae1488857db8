"""What has happened, and what is happening."""

import time
from typing import Annotated, Any, Unpack

import typer

from bridge.cli.client import hub_of
from bridge.cli.options import Area, AsJson, ConfigFile, Kind, Limit, Selection, Since, Until, option_group, phrase
from bridge.cli.output import local_time, say, show_details, show_json, show_table, warn, words

POLL_INTERVAL = 0.25
Targets = Annotated[list[str] | None, typer.Argument(help="An id, a name or a phrase. Default: all.")]
Field = Annotated[str | None, typer.Option(help="Only this field.")]
By = Annotated[str | None, typer.Option(help="One row for each entity (the default), area, hour, day or month.")]
_CHANGE_COLUMNS = "at", "name", "area", "field", "from", "to", "cause", "via", "command", "outcome", "likely_cause"
_FIGURE_COLUMNS = "name", "area", "kwh", "cost", "min", "mean", "max", "seconds_true", "count", "covered", "included_in"


class HistoryOptions(Selection):
    """Which entities, and over which time."""

    since: Since
    until: Until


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
    hub, filters = hub_of(config), {"targets": phrase(target), "area": area, "kind": kind}
    reply, shown = hub.call("watch_changes", **filters), 0
    warn("Watching. Ctrl-C stops it.")
    while True:
        time.sleep(0 if reply.get("more") else POLL_INTERVAL)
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


@option_group
def history(
    target: Targets = None,
    *,
    field: Field = None,
    bucket: Annotated[str | None, typer.Option(help="Sum up one entity by this long, such as 1h or 1d.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
    config: ConfigFile,
    **options: Unpack[HistoryOptions],
) -> None:
    """With nothing selected it shows the house's events: doors, locks, motion, lights, alerts and commands."""
    given = {"target": " ".join(target or ()), "field": field, "bucket": bucket, "limit": limit}
    reply = hub_of(config).call("get_history", **given, **options)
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
            start, end = local_time(gap["from"]), local_time(gap["until"])
            warn(f"Nothing is known{about} from {start} to {end}: {gap['reason']}.")
    if "note" in reply:
        warn(reply["note"])
    if "more" in reply:
        warn("There are earlier changes. Raise --limit, or use `lintel export history`.")


@option_group
def stats(
    target: Targets = None,
    *,
    field: Annotated[str | None, typer.Option(help="Such as on, open or temperature. Default: energy.")] = None,
    by: By = None,
    limit: Limit = None,
    as_json: AsJson = False,
    config: ConfigFile,
    **options: Unpack[HistoryOptions],
) -> None:
    """Without --since it is for today. COVERED is the share of the time that is known."""
    reply = hub_of(config).call("get_statistics", targets=phrase(target), field=field, by=by, limit=limit, **options)
    if as_json:
        show_json(reply)
        return
    rows = [*reply["rows"], {"name": "Total"} | reply["total"]] if reply["rows"] else []
    shown = [flat_figures(row) | {"covered": f"{row['covered'] * 100:g}%"} for row in rows]
    subject = reply["field"].capitalize() + (f" in {reply['unit']}" if "unit" in reply else "")
    warn(words(f"{subject} from {local_time(reply['since'])} to {local_time(reply['until'])}."))
    show_table(shown, _FIGURE_COLUMNS, "There are no figures.")
    if "note" in reply:
        warn(reply["note"])
    if "more" in reply:
        warn(f"The total includes {reply['more']} more. Raise --limit to see them.")


def flat_figures(row: dict[str, Any]) -> dict[str, Any]:
    return row | {f"seconds_{state}": seconds for state, seconds in row.get("seconds", {}).items()}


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
    if "next_before" in reply:
        warn(f"For earlier ones add --before {reply['next_before']}.")
