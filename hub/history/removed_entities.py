"""Remembers what removed entities were, so that sums over the past still include them."""

from collections.abc import Callable, Container
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from hub.entities.registry import Registry
from hub.history.recorder import Recorder
from hub.history.tariff import EnergySettings
from hub.model import Device, Entity, Kind, State
from hub.store import Store
from hub.tasks import paced


class Removal(Struct, frozen=True, kw_only=True):
    """An entity as it was when it went. The owner may then take what the config said of it out of the config."""

    at: float
    device: Device
    """With the name, the area and the role that the house gave it."""
    state: State
    kind: Kind
    tags: tuple[str, ...]
    main_meter: bool
    """Whether `[energy]` named it."""
    included: dict[str, str]
    """By its id, or the id of a device behind it, the sub-meter that counted that too."""
    last_series: int
    """A series with a higher number began afterwards."""


class RemovedEntities:
    """Keeps those that have a history, until they come back. One that is hidden when it goes is not kept."""

    def __init__(
        self, registry: Registry, store: Store, recorder: Recorder, energy: Callable[[], EnergySettings]
    ) -> None:
        self._registry = registry
        self._recorder = recorder
        self._energy = energy
        self._removals = store.documents("removed_entities", Removal)
        self._behind_meters = {each.id: each for each in registry.entities.values() if each.device.included_in}
        registry.described.subscribe(self._described)
        registry.removed.subscribe(self._removed)

    async def after(self, moment: float, controllers: Container[str]) -> dict[Entity, Removal]:
        """Return those of these controllers that went after a moment. What the owner says of one now comes first."""
        naming, found = self._registry.naming, {}
        async for entity_id, removal in paced(list(self._removals.items())):
            controller, own, device = entity_id.partition(".")[0], naming.settings_of(entity_id), removal.device
            shown = controller in controllers and not own.hidden
            if not shown or removal.at <= moment or entity_id in self._registry.everything:
                continue
            entity = Entity(controller, device, removal.state, removal.at)
            entity.name, entity.area = own.name or device.name, own.area or device.area
            entity.area_key = naming.area_key(entity.area) if entity.area else None
            entity.kind, entity.role = own.kind or removal.kind, own.role or device.role
            entity.tags, entity.site = own.tags or removal.tags, naming.site_of(controller)
            entity.hidden = False
            found[entity] = removal
        return found

    def meters_above(self) -> dict[str, str]:
        """Return, by an entity's id, the meter that its platform puts above it. Also for hidden and removed ones."""
        removed = (
            Entity(entity_id.partition(".")[0], removal.device, removal.state, removal.at)
            for entity_id, removal in self._removals.items()
            if removal.device.included_in
        )
        entities = chain(removed, self._registry.everything.values())
        return {each.id: _meter_above(each) for each in entities if each.device.included_in}

    def _described(self, entity: Entity) -> None:
        if entity.id in self._removals:
            del self._removals[entity.id]
        if entity.device.included_in:
            self._behind_meters[entity.id] = entity

    def _removed(self, entity: Entity) -> None:
        configured = entity.controller in self._registry.naming.placements
        if configured and not entity.hidden and self._recorder.series_of(entity.id):
            energy = self._energy()
            behind = (each for each in self._behind_meters.values() if each.device.included_in == entity.device.key)
            included = {each.id: _meter_above(each) for each in behind} | energy.included
            self._removals[entity.id] = Removal(
                at=self._registry.clock(),
                device=replace(entity.device, name=entity.name, area=entity.area, role=entity.role, actions={}),
                state=entity.state,
                kind=entity.kind,
                tags=entity.tags,
                main_meter=entity.id in energy.main_meter,
                included=dict(pair for pair in included.items() if entity.id in pair),
                last_series=self._recorder.last_series,
            )
        self._behind_meters.pop(entity.id, None)


def _meter_above(entity: Entity) -> str:
    """Return the id of the meter that, by its platform, counts this entity too."""
    return f"{entity.controller}.{entity.device.included_in}"
