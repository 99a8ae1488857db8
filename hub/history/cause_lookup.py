"""Says who and what was behind a change, from the audit log."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from hub.access import Caller
from hub.entities.registry import Registry
from hub.history.recorder import FOUND_ON_CONNECTING
from hub.history.series_queries import fetch
from hub.model import Kind

LOGGED = -1
"""Stands in for the command of a change that only the platform's own log has."""
_WITHOUT_COMMAND = {
    None: "outside the hub",
    FOUND_ON_CONNECTING: "found on connecting",
    LOGGED: "the platform's own log",
}
_COMMANDS = """SELECT json_group_object(CAST(id AS TEXT), json_array(
    caller, tool, CASE tool WHEN 'undo' THEN arguments ->> 'command' WHEN 'timer' THEN arguments ->> 'set_by' END,
    json((SELECT json_group_array(details -> 'via') FROM outcomes WHERE command = commands.id))
)) FROM commands WHERE id IN (SELECT value FROM json_each(:commands))"""


class _Command(Struct, array_like=True):
    caller: str
    tool: str
    follows: int | str | None
    via: list[dict[str, frozenset[str]] | None]


class Causes:
    """The causes of some changes, as one caller may see them: a scene that is out of its sight is not named."""

    def __init__(
        self, connection: sqlite3.Connection, registry: Registry, caller: Caller, commands: Iterable[int | None]
    ) -> None:
        self._registry = registry
        self._caller = caller
        wanted = list(set(commands) - _WITHOUT_COMMAND.keys())
        self._commands = fetch(connection, _COMMANDS, dict[int, _Command], commands=wanted)

    def of(self, entity_id: str, command: int | None) -> dict[str, Any]:
        """Return `cause`, and for a command its number and any `via`."""
        if command is None or command in _WITHOUT_COMMAND:
            return {"cause": _WITHOUT_COMMAND[command]}
        if (record := self._commands.get(command)) is None:
            return {"cause": "a command that was not recorded", "command": command}
        via = self._via(entity_id, record)
        return {"cause": self._caller.name_for(record.caller), "command": command} | ({"via": via} if via else {})

    def _via(self, entity_id: str, record: _Command) -> str | None:
        if record.tool in ("undo", "timer"):
            return f"{record.tool} of command {record.follows}" if record.follows else record.tool
        for holder_id, members in (pair for via in record.via if via for pair in via.items()):
            if entity_id in members and holder_id != entity_id:
                holder = self._registry.everything.get(holder_id)
                if holder and self._caller.sees(holder):
                    return f"{holder.kind} {holder.name}"
                return f"a {holder.kind if holder and not holder.hidden else Kind.SCENE}"
        return None
