"""Operations that edit QLC+'s own scenes and chasers."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal
from xml.etree.ElementTree import Element

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from adapters.qlc.files import function_xml
from adapters.qlc.files.workspace import Function
from adapters.qlc.files.xml import tidy_name
from adapters.qlc.fixtures.channel_levels import Values
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.lights import Light
from adapters.qlc.operations.context import Context
from adapters.qlc.operations.queries import FunctionName, relations
from adapters.qlc.operations.raw_channels import Dmx, address_in
from adapters.qlc.operations.workspace_reload import WARNING, edit_workspace, reload_reach
from hub.arguments import about
from hub.errors import Refused
from hub.intent_normalising import settle, translate
from hub.model import Intent
from hub.operations import Operations, Reply
from hub.text import fold
from hub.times import Seconds
from hub.writes import Reach

OPERATIONS = Operations[Context]()
Check = Callable[[Context, Mapping[str, Any]], object]


def _fit_for_xml(given: str) -> str:
    if not (name := tidy_name(given)) or re.search("[\0-\x1f\ud800-\udfff\ufffe\uffff]", name):
        raise ValueError("it must not be blank, or hold control characters")
    return name


Name = Annotated[str, about("", max_length=200), AfterValidator(_fit_for_xml)]
Folder = Annotated[Name | None, about("A path such as 'Shows/Winter'.")]
Time = Annotated[Seconds, about("Seconds, or a form such as '500ms'.", le=86_400)]
RunOrder = Literal["loop", "single_shot", "ping_pong", "random"]
Direction = Literal["forward", "backward"]


class ChaserStep(BaseModel):
    """A function, with times of its own if they differ from the chaser's."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)
    function: str
    fade_in: Time | None = None
    hold: Time | None = None
    fade_out: Time | None = None


Steps = Annotated[
    list[Annotated[ChaserStep, BeforeValidator(lambda step: step if isinstance(step, dict) else {"function": step})]],
    about("Functions by name or id; or tables of `function`, `fade_in`, `hold` and `fade_out`.", min_length=1),
]


def _edits(check: Check | None = None, copy: bool = False, switch: str | None = None) -> Callable[[Any], Any]:
    """Register an edit. `check` refuses bad arguments before anyone is asked to confirm them."""

    def reach(context: Context, given: Mapping[str, Any]) -> Reach:
        found = reload_reach(context)
        function = context.function(given["target"]) if "target" in given else None
        if name := given.get("name"):
            others = (each for each in context.rig.functions.values() if each != function or copy)
            if any(fold(each.name) == fold(name) and context.affected.shown(each.key) for each in others):
                raise Refused(f"There is already a function called '{name}'. Choose another name.")
        if check:
            check(context, given)
        return found

    return OPERATIONS.add(warning=WARNING, reach=reach, switch=switch)


def _patched(context: Context, reference: str) -> Unit:
    if (unit := context.unit(reference)).fixture.id is None:
        raise Refused(f"{unit.device.name} is declared in the config only, and a scene needs it patched in QLC+.")
    return unit


def _scene_values(
    context: Context, states: Mapping[str, Mapping[str, Any]], channels: Mapping[str, Mapping[str, int]]
) -> Values:
    values: dict[int, int] = {}
    for reference, asked in states.items():
        unit = _patched(context, reference)
        if not (unit.driver and (entity := context.link.entity(unit.device.key))):
            raise Refused(f"{unit.device.name} has no state to set. Give its values under `channels`.")
        if not (wanted := settle(entity, translate(entity, Intent(asked)), {}).state):
            raise Refused(f"The state of {unit.device.name} is empty. Give one, or leave the fixture out.")
        state = unit.nearest({"on": True, **wanted} if "strobe" in wanted else wanted)
        # Worked out from darkness, so that the scene does not depend on what is lit now.
        values |= unit.write(state, defaultdict(int, values), None)[0]
    for reference, given in channels.items():
        values |= {address_in(_patched(context, reference), name): value for name, value in given.items()}
    if not values:
        raise Refused("A scene needs `states` or `channels`.")
    return values


async def _add_scene(context: Context, scene: Element, values: Values) -> Reply:
    by_fixture = {
        id: {at - fixture.span.start: values[at] for at in fixture.span if at in values}
        for id, fixture in context.rig.fixtures.items()
    }
    function_xml.set_values(scene, {id: channels for id, channels in by_fixture.items() if channels})
    return await edit_workspace(context, lambda root: function_xml.add_function(root, scene))


@_edits(lambda context, given: _scene_values(context, given["states"] or {}, given["channels"] or {}))
async def create_scene(
    context: Context,
    name: Name,
    states: Annotated[dict[str, dict[str, Any]] | None, about('By fixture: {"Wash": {"color": "red"}}.')] = None,
    channels: Annotated[dict[str, dict[str, Dmx]] | None, about('Raw, by fixture: {"Spot": {"Pan": 128}}.')] = None,
    folder: Folder = None,
    fade_in: Time = 0,
    fade_out: Time = 0,
) -> Reply:
    """Save a scene in QLC+'s own workspace, from states or raw channel values."""
    values = _scene_values(context, states or {}, channels or {})
    return await _add_scene(context, function_xml.new_function("Scene", name, folder, fade_in, fade_out), values)


