"""What Home Assistant's Energy dashboard says about each meter."""

from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, ValidationError

from adapters.homeassistant.websocket import Connection
from hub.errors import Rejected
from hub.model import Role

_ROLES = {
    "grid": (Role.MAIN_METER, Role.PRODUCTION_METER, None),
    "solar": (Role.PRODUCTION_METER,) * 3,
    "battery": (Role.PRODUCTION_METER,) * 3,
    "gas": (Role.HEAT_METER,) * 3,
}
"""By the type of a source, the roles of its meter for what comes in, its meter for what goes out, and its power."""


class _Source(Struct):
    type: str = ""
    stat_energy_from: str | None = None
    stat_energy_to: str | None = None
    stat_rate: str | None = None
    # Older versions list a grid's meters in these.
    flow_from: list["_Source"] = []
    flow_to: list["_Source"] = []


class _Consumer(Struct):
    stat_consumption: str
    stat_rate: str | None = None
    included_in_stat: str | None = None


class _Preferences(Struct):
    energy_sources: list[_Source] = []
    device_consumption: list[_Consumer] = []


class Meter(NamedTuple):
    """What a meter measures, and the entity id of another that counts the same energy."""

    role: Role | None = None
    included_in: str | None = None


async def read_meters(connection: Connection) -> dict[str | None, Meter]:
    """Return them by entity id."""
    preferences, meters = _Preferences(), dict[str | None, Meter]()
    with suppress(Rejected, ValidationError):  # No dashboard, or one of another version, must not end the connection.
        preferences = await connection.request("energy/get_prefs", _Preferences)
    for each in preferences.device_consumption:
        meters[each.stat_consumption] = Meter(included_in=each.included_in_stat)
        meters[each.stat_rate] = Meter(included_in=each.stat_consumption)
    for source in preferences.energy_sources:
        for part in (source, *source.flow_from, *source.flow_to):
            sensors = part.stat_energy_from, part.stat_energy_to, part.stat_rate
            meters.update(zip(sensors, map(Meter, _ROLES.get(source.type, ())), strict=False))
    return meters
