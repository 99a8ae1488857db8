"""One entity of Home Assistant, and what it is to the hub."""

import asyncio
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from adapters.homeassistant.change_causes import Context
from adapters.homeassistant.domain_profile import UNAVAILABLE, HassState, Profile, text, texts
from adapters.homeassistant.domains import DOMAINS
from adapters.homeassistant.energy_dashboard import Meter
from adapters.homeassistant.registries import Entry, Layout, Place
from hub.model import Device, Kind, State

_GROUPED = {"light", "switch", "cover", "valve", "lock", "fan", "media_player"}
_RANK = {domain: rank for rank, domain in enumerate(DOMAINS)}
_UNDESCRIBED = Profile(Kind.OTHER)


@dataclass(eq=False, slots=True)
class Record:
    """An entity for as long as it has one entity id. A rename makes another record, with the same key."""

    entity_id: str
    now: HassState
    context: Context
    entry: Entry | None = None
    profile: Profile = _UNDESCRIBED
    device: Device | None = None
    """None until its row in the registry has been looked up, and for what a hub itself announced."""
    gone: bool = False
    deleted: bool = False
    outdated: bool = False
    """Its numbers are in a unit that Home Assistant no longer uses."""
    batteries: tuple["Record", ...] = ()
    powers: "Record | None" = None
    """For a battery: the entity that shows it."""
    changed: asyncio.Event | None = None
    """Set at each change, if a command is waiting for one."""
    domain: str = field(init=False)

    def __post_init__(self) -> None:
        self.domain = sys.intern(self.entity_id.partition(".")[0])

    @property
    def key(self) -> str:
        """The row's random id outlasts a rename. An entity without a row cannot be renamed."""
        return f"{self.domain}-{self.entry.id[-12:].lower() if self.entry else self.entity_id.partition('.')[2]}"

    @property
    def available(self) -> bool:
        return not (self.gone or self.outdated) and self.now.state != UNAVAILABLE

    @property
    def secondary(self) -> bool:
        return bool(self.entry and self.entry.secondary)

    @property
    def assumed(self) -> bool:
        """Its state only repeats the last command."""
        return self.now.get("assumed_state") is True

    @property
    def is_battery(self) -> bool:
        """A home's storage battery is no diagnostic, and stays a sensor of its own."""
        diagnostic = self.entry and self.entry.entity_category == "diagnostic" and self.entry.device_id
        return bool(diagnostic) and self.now.get("device_class") == "battery" and self.domain.endswith("sensor")

    @property
    def contents(self) -> tuple[str, ...]:
        """The entity ids that a group or a scene sets."""
        if self.domain not in _GROUPED and self.domain != "scene":
            return ()
        return texts(self.now.get("entity_id") or self.now.get("group_entities"))

    @property
    def is_group(self) -> bool:
        return self.domain in _GROUPED and bool(self.contents)

    @property
    def is_secret(self) -> bool:
        return any(each.secret for each in self.profile.fields.values())

    def read(self) -> State:
        state = {name: channel.read(self.now) for name, channel in self.profile.channels.items()}
        for battery in self.batteries:
            state |= battery.read()
        return state

    def describe(self, layout: Layout, kind: Kind, by_id: Mapping[str, "Record"]) -> Device:
        entry, profile = self.entry, self.profile
        place = layout.place(entry) if entry else Place()
        meter = layout.meters.get(self.entity_id, Meter())
        upstream = by_id.get(meter.included_in or "")
        fields = profile.fields
        for battery in self.batteries:
            fields = fields | battery.profile.fields
        return Device(
            key=self.key,
            name=text(self.now.get("friendly_name")) or self.entity_id.partition(".")[2].replace("_", " "),
            kind=kind,
            role=profile.role or meter.role,
            area=text(place.area),
            floor=text(place.floor),
            area_aliases=tuple(filter(None, map(text, place.aliases))),
            aliases=tuple(filter(None, map(text, entry.aliases))) if entry else (),
            fields=fields,
            actions=profile.actions,
            events=profile.events,
            model=(text(layout.model(entry)) or "") if entry else "",
            address=self.entity_id,
            hardware=(entry.device_id or "") if entry else "",
            included_in=upstream.key if upstream else "",
            polled=self.assumed or self.is_group,  # A group is "on" as soon as one member is.
            hidden=self.powers is not None,
            secondary=self.secondary,
        )


def join_batteries(parts: Collection[Record]) -> tuple[Record, ...]:
    """Make one device's battery a field of its main entity alone, so that it alerts once. Return those joined."""
    for record in parts:
        record.batteries, record.powers = (), None
    batteries = {each.domain: each for each in sorted(parts, key=_precedence, reverse=True) if each.is_battery}
    owner = min((each for each in parts if not each.secondary), key=_precedence, default=None)
    if not (batteries and owner) or owner.now.get("device_class") == "battery":
        return ()
    owner.batteries = tuple(batteries.values())
    for battery in owner.batteries:
        battery.powers = owner
    return owner, *owner.batteries


def _precedence(record: Record) -> tuple[int, str]:
    return _RANK.get(record.domain, len(_RANK)), record.key