def _captured(context: Context, fixtures: Sequence[str] | None) -> Values:
    lights = (unit for unit in context.shown_units() if isinstance(unit.driver, Light) and unit.fixture.id is not None)
    units, rig = [_patched(context, each) for each in fixtures] if fixtures else list(lights), context.rig
    if not units:
        raise Refused("There are no lights to capture. Name the `fixtures`.")
    own = (at for unit in units for at in unit.fixture.span if unit in rig.units_at[at])
    return {address: context.session.desk.values[address] for address in own}


@_edits(lambda context, given: _captured(context, given["fixtures"]))
async def capture_scene(
    context: Context,
    name: Name,
    fixtures: Annotated[list[str] | None, about("Default: every light, and no smoke or laser.")] = None,
    folder: Folder = None,
    fade_in: Time = 0,
    fade_out: Time = 0,
) -> Reply:
    """Save the present channel values, position included, as a scene in QLC+'s own workspace."""
    await context.session.desk.send({})
    scene = function_xml.new_function("Scene", name, folder, fade_in, fade_out)
    return await _add_scene(context, scene, _captured(context, fixtures))


def _timed(context: Context, given: Mapping[str, Any]) -> list[function_xml.TimedStep]:
    steps, rig = [], context.rig
    chaser = _chaser(context, given["target"]) if given.get("target") else None
    for step in given["steps"] or ():
        function = context.function(step.function)
        if chaser and chaser.id in {function.id, *rig.outputs_of(function).functions}:
            raise Refused(f"{chaser.name} would contain itself, through {function.name}.")
        times = {**given, **step.model_dump(exclude_none=True)}
        steps.append(function_xml.TimedStep(function.id, times["fade_in"], times["hold"], times["fade_out"]))
    return steps


def _chaser(context: Context, target: str) -> Function:
    if (function := context.function(target)).type != "Chaser" or function.drives:
        raise Refused(f"{function.name} is no chaser.")
    return function


@_edits(_timed)
async def create_chaser(
    context: Context,
    name: Name,
    steps: Steps,
    hold: Time = 1,
    fade_in: Time = 0,
    fade_out: Time = 0,
    run_order: RunOrder = "loop",
    direction: Direction = "forward",
    folder: Folder = None,
) -> Reply:
    """Save a chaser in QLC+'s own workspace. The times apply to each step that gives none."""
    chaser = function_xml.new_function("Chaser", name, folder)
    function_xml.set_order(chaser, run_order, direction)
    times = {"fade_in": fade_in, "hold": hold, "fade_out": fade_out}
    function_xml.set_steps(chaser, _timed(context, {"steps": steps, **times}))
    return await edit_workspace(context, lambda root: function_xml.add_function(root, chaser))


async def _change(context: Context, target: str, change: Callable[[Element], object]) -> Reply:
    id = context.function(target).id

    def edit(root: Element) -> int:
        change(function_xml.find_function(root, id))
        return id

    return await edit_workspace(context, edit)


def _check_update(context: Context, given: Mapping[str, Any]) -> None:
    if not (_timed(context, given) or given["run_order"] or given["direction"]):
        raise Refused("Give `steps`, `run_order` or `direction`. Times apply to the `steps` that are given.")


@_edits(_check_update)
async def update_chaser(
    context: Context,
    target: FunctionName,
    steps: Steps | None = None,
    hold: Time = 1,
    fade_in: Time = 0,
    fade_out: Time = 0,
    run_order: RunOrder | None = None,
    direction: Direction | None = None,
) -> Reply:
    """Replace a chaser's steps with their timing, or change its run order or direction."""
    timed = _timed(context, {"target": target, "steps": steps, "fade_in": fade_in, "hold": hold, "fade_out": fade_out})

    def change(chaser: Element) -> None:
        function_xml.set_order(chaser, run_order, direction)
        if timed:
            function_xml.set_steps(chaser, timed)

    return await _change(context, target, change)


@_edits()
async def rename_function(context: Context, target: FunctionName, name: Name) -> Reply:
    """Rename a scene, a chaser or another function in QLC+."""
    return await _change(context, target, lambda element: element.set("Name", name))


@_edits()
async def move_function(context: Context, target: FunctionName, folder: Folder = None) -> Reply:
    """Move a function to a folder of QLC+'s function manager; with no folder, to the top."""
    return await _change(context, target, lambda element: function_xml.set_folder(element, folder))


@_edits(copy=True)
async def duplicate_function(context: Context, target: FunctionName, name: Name) -> Reply:
    """Copy a function under a new name."""
    id = context.function(target).id
    return await edit_workspace(context, lambda root: function_xml.copy_function(root, id, name))


def _check_unused(context: Context, given: Mapping[str, Any]) -> None:
    if users := relations(context.rig, given["target"])["started_by"]:
        named = ", ".join(str(each["name"]) for each in context.brief(users)) or "another part of the workspace"
        raise Refused(f"{context.function(given['target']).name} is used by {named}. Take it out of there first.")


@_edits(_check_unused, switch="allow_deletes")
async def delete_function(context: Context, target: FunctionName) -> Reply:
    """Delete a function that no chaser, collection, show or widget uses."""
    id = context.function(target).id
    return context.brief([target])[0] | await edit_workspace(
        context, lambda root: function_xml.remove_function(root, id)
    )
