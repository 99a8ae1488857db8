"""What every call works with, and the table of calls."""

import math
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from xml.etree import ElementTree

from .jobs import Jobs, Refusal

F = TypeVar("F", bound=Callable[..., Any])
KINDS = ("device", "variable", "actionGroup", "trigger", "schedule", "controlPage")


class Host:
    """The `indigo` module, and what the plugin remembers between calls."""

    def __init__(self, indigo: Any) -> None:
        self.indigo = indigo
        self.prefs: Mapping[str, Any] = {}
        self.jobs = Jobs()
        self.listeners: dict[int, Any] = {}
        """The triggers on this plugin's event."""

    @property
    def install(self) -> Path:
        return Path(self.indigo.server.getInstallFolderPath())

    def allows(self, switch: str) -> bool:
        return self.prefs.get(switch) in (True, "true")

    def commands(self, kind: str) -> Any:
        if kind not in KINDS:
            raise Refusal(f"Indigo has no kind of object called {kind}.")
        return getattr(self.indigo, kind)

    def collection(self, kind: str) -> Any:
        self.commands(kind)
        return getattr(self.indigo, f"{kind}s")


class Call(NamedTuple):
    """A function that the hub may call, and the switch that it needs."""

    function: Callable[..., Any]
    switch: str | None
    at_once: bool
    """It is quick, and has to work when no further job could start."""


CALLS: dict[str, Call] = {}


def call(switch: str | None = None, at_once: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        CALLS[function.__name__] = Call(function, switch, at_once)
        return function

    return register


def plain(value: Any, depth: int = 0) -> Any:
    """Make JSON data of `indigo.Dict`, `indigo.List`, times and whatever else Indigo or a script returns."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    if depth < 20 and hasattr(value, "items"):
        return {str(name): plain(item, depth + 1) for name, item in value.items()}
    if depth < 20 and hasattr(value, "__len__") and not isinstance(value, bytes):
        return [plain(item, depth + 1) for item in value]
    return str(value)[:10_000]


_SCALARS: dict[str, Callable[[str], Any]] = {"integer": int, "real": float, "bool": lambda text: text == "true"}


def typed(element: ElementTree.Element) -> Any:
    """Decode the XML of Indigo's database and preference files."""
    kind = element.get("type", "")
    if kind == "vector":
        return [typed(child) for child in element]
    if kind == "dict" or len(element):
        return {child.tag: typed(child) for child in element}
    return _SCALARS[kind](element.text.strip()) if kind in _SCALARS and element.text else element.text or ""


def preferences(host: Host, plugin_id: str) -> dict[str, Any]:
    path = host.install / "Preferences" / "Plugins" / f"{plugin_id}.indiPref"
    return dict(typed(ElementTree.parse(path).getroot()) or {}) if path.is_file() else {}
