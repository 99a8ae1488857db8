"""Which hub runs on a config. It leaves a marker beside the file, so that a mistake there cannot hide it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bridge.config.atomic_write import save_text
from bridge.config.files import ConfigFiles, data_dir_of
from bridge.single_instance import find_running
from hub.errors import SetupError


@contextmanager
def noted(config: Path, data_dir: Path) -> Iterator[None]:
    with suppress(SetupError):  # The config's folder may be read-only.
        save_text(_marker(config), json.dumps([os.getpid(), str(data_dir)]))
    try:
        yield
    finally:
        with suppress(OSError):
            _marker(config).unlink()


def data_dir_in_use(config: Path) -> Path:
    """Return the folder of the hub that runs on this config, or else the one that the config names."""
    with suppress(OSError, ValueError, TypeError):
        pid, folder = json.loads(_marker(config).read_bytes())
        if (running := find_running(Path(folder))) and running.pid == pid:  # A killed hub leaves its marker.
            return Path(folder)
    return data_dir_of(ConfigFiles(config))


def _marker(config: Path) -> Path:
    return config.expanduser().parent / f".{config.name}.running"
