"""Config edits from the terminal. One counts as done only when a running hub has taken it up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.cli.client import hub_if_running, hub_of
from bridge.cli.options import ConfigFile
from bridge.cli.output import say
from bridge.config.editing import Draft, editing
from hub.errors import LintelError, SetupError


@contextmanager
def changing(config: Path) -> Iterator[Draft]:
    with editing(config) as draft:
        yield draft
    if hub := hub_if_running(config):
        try:
            hub.manage("reload_config")
        except LintelError as error:
            raise SetupError(f"The change is saved, but the running hub did not take it up. {error}") from None


def reload(*, config: ConfigFile) -> None:
    """The hub notices an edit of the config by itself, but not a changed secret's file."""
    hub_of(config).manage("reload_config")
    say("The hub has taken up the config.")
