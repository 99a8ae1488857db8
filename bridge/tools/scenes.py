"""The tools that save groups, scenes and sequences, and that apply looks."""

import secrets
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from msgspec.structs import replace

from bridge.tools.commands import Preview, Targets
from hub.access import Caller, Scope
from hub.arguments import about
from hub.colors import WHITES
from hub.commands.orders import Look, Transition
from hub.core import Hub
from hub.entities.selection import Selector
from hub.errors import Refused, look_up
from hub.fields import COLOR
from hub.intents import capture
from hub.model import OWN, Entity, Intent, Kind, Move, State
from hub.operations import Operations, Reply
from hub.scenes.looks import TEMPLATES
from hub.scenes.saved import AnySaved, Group, Repeat, Scene, Sequence
from hub.scenes.steps import Step, TimedStep, check_pace, to_cues
from hub.text import fold
from hub.times import Seconds
from hub.values import read_value

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()
S = TypeVar("S", Group, Scene, Sequence)

Name = Annotated[str, about("", max_length=100, pattern=r"\S")]
Description = Annotated[str | None, about("", max_length=1000)]


@TOOLS.add(Scope.WRITE)
async def save_group(
    hub: Hub,
    caller: Caller,
    name: Name,
    members: Annotated[tuple[str, ...], about("Targets; replaces the members.")] = (),
    add: tuple[str, ...] = (),
    remove: tuple[str, ...] = (),
    description: Description = None,
) -> Reply:
    """Create or change a group of devices from any platforms. Set it like any entity."""
    key, group = _open(hub, caller, Group, name, description)
    gone = [target for target in remove if target in group.members]
    leaving = {*gone, *_ids(hub, caller, [target for target in remove if target not in gone])}
    staying = dict.fromkeys([*(_ids(hub, caller, members) or group.members), *_ids(hub, caller, add)])
    group = replace(group, members=tuple(member for member in staying if member not in leaving))
    if guarded := next(filter(hub.commands.guarded, filter(None, map(hub.registry.entities.get, group.members))), None):
        caller.require(Scope.ADMIN, f"A group with {guarded.name} in it, which is guarded,")
    if not group.members:
        raise Refused("A group needs at least one member. To remove the group, use the operation delete_saved.")
    return await _save(hub, caller, key, group)


@TOOLS.add(Scope.WRITE)
async def save_scene(
    hub: Hub,
    caller: Caller,
    name: Name,
    steps: Annotated[list[Step] | None, about("Each with targets, area or kind, and state or action.")] = None,
    capture_targets: Annotated[tuple[str, ...], about("Keep these as they are now.")] = (),
    description: Description = None,
) -> Reply:
    """Create or replace a scene across platforms. Nothing moves until run_action activates it."""
    key, scene = _open(hub, caller, Scene, name, description)
    captured = [Move(each.id, _as_it_is(each)) for each in _leaves(hub, _ids(hub, caller, capture_targets))]
    moves = [move for move in captured if move.intent] + [
        move for step in steps or () for move in hub.commands.resolve(caller, step)
    ]
    if moves:
        scene = replace(scene, moves=tuple(moves))
    elif capture_targets or not scene.moves:
        raise Refused("Give `steps`, or `capture_targets` that can be set and whose state is known.")
    hub.commands.check(caller, scene.moves)
    left_out = [move.entity_id for move in captured if not move.intent]
    return await _save(hub, caller, key, scene) | ({"left_out": left_out[:50]} if left_out else {})


@TOOLS.add(Scope.WRITE)
async def save_sequence(
    hub: Hub,
    caller: Caller,
    name: Name,
    steps: Annotated[
        list[TimedStep] | None,
        about("As in save_scene, plus `at` ('0:32.500', '32s', or ms) for a cue list or `hold` ('2s') for a chase."),
    ] = None,
    repeat: Repeat | None = None,
    description: Description = None,
) -> Reply:
    """Create or change a cue list or a chase. run_action activates and stops it; get_entity shows the elapsed time."""
    key, sequence = _open(hub, caller, Sequence, name, description)
    sequence = replace(sequence, repeat=repeat or sequence.repeat)
    if steps:
        cues, length = to_cues(steps, lambda step: hub.commands.resolve(caller, step))
        sequence = replace(sequence, cues=cues, length=length)
    if not sequence.cues:
        raise Refused("A sequence needs `steps`.")
    check_pace(sequence)
    hub.commands.check(caller, sequence.all_moves)
    return await _save(hub, caller, key, sequence)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def apply_look(
    hub: Hub,
    caller: Caller,
    template: Annotated[str | None, about(", ".join(TEMPLATES) + ".")] = None,
    targets: Targets = (),
    area: str | None = None,
    palette: Annotated[dict[str, str] | None, about("Or a colour or kelvin by target: {'Stage': 'red'}.")] = None,
    transition: Transition | None = None,
    duration: Seconds | None = None,
    preview: Preview = False,
) -> Reply:
    """Put a built-in look or a palette on lights. Each light does what it can of it."""
    if bool(template) == bool(palette) or (palette and targets):
        raise Refused("Give either a `template` with `targets` or an `area`, or a `palette`.")
    common: dict[str, Any] = {"area": area, "transition": transition, "duration": duration}
    looks = [Look(targets=(target,), states=(_hue(given),), **common) for target, given in (palette or {}).items()]
    if template:
        looks = [Look(targets=targets, states=look_up(TEMPLATES, fold(template), "template"), **common)]
    return await hub.commands.command(caller, looks, "apply_look", together=True, preview=preview)


