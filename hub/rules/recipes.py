"""Ready-made rules for common wishes. docs/recipes.md shows the same ones."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def recipes() -> list[dict[str, Any]]:
    """Return each with `about`, its `rule` as arguments of `save_rule`, and the example `devices` to replace."""
    listed = tomllib.loads(files(__package__).joinpath("recipes.toml").read_text(encoding="utf-8"))["recipe"]
    return [{"name": each["rule"]["name"]} | each for each in listed]
