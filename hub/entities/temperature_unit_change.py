"""Keeps stored temperatures meaning what they meant when the owner changes the hub's unit."""

import json
import re
import sqlite3

from hub.entities.registry import Registry
from hub.errors import SetupError
from hub.history.rollups import convert_temperatures
from hub.model import OWN
from hub.store import Store
from hub.units import TemperatureUnit

_UNIT = "SELECT body ->> '$' FROM documents WHERE collection = 'home' AND key = 'unit'"
_HOLDERS = """SELECT collection, body FROM documents
    WHERE collection IN ('timers', 'shows', 'snapshots', 'rules', 'variables')"""
_CONVERT = """UPDATE history SET value = round({}, 2) WHERE typeof(value) IN ('integer', 'real') AND series IN (
    SELECT series.id FROM json_each(?) AS pair JOIN series ON entity = pair.value ->> 0 AND field = pair.value ->> 1)"""
_INTO = {"F": "value * 1.8 + 32", "C": "(value - 32) / 1.8"}


def adopt_unit(store: Store, registry: Registry, unit: TemperatureUnit) -> None:
    """Convert the history, given the entities as last known. A scene's 21 or a rule's threshold is not guessed at."""
    [(stored,)] = store.read(_UNIT) or [("C",)]
    if stored == unit:
        return
    series = [
        (entity.id, name)
        for entity in registry.everything.values()
        for name in entity.device.fields
        if entity.temperature_unit([name]) == f"°{stored}" and entity.controller != OWN  # A variable has its own unit.
    ]
    mention = re.compile(rf"\b({'|'.join({re.escape(name) for _, name in series})})\b")
    if series and (holders := sorted({kind for kind, body in store.read(_HOLDERS) if mention.search(body)})):
        what = ", ".join(holders).replace("shows", "scenes or sequences")
        raise SetupError(
            f"Some stored {what} hold temperatures in °{stored}. "
            f'Set `temperature_unit = "{stored}"` again, delete those, and then change it.'
        )

    def convert(connection: sqlite3.Connection) -> None:
        connection.execute(_CONVERT.format(_INTO[unit]), (json.dumps(series),))
        convert_temperatures(connection, series, unit)
        connection.execute("INSERT OR REPLACE INTO documents VALUES ('home', 'unit', json_quote(?))", (unit,))

    store.write_now(convert)
