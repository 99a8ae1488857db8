"""What the companion can tell."""

from typing import Annotated

from adapters.indigo.automation_contents import key_of, parts_of
from adapters.indigo.companion import without_code
from adapters.indigo.object_types import AUTOMATIONS, DEVICE, FAMILIES, PAGE, VARIABLE, Raw
from adapters.indigo.operations.table import OPERATIONS, Plugin, Target, passed_on
from adapters.indigo.server_context import ServerState
from hub.access import Caller, Scope
from hub.arguments import about
from hub.errors import Rejected, look_up


@passed_on(Scope.READ)
def get_dependencies(server: ServerState, target: Target) -> None:
    """List what depends on an object, by Indigo's own reckoning, which overlooks scripts."""


@passed_on(Scope.READ, DEVICE)
def get_device_group(server: ServerState, target: Target) -> None:
    """List the devices that are one piece of hardware with this one."""


@OPERATIONS.add(Scope.READ)
async def get_automation(server: ServerState, caller: Caller, target: Target) -> Raw:
    """Show when a trigger, schedule or action group runs, its conditions and its steps."""
    server.find(target, *AUTOMATIONS)
    await server.automations.load()
    if (contents := server.automations.contents.get(target)) is None:
        raise Rejected("Indigo no longer lists it.")
    reads_code = server.settings.allow_code and caller.scope is Scope.ADMIN
    return server.redactor().reply(contents if reads_code else without_code(contents))


@OPERATIONS.add(Scope.READ)
async def find_references(server: ServerState, target: Target) -> Raw:
    """Find the automations and script files that watch, test, act on or mention an object."""
    raw, automations = server.find(target).raw, server.automations
    await automations.load()
    users = [
        {"kind": automations.contents[key]["kind"], "id": automations.contents[key]["id"], "role": role}
        for role, key in automations.users_of(target)
    ]
    scripts = await server.companion.call("scripts_mentioning", {"id": raw["id"], "name": raw["name"]})
    return server.redactor().reply({"automations": users, "scripts": scripts})


@OPERATIONS.add(Scope.READ)
async def get_control_page(server: ServerState, page: Annotated[str, about("Its name.")]) -> Raw:
    """Show a control page's layout."""
    ids = {str(obj.raw.get("name")): obj.raw["id"] for obj in server.visible(PAGE)}
    return await server.ask("get_control_page", id=look_up(ids, page, "control page"))


@passed_on(Scope.READ, DEVICE, VARIABLE)
def list_logged_states(server: ServerState, target: Target) -> None:
    """List the states that the SQL Logger keeps for a device. get_history reads them."""


@passed_on(Scope.READ)
def list_plugins(
    server: ServerState, with_update: Annotated[bool, about("Only those with an update.")] = False
) -> None:
    """List the plugins with their version, status and any update."""


@passed_on(Scope.READ)
def get_plugin(server: ServerState, plugin: Plugin) -> None:
    """Show a plugin's status and the actions that it declares."""


@passed_on(Scope.ADMIN, changes=False)
def get_plugin_settings(server: ServerState, plugin: Plugin) -> None:
    """Show a plugin's settings, with secrets blanked."""


@passed_on(Scope.READ)
def check_plugin(server: ServerState, plugin: Plugin) -> None:
    """Check that a plugin's Python, XML and plist files parse."""


@passed_on(Scope.READ)
def server_info(server: ServerState) -> None:
    """Show Indigo's version, folders, addresses, location, and today's sunrise and sunset."""


@passed_on(Scope.READ)
def system_health(server: ServerState) -> None:
    """Show the Mac's disk, memory, load and uptime, and any crashed plugins."""


@OPERATIONS.add(Scope.READ)
async def audit(server: ServerState) -> Raw:
    """Find dead references, leftovers and empty variables. get_overview covers device health."""
    found = await server.companion.call("audit", {})
    await server.automations.load()
    objects = server.mirror.objects
    found["automations_with_dead_references"] = [
        objects[key].reference | {"dead": dead}
        for key, contents in server.automations.contents.items()
        if key in objects
        and (dead := [part["id"] for _, part in parts_of(contents) if "kind" in part and key_of(part) not in objects])
    ]
    found["empty_variables"] = [each.reference for each in server.visible(VARIABLE) if not each.raw.get("value")]
    found["disabled"] = [
        each.reference for each in server.visible(*FAMILIES.values()) if each.raw.get("enabled") is False
    ]
    found["rejected_manifests"] = (await server.companion.call("provided_tools", {}))["rejected"]
    return server.redactor().reply({check: findings for check, findings in found.items() if findings})
