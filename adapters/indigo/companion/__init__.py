"""The plugin that runs inside Indigo.

This package is copied into the bundle as it is, so it imports only itself and Python 3.11's standard library, and
`POSTGRESQL_DRIVER` where that is needed. The `indigo` module exists only on the Mac and is passed in. Indigo's default
text encoding is ASCII, so each is named.
"""

from typing import Any

PLUGIN_ID = "org.lintel.companion"
VERSION = "1.1.0"
POSTGRESQL_DRIVER = "pg8000==1.31.6"
ACTION = "rpc"
EVENT = "lintelEvent"
SWITCHES = {"allowDeletes": "Allow deletes", "allowCode": "Allow scripts and code"}
PROTECTED_PLUGINS = (PLUGIN_ID, "com.indigodomo.webserver")
"""Restarting or calling one of these from a web request freezes Indigo's web server for minutes."""


def without_code(data: Any) -> Any:
    """Leave out embedded scripts, and the props of plugin actions, which may hold passwords under any name."""
    if isinstance(data, dict):
        kept = (name for name in data if not name.lower().startswith(("script", "metaprops")))
        return {name: without_code(data[name]) for name in kept}
    return [without_code(part) for part in data] if isinstance(data, list) else data
