"""What entities and areas are called. The config wins over tools, and tools win over the platform."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from hub.entities.guarded_entities import NameGuard, protection_of
from hub.model import Device, Entity, Kind
from hub.settings import AreaSettings, EntitySettings, Settings
from hub.text import fold

THIS_SITE = "home"
"""The `site` that says outright that a controller is in this home."""
_UNSET = EntitySettings.model_construct()


class Placement(NamedTuple):
    """A controller's platform, and its `site` if the config gives one."""

    platform: str
    site: str | None


class AreaLabels(NamedTuple):
    """An area's floor and other names."""

    floor: str | None = None
    aliases: tuple[str, ...] = ()


_NO_LABELS = AreaLabels()


class Naming:
    """A fixed set of overrides. To change one, give the registry a new `Naming`."""

    def __init__(
        self,
        entities: Mapping[str, EntitySettings] | None = None,
        areas: Mapping[str, AreaSettings] | None = None,
        placements: Mapping[str, Placement] | None = None,
        name_guard: NameGuard | None = None,
        feeds_appliance: Callable[[Device, str | None], bool] = lambda *_: False,
    ) -> None:
        self._entities = entities or {}
        self._areas = {fold(name): area for name, area in (areas or {}).items()}
        own = {fold(name): name for name in areas or {}}
        merged = {fold(alias): name for name, area in (areas or {}).items() for alias in area.aliases or ()}
        self._chosen_spellings = own | {key: _merged_into(name, merged) for key, name in merged.items()}
        self._spellings = dict(self._chosen_spellings)
        self._name_guard = name_guard
        self._feeds_appliance = feeds_appliance
        self._from_platforms: dict[str, tuple[str, AreaLabels]] = {}
        """By area key: the entity that last said so, and what it said."""
        self.placements = placements or {}
        named = {name: each.site for name, each in self.placements.items() if each.site}
        self.sites = {fold(site): site for site in named.values() if fold(site) != THIS_SITE}
        """The other homes, by folded name."""
        self._site_of = {name: self.sites.get(fold(site)) for name, site in named.items()}

    def follow(self, before: "Naming", entities: Iterable[Entity]) -> set[str]:
        """Take over from another, and return the ids of those whose labels may differ."""
        old, new = before._chosen_spellings, self._chosen_spellings
        respelled = {key for key, _ in old.items() ^ new.items()}
        self._spellings = {key: name for key, name in before._spellings.items() if key not in respelled} | new
        self._from_platforms = before._from_platforms
        areas = respelled | {fold(old.get(key, key)) for key in respelled} | differing(before._areas, self._areas)
        moved = {name for name, _ in before._site_of.items() ^ self._site_of.items()}
        affected = differing(before._entities, self._entities)
        if areas or moved:
            affected.update([each.id for each in entities if each.area_key in areas or each.controller in moved])
        return affected

    def settings_of(self, entity_id: str) -> EntitySettings:
        return self._entities.get(entity_id, _UNSET)

    def site_of(self, controller: str) -> str | None:
        """Return the other home that a controller is in, or None for this one."""
        return self._site_of.get(controller)

    def area_settings(self, area_key: str | None) -> AreaSettings | None:
        return self._areas.get(area_key or "")

    def area_labels(self, area_key: str | None) -> AreaLabels:
        """Return what the owner says of an area, filled up with what a platform in this home says."""
        _, theirs = self._from_platforms.get(area_key or "", (None, _NO_LABELS))
        if own := self.area_settings(area_key):
            return AreaLabels(own.floor or theirs.floor, (*(own.aliases or ()), *theirs.aliases))
        return theirs

    def area_key(self, name: str) -> str:
        """Return the key of the area that this spelling or alias stands for."""
        return fold(self._spellings.get(fold(name), name))

    def label(self, entity: Entity) -> bool:
        """Set an entity's labels, and return whether its platform changed those of its area."""
        device, own = entity.device, self.settings_of(entity.id)
        area = " ".join((own.area or device.area or "").split())
        entity.name = own.name or device.name.strip() or device.address or device.key
        # The first spelling seen stands for all that fold alike.
        entity.area = self._spellings.setdefault(fold(area), area) if area else None
        entity.area_key = fold(entity.area) if entity.area else None
        entity.site = self._site_of.get(entity.controller)
        entity.aliases = own.aliases or device.aliases
        entity.tags = own.tags or ()
        entity.notes = own.notes or device.notes
        entity.hidden = device.hidden if own.hidden is None else own.hidden
        entity.secondary = device.secondary and own.hidden is None
        entity.sweep = own.sweep
        protection = protection_of(entity.id, device, own, self._name_guard)
        # Lifting the guard from a gate must not put it among "all lights".
        no_light = protection and (protection.by_name or own.role) and device.kind is Kind.LIGHT
        entity.kind = own.kind or (Kind.SWITCH if no_light or self._feeds_appliance(device, own.name) else device.kind)
        entity.protection = None if own.guarded is False else protection
        if not entity.area_key or own.area or entity.site:
            return False
        before = self.area_labels(entity.area_key)
        self._learn_area(entity.area_key, entity.id, device)
        return before != self.area_labels(entity.area_key)

    def _learn_area(self, area_key: str, entity_id: str, device: Device) -> None:
        if device.floor or device.area_aliases:
            self._from_platforms[area_key] = entity_id, AreaLabels(device.floor, device.area_aliases)
        elif self._from_platforms.get(area_key, ("",))[0] == entity_id:
            del self._from_platforms[area_key]


def differing(one: Mapping[str, Settings], other: Mapping[str, Settings]) -> set[str]:
    """Compares by `vars`, which is ten times as quick as a model's own test."""
    replaced = [key for key, value in one.items() if other.get(key) is not value]
    changed = {key for key in replaced if key not in other or vars(one[key]) != vars(other[key])}
    return changed | (other.keys() - one.keys())


def _merged_into(name: str, merged: Mapping[str, str]) -> str:
    """Follow an area that is itself another's alias. Areas that name each other become the first by name."""
    passed = [name]
    while (name := merged.get(fold(name), name)) not in passed:
        passed.append(name)
    return min(passed[passed.index(name) :])
