"""Which entities a request is about."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from hub.access import Caller
from hub.entities.registry import Registry
from hub.errors import Refused, look_up, suggest
from hub.model import Entity, Kind
from hub.search import Accept, Resolution, Search
from hub.settings import Words
from hub.text import fold


def _singular(given: object) -> object:
    word = str(given).strip().lower()
    return next((kind for kind in Kind if word in (kind, f"{kind}s", f"{kind}es")), given)


AnyKind = Annotated[Kind, BeforeValidator(_singular)]


class Selector(BaseModel):
    """Each part that is given narrows the others."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    targets: Words = ()
    area: str | None = None
    kind: AnyKind | None = None
    controller: str | None = None
    tag: str | None = None


class Selection:
    def __init__(self, registry: Registry, search: Search) -> None:
        self._registry = registry
        self._search = search

    def narrow(self, caller: Caller, selector: Selector) -> tuple[Iterable[Entity], Accept]:
        """Return the fewest entities worth looking at, and the test for the selector's parts other than `targets`."""
        kind, controller, tag = selector.kind, selector.controller, selector.tag and fold(selector.tag)
        if controller:
            look_up(dict.fromkeys(filter(caller.sees_controller, self._registry.controllers)), controller, "controller")
        areas = self._search.areas(selector.area) if selector.area else None
        pool: Iterable[Entity] = self._registry.entities.values()
        if areas is not None:
            pool = [entity for members in areas.values() for entity in members.values()]
            if not any(map(caller.sees, pool)):
                name = selector.area or ""
                raise Refused(f"There is no area '{name[:100]}'. {suggest(name, self.area_names(caller))}")

        def accept(entity: Entity) -> bool:
            return (
                (not kind or entity.kind is kind)
                and (areas is None or entity.area_key in areas)
                and (not controller or entity.controller == controller)
                and (not tag or tag in map(fold, entity.tags))
                and caller.sees(entity)
            )

        return pool, accept

    def for_write(self, caller: Caller, selector: Selector) -> Iterator[Resolution]:
        """Yield what each target means, or refuse. No selector never means everything."""
        pool, accept = self.narrow(caller, selector)
        for target in selector.targets:
            yield self._resolve(target, accept)
        if selector.targets:
            return
        if not (selector.area or selector.kind or selector.controller or selector.tag):
            raise Refused("Say what to act on, with `targets`, `area` or `kind`. No selector never means everything.")
        if not (entities := list(filter(accept, pool))):
            raise Refused("Nothing matches that selection. `find_entities` shows what there is.")
        yield Resolution(entities, "kind" if selector.kind or selector.tag else "everything")

    def one(self, caller: Caller, target: str, controller: str | None = None) -> Entity:
        """Return the one entity that a target names, as strictly as for a write."""
        _, accept = self.narrow(caller, Selector(controller=controller))
        entities = self._resolve(target, accept).entities
        if len(entities) != 1:
            raise Refused(f"'{target}' means several entities. Name one.", [each.brief() for each in entities[:10]])
        return entities[0]

    def for_read(self, caller: Caller, target: str) -> list[Entity]:
        """Return what a target names for certain, or else every match."""
        try:
            return self._resolve(target, caller.sees).entities
        except Refused:
            if found := self._search.find(target, caller.sees):
                return found
            raise

    def like(self, caller: Caller, name: str) -> list[Entity]:
        return self._search.find(name[:100], caller.sees)

    def area_names(self, caller: Caller) -> list[str]:
        areas = self._registry.areas
        return [name for key, name in self._registry.area_names().items() if any(map(caller.sees, areas[key].values()))]

    def _resolve(self, target: str, accept: Accept) -> Resolution:
        if not (target := target.strip()):
            raise Refused("A target is empty. Give an id, a name or a phrase such as 'kitchen lights'.")
        if (entity := self._registry.entities.get(target)) and accept(entity):
            return Resolution([entity], "named")
        controller, dot, key = target.partition(".")
        if dot and controller in self._registry.controllers and " " not in key:
            # An id that is gone must not fall back to a name that resembles it.
            raise Refused(f"There is no entity with the id '{target[:100]}' in this selection.")
        return self._search.resolve(target, accept)
