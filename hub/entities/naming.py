"""What things are called: the platform's word, under what people set through tools, under the config."""

from collections.abc import Mapping

from hub.model import Entity
from hub.settings import AreaSettings, EntitySettings
from hub.text import fold

_UNSET = EntitySettings.model_construct()


class Naming:
    """A fixed set of overrides. To change one, give the registry a new `Naming`."""

    def __init__(
        self, entities: Mapping[str, EntitySettings] | None = None, areas: Mapping[str, AreaSettings] | None = None
    ) -> None:
        self._entities = entities or {}
        self._areas = {fold(name): area for name, area in (areas or {}).items()}
        own = self._area_names = {fold(name): name for name in areas or {}}
        merged = {fold(alias): name for name, area in (areas or {}).items() for alias in area.aliases or ()}
        self._spellings = own | {key: _merged_into(name, merged) for key, name in merged.items()}

    def follow(self, before: "Naming") -> set[str] | None:
        """Take over from another. Return the ids whose labels may differ, or None if the areas do, and so all may."""
        if self._areas != before._areas or self._area_names != before._area_names:
            return None
        self._spellings = before._spellings
        return {key for key in {*self._entities, *before._entities} if self.settings_of(key) != before.settings_of(key)}

    def settings_of(self, entity_id: str) -> EntitySettings:
        return self._entities.get(entity_id, _UNSET)

    def area_settings(self, area_key: str | None) -> AreaSettings | None:
        return self._areas.get(area_key or "")

    def area_key(self, name: str) -> str:
        """Return the key of the area that this spelling or alias stands for."""
        return fold(self._spellings.get(fold(name), name))

    def label(self, entity: Entity) -> None:
        device, own = entity.device, self.settings_of(entity.id)
        area = " ".join((own.area or device.area or "").split())
        entity.name = own.name or device.name.strip() or device.address or device.key
        entity.kind = own.kind or device.kind
        # The first spelling seen stands for all that fold alike.
        entity.area = self._spellings.setdefault(fold(area), area) if area else None
        entity.area_key = fold(entity.area) if entity.area else None
        entity.aliases = own.aliases or ()
        entity.tags = own.tags or ()
        entity.notes = own.notes or device.notes
        entity.hidden = device.hidden if own.hidden is None else own.hidden


def _merged_into(name: str, merged: Mapping[str, str]) -> str:
    """Follow an area that is itself another's alias. Areas that name each other become the first by name."""
    passed = [name]
    while (name := merged.get(fold(name), name)) not in passed:
        passed.append(name)
    return min(passed[passed.index(name) :])
