"""The `lintel` command."""

import logging
import sys
from io import TextIOWrapper
from pathlib import Path

from bridge.cli.exit_codes import exit_code
from bridge.config.paths import default_config
from hub.errors import LintelError


def main() -> None:
    logging.lastResort = logging.NullHandler()  # Commands report errors themselves; those that run a hub start a log.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)  # Windows' own cannot hold every name.
    # A hub runs for months, so the forms that services and assistants start it by leave out typer, which takes 1.5 MB.
    match sys.argv[1:]:
        case ["serve"]:
            _serve(default_config())
        case ["serve", "--config", path, *rest] if path.strip() and rest in ([], ["--while-used"]):
            _serve(Path(path), while_used=bool(rest))
        case _:
            from bridge.cli.command_table import app

            app(prog_name="lintel")


def _serve(config: Path, while_used: bool = False) -> None:
    from bridge.cli.running.serve import serve

    try:
        serve(config=config, while_used=while_used)
    except LintelError as error:
        from bridge.cli.output import warn

        warn(str(error))
        sys.exit(exit_code(error))