@OPERATIONS.add(Scope.READ)
async def list_templates(hub: Hub) -> Reply:
    """The built-in looks of apply_look, with the states that each deals out over the lights."""
    return {"templates": TEMPLATES}


@OPERATIONS.add(Scope.READ)
async def describe_saved(hub: Hub, caller: Caller, target: str) -> Reply:
    """The members of a group, the states of a scene or the cues of a sequence that the hub keeps."""
    entity, item = _find(hub, caller, target)
    reply = entity.brief() | {"description": item.description, **hub.scenes.details(entity.device.key)}
    if isinstance(item, Sequence):
        return reply | {"cues": [{"at": cue.at, "moves": _described(hub, caller, cue.moves)} for cue in item.cues]}
    if isinstance(item, Scene):
        return reply | {"moves": _described(hub, caller, item.moves)}
    return reply | {"members": _described(hub, caller, map(Move, item.members))}


@OPERATIONS.add(Scope.WRITE)
async def rename_saved(hub: Hub, caller: Caller, target: str, name: Name, area: str | None = None) -> Reply:
    """Rename a group, a scene or a sequence that the hub keeps, or put it in an area. Its id stays."""
    entity, item = _own(hub, caller, target)
    return await _save(hub, caller, entity.device.key, replace(item, name=name.strip(), area=area or item.area))


@OPERATIONS.add(Scope.WRITE)
async def duplicate_saved(hub: Hub, caller: Caller, target: str, name: Name) -> Reply:
    """Copy a group, a scene or a sequence that the hub keeps, under a new name."""
    _, item = _own(hub, caller, target)
    hub.commands.check(caller, item.all_moves)
    return await _save(hub, caller, _new_key(item.kind), replace(item, name=name.strip()))


@OPERATIONS.add(Scope.WRITE)
async def delete_saved(hub: Hub, caller: Caller, target: str) -> Reply:
    """Delete a group, a scene or a sequence that the hub keeps. The reply holds what it was."""
    entity, item = _own(hub, caller, target)
    was = await describe_saved(hub, caller, entity.id)
    if users := [other.name for other in hub.scenes.saved.values() if entity.id in other.member_ids]:
        raise Refused(f"{item.name} is used by {', '.join(users[:10])}. Change or delete that first.")
    await hub.scenes.delete(entity.device.key)
    return {"deleted": was}


def _find(hub: Hub, caller: Caller, target: str) -> tuple[Entity, AnySaved]:
    entity = hub.selection.one(caller, target, OWN)
    return entity, hub.scenes.saved[entity.device.key]


def _own(hub: Hub, caller: Caller, target: str) -> tuple[Entity, AnySaved]:
    """Find one that this caller may change."""
    caller.require_whole_house("Saving groups, scenes and sequences")
    entity, item = _find(hub, caller, target)
    if hub.commands.guarded(entity):
        caller.require(Scope.ADMIN, f"Changing {entity.name}, which is guarded,")
    return entity, item


def _open(hub: Hub, caller: Caller, shape: type[S], name: str, description: str | None) -> tuple[str, S]:
    """Return the one of this name or id to change, or a new one."""
    caller.require_whole_house("Saving groups, scenes and sequences")
    key, item = _new_key(shape.kind), shape(name=name.strip())
    for entity in filter(caller.sees, hub.registry.of(OWN)):
        if fold(name) in (entity.id, fold(entity.name)) and isinstance(old := _own(hub, caller, entity.id)[1], shape):
            key, item = entity.device.key, old
    return key, replace(item, description=description or item.description)


async def _save(hub: Hub, caller: Caller, key: str, item: AnySaved) -> Reply:
    own = hub.registry.entities.get(f"{OWN}.{key}")
    if not own or fold(own.name) != fold(item.name):  # An unchanged name stays, even if a device has since taken it.
        hub.search.check_free(item.name, caller.sees, own)
    entity = await hub.scenes.save(key, item)
    return entity.brief() | {"members": len(_described(hub, caller, map(Move, item.member_ids)))}


def _leaves(hub: Hub, entity_ids: Iterable[str]) -> list[Entity]:
    entities = map(hub.registry.entities.get, hub.scenes.within(entity_ids, Group))
    return [entity for entity in entities if entity and entity.kind is not Kind.GROUP]


def _ids(hub: Hub, caller: Caller, targets: Iterable[str]) -> list[str]:
    return [each.id for target in targets for each in hub.commands.select(caller, Selector(targets=(target,)))]


def _as_it_is(entity: Entity) -> Intent | None:
    return capture(entity, entity.state) if entity.available else None


def _hue(given: str) -> State:
    kelvin = given.strip().upper().removesuffix("K").strip()
    if kelvin.isdecimal() and len(kelvin) in (4, 5):
        return {"kelvin": int(kelvin)}
    try:
        return {"color": given if fold(given) in WHITES else read_value(COLOR, given, None)}
    except ValueError as error:
        raise Refused(f"A palette {error}.") from None


def _new_key(kind: Kind) -> str:
    return f"{kind}-{secrets.token_hex(4)}"


def _described(hub: Hub, caller: Caller, moves: Iterable[Move]) -> list[dict[str, Any]]:
    found = ((move, hub.registry.everything.get(move.entity_id)) for move in moves)
    return [
        {"id": move.entity_id, "name": entity.name if entity else None} | ({"does": move.intent} if move.intent else {})
        for move, entity in found
        if (caller.sees(entity) if entity else not caller.limited)
    ]
