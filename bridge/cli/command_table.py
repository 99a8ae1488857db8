"""The table of commands. Each is imported only when it is used, which is what keeps `--help` and `serve` quick."""

import inspect
import re
from collections.abc import Mapping
from itertools import pairwise
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from bridge.cli.exit_codes import exit_code
from bridge.cli.output import show_table, warn
from hub.errors import LintelError, Refused

SECTIONS: Mapping[str, Mapping[str, tuple[str, str]]] = {
    "Start": {
        "demo": ("running.demo:demo", "Run the whole hub on a simulated house."),
        "setup": ("setup.wizard:setup", "Connect your controllers, phone and assistant, step by step."),
        "serve": ("running.serve_command:serve_command", "Run the hub."),
        "open": ("configure.assistants:open_page", "Print a link that signs you in to the page."),
        "connect": ("configure.assistants:connect", "Print or install the settings for an assistant."),
        "stdio": ("running.stdio:stdio", "Speak MCP on standard input and output."),
    },
    "Look": {
        "status": ("house.status:status", "Show controllers, what is on, problems and alerts."),
        "find": ("house.entities:find", "Search devices, scenes and variables."),
        "get": ("house.entities:get", "Show one entity in full."),
        "watch": ("house.history:watch", "Show changes as they happen."),
        "history": ("house.history:history", "Show what happened, and why."),
        "stats": ("house.history:stats", "Add up energy, time on, counts or readings."),
        "alerts": ("house.rules:alerts", "List, acknowledge and snooze alerts."),
        "problems": ("house.status:problems", "List or dismiss what is wrong with the hub itself."),
        "audit": ("house.history:audit", "Show who asked for what, and how it went."),
    },
    "Act": {
        "set": ("house.control:set_state", "Change devices."),
        "run": ("house.control:run", "Run a scene, a sequence or a device's action."),
        "undo": ("house.control:undo", "Put back what a command changed."),
        "timers": ("house.control:timers", "List, end or cancel what is delayed or temporary."),
        "call": ("house.control:call", "Call any tool of the hub."),
    },
    "Configure": {
        "controller": ("configure.controllers:app", "Add, test and remove controllers; keys and writes."),
        "notify": ("configure.notify_channels:app", "Add, test and remove notification channels."),
        "rule": ("house.rules:app", "Make, try and remove rules."),
        "edit": ("house.entities:edit", "Give an entity a name, an area, aliases or tags."),
        "area": ("house.entities:area", "List areas, put them on floors, and merge them."),
        "guard": ("configure.controllers:guard", "Put a guard on an entity, or lift it."),
        "token": ("configure.tokens:app", "Make, list and revoke access tokens."),
        "reload": ("configure.apply_edits:reload", "Make the running hub read its config and secrets again."),
    },
    "Maintain": {
        "doctor": ("maintenance.doctor:doctor", "Check everything, and say how to fix what fails."),
        "report": ("house.reports:report", "Write a printable page about the installation."),
        "export": ("house.reports:export", "Write entities, history, statistics or the audit log as CSV."),
        "backup": ("maintenance.backup:backup", "Save the store and the config in one file."),
        "restore": ("maintenance.backup:restore", "Put a backup back."),
        "service": ("running.system_service:app", "Keep the hub running in the background, from each login."),
    },
}
_BUILT_IN = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def _from_adapters() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="lintel.commands") if entry.name not in _BUILT_IN}


def _load(name: str, reference: str, summary: str = "") -> Any:
    found, holder = resolve_name(reference), typer.Typer(rich_markup_mode=None)
    if isinstance(found, typer.Typer):
        holder.add_typer(found, name=name, no_args_is_help=True, **{"help": summary} if summary else {})  # type: ignore[arg-type]
    else:
        holder.command(name, help=f"{summary}\n\n{inspect.getdoc(found) or ''}")(found)
    return typer.main.get_group(holder).commands[name]


def _refuse_empty(words: list[str]) -> None:
    """An unset variable, as in `--area "$ROOM"` or `--delay "$WAIT"`, must not make a command wider or sooner."""
    for before, word in pairwise(words):
        if not word.strip():
            raise typer.BadParameter(f"What follows {before!r} is empty.")
        if re.fullmatch(r"--[\w-]+=\s*", word):
            raise typer.BadParameter(f"What follows {word!r} is empty.")


class _LazyGroup(TyperGroup):
    """Loads a command when it is named, and turns its errors into a message and an exit status."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Enough for completion and for "did you mean".
        self.commands = {name: TyperCommand(name, help=summary) for name, (_, summary) in _BUILT_IN.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        _refuse_empty(args)
        if (name := args[0]) in _BUILT_IN:
            reference, summary = _BUILT_IN[name]
            self.commands[name] = _load(name, f"bridge.cli.{reference}", summary)
        elif added := _from_adapters().get(name):
            self.commands[name] = _load(name, added)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        added = {name: ("", f"Commands of the {name} adapter.") for name in _from_adapters()}
        for title, section in {**SECTIONS, "Platforms": added}.items():
            if section:
                with formatter.section(title):
                    formatter.write_dl([(name.ljust(10), summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except LintelError as error:
            warn(str(error))
            if isinstance(error, Refused) and error.candidates:
                show_table(error.candidates, err=True)
            raise typer.Exit(exit_code(error)) from None


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"lintel {version('lintel-hub')}")
        raise typer.Exit


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def lintel(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """One hub for the house. Try `lintel demo`, then connect your own with `lintel setup`."""
