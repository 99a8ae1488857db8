"""The options of `lintel serve`. They are apart from its work, so that a hub can run without typer in memory."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli.options import ConfigFile, Verbose
from bridge.cli.running.serve import serve


def serve_command(
    *,
    config: ConfigFile,
    verbose: Verbose = False,
    log_file: Annotated[Path | None, typer.Option("--log", metavar="FILE", help="Add the log to this file.")] = None,
    while_used: Annotated[bool, typer.Option(hidden=True, help="Stop when the last `lintel stdio` has left.")] = False,
) -> None:
    """It follows changes to the config, and stops on Ctrl-C. `lintel service install` keeps it running for good."""
    serve(config=config, verbose=verbose, log_file=log_file, while_used=while_used)
