"""What the companion changes: objects, folders, and the hardware commands that Indigo's API lacks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from adapters.indigo.incoming_redaction import is_secret
from adapters.indigo.object_details import ZWAVE
from adapters.indigo.object_types import DEVICE, SCHEDULE, TRIGGER, Raw
from adapters.indigo.operations.table import (
    OPERATIONS,
    Folder,
    FolderKind,
    Name,
    Plugin,
    Target,
    anything,
    family_called,
    passed_on,
    the_target,
)
from adapters.indigo.server_context import ServerState
from hub.access import Scope
from hub.arguments import about
from hub.errors import Refused
from hub.model import Move
from hub.text import fold
from hub.writes import Reach

StateChange = Literal[
    "becomes_true", "becomes_false", "becomes_equal", "becomes_not_equal", "becomes_greater_than", "becomes_less_than",
    "changes",
]  # fmt: skip


def _keep_secret_name(server: ServerState, target: str, name: str | None) -> None:
    if name and server.find(target).secret and not is_secret(name):
        raise Refused("That variable holds a secret, and only its name says so. Keep a word such as 'secret' in it.")


def _pending(server: ServerState, arguments: Mapping[str, Any]) -> Reach:
    """What is cancelled may be the locking of a door."""
    return (the_target if arguments["target"] else anything)(server, arguments)


def _relabelled(server: ServerState, arguments: Mapping[str, Any]) -> Reach:
    """Confirmations and scripts go by a lock's name, and tokens and rules by its area."""
    return Reach((Move(server.link.entity_id(arguments["target"])),), certain=False)


@passed_on(Scope.WRITE, secrets=("value",))
def create_variable(server: ServerState, name: Name, value: str = "", folder: Folder = None) -> None:
    """Create a variable."""


@passed_on(Scope.ADMIN, reach=anything)
def create_device(
    server: ServerState,
    name: Name,
    plugin: Plugin,
    device_type: Annotated[str, about("The plugin's deviceTypeId.")],
    props: dict[str, Any] | None = None,
    folder: Folder = None,
) -> None:
    """Create a plugin's device."""


@passed_on(Scope.WRITE)
def create_automation(
    server: ServerState, kind: Literal["action_group", "schedule"], name: Name, folder: Folder = None
) -> None:
    """Create an empty action group or schedule. Only Indigo's own window can give it steps."""


@passed_on(Scope.WRITE, reach=_relabelled)
def edit(server: ServerState, target: Target, name: Name | None = None, description: str | None = None) -> None:
    """Rename a device, variable or automation in Indigo, or change its notes."""
    if not (name or description):
        raise Refused("Give a `name`, a `description` or both.")
    _keep_secret_name(server, target, name)


# A copy has none of the owner's marks, and that of a trigger or schedule starts working at once.
@passed_on(Scope.WRITE, reach=the_target)
def duplicate(server: ServerState, target: Target, name: Name) -> None:
    """Copy a device, variable or automation under a new name."""
    _keep_secret_name(server, target, name)


@OPERATIONS.add(Scope.WRITE, reach=the_target)
async def retarget_trigger(
    server: ServerState,
    target: Target,
    device: Annotated[str | None, about("The id of the device to watch.")] = None,
    state: Annotated[str | None, about("Indigo's name for the state, such as onOffState.")] = None,
    change: StateChange | None = None,
    value: str | None = None,
) -> Raw:
    """Change which device state a trigger watches."""
    server.find(target, TRIGGER)
    if not (device or state or change or value):
        raise Refused("Give a `device`, a `state`, a `change` or a `value`.")
    watched = next((obj for obj in server.visible(DEVICE) if server.link.entity_id(obj.key) == device), None)
    if device and not watched:
        raise Refused(f"{server.link.name} has no device with the id '{device[:100]}'. find_entities gives ids.")
    changes = {"device": watched and watched.raw["id"], "state": state, "change": change, "value": value}
    return await server.ask("retarget_trigger", target=target, **changes)


@passed_on(Scope.WRITE, reach=_relabelled)
def move_to_folder(server: ServerState, target: Target, folder: Folder = None) -> None:
    """Move a device, variable or automation to a folder."""


