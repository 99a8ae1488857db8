"""The other plugins: their status, settings, actions and the tools that they provide by manifest."""

import ast
import json
import plistlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from . import PROTECTED_PLUGINS
from .call_registry import Host, call, preferences
from .jobs import Refusal, explain

_PARSERS: dict[str, Callable[[bytes], object]] = {
    "Info.plist": plistlib.loads,
    "Server Plugin/*.xml": ElementTree.fromstring,
    "Server Plugin/**/*.py": ast.parse,
}


def every_plugin(host: Host) -> list[Any]:
    return sorted(host.indigo.server.getPluginList(includeDisabled=True), key=lambda plugin: plugin.pluginId)


def _installed(host: Host, plugin_id: str) -> Any:
    plugin = host.indigo.server.getPlugin(plugin_id)
    if not plugin.isInstalled():
        raise Refusal(f"No plugin has the id '{plugin_id}'. list_plugins shows them.")
    return plugin


def _contents(plugin: Any) -> Path:
    return Path(plugin.pluginFolderPath) / "Contents"


def _declared(plugin: Any, file: str, tag: str) -> list[ElementTree.Element]:
    path = _contents(plugin) / "Server Plugin" / file
    return list(ElementTree.parse(path).iter(tag)) if path.is_file() else []


def status(plugin: Any) -> dict[str, Any]:
    state = "running" if plugin.isRunning() else "crashed" if plugin.isEnabled() else "disabled"
    update = {"update": plugin.latestCompatibleVers} if plugin.compatibleUpdateAvailable else {}
    named = {"plugin": plugin.pluginId, "name": plugin.pluginDisplayName, "version": plugin.pluginVersion}
    return named | {"status": state} | update


@call()
def list_plugins(host: Host, with_update: bool) -> Any:
    return {"plugins": [each for each in map(status, every_plugin(host)) if "update" in each or not with_update]}


@call()
def get_plugin(host: Host, plugin: str) -> Any:
    found = _installed(host, plugin)
    actions = [
        {
            "action": action.get("id"),
            "name": action.findtext("Name"),
            "needs_device": "deviceFilter" in action.attrib,
            "props": [
                field.get("id") for field in action.iter("Field") if field.get("type") not in ("label", "separator")
            ],
        }
        for action in _declared(found, "Actions.xml", "Action")
        if action.find("CallbackMethod") is not None
    ]
    return status(found) | {"actions": actions}


@call()
def get_plugin_settings(host: Host, plugin: str) -> Any:
    fields = _declared(_installed(host, plugin), "PluginConfig.xml", "Field")
    secure = {field.get("id") for field in fields if field.get("secure") == "true"}
    # Keys are also kept as lists of numbers. The hub then blanks by name as well.
    settings = preferences(host, plugin)
    secret = [name for name, value in settings.items() if name in secure or isinstance(value, list | dict)]
    return {"settings": settings | dict.fromkeys(secret, "[secret]")}


@call()
def check_plugin(host: Host, plugin: str) -> Any:
    contents, problems = _contents(_installed(host, plugin)), []
    for pattern, parse in _PARSERS.items():
        paths = sorted(contents.glob(pattern))
        if not paths and not pattern.endswith(".xml"):
            problems.append(f"{pattern}: missing")
        for path in paths:
            try:
                parse(path.read_bytes())
            except Exception as error:  # Each parser has errors of its own.
                problems.append(f"{path.relative_to(contents)}: {explain(error)}")
    return {"problems": problems}


@call("allowCode")
def reinstall_plugin_packages(host: Host, plugin: str) -> Any:
    markers = list(_contents(_installed(host, plugin)).glob("Packages/*-pip-install-log-success.txt"))
    if not markers:
        raise Refusal("Indigo has installed no packages for that plugin, or will do so at its next start anyway.")
    for marker in markers:
        marker.unlink()
    return {"note": "Indigo installs them again when the plugin next starts. Use restart_plugin."}


def _manifest_tools(plugin: Any) -> tuple[str, list[dict[str, Any]]]:
    """Return the prefix and the tools of a provider manifest, version 1. One fault rejects the whole."""
    manifest = json.loads((_contents(plugin) / "Resources" / "mcp-manifest.json").read_bytes())
    fallback = re.sub(r"[^a-z0-9]+", "_", plugin.pluginId.rpartition(".")[2].lower()).lstrip("_0123456789").rstrip("_")
    prefix = manifest.get("tool_prefix") or fallback[:32] or "plugin"
    tools = [
        {
            "plugin": plugin.pluginId,
            "tool": tool["name"],
            "name": f"{prefix}_{tool['name']}",
            "description": tool["description"].strip(),
            "schema": tool["inputSchema"],
            "write": tool.get("write") is not False,
            "timeout": min(120, max(5, int(tool.get("timeout_seconds", 30)))),
            "action": tool.get("action_id") or manifest.get("invoke_action_id") or "mcp_tool_invoke",
        }
        for tool in manifest["tools"]
    ]
    rules = {
        "its version is not 1": manifest["manifest_version"] == 1,
        "it names another plugin": manifest["provider"]["plugin_id"] == plugin.pluginId,
        "its prefix is malformed": re.fullmatch(r"[a-z][a-z0-9_]{0,31}", prefix),
        "it has no tools, or two of one name": 0 < len(tools) == len({tool["tool"] for tool in tools}),
        "a tool's name is malformed": all(re.fullmatch(r"[a-z][a-z0-9_]{0,40}", tool["tool"]) for tool in tools),
        "a tool lacks its help or schema": all(
            tool["description"] and tool["schema"]["type"] == "object" for tool in tools
        ),
    }
    if broken := next((fault for fault, holds in rules.items() if not holds), None):
        raise ValueError(broken)
    return prefix, tools


@call()
def provided_tools(host: Host) -> Any:
    by_prefix: dict[str, list[dict[str, Any]]] = {}
    rejected = {}
    for plugin in every_plugin(host):
        try:
            prefix, tools = _manifest_tools(plugin)
        except FileNotFoundError:
            continue
        except (OSError, AttributeError, LookupError, TypeError, ValueError) as error:
            rejected[plugin.pluginId] = explain(error)
            continue
        if by_prefix.setdefault(prefix, tools) is not tools:
            rejected[plugin.pluginId] = f"another plugin has the prefix {prefix}"
    return {"tools": [tool for tools in by_prefix.values() for tool in tools], "rejected": rejected}


@call()
def use_provided_tool(host: Host, plugin: str, tool: str, write: bool, given: dict[str, Any]) -> Any:
    provider = _installed(host, plugin)
    declared = next((each for each in _manifest_tools(provider)[1] if each["tool"] == tool), None)
    if declared is None or declared["write"] != write or plugin in PROTECTED_PLUGINS:
        raise Refusal("That plugin has changed its tools. List the operations again in a minute.")
    if not provider.isRunning():
        raise Refusal(f"The plugin {provider.pluginDisplayName} is not running.")
    props = {"tool": tool, "arguments": json.dumps(given)}
    answer = provider.executeAction(declared["action"], props=props, waitUntilDone=True)
    try:
        reply = json.loads(answer)
        if reply["status"] == "ok":
            return {"result": reply.get("result")}
        raise Refusal(f"{provider.pluginDisplayName} refused it: {reply['error']['message']}")
    except (LookupError, TypeError, ValueError):
        raise Refusal(f"{provider.pluginDisplayName} was called, but its answer is malformed.") from None
