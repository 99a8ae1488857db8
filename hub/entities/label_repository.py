"""Names, areas and aliases that people set through tools, joined with those in the config."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from hub.arguments import describe_invalid
from hub.entities.appliance_names import feeds_appliance
from hub.entities.guarded_names import NameGuards
from hub.entities.naming import Naming, Placement, differing
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.settings import AreaSettings, EntitySettings, Labels, Settings
from hub.store import Documents, Store
from hub.text import fold


class LabelRepository:
    """Keeps the labels that tools set. The config wins over them, and a tool cannot change what it sets."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self._registry = registry
        self._entities = store.documents("entity_labels", dict[str, Any])
        self._areas = store.documents("area_labels", dict[str, Any])
        _set_aside_invalid(self._entities, Labels)
        _set_aside_invalid(self._areas, AreaSettings)
        self._name_guards = NameGuards(store)
        self._placements: Mapping[str, Placement] = {}
        self._joined_entities: dict[str, EntitySettings] = {}
        self._joined_areas: dict[str, AreaSettings] = {}
        self.configured_entities: Mapping[str, EntitySettings] = {}
        self._configured_areas: Mapping[str, AreaSettings] = {}
        self.editing = asyncio.Lock()
        """Held from checking a label until it is stored, so that two callers cannot both take one name."""

    def configure(
        self,
        entities: Mapping[str, EntitySettings],
        areas: Mapping[str, AreaSettings],
        placements: Mapping[str, Placement],
    ) -> None:
        before, self.configured_entities, self._configured_areas = self.configured_entities, entities, areas
        self._placements = placements
        self._join_entities(differing(before, entities) | (self._entities.keys() - self._joined_entities.keys()))
        self._join_areas()
        self._apply()

    async def label_entity(self, entity_id: str, labels: Labels) -> None:
        """Store the labels that are set in `labels`. One that is set to None goes back to the platform's."""
        _check_not_fixed(labels, self.configured_entities.get(entity_id), f'entities."{entity_id}"')
        await self._put(self._entities, entity_id, labels)
        self._join_entities([entity_id])
        self._apply()

    async def label_area(self, name: str, labels: AreaSettings) -> None:
        name = self._spelled(name)
        _check_not_fixed(labels, self._configured_areas.get(name), f'areas."{name}"')
        fixed = self._fixed_area_names()
        if taken := next((alias for alias in labels.aliases or () if fold(alias) in fixed), None):
            raise Refused(f"'{taken}' is an area in the config, so only the config can merge it into another.")
        await self._put(self._areas, name, labels)
        self._join_areas()
        self._apply()

    async def _put(self, documents: Documents[dict[str, Any]], key: str, labels: Settings) -> None:
        joined = documents.get(key, {}) | labels.model_dump(exclude_unset=True)
        kept = {label: value for label, value in joined.items() if value or value is False}
        await (documents.put(key, kept) if kept else documents.delete(key))

    def _apply(self) -> None:
        self._registry.rename(
            Naming(self._joined_entities, self._joined_areas, self._placements, self._name_guards, feeds_appliance)
        )

    def _join_entities(self, changed_ids: Iterable[str]) -> None:
        self._joined_entities = entities = dict(self._joined_entities)  # The old `Naming` keeps the old one.
        for key in changed_ids:
            configured = self.configured_entities.get(key)
            if stored := self._entities.get(key):
                entities[key] = EntitySettings(**stored | _given(configured))
            elif configured:
                entities[key] = configured
            else:
                entities.pop(key, None)

    def _join_areas(self) -> None:
        self._joined_areas = areas = dict(self._configured_areas)
        fixed = self._fixed_area_names()
        spellings = {fold(name): name for name in self._configured_areas}
        for name, stored in self._areas.items():
            free = [alias for alias in stored.get("aliases", ()) if fold(alias) not in fixed]
            name = spellings.setdefault(fold(name), name)
            areas[name] = AreaSettings(**stored | {"aliases": free or None} | _given(areas.get(name)))

    def _spelled(self, area: str) -> str:
        """Return the spelling under which an area's labels are already kept."""
        return next((name for name in (*self._configured_areas, *self._areas) if fold(name) == fold(area)), area)

    def _fixed_area_names(self) -> set[str]:
        return {fold(each) for name, area in self._configured_areas.items() for each in (name, *(area.aliases or ()))}


def _set_aside_invalid(documents: Documents[dict[str, Any]], model: type[Settings]) -> None:
    for key, stored in list(documents.items()):
        try:
            model.model_validate(stored)
        except ValidationError as error:
            documents.set_aside(key, describe_invalid(error))


def _given(settings: Settings | None) -> dict[str, Any]:
    return settings.model_dump(exclude_none=True) if settings else {}


def _check_not_fixed(labels: Settings, configured: Settings | None, table: str) -> None:
    if fixed := sorted(labels.model_fields_set & _given(configured).keys()):
        raise Refused(f"The config sets `{'`, `'.join(fixed)}` under [{table}], so no tool can. Change it there.")
