"""Which entities a request is about."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import compress
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict

from hub.access import Caller
from hub.conditions import SILENT, parse_condition
from hub.entities.consistent_reads import read_consistently
from hub.entities.naming import THIS_SITE
from hub.entities.registry import Registry
from hub.entities.site_selection import check_one_home, home_of, split_off_site
from hub.entities.sweeps import can_do, is_spared_by_label, is_worth_listing, reason_to_spare
from hub.errors import Refused, look_up, suggest
from hub.model import Entity, Intent, Kind
from hub.search import MAX_QUERY_LENGTH, Accept, Resolution, Search
from hub.settings import Words
from hub.tasks import BATCH, in_batches
from hub.text import fold

MAX_EXCLUSIONS = 100
_RUN_WHOLE = {Kind.GROUP, Kind.SCENE, Kind.SEQUENCE, Kind.AUTOMATION}


def _singular(given: object) -> object:
    word = str(given).strip().lower()
    return next((kind for kind in Kind if word in (kind, f"{kind}s", f"{kind}es")), given)


AnyKind = Annotated[Kind, BeforeValidator(_singular)]


class Selector(BaseModel):
    """Says which entities are meant. Each part that is given narrows the others."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    targets: Words = ()
    area: str | None = None
    kind: AnyKind | None = None
    controller: str | None = None
    """A controller or a site."""
    tag: str | None = None
    exclude: Words = ()
    """Targets, areas or floors to leave out."""
    where: str | None = None
    """A condition on live state. An entity for which it is unknown is left out."""


class Choice(NamedTuple):
    """What a command acts on."""

    entities: list[tuple[Entity, bool]]
    """Each with whether it was asked for by name. Empty if `exclude` and `where` left nothing, which is no error."""
    left_out: dict[Entity, str]
    """What a sweep passed over, and why."""


class _Scope(NamedTuple):
    accept: Accept
    at_home: Accept
    """As `accept`, but only in the caller's own home unless the selector names another."""
    pool: Iterable[Entity] = ()


