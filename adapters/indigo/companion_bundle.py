"""Writes the companion plugin out as a bundle that Indigo installs on a double-click."""

import plistlib
import shutil
from pathlib import Path

from adapters.indigo import companion
from adapters.indigo.companion import ACTION, EVENT, PLUGIN_ID, POSTGRESQL_DRIVER, SWITCHES, VERSION

NAME = "Lintel Companion"
_INFO = {
    "PluginVersion": VERSION,
    "ServerApiVersion": "3.4",
    "IwsApiVersion": "1.0.0",
    "CFBundleDisplayName": NAME,
    "CFBundleIdentifier": PLUGIN_ID,
    "CFBundleVersion": "1.0.0",
    "CFBundleURLTypes": [{"CFBundleURLName": "https://www.indigodomo.com"}],
}
_ENTRY = """\
import indigo
from lintel_companion.plugin import plugin_class

Plugin = plugin_class(indigo, {secret!r})
"""
_DECLARATIONS = {
    "Actions": f'<Action id="{ACTION}" uiPath="hidden"><Name>Lintel</Name>'
    "<CallbackMethod>rpc</CallbackMethod></Action>",
    "Events": f'<Event id="{EVENT}"><Name>Lintel Event</Name><ConfigUI><Field id="name" type="textfield">'
    "<Label>Event name (empty for any):</Label></Field></ConfigUI></Event>",
    "PluginConfig": "".join(
        f'<Field id="{switch}" type="checkbox" defaultValue="false"><Label>{label}:</Label></Field>'
        for switch, label in SWITCHES.items()
    ),
}


def write_bundle(folder: Path, secret: str, postgresql: bool) -> Path:
    bundle = folder / f"{NAME}.indigoPlugin"
    code = bundle / "Contents" / "Server Plugin"
    bundle.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds the secret.
    shutil.copytree(
        Path(companion.__file__).parent,
        code / "lintel_companion",
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
    )
    (bundle / "Contents" / "Info.plist").write_bytes(plistlib.dumps(_INFO))
    (code / "plugin.py").write_text(_ENTRY.format(secret=secret), encoding="utf-8")
    # Only on request: Indigo installs these from the internet, and does not start the plugin until it has.
    if postgresql:
        (code / "requirements.txt").write_text(f"{POSTGRESQL_DRIVER}\n", encoding="utf-8")
    else:
        (code / "requirements.txt").unlink(missing_ok=True)
    for root, body in _DECLARATIONS.items():
        (code / f"{root}.xml").write_text(f'<?xml version="1.0"?>\n<{root}>{body}</{root}>\n', encoding="utf-8")
    return bundle
