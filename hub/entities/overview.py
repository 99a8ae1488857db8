"""The house at a glance, kept so that a look costs little more than what has changed since the last."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from hub.access import Caller, Scope, Source
from hub.entities.health import SECURITY, can_go_stale, findings, stale
from hub.entities.registry import Registry
from hub.model import Entity, Kind, State
from hub.tasks import BATCH, in_batches, pause
from hub.text import fold

ON = "on"
_DESCRIPTIONS_PER_STEP = 50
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


class _Identity(Struct, frozen=True, gc=False):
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
        self._unavailable: set[Entity] = set()
        self._identities: dict[Entity, _Identity] = {}
        self._one_of: dict[_Identity, Entity] = {}
        self._measuring: dict[Entity, None] = {}
        self._tallies: defaultdict[tuple[str, bool], Tally] = defaultdict(lambda: Tally.of(()))
        self.namesakes: dict[object, list[Entity]] = {}
        """The sets of entities that name, area, site and kind cannot tell apart."""
        self._found: defaultdict[str, dict[Entity, dict[str, Any]]] = defaultdict(dict)

    async def refresh(self) -> None:
        registry, states, unavailable = self._registry, self._states, self._unavailable
        if self._described is None:
            described = self._described = dict.fromkeys(registry.entities.values())
            for signal in (registry.described, registry.removed):
                signal.subscribe(described.setdefault)
        async for batch in in_batches(list(states)):
            for entity in [e for e in batch if e.state is not states.get(e) or e.available is (e in unavailable)]:
                self._examine(entity)
        while self._described:
            self._take_descriptions(self._described)
            await pause()
        silent: dict[Entity, dict[str, Any]] = {}
        async for batch in in_batches(list(self._measuring), 2 * BATCH):
            silent |= stale(batch, registry.clock())
        self._found["stale"] = silent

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

    async def found_for(self, caller: Caller) -> dict[str, Mapping[Entity, dict[str, Any]]]:
        """Return what is `ON`, and what needs a look by the kind of problem, each with its details."""
        offline = {name for name, status in self._registry.controllers.items() if not status.online}
        shown: dict[str, Mapping[Entity, dict[str, Any]]] = {}
        for problem, found in list(self._found.items()):
            passed_over = () if problem in SECURITY else offline
            kept = found.copy()
            async for batch in in_batches(list(kept) if passed_over or caller.limited else ()):
                for entity in batch:
                    if entity.controller in passed_over or not caller.sees(entity):
                        del kept[entity]
            if kept:
                shown[problem] = kept
        return shown

    def _take_descriptions(self, described: dict[Entity, None]) -> None:
        for entity in list(islice(described, _DESCRIPTIONS_PER_STEP)):
            del described[entity]
            if identity := self._identities.pop(entity, None):
                self._count(entity, identity, -1)
            if self._examine(entity) and not entity.secondary:
                identity = self._identities[entity] = _Identity.of(entity)
                self._count(entity, identity, 1)

    def _count(self, entity: Entity, identity: _Identity, step: int) -> None:
        tally = self._tallies[entity.controller, identity.whole_house_only]
        tally.controllers[entity.controller] += step
        tally.kinds[identity.kind] += step
        tally.areas[identity.area] += step if identity.area else 0
        alike = self.namesakes.pop(identity, None) or ([self._one_of[identity]] if identity in self._one_of else [])
        (alike.append if step > 0 else alike.remove)(entity)
        if len(alike) > 1:
            self.namesakes[identity] = alike
        if alike:
            self._one_of[identity] = alike[0]
        else:
            del self._one_of[identity]

    def _examine(self, entity: Entity) -> bool:
        """Work out its findings again, and return whether it is still listed."""
        self._unavailable.discard(entity)
        self._states.pop(entity, None)
        self._measuring.pop(entity, None)
        for table in self._found.values():
            table.pop(entity, None)
        if self._registry.entities.get(entity.id) is not entity:
            return False
        state = self._states[entity] = entity.state
        if not entity.available:
            self._unavailable.add(entity)
        for problem, details in findings(entity):
            self._found[problem][entity] = details
        if can_go_stale(entity):
            self._measuring[entity] = None
        is_on = state.get("on") or state.get("playing") or state.get("running")
        if is_on and entity.available and entity.kind in _CAN_BE_ON and not entity.secondary:
            self._found[ON][entity] = {}
        return True