@passed_on(Scope.ADMIN, switch="allow_deletes")
def delete(server: ServerState, target: Target) -> None:
    """Delete a device, variable or automation. find_references shows what would miss it."""


@passed_on(Scope.WRITE)
def create_folder(server: ServerState, kind: FolderKind, name: Name) -> None:
    """Create a folder."""


@passed_on(Scope.WRITE)
def rename_folder(server: ServerState, kind: FolderKind, folder: Name, name: Name) -> None:
    """Rename a folder. A folder of devices is an area."""


@passed_on(Scope.ADMIN, switch="allow_deletes")
def delete_folder(server: ServerState, kind: FolderKind, folder: Name, with_contents: bool = False) -> None:
    """Delete a folder, which has to be empty unless `with_contents` is set."""
    family = family_called(kind)
    # The folders of triggers and schedules are not known here, so any hidden one may be inside.
    places = {
        fold(server.mirror.folder_of(family, obj.raw).get("name", "") if family.basic else folder)
        for obj in set(server.mirror.of(family)).difference(server.visible(family))
    }
    if with_contents and fold(folder) in places:
        raise Refused("That folder may hold more than is shown here. Delete it in Indigo.")


@passed_on(Scope.WRITE, DEVICE)
def beep(server: ServerState, target: Target) -> None:
    """Make a device beep, to find it."""


@passed_on(Scope.WRITE, DEVICE)
def ping(server: ServerState, target: Target) -> None:
    """Measure the round trip to a Z-Wave or Insteon device."""


@passed_on(Scope.ADMIN, DEVICE, warning="the energy total cannot be put back")
def reset_energy(server: ServerState, target: Target) -> None:
    """Set a device's energy total to zero."""


@passed_on(Scope.ADMIN, reach=anything, warning="it reaches every native device, hidden ones too")
def broadcast(server: ServerState, command: Literal["all_off", "lights_on", "lights_off"]) -> None:
    """Send Indigo's native all-off or all-lights command. Plugin devices ignore it; set_state reaches them all."""


@passed_on(Scope.WRITE, TRIGGER, SCHEDULE, reach=the_target)
def run_unconditionally(server: ServerState, target: Target) -> None:
    """Run a trigger or schedule now, skipping its conditions."""


@passed_on(Scope.ADMIN, DEVICE, TRIGGER, SCHEDULE, reach=_pending)
def remove_delayed_actions(
    server: ServerState, target: Annotated[str | None, about("Leave out for all.")] = None
) -> None:
    """Cancel the delayed actions that Indigo holds for a device, trigger or schedule."""


@passed_on(Scope.WRITE, reach=anything)
def fire_event(server: ServerState, name: Name, data: dict[str, Any] | None = None) -> None:
    """Fire the Indigo triggers of the type Lintel Event that listen for this name."""


def _node(server: ServerState, target: str) -> int:
    raw = server.find(target, DEVICE).raw
    if raw.get("protocol") != ZWAVE:
        raise Refused(f"{server.link.entity_id(target)} is no Z-Wave device.")
    return int(raw["address"])


@passed_on(Scope.ADMIN, reach=the_target)
def set_zwave_parameter(
    server: ServerState,
    target: Target,
    parameter: Annotated[int, about("", ge=0, le=255)],
    size: Annotated[int, about("1, 2 or 4 bytes.")],
    value: int,
) -> None:
    """Set a configuration parameter of a Z-Wave device."""
    _node(server, target)


@OPERATIONS.add(Scope.ADMIN, warning="it changes the Z-Wave network")
async def zwave_network(
    server: ServerState,
    task: Literal["optimize", "stop_optimizing", "include", "include_securely", "exclude", "stop_pairing"],
    target: Annotated[str | None, about("Optimize only this device's node.")] = None,
) -> Raw:
    """Heal the Z-Wave mesh, or add or remove a node."""
    if target and task != "optimize":
        raise Refused("Only `optimize` takes a target. Pairing acts on the device whose button is pressed.")
    return await server.ask("zwave_network", task=task, node=_node(server, target) if target else None)
