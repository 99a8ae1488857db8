"""The tools that name entities and areas. They change what the hub calls things, and nothing on a controller."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.errors import Refused, suggest
from hub.model import Entity
from hub.operations import Operations, Reply
from hub.search import MAX_QUERY_LENGTH
from hub.secrets import blank_text
from hub.settings import AreaSettings, Labels
from hub.tasks import paced
from hub.text import fold

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()

MAX_LABEL_LENGTH, MAX_NOTES_LENGTH, MAX_LABELS = 100, 2000, 20


def _label(given: str) -> str:
    label = " ".join(given.split())
    if not 0 < len(fold(label)) <= MAX_LABEL_LENGTH or min(label) < " ":
        raise ValueError(f"give 1 to {MAX_LABEL_LENGTH} characters, and no control characters")
    return _without_secrets(label)


def _without_secrets(text: str) -> str:
    if blank_text(text) != text:
        raise ValueError("it holds a secret, and labels are shown to everyone")
    return text


def _distinct(labels: list[str]) -> list[str]:
    if len(labels) > MAX_LABELS:
        raise ValueError(f"give at most {MAX_LABELS}")
    return list({fold(label): label for label in labels}.values())


Label = Annotated[str, AfterValidator(_label)]
LabelList = Annotated[list[Label], AfterValidator(_distinct)]
Notes = Annotated[str, about("", max_length=MAX_NOTES_LENGTH), AfterValidator(_without_secrets)]


@TOOLS.add(Scope.WRITE)
async def edit_entity(
    hub: Hub,
    caller: Caller,
    target: str,
    name: Label | None = None,
    area: Label | None = None,
    aliases: LabelList | None = None,
    tags: LabelList | None = None,
    notes: Notes | None = None,
    sweep: Annotated[bool | None, about('Whether "everything" includes it.')] = None,
    clear: list[Literal["name", "area", "aliases", "tags", "notes", "sweep"]] | None = None,
) -> Reply:
    """Relabel one entity in the hub. A list replaces the old one; `clear` goes back to the platform's."""
    caller.require_whole_house("Editing labels")
    given = {"name": name, "area": area, "aliases": aliases, "tags": tags, "notes": notes, "sweep": sweep}
    changes = _changes(given, clear)
    async with hub.labels.editing:
        entity = hub.selection.one(caller, target)
        _check_guards(hub, caller, [entity])
        place = (area or entity.device.area) if "area" in changes else entity.area
        area_key = hub.registry.naming.area_key(place or "")

        def rival(other: Entity) -> bool:
            return other.site == entity.site and caller.sees(other)

        if name:
            hub.search.check_free(name, rival, entity, area_key)
        elif area_key != (entity.area_key or "") or "name" in changes:
            _check_no_namesake(hub, entity, entity.device.name if "name" in changes else entity.name, area_key)
        for alias in set(aliases or ()) - set(entity.aliases):
            hub.search.check_free(alias, rival, entity)
        await hub.labels.label_entity(entity.id, Labels(**changes))
    labels: dict[str, object] = {"aliases": entity.aliases, "tags": entity.tags, "notes": entity.notes}
    labels |= {"sweep": entity.sweep, "guard": entity.protection and entity.protection.reason}
    return entity.brief() | {label: value for label, value in labels.items() if value or value is False}


@OPERATIONS.add(Scope.WRITE)
async def edit_area(
    hub: Hub,
    caller: Caller,
    area: Label,
    floor: Label | None = None,
    aliases: Annotated[LabelList | None, about("All its other names; one left out is split off again.")] = None,
    merge: Annotated[LabelList | None, about("Other areas that are the same room. They become aliases.")] = None,
    clear: list[Literal["floor", "aliases"]] | None = None,
) -> Reply:
    """Put an area on a floor, give it other names, or merge other spellings of the room into it."""
    caller.require_whole_house("Editing areas")
    async with hub.labels.editing:
        key, areas, naming = _existing(hub, caller, area), hub.registry.areas, hub.registry.naming
        merged = {_existing(hub, caller, name) for name in merge or ()} - {key}
        for alias in aliases or ():
            if naming.area_key(alias) not in (key, *merged) and hub.search.areas(alias).keys() - {key, *merged}:
                raise Refused(f"'{alias}' already means another area or a floor. To join two areas, use `merge`.")
        names, own = hub.registry.area_names(), naming.area_settings(key)
        if merged:
            kept = (own and own.aliases) or () if aliases is None else aliases
            aliases = [*kept, *(names[other] for other in sorted(merged))]
        changes = _changes({"floor": floor, "aliases": aliases}, clear)
        if "aliases" in changes:
            _check_guards(hub, caller, (entity for each in (key, *merged) for entity in areas[each].values()))
        await hub.labels.label_area(names[key], AreaSettings(**changes))
    await hub.search.index.catch_up()  # Or the next command would have to, all at once.
    return _area(hub, caller, key, names[key])


@OPERATIONS.add(Scope.READ)
async def list_areas(hub: Hub, caller: Caller) -> Reply:
    """The areas, each with its floor, its other names and how many entities of each kind it has."""
    areas = [_area(hub, caller, *each) async for each in paced(sorted(hub.registry.area_names().items()))]
    return {"areas": [area for area in areas if "kinds" in area]}


def _area(hub: Hub, caller: Caller, key: str, name: str) -> dict[str, Any]:
    kinds = Counter(entity.kind for entity in hub.registry.areas.get(key, {}).values() if caller.sees(entity))
    shown = {"name": name, **hub.registry.naming.area_labels(key)._asdict(), "kinds": dict(kinds)}
    return {label: value for label, value in shown.items() if value}


def _existing(hub: Hub, caller: Caller, area: str) -> str:
    if (key := hub.registry.naming.area_key(area)) not in hub.registry.areas:
        raise Refused(f"There is no area '{area}'. {suggest(area, hub.selection.area_names(caller))}")
    return key


def _changes(given: Mapping[str, Any], clear: Iterable[str] | None) -> dict[str, Any]:
    changes = {label: value for label, value in given.items() if value is not None}
    if both := changes.keys() & set(clear or ()):
        raise Refused(f"`{min(both)}` is both set and cleared. Do one of the two.")
    if not (changes := changes | dict.fromkeys(clear or ())):
        raise Refused(f"Say what to change: {', '.join(given)} or clear.")
    return changes


def _check_no_namesake(hub: Hub, entity: Entity, name: str, area_key: str) -> None:
    def is_rival(other: Entity) -> bool:
        return other is not entity and other.site == entity.site and (other.area_key or "") == area_key

    if rivals := hub.search.named(name[:MAX_QUERY_LENGTH], is_rival):
        raise Refused(
            f"'{name}' already means something else in that area. Give it another `name` in the same call.",
            [each.brief() for each in rivals[:10]],
        )


def _check_guards(hub: Hub, caller: Caller, entities: Iterable[Entity]) -> None:
    """No name lifts a guard, but a harmless one on a gate could mislead the admin who confirms, or a rule."""
    if guarded := next(filter(hub.commands.guarded, entities), None):
        caller.require(Scope.ADMIN, f"{guarded.name} is guarded, so changing what it answers to")
