"""The Mac under a simulated server: its folders, its plugins, and the real companion among them."""

import asyncio
import json
import secrets
import traceback
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

from adapters.indigo.companion import ACTION, PLUGIN_ID, VERSION
from adapters.indigo.companion.plugin import plugin_class
from adapters.indigo.object_types import ACTION_GROUP, SCHEDULE, TRIGGER, Raw
from adapters.indigo.simulator.indigo_module import Dict, stand_in
from adapters.indigo.simulator.server import IndigoSimulator

_LISTS = {"ActionGroupList": ACTION_GROUP, "TriggerList": TRIGGER, "TDTriggerList": SCHEDULE}
_TYPES = {dict: "dict", list: "vector", str: "string", int: "integer", float: "real", bool: "bool"}


def _typed(tag: str, value: Any) -> ElementTree.Element:
    element = ElementTree.Element(tag, type=_TYPES[type(value)])
    if isinstance(value, dict):
        element.extend([_typed(name, item) for name, item in value.items()])
    elif isinstance(value, list):
        element.extend([_typed("Item", item) for item in value])
    else:
        element.text = str(value).lower() if isinstance(value, bool) else str(value)
    return element


class Mac:
    """Making one installs the companion, and adds its secret to the server's config table."""

    def __init__(self, server: IndigoSimulator, folder: Path, **prefs: Any) -> None:
        self._server = server
        self._thread = asyncio.Lock()
        self.install = folder.absolute() / "Indigo 2025.2"
        self.plugins: dict[str, Any] = {}
        self.noted: list[tuple[str, Any, Raw]] = []
        self.indigo = stand_in(server, self.install, self.plugins, self.noted)
        self.secret = secrets.token_urlsafe()
        self.companion = plugin_class(self.indigo, self.secret)(PLUGIN_ID, "Lintel Companion", VERSION, prefs)
        self.add_plugin(PLUGIN_ID, "Lintel Companion")
        self._save_database()
        server.plugins[PLUGIN_ID] = self._request
        server.more_settings["companion_secret"] = self.secret

    def write(self, name: str, text: str) -> Path:
        """Write a file, named from Indigo's install folder."""
        path = self.install / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def _save_database(self) -> None:
        records, of = self._server.records, self._server.of
        lists = {tag: [{"ID": raw["id"]} | records.get(raw["id"], {}) for raw in of(_LISTS[tag])] for tag in _LISTS}
        self.write("Databases/House.indiDb", ElementTree.tostring(_typed("Database", lists), "unicode"))

    def add_plugin(self, plugin_id: str, name: str, settings: Raw | None = None, **more: Any) -> Any:
        """Its files go under `Plugins/<name>.indigoPlugin/Contents`. Set `enabled` and `running` on the result."""
        plugin: Any = SimpleNamespace(
            pluginId=plugin_id,
            pluginDisplayName=name,
            pluginVersion="1.0.0",
            pluginFolderPath=str(self.install / "Plugins" / f"{name}.indigoPlugin"),
            compatibleUpdateAvailable="latestCompatibleVers" in more,
            enabled=True,
            running=True,
            isInstalled=lambda: True,
            isEnabled=lambda: plugin.enabled,
            isRunning=lambda: plugin.enabled and plugin.running,
            executeAction=lambda action, props, waitUntilDone: self._server.plugin_actions[plugin_id, action](props),
            **more,
        )
        self.write(
            f"Preferences/Plugins/{plugin_id}.indiPref",
            ElementTree.tostring(_typed("Prefs", settings or {}), "unicode"),
        )
        self.plugins[plugin_id] = plugin
        return plugin

    async def _request(self, action: str, props: Raw) -> tuple[int, str]:
        if not self.plugins[PLUGIN_ID].enabled:
            return 503, json.dumps({"error": "plugin_disabled", "description": "the plugin is disabled"})
        if action != ACTION:
            return 501, json.dumps({"error": "invalid_action", "description": "no such action"})
        try:
            async with self._thread:
                reply = await asyncio.to_thread(self.companion.rpc, SimpleNamespace(props=Dict(**props)))
            if not reply["content"]:
                raise ValueError("empty content")
        except Exception as error:  # As Indigo does.
            return 500, json.dumps(
                {"error": "unknown_error", "description": str(error), "exception": traceback.format_exc()}
            )
        return reply["status"], reply["content"]
