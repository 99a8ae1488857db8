"""`lintel controller capture`: a file of what a controller says, to rehearse on or to send with a bug report."""

import asyncio
import shlex
from pathlib import Path
from typing import Annotated

import typer

from bridge.cli.options import ConfigFile
from bridge.cli.output import progress, say
from bridge.config.atomic_write import replacing
from bridge.config.files import ConfigFiles
from bridge.config.installed_adapters import platform_of
from hub.capture import MAX_SECONDS, Anonymiser, Capture, encode, read_capture
from hub.errors import ControllerError, Offline, Refused, SetupError, unreachable


def capture(
    name: Annotated[str, typer.Argument(help="The controller's name.")],
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file to write.")],
    seconds: Annotated[int, typer.Option(min=0, max=MAX_SECONDS, help="How long to listen for events.")] = 10,
    keep_names: Annotated[bool, typer.Option("--keep-names", help="Keep the names of devices and rooms.")] = False,
    config: ConfigFile,
) -> None:
    """Record what a controller says, without keys, serials, hosts or names, for `lintel demo --from`. It only reads."""
    from bridge.config.loading import check_controller

    files = ConfigFiles(config)
    platform, adapter, settings = check_controller(files, platform_of(files, name), name)
    _refuse_to_overwrite(out)
    try:
        with progress(f"Listening to {name} for {seconds} s"):
            recording = asyncio.run(adapter.capture(settings, seconds, Anonymiser(keep_names)))
    except* (ControllerError, OSError) as errors:
        error = errors.exceptions[0]
        reason = str(error) if isinstance(error, ControllerError) else unreachable(error)
        raise Offline(f"Nothing was captured from {name}: {reason.rstrip('.')}.") from None
    unit = files.home.temperature_unit
    data = encode(Capture(lintel_capture=1, platform=platform, temperature_unit=unit, recording=recording))
    with replacing(out) as file:
        file.write(data)
    say(f"Wrote {out}, with a snapshot and {len(recording.events)} events. Read it before you share it.")
    if recording.not_understood:
        say("\n  ".join(["Lintel does not understand:", *recording.not_understood]))
    say(f"Run the hub on it with: lintel demo --from {shlex.quote(str(out))}")


def _refuse_to_overwrite(path: Path) -> None:
    try:
        if path.is_dir() or (path.is_file() and path.stat().st_size):
            read_capture(path)
    except SetupError:
        raise Refused(f"{path} exists and is not a capture. Name another file.") from None
