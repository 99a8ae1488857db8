"""The tools that save groups, scenes and sequences, and that apply looks."""

from typing import Annotated

from pydantic import AfterValidator

from bridge.tools.commands import Preview, Targets
from hub.access import Caller, Scope
from hub.arguments import about
from hub.commands.requested_changes import Transition
from hub.core import Hub
from hub.operations import Operations, Reply
from hub.scenes.light_looks import TEMPLATES, look_orders
from hub.scenes.models import Repeat
from hub.scenes.steps import Step, TimedStep
from hub.times import Seconds

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()

Name = Annotated[str, about("", max_length=100, pattern=r"\S"), AfterValidator(lambda name: " ".join(name.split()))]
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
    return await hub.scene_editor.save_group(caller, name, members, add, remove, description)


@TOOLS.add(Scope.WRITE)
async def save_scene(
    hub: Hub,
    caller: Caller,
    name: Name,
    steps: Annotated[list[Step] | None, about("Each with targets, area or kind, and state or action.")] = None,
    capture_targets: Annotated[tuple[str, ...], about("Keep these as they are now.")] = (),
    area: Annotated[Name | None, about("Where it is listed.")] = None,
    description: Description = None,
) -> Reply:
    """Create or replace a scene across platforms. Nothing moves until run_action activates it."""
    return await hub.scene_editor.save_scene(caller, name, steps or (), capture_targets, area, description)


@TOOLS.add(Scope.WRITE)
async def save_sequence(
    hub: Hub,
    caller: Caller,
    name: Name,
    steps: Annotated[
        list[TimedStep] | None,
        about("As in save_scene, plus `at` ('0:32.5', '32s', or 'go' to wait for action next) or `hold` ('2s')."),
    ] = None,
    repeat: Repeat | None = None,
    description: Description = None,
) -> Reply:
    """Create or change a cue list or chase, for run_action. A step stops the functions started before, unless `add`."""
    return await hub.scene_editor.save_sequence(caller, name, steps, repeat, description)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def apply_look(
    hub: Hub,
    caller: Caller,
    template: Annotated[str | None, about(", ".join(TEMPLATES) + ".")] = None,
    targets: Targets = (),
    area: str | None = None,
    controller: str | None = None,
    exclude: tuple[str, ...] = (),
    where: str | None = None,
    palette: Annotated[dict[str, str] | None, about("Or a colour or kelvin by target: {'Stage': 'red'}.")] = None,
    transition: Transition | None = None,
    duration: Seconds | None = None,
    preview: Preview = False,
) -> Reply:
    """Put a built-in look or a palette on lights. Each light does what it can of it."""
    narrowing = {"area": area, "controller": controller, "exclude": exclude, "where": where}
    looks = look_orders(template, palette or {}, targets, transition=transition, duration=duration, **narrowing)
    return await hub.commands.command(caller, looks, "apply_look", together=True, preview=preview)


@OPERATIONS.add(Scope.READ)
async def list_templates(hub: Hub) -> Reply:
    """The built-in looks of apply_look, with the states that each deals out over the lights."""
    return {"templates": TEMPLATES}


@OPERATIONS.add(Scope.READ)
async def describe_saved(hub: Hub, caller: Caller, target: str) -> Reply:
    """The members of a group, the states of a scene or the cues of a sequence that the hub keeps."""
    return hub.scene_editor.describe(caller, target)


@OPERATIONS.add(Scope.WRITE)
async def rename_saved(hub: Hub, caller: Caller, target: str, name: Name, area: Name | None = None) -> Reply:
    """Rename a group, a scene or a sequence that the hub keeps, or put it in an area. Its id stays."""
    return await hub.scene_editor.rename(caller, target, name, area)


@OPERATIONS.add(Scope.WRITE)
async def duplicate_saved(hub: Hub, caller: Caller, target: str, name: Name) -> Reply:
    """Copy a group, a scene or a sequence that the hub keeps, under a new name."""
    return await hub.scene_editor.duplicate(caller, target, name)


@OPERATIONS.add(Scope.WRITE)
async def delete_saved(hub: Hub, caller: Caller, target: str) -> Reply:
    """Delete a group, a scene or a sequence that the hub keeps. The reply holds what it was."""
    return {"deleted": await hub.scene_editor.delete(caller, target)}
