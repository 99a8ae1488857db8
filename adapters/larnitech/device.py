"""A device as the controller has it, which the vendor calls a widget, and the row of the type table that reads it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from adapters.larnitech.wire_values import label, text, without_login
from hub.model import Action, Device, Field, Intent, Kind, Report, Role, State
from hub.units import TemperatureUnit
from hub.writes import Write

Status = dict[str, Any]
Fields = Mapping[str, Field]
ADDRESS = re.compile(r"[0-9]{1,10}:[0-9]{1,10}")
UNASSIGNED_AREA, UNUSED_NAME = "Setup", "(пусто)"


@dataclass
class Site:
    """What reading a status takes, besides the status."""

    unit: TemperatureUnit = "C"
    motion_threshold: float = 15
    project: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By address, what only the project file says: `dim`, `vtype`, `system`."""
    paused: Mapping[str, str] = field(default_factory=dict)
    """By address, the preset that a device had when the hub switched it off; empty if it was run by hand."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Row:
    """How one type of device is read and written."""

    kind: Kind
    read: Callable[["Widget"], State]
    fields: Fields | Callable[["Widget"], Fields] = field(default_factory=dict)
    """A function where they depend on the record, or on which keys the status has had."""
    write: Callable[["Widget", Intent], Write] | None = None
    role: Role | Callable[["Widget"], Role | None] | None = None
    actions: Mapping[str, Action] = field(default_factory=dict)
    events: tuple[str, ...] = ()
    hidden: bool = False
    vital: bool = False
    """Shown even if the installer hid it from the vendor's app, because alerts and rules may hang on it."""
    wired: bool = True
    """False where `undefined` only means that there is no value yet, and not that hardware is offline."""
    shifting: bool = False
    """Its fields follow the values in its status, so every event describes it anew."""
    reread_after: frozenset[str] = frozenset()
    """vanishing-keys: an event with one of these may have taken other keys away, which no event reports."""


class Widget:
    """One device's record and latest status."""

    __slots__ = ("addr", "device", "heard_as", "key", "known", "record", "row", "site", "status")

    device: Device

    def __init__(self, record: Mapping[str, Any], row: Row, site: Site) -> None:
        self.addr: str = record["addr"]
        self.key = self.addr.replace(":", "-")
        self.record = record
        """Without its status."""
        self.heard_as = record.get("type")
        """The type that it last had in any message."""
        self.row = row
        self.site = site
        self.status: Status = {}
        self.known: Status = {}
        """Every key that the status has had, so that a field outlasts a key that vanishes."""

    @property
    def model(self) -> str:
        return "/".join(filter(None, (text(self.record.get("type")), text(self.record.get("sub-type")))))

    @property
    def declared(self) -> Mapping[str, str]:
        return self.site.project.get(self.addr, {})

    @property
    def faulty(self) -> bool:
        return "malfunction" in self.status or self.status.get("state") == "undefined"

    def details(self) -> dict[str, Any]:
        return _shown({**self.record, **self.declared}) | {"status": _shown(self.status)}

    def report(self) -> Report:
        self.known.update((key, value) for key, value in self.status.items() if value is not None)
        self.device = self._describe()
        if self.status and not self.faulty:
            return Report(self.device, self.row.read(self))
        unknown = dict.fromkeys(self.device.fields)
        if "malfunction" in self.status:
            return Report(self.device, {**unknown, "fault": f"malfunction {text(str(self.status['malfunction']))}"})
        return Report(self.device, unknown, available=not (self.faulty and self.row.wired))

    def _describe(self) -> Device:
        row, name, area = self.row, label(self.record.get("name")), label(self.record.get("area"))
        fields = row.fields(self) if callable(row.fields) else row.fields
        area = "" if area == UNASSIGNED_AREA else area
        internal = (name == UNUSED_NAME and not area) or (self.declared.get("system") == "yes" and not row.vital)
        return Device(
            key=self.key,
            name=name or f"{self.model} {self.addr}".strip(),
            kind=row.kind,
            area=area or None,
            role=row.role(self) if callable(row.role) else row.role,
            fields=fields,
            actions=row.actions,
            events=row.events,
            model=self.model,
            address=self.addr,
            hidden=row.hidden or internal,
        )


def _shown(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: without_login(value) if type(value) is str else value for key, value in table.items()}
