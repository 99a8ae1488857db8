"""The house at a glance, kept so that a look costs little more than what has changed since the last."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import compress, islice
from operator import attrgetter, is_not
from typing import Any, NamedTuple

from hub.access import Caller, Scope, Source
from hub.entities.health import SECURITY, can_go_stale, findings, stale
from hub.entities.registry import Registry
from hub.model import Entity, Kind, State
from hub.text import fold

ON = "on"
_BATCH = 500
_CAN_BE_ON = {Kind.LIGHT, Kind.SWITCH, Kind.FAN, Kind.MEDIA, Kind.SCENE, Kind.SEQUENCE}


class Tally(NamedTuple):
    """How many entities there are."""

    controllers: Counter[str]
    kinds: Counter[Kind]
    areas: Counter[str]

    @classmethod
    def of(cls, entities: Iterable[Entity]) -> "Tally":
        listed = [entity for entity in entities if not entity.secondary]
        areas = (area_title(entity) for entity in listed if entity.area)
        return cls(Counter(e.controller for e in listed), Counter(e.kind for e in listed), Counter(areas))


class _Identity(NamedTuple):
    name: str
    site: str | None
    area: str
    kind: Kind
    whole_house_only: bool

    @classmethod
    def of(cls, entity: Entity) -> "_Identity":
        limited = Caller(name="", source=Source.CLI, scope=Scope.READ, controllers=frozenset([entity.controller]))
        return cls(fold(entity.name), entity.site, area_title(entity), entity.kind, not limited.sees(entity))


def area_title(entity: Entity) -> str:
    """Return an area as a selector takes it, with its site if it is in another home."""
    return f"{entity.site} {entity.area}" if entity.site and entity.area else entity.area or ""


class Overview:
    """Current after each `refresh`. It adds nothing to an event: a changed state is a new mapping, and is seen so."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._described: dict[Entity, None] | None = None
        self._states: dict[Entity, State] = {}
        self._available: dict[Entity, bool] = {}
        self._identities: dict[Entity, _Identity] = {}
        self._alike: dict[_Identity, list[Entity]] = {}
        self._measuring: dict[Entity, None] = {}
        self._tallies: defaultdict[tuple[str, bool], Tally] = defaultdict(lambda: Tally.of(()))
        self.namesakes: dict[object, list[Entity]] = {}
        """The sets of entities that name, area, site and kind cannot tell apart."""
        self._found: defaultdict[str, dict[Entity, dict[str, Any]]] = defaultdict(dict)

    async def refresh(self) -> None:
        registry = self._registry
        if self._described is None:
            described = self._described = dict.fromkeys(registry.entities.values())
            for signal in (registry.described, registry.removed):
                signal.subscribe(described.setdefault)
        while len(self._described) > _BATCH:
            self._take_descriptions(self._described)
            await asyncio.sleep(0)
        self._take_descriptions(self._described)
        changed = [
            *compress(self._states, map(is_not, map(attrgetter("state"), self._states), self._states.values())),
            *compress(self._states, map(is_not, map(attrgetter("available"), self._states), self._available.values())),
        ]
        for count, entity in enumerate(changed, 1):
            if entity in self._states:
                self._examine(entity)
            if not count % _BATCH:
                await asyncio.sleep(0)
        self._found["stale"] = stale(self._measuring, registry.clock())

    def tally_for(self, caller: Caller) -> Tally:
        """Count what a caller sees. A count may be zero."""
        if caller.areas:
            pools = (self._registry.areas.get(key, {}) for key in caller.areas)
            return Tally.of(entity for pool in pools for entity in filter(caller.sees, pool.values()))
        total = Tally.of(())
        for (controller, whole_house_only), tally in self._tallies.items():
            if caller.sees_controller(controller) and not (whole_house_only and caller.limited):
                total.controllers.update(tally.controllers)
                total.kinds.update(tally.kinds)
                total.areas.update(tally.areas)
        return total

    def found_for(self, caller: Caller) -> dict[str, Mapping[Entity, dict[str, Any]]]:
        """Return what is `ON`, and what needs a look by the kind of problem, each with its details."""
        offline = {name for name, status in self._registry.controllers.items() if not status.online}
        shown: dict[str, Mapping[Entity, dict[str, Any]]] = {}
        for problem, found in self._found.items():
            if offline and problem not in SECURITY:
                found = {each: details for each, details in found.items() if each.controller not in offline}
            if caller.limited:
                found = {each: details for each, details in found.items() if caller.sees(each)}
            if found:
                shown[problem] = found
        return shown

    def _take_descriptions(self, described: dict[Entity, None]) -> None:
        for entity in list(islice(described, _BATCH)):
            del described[entity]
            self._count(entity, self._identities.pop(entity, None), -1)
            listed = self._registry.entities.get(entity.id) is entity
            if listed and not entity.secondary:
                identity = self._identities[entity] = _Identity.of(entity)
                self._count(entity, identity, 1)
            if listed:
                self._examine(entity)
            else:
                self._forget(entity)
                self._states.pop(entity, None)
                self._available.pop(entity, None)

    def _count(self, entity: Entity, identity: _Identity | None, step: int) -> None:
        if not identity:
            return
        tally = self._tallies[entity.controller, identity.whole_house_only]
        tally.controllers[entity.controller] += step
        tally.kinds[identity.kind] += step
        tally.areas[identity.area] += step if identity.area else 0
        alike = self._alike.setdefault(identity, [])
        (alike.append if step > 0 else alike.remove)(entity)
        if len(alike) > 1:
            self.namesakes[identity] = alike
        else:
            self.namesakes.pop(identity, None)
        if not alike:
            del self._alike[identity]

    def _examine(self, entity: Entity) -> None:
        self._forget(entity)
        state = self._states[entity] = entity.state
        self._available[entity] = entity.available
        for problem, details in findings(entity):
            self._found[problem][entity] = details
        if can_go_stale(entity):
            self._measuring[entity] = None
        is_on = state.get("on") or state.get("playing") or state.get("running")
        if is_on and entity.available and entity.kind in _CAN_BE_ON and not entity.secondary:
            self._found[ON][entity] = {}

    def _forget(self, entity: Entity) -> None:
        self._measuring.pop(entity, None)
        for entities in self._found.values():
            entities.pop(entity, None)


Survey = Overview
