"""Commands that move things, now or later."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from bridge.cli.client import Reply, hub_of, report
from bridge.cli.options import Area, AsJson, ConfigFile, Controller, Kind, Tag, Where, Yes, json_object, pairs
from bridge.cli.output import show_json, show_table, warn

SHORTHANDS: Mapping[str, Mapping[str, Any]] = {
    "on": {"on": True},
    "off": {"on": False},
    "open": {"open": True},
    "close": {"open": False},
    "lock": {"locked": True},
    "unlock": {"locked": False},
}

Exclude = Annotated[list[str] | None, typer.Option(metavar="TARGET", help="A target or an area to leave out.")]
Also = Annotated[list[str] | None, typer.Option(metavar="TARGET", help="A further target. Repeat for more.")]
Transition = Annotated[str | None, typer.Option(help="Fade over this long, such as 3s.")]
Delay = Annotated[str | None, typer.Option(help="Start after this long, such as 10m.")]
Duration = Annotated[str | None, typer.Option("--for", "--duration", help="Put it back after this long.")]
Preview = Annotated[bool, typer.Option("--preview", help="Only show the plan.")]


def set_state(
    what: Annotated[list[str], typer.Argument(metavar="TARGET STATE", help="A target, then the state.")],
    *,
    also: Also = None,
    area: Area = None,
    kind: Kind = None,
    controller: Controller = None,
    tag: Tag = None,
    exclude: Exclude = None,
    where: Where = None,
    transition: Transition = None,
    delay: Delay = None,
    duration: Duration = None,
    preview: Preview = False,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """The state is on, off, open, close, lock or unlock, and any FIELD=VALUE. +10 and -2 are relative.

    \b
    lintel set kitchen lights on brightness=40
    lintel set --area garden --kind light off
    lintel set all lights off --exclude hall
    """
    phrase, state = _split(what)
    if phrase and phrase[-1].lower() in SHORTHANDS:
        state = {**SHORTHANDS[phrase.pop().lower()], **state}
    if not state:
        raise typer.BadParameter(f"Say what to set: {', '.join(SHORTHANDS)}, or FIELD=VALUE.")
    selector = {"targets": _targets(phrase, also), "area": area, "kind": kind, "controller": controller, "tag": tag}
    selector |= {"exclude": exclude, "where": where}
    timing = {"transition": transition, "delay": delay, "duration": duration, "preview": preview}
    report(hub_of(config).change("set_state", {"state": state, **selector, **timing}, yes), as_json)


def run(
    what: Annotated[list[str], typer.Argument(metavar="TARGET [ARGUMENT=VALUE...]", help="What to run.")],
    *,
    action: Annotated[str, typer.Option(help="stop, toggle, or one that `lintel get` lists.")] = "activate",
    also: Also = None,
    exclude: Exclude = None,
    where: Where = None,
    transition: Transition = None,
    delay: Delay = None,
    duration: Duration = None,
    preview: Preview = False,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    phrase, arguments = _split(what)
    order = {"targets": _targets(phrase, also), "action": action, "arguments": arguments, "preview": preview}
    order |= {"exclude": exclude, "where": where}
    timing = {"transition": transition, "delay": delay, "duration": duration}
    report(hub_of(config).change("run_action", order | timing, yes), as_json)


def _split(what: list[str]) -> tuple[list[str], dict[str, Any]]:
    return [word for word in what if "=" not in word], pairs(word for word in what if "=" in word)


def _targets(phrase: list[str], also: list[str] | None) -> list[str]:
    """Unquoted words are one phrase: `kitchen` and `lights`, each on its own, would mean far more."""
    return [*([" ".join(phrase)] if phrase else ()), *(also or ())]


def undo(
    command: Annotated[int | None, typer.Argument(help="Its number in `lintel audit`. Default: your last.")] = None,
    *,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    report(hub_of(config).change("undo", {"command": command}, yes), as_json)


def timers(
    *,
    end: Annotated[str | None, typer.Option(metavar="TIMER", help="End it now, and put its device back.")] = None,
    cancel: Annotated[str | None, typer.Option(metavar="TIMER", help="Drop it, and leave its device as it is.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """A delayed move comes from --delay. A lease comes from --for or a rule's `keep`, and puts its device back."""
    if end and cancel:
        raise typer.BadParameter("Give --end or --cancel, not both.")
    hub = hub_of(config)
    if end:
        report(hub.change("manage_platform", {"operation": "end_timer", "arguments": {"timer": end}}, yes), as_json)
    if cancel:
        hub.manage("cancel_timer", timer=cancel)
        warn(f"Cancelled {cancel}.")
    found = hub.every("list_timers", "timers", operation=True)
    if as_json:
        show_json({"timers": found})
    else:
        columns = "timer", "id", "name", "type", "holds", "due", "does", "by", "command"
        show_table([_timer_row(each) for each in found], columns, "No timer is waiting.")


def _timer_row(timer: Reply) -> Reply:
    kind = "relock" if timer.get("relock") else "lease" if timer["revert"] else "delayed"
    return timer | {
        "type": f"{kind}, overdue" if timer.get("owed") else kind,
        "due": timer["due"] or "when its rule ends",
        "does": timer["does"].get("state") or timer["does"],
    }


def call(
    tool: str,
    arguments: Annotated[str, typer.Argument(metavar="JSON", help="Its arguments; - reads standard input.")] = "{}",
    *,
    yes: Yes = False,
    config: ConfigFile,
) -> None:
    """The reply is JSON.

    \b
    lintel call query_platform '{"controller": "villa"}'
    """
    given = json_object(typer.get_text_stream("stdin").read() if arguments == "-" else arguments)
    report(hub_of(config).change(tool, given, yes), as_json=True)
