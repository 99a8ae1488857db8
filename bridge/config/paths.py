"""Where things are when nobody says otherwise. Light enough for the command line's start."""

import os
from pathlib import Path

import platformdirs

SECRETS = "secrets"
"""The folder beside the config where the command line keeps keys."""


def default_config() -> Path:
    if named := os.environ.get("LINTEL_CONFIG"):
        return Path(named)
    return platformdirs.user_config_path("lintel", appauthor=False) / "config.toml"


def default_data_dir() -> Path:
    return platformdirs.user_data_path("lintel", appauthor=False)


def config_files(path: Path) -> list[Path]:
    """Return the main file and those that are merged into it. Editors leave hidden files behind, which are not."""
    return [path, *sorted(each for each in (path.parent / "config.d").glob("*.toml") if not each.name.startswith("."))]
