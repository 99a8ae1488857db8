"""The `lintel` command."""

import logging
import sys
from io import TextIOWrapper

from bridge.cli.command_table import app


def main() -> None:
    logging.lastResort = logging.NullHandler()  # Commands report errors themselves; those that run a hub start a log.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)  # Windows' own cannot hold every name.
    app(prog_name="lintel")
