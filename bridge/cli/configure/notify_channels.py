"""Notification channels."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from bridge.cli.client import hub_if_running
from bridge.cli.configure.apply_edits import changing
from bridge.cli.configure.forms import Form
from bridge.cli.exit_codes import Status
from bridge.cli.options import AsJson, ConfigFile, Pairs, Yes, one_of, pairs, require_yes
from bridge.cli.output import progress, say, show_list, words
from bridge.config.files import ConfigFiles
from bridge.config.loading import load_config
from bridge.notify import channels
from bridge.notify.settings import CHANNEL_TYPES, channel_type
from hub.errors import Refused, look_up
from hub.secrets import blank_text

app = typer.Typer()
NO_CHANNELS = "There are no channels. Add one with `lintel notify add pushover phone`."


@app.command()
def add(
    kind: Annotated[str, one_of(CHANNEL_TYPES, metavar="TYPE")],
    name: Annotated[str, typer.Argument(help="One word of your choice. Rules name it in `notify`.")],
    settings: Pairs = None,
    *,
    config: ConfigFile,
) -> None:
    """Add a channel. Its secrets come from hidden prompts or standard input, and go into private files.

    With no settings, it asks for them.
    """
    form = channel_form(config, kind, pairs(settings or ()))
    if settings:
        form.ask_missing_secrets()
    else:
        form.interview()
    save_channel(config, name, form)
    say(f"Added {name}. Try it with `lintel notify test {name}`.")


def channel_form(config: Path, kind: str, given: dict[str, str]) -> Form:
    return Form(look_up(CHANNEL_TYPES, kind, "type of channel"), config, given | {"type": kind})


def save_channel(config: Path, name: str, form: Form, replacing: bool = False) -> None:
    with changing(config) as draft:
        if name in draft.files.table("notify") and not replacing:
            raise Refused(f"There is a channel named '{name}' already. Choose another name, or remove that one.")
        draft.put(("notify", name), form.table(draft, f"notify.{name}"))


@app.command("list")
def list_channels(*, as_json: AsJson = False, config: ConfigFile) -> None:
    """List the channels, with their health if the hub is running."""
    if hub := hub_if_running(config):
        rows = hub.query("delivery_health")["channels"]
    else:
        files = ConfigFiles(config)
        rows = [{"name": name, "type": channel_type(files.table("notify", name))} for name in files.table("notify")]
    show_list("channels", rows, as_json, NO_CHANNELS)


@app.command()
def test(name: Annotated[str | None, typer.Argument(help="Default: all.")] = None, *, config: ConfigFile) -> None:
    """Send a test message."""
    if not (errors := try_channels(config, [name] if name else [])):
        raise Refused(NO_CHANNELS)
    for each, error in errors.items():
        say(f"{each}: {words(error) or 'the test message was accepted.'}")
    raise typer.Exit(Status.FAILED if any(errors.values()) else Status.DONE)


def try_channels(config: Path, names: Sequence[str]) -> dict[str, str | None]:
    """Send a test through the named channels, or all, and return their errors. A running hub has the secrets."""
    with progress("Sending a test message"):
        if hub := hub_if_running(config):
            return {each["name"]: each.get("error") for each in hub.manage("test_channels", channels=names)["channels"]}
        configured = load_config(config).alerting.channels
        chosen = {name: look_up(configured, name, "channel") for name in names or configured}
        errors = asyncio.run(channels.send_tests(channels.open_channels(chosen)))
    return {name: error and blank_text(error) for name, error in errors.items()}


@app.command()
def remove(name: str, *, yes: Yes = False, config: ConfigFile) -> None:
    """Remove a channel and its stored secrets."""
    look_up(ConfigFiles(config).table("notify"), name, "channel")
    require_yes(f"Remove {name} and its secrets?", yes)
    with changing(config) as draft:
        draft.remove(("notify", name), owner=f"notify.{name}")
    say(f"Removed {name}.")