class Selection:
    """Turns selectors into entities. It returns only what the caller may see, and never guesses for a write."""

    def __init__(self, registry: Registry, search: Search, members: Callable[[Entity], Sequence[str]]) -> None:
        self._registry = registry
        self._search = search
        self._members = members

    def narrow(self, caller: Caller, selector: Selector) -> tuple[Iterable[Entity], Accept]:
        """Return the fewest entities worth looking at, and the test for the selector's parts other than `targets`."""
        accept, at_home, pool = self._scope(caller, selector)
        if selector.area and at_home is not accept and any(map(at_home, pool)):
            accept = at_home
        if not (selector.exclude or selector.where):
            return pool, accept
        keep = self._exclude_and_where(caller, selector, set(filter(accept, pool)) if selector.exclude else set())
        return pool, lambda entity: accept(entity) and keep(entity)

    def for_write(self, caller: Caller, selector: Selector, intent: Intent | None = None) -> Iterator[Resolution]:
        """Yield what each target means, before `exclude` and `where`, or refuse. No selector never means everything."""
        scope = self._scope(caller, selector)
        for target in selector.targets:
            yield self._resolve_able(target, scope, intent)
        if selector.targets:
            return
        if not (selector.area or selector.kind or selector.controller or selector.tag):
            raise Refused("Say what to act on, with `targets`, `area` or `kind`. No selector never means everything.")
        entities = [e for e in filter(scope.at_home, scope.pool) if not e.secondary or selector.tag or e.sweep]
        if not entities:
            site = next((each.site for each in filter(scope.accept, scope.pool) if each.site), None)
            advice = (
                f"For another home, give `controller`: '{site}'." if site else "`find_entities` shows what there is."
            )
            raise Refused(f"Nothing matches that selection. {advice}")
        yield Resolution(entities, "kind" if selector.kind or selector.tag else "everything")

    def choose(self, caller: Caller, selector: Selector, intent: Intent) -> Choice:
        """Return exactly what a command acts on, or refuse."""
        resolutions = list(self.for_write(caller, selector, intent))
        spared = [
            {each for each in entities if breadth != "named" and is_spared_by_label(each, text, selector.tag)}
            for (entities, breadth), text in zip(resolutions, selector.targets or [""], strict=True)
        ]
        if selector.exclude or selector.where:
            resolutions = [self._as_members(caller, each, bool(selector.exclude)) for each in resolutions]
            keep = self._exclude_and_where(
                caller, selector, {entity for each in resolutions for entity in each.entities}
            )
            resolutions = [each._replace(entities=list(filter(keep, each.entities))) for each in resolutions]
        chosen, left_out = list[tuple[Entity, bool]](), dict[Entity, str]()
        for (entities, breadth), marked in zip(resolutions, spared, strict=True):
            if breadth != "named":
                check_one_home(entities, self._registry.naming)
            for entity in entities:
                swept = reason_to_spare(entity, intent) if breadth == "everything" else None
                if not (reason := "marked sweep = false" if entity in marked else swept):
                    chosen.append((entity, breadth == "named"))
                elif is_worth_listing(entity, intent):
                    left_out[entity] = reason
        able = any(can_do(entity, intent) for entity, _ in chosen) if left_out else chosen
        if not able and (chosen or not (selector.exclude or selector.where)):
            raise Refused(
                "Nothing in that selection can do that in a sweep. Name the entities that are meant.",
                [entity.brief() | {"reason": reason} for entity, reason in list(left_out.items())[:10]],
            )
        for entity, _ in chosen:
            left_out.pop(entity, None)
        return Choice(chosen, left_out)

    def one(self, caller: Caller, target: str, controller: str | None = None) -> Entity:
        """Return the one entity that a target names, as strictly as for a write."""
        entities = self._resolve(target, self._scope(caller, Selector(controller=controller))).entities
        if len(entities) != 1:
            raise Refused(f"'{target}' means several entities. Name one.", [each.brief() for each in entities[:10]])
        return entities[0]

    async def matching(self, caller: Caller, target: str) -> list[Entity]:
        """Return what a target of a read names for certain, or else every match."""
        scope = self._scope(caller, Selector())
        with suppress(Refused):
            if certain := self._match(target, scope):
                return certain.entities

        async def search() -> list[Entity]:
            found = (await self._search.answer(target, caller.sees)).found
            return await found.first(len(found), caller.sees)

        return await read_consistently(self._registry, search) or self._resolve(target, scope).entities

    def area_names(self, caller: Caller) -> list[str]:
        areas = self._registry.areas
        return [name for key, name in self._registry.area_names().items() if any(map(caller.sees, areas[key].values()))]

    def controllers(self, caller: Caller, name: str) -> set[str]:
        """Return the controllers that the name of a controller or a site stands for."""
        naming, areas = self._registry.naming, self._registry.areas
        visible = [each for each in self._registry.controllers if caller.knows_controller(each, areas)]
        meanings: dict[str, set[str]] = {}
        for each in visible:
            meanings.setdefault(fold(naming.site_of(each) or THIS_SITE), set()).add(each)
        # A site that is named after one of its controllers takes in the others too.
        meanings |= {each: {each} for each in visible if fold(each) != fold(naming.site_of(each) or "")}
        return meanings.get(fold(name)) or look_up(meanings, name, "controller")

    def _scope(self, caller: Caller, selector: Selector) -> _Scope:
        if max(len(selector.tag or ""), len(selector.controller or "")) > MAX_QUERY_LENGTH:
            raise Refused(f"A tag or a controller's name is at most {MAX_QUERY_LENGTH} characters long.")
        kind, tag = selector.kind, selector.tag and fold(selector.tag)
        controllers = self.controllers(caller, selector.controller) if selector.controller else None
        site, areas = self._place(caller, selector.area) if selector.area else (None, None)
        pool: Iterable[Entity] = self._registry.entities.values()
        if areas is not None:
            pool = [entity for members in areas.values() for entity in members.values()]
            if not any(map(caller.sees, pool)):
                name = selector.area or ""
                raise Refused(f"There is no area '{name[:100]}'. {suggest(name, self.area_names(caller))}")
        if (kind or tag) and not selector.targets:  # Far quicker than to call `accept` for each.
            pool = [each for each in pool if each.kind is kind] if kind else [each for each in pool if each.tags]

        def matches(entity: Entity) -> bool:
            return (
                (not kind or entity.kind is kind)
                and (areas is None or entity.area_key in areas)
                and (not controllers or entity.controller in controllers)
                and (not site or entity.site == site)
                and (not tag or tag in map(fold, entity.tags))
                and caller.sees(entity)
            )

        accept = matches if kind or tag or controllers or selector.area else caller.sees
        if controllers or site or not self._registry.naming.sites:
            return _Scope(accept, accept, pool)
        return _Scope(accept, partial(_at_site, home_of(caller, self._registry.naming), accept), pool)

    def _place(self, caller: Caller, text: str) -> tuple[str | None, Mapping[str, Mapping[str, Entity]] | None]:
        """Return the site that a text names, if any, and its areas, or None for the whole of that site."""
        areas, naming = self._search.areas(text), self._registry.naming
        named = split_off_site(text, naming)
        if not named or any(not entity.site for members in areas.values() for entity in members.values()):
            return None, areas
        site, rest = named
        there = (each for each in naming.placements if naming.site_of(each) == site)
        if not any(caller.knows_controller(each, self._registry.areas) for each in there):
            return None, areas
        return site, areas or (self._search.areas(rest) if rest else None)

    def _resolve_able(self, target: str, scope: _Scope, intent: Intent | None) -> Resolution:
        """Only what can do the move competes: "lock the front door" is not about the contact sensor of that name."""
        try:
            found = self._resolve(target, scope)
            if not intent or found.breadth != "named" or can_do(found.entities[0], intent):
                return found
        except Refused:
            if intent and (able := self._only_able(target, scope, intent)):
                return able
            raise
        able = self._only_able(target, scope, intent)
        return able if able and able.entities[0].site == found.entities[0].site else found

    def _only_able(self, target: str, scope: _Scope, intent: Intent) -> Resolution | None:
        verdicts: dict[object, bool] = {}

        def can(entity: Entity) -> bool:
            """Thousands may share the target's words, but they are of few shapes."""
            if (shape := (entity.kind, tuple(entity.writable), *entity.device.actions)) not in verdicts:
                verdicts[shape] = can_do(entity, intent)
            return verdicts[shape]

        def able(accept: Accept) -> Accept:
            return cache(lambda entity: can(entity) and accept(entity))

        with suppress(Refused):
            namesakes = self._search.named(target, scope.at_home)
            accept = scope.at_home if namesakes else scope.accept
            found = self._match(target, _Scope(able(accept), able(scope.at_home)))
            if found and found.breadth == "named":
                return found
        return None

    def _resolve(self, target: str, scope: _Scope) -> Resolution:
        if found := self._match(target, scope):
            return found
        raise self._search.no_match(target.strip(), scope.accept)

    def _match(self, target: str, scope: _Scope) -> Resolution | None:
        if not (target := target.strip()):
            raise Refused("A target is empty. Give an id, a name or a phrase such as 'kitchen lights'.")
        if (entity := self._registry.entities.get(target)) and scope.accept(entity):
            return Resolution([entity], "named")
        controller, dot, key = target.partition(".")
        if dot and controller in self._registry.controllers and " " not in key:
            # An id that is gone must not fall back to a name that resembles it.
            raise Refused(f"There is no entity with the id '{target[:100]}' in this selection.")
        if found := self._search.match(target, scope.at_home):
            return found
        if named := split_off_site(target, self._registry.naming):
            there = partial(_at_site, named[0], scope.accept)
            if found := self._search.match(target, there) or self._search.match(named[1], there):
                return found
        elsewhere = self._search.named(target, scope.accept)
        return Resolution(elsewhere, "named") if len(elsewhere) == 1 else None

    def _as_members(self, caller: Caller, resolution: Resolution, excluding: bool) -> Resolution:
        """Put a named group's members in its place, so that they can be left out one by one."""
        if resolution.breadth != "named":
            return resolution
        [entity] = resolution.entities
        members = self._within(caller, entity)
        if excluding and (whole := next((each for each in members or [entity] if each.kind in _RUN_WHOLE), None)):
            raise Refused(f"{whole.name} can only run as a whole, so `exclude` cannot leave anything out of it.")
        return Resolution(members, "kind") if members else resolution

    def _within(self, caller: Caller, group: Entity) -> list[Entity]:
        """Return a group's members, through nested groups."""
        queue, seen, found = [group], {group}, []
        for entity in queue:
            ids = self._members(entity) if entity.device.kind is Kind.GROUP else ()
            if not ids and entity is not group:
                found.append(entity)
            for member in filter(None, map(self._registry.entities.get, ids)):
                if member not in seen and caller.sees(member):
                    seen.add(member)
                    queue.append(member)
        return found

    def _exclude_and_where(self, caller: Caller, selector: Selector, among: set[Entity]) -> Accept:
        """Return the test for `exclude` and `where`."""
        if len(selector.exclude) > MAX_EXCLUSIONS:
            raise Refused(f"`exclude` takes at most {MAX_EXCLUSIONS} items. Name an area or a group.")
        excluded = set[Entity]().union(*(self._excluded(caller, text, among) for text in selector.exclude))
        condition = parse_condition(selector.where) if selector.where else None
        return lambda entity: entity not in excluded and (not condition or bool(condition.holds(entity)))

    def _excluded(self, caller: Caller, text: str, among: set[Entity]) -> set[Entity]:
        """Leave out whatever the text may mean, since to move too little is the smaller harm."""
        site, areas = self._place(caller, text)
        found = {e for e in among if (areas is None or e.area_key in areas) and site in (None, e.site)}
        named = self._search.named(text, caller.sees)
        for accept in (among.__contains__, caller.sees):
            with suppress(Refused):
                named += self._resolve(text, _Scope(accept, accept)).entities
        if not (found or named):
            with suppress(Refused):  # "Lights" in several areas is too vague to move, but not to leave out.
                every = self._resolve(f"all {text}", _Scope(among.__contains__, among.__contains__))
                named += every.entities if every.breadth == "kind" else ()
        found.update(among.intersection(named), *(among.intersection(self._within(caller, each)) for each in named))
        if not found:
            raise Refused(
                f"`exclude` has '{text[:100]}', which matches nothing in that selection, so nothing was done. "
                "Give an id, a name or an area.",
                [each.brief() for each in self._search.candidates(text, among.__contains__)],
            )
        return found


async def passing(where: str, entities: Sequence[Entity]) -> list[Entity]:
    """Return the entities for which a condition holds. It is worked out once for each distinct set of readings."""
    condition = parse_condition(where)
    fields = {reference.field for reference in condition.references}
    if not fields or SILENT in fields:
        return [each async for batch in in_batches(entities) for each in filter(condition.holds, batch)]
    verdicts, passed = dict[object, bool | None](), list[Entity]()
    async for batch in in_batches(entities, 2 * BATCH):
        columns = [
            [each.available for each in batch] if name == "available" else [each.state.get(name) for each in batch]
            for name in fields
        ]
        readings = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        examples = dict(zip(readings, batch, strict=True))
        verdicts |= {reading: condition.holds(each) for reading, each in examples.items() if reading not in verdicts}
        passed += compress(batch, map(verdicts.__getitem__, readings))
    return passed


def _at_site(site: str | None, accept: Accept, entity: Entity) -> bool:
    return entity.site == site and accept(entity)
