"""Options that many commands share, and the forms in which values are typed."""

import inspect
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypedDict, TypeVar, get_args, get_type_hints

import typer

from bridge.cli.exit_codes import Status
from bridge.cli.output import printable, warn
from bridge.config.paths import default_config

F = TypeVar("F", bound=Callable[..., None])
ConfigFile = Annotated[
    Path,
    typer.Option(
        "--config",
        default_factory=default_config,
        metavar="FILE",
        show_default=False,
        readable=False,
        help="The config file. Default: $LINTEL_CONFIG, or config.toml in your user's config folder.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Say yes to any confirmation.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Log in detail.")]
Area = Annotated[str | None, typer.Option(help="Only this room or floor.")]
Kind = Annotated[str | None, typer.Option(help="Only this kind, such as light or cover.")]
Where = Annotated[str | None, typer.Option(help="Only where the state passes this test, such as 'on = true'.")]
Since = Annotated[str | None, typer.Option(help="Such as 2h, yesterday or 2026-03-14T18:00.")]
Until = Annotated[str | None, typer.Option(help="The end, in the same forms. Default: now.")]
Limit = Annotated[int | None, typer.Option(min=1, help="How many to show.")]
Pairs = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings, as in the config.")]


class Selection(TypedDict):
    """The options that narrow down entities. In each such group, the names are those of the tools' arguments."""

    area: Area
    kind: Kind
    controller: Annotated[str | None, typer.Option(help="Only this controller or site.")]
    tag: Annotated[str | None, typer.Option(help="Only what has this tag.")]


def option_group(command: F) -> F:
    """Let a command take `**options: Unpack[Group]`, which typer cannot read, as one option for each key."""
    signature = inspect.signature(command)
    *own, group = signature.parameters.values()
    keys = get_type_hints(get_args(group.annotation)[0], include_extras=True)
    options = [inspect.Parameter(key, group.KEYWORD_ONLY, default=None, annotation=each) for key, each in keys.items()]
    parameters = sorted([*options, *own], key=lambda each: each.kind)
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def one_of(choices: Iterable[str], metavar: str | None = None) -> Any:
    """Return an argument whose help lists the choices, and which the shell completes."""
    return typer.Argument(metavar=metavar, help=f"{', '.join(choices)}.", autocompletion=lambda: list(choices))


def phrase(words: list[str] | None) -> list[str]:
    """Return unquoted words as one target: `kitchen` and `lights`, each on its own, would mean far more."""
    return [" ".join(words)] if words else []


def require_yes(question: str, yes: bool) -> None:
    if not (yes or (sys.stdin.isatty() and typer.confirm(printable(question), err=True))):
        warn("Nothing was done." if sys.stdin.isatty() else f"{question} Run it again with --yes, or at a terminal.")
        raise typer.Exit(Status.NOT_APPROVED)


def pairs(words: Iterable[str]) -> dict[str, str]:
    """Read `KEY=VALUE` words."""
    found = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not key or not equals:
            raise typer.BadParameter("Write each setting as KEY=VALUE, with no space around the equals sign.")
        if key in found:
            raise typer.BadParameter(f"{key!r} is given twice.")
        found[key] = value
    return found


def json_object(text: str) -> dict[str, Any]:
    try:
        if isinstance(found := json.loads(text), dict):
            return found
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"That is not JSON: {error}.") from None
    raise typer.BadParameter("""Give one JSON object, such as '{"query": "lamp"}'.""")
