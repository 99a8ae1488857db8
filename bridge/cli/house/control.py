"""Commands that move things, now or later."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict, Unpack

import typer

from bridge.cli.client import Reply, exit_with, hub_of
from bridge.cli.options import AsJson, ConfigFile, Selection, Where, Yes, json_object, option_group, pairs, phrase
from bridge.cli.output import show_list, warn

SHORTHANDS: Mapping[str, Mapping[str, Any]] = {
    "on": {"on": True},
    "off": {"on": False},
    "open": {"open": True},
    "close": {"open": False},
    "lock": {"locked": True},
    "unlock": {"locked": False},
}

Also = Annotated[list[str] | None, typer.Option(metavar="TARGET", help="A further target. Repeat for more.")]


class CommandOptions(TypedDict):
    """What `set` and `run` both take."""

    exclude: Annotated[list[str] | None, typer.Option(metavar="TARGET", help="A target or an area to leave out.")]
    where: Where
    transition: Annotated[str | None, typer.Option(help="Fade over this long, such as 3s.")]
    delay: Annotated[str | None, typer.Option(help="Start after this long, such as 10m.")]
    duration: Annotated[str | None, typer.Option("--for", "--duration", help="Put it back after this long.")]
    preview: Annotated[bool | None, typer.Option("--preview", help="Only show the plan.")]


class SetOptions(Selection, CommandOptions):
    """`set` can also select its targets."""


@option_group
def set_state(
    what: Annotated[list[str], typer.Argument(metavar="TARGET STATE", help="A target, then the state.")],
    *,
    also: Also = None,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
    **options: Unpack[SetOptions],
) -> None:
    """The state is on, off, open, close, lock or unlock, and any FIELD=VALUE. +10 and -2 are relative.

    \b
    lintel set kitchen lights on brightness=40
    lintel set --area garden --kind light off
    lintel set all lights off --exclude hall
    """
    target, state = _split(what)
    if target and target[-1].lower() in SHORTHANDS:
        state = {**SHORTHANDS[target.pop().lower()], **state}
    if not state:
        raise typer.BadParameter(f"Say what to set: {', '.join(SHORTHANDS)}, or FIELD=VALUE.")
    given = {"targets": phrase(target) + (also or []), "state": state, **options}
    exit_with(hub_of(config).change("set_state", given, yes), as_json)


@option_group
def run(
    what: Annotated[list[str], typer.Argument(metavar="TARGET [ARGUMENT=VALUE...]", help="What to run.")],
    *,
    action: Annotated[str, typer.Option(help="stop, toggle, or one that `lintel get` lists.")] = "activate",
    also: Also = None,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
    **options: Unpack[CommandOptions],
) -> None:
    target, arguments = _split(what)
    given = {"targets": phrase(target) + (also or []), "action": action, "arguments": arguments, **options}
    exit_with(hub_of(config).change("run_action", given, yes), as_json)


def _split(what: list[str]) -> tuple[list[str], dict[str, Any]]:
    return [word for word in what if "=" not in word], pairs(word for word in what if "=" in word)


def undo(
    command: Annotated[int | None, typer.Argument(help="Its number in `lintel audit`. Default: your last.")] = None,
    *,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    exit_with(hub_of(config).change("undo", {"command": command}, yes), as_json)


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
        exit_with(hub.change("manage_platform", {"operation": "end_timer", "arguments": {"timer": end}}, yes), as_json)
    if cancel:
        hub.manage("cancel_timer", timer=cancel)
        warn(f"Cancelled {cancel}.")
    found = hub.all_pages("list_timers", "timers", operation=True)
    columns = "timer", "id", "name", "type", "holds", "due", "does", "by", "command"
    show_list("timers", found if as_json else list(map(_timer_row, found)), as_json, "No timer is waiting.", columns)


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
    exit_with(hub_of(config).change(tool, given, yes), as_json=True)
