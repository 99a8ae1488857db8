"""The plugin that runs inside Indigo.

This package is copied into the bundle as it is, so it imports only itself and Python 3.11's standard library, and
`POSTGRESQL_DRIVER` where that is needed. The `indigo` module exists only on the Mac and is passed in. Indigo's default
text encoding is ASCII, so each is named.
"""

PLUGIN_ID = "org.lintel.companion"
VERSION = "1.1.0"
POSTGRESQL_DRIVER = "pg8000==1.31.6"
ACTION = "rpc"
EVENT = "lintelEvent"
SWITCHES = {"allowDeletes": "Allow deletes", "allowCode": "Allow scripts and code"}
PROTECTED_PLUGINS = (PLUGIN_ID, "com.indigodomo.webserver")
"""Restarting or calling one of these from a web request freezes Indigo's web server for minutes."""
