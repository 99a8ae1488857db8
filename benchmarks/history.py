"""Times statistics and timelines, over MCP, with a year of history: `python -m benchmarks.history [ENTITIES]`.

Two fifths of the entities are lamps, and a fifth each motion sensors, thermometers and energy meters. The store is
written as a hub would have left it: two weeks of every change, the rest thinned, and the long-term figures.
"""

import asyncio
import gc
import json
import statistics
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import uvloop

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from benchmarks.compare.client import PlainClient
from hub.history.rollups import ADD_UP_FIELDS, DAY, HOUR, HOURLY_FIELDS, MONTH, TOTALLED_FIELDS, Period
from hub.history.tariff import EnergySettings, Tariff
from hub.store import Store
from hub.times import end_of
from tests.support.house import running_house

ZONE = ZoneInfo("Europe/Berlin")
ENERGY = {"price": 0.3, "rates": [{"from": "23:00", "to": "06:00", "price": 0.1}]}
DAYS, FULL_DAYS, REPEATS = 366, 14, 5
FLAG = "iif(n % 2, x'01', x'')"
# The type, its state, its field, the seconds between changes when fresh and when thinned, and the value at a turn.
LAMP = "lamp", "off", "on", 4 * 3600, 4 * 3600, FLAG
MIX = (
    LAMP,
    LAMP,
    ("motion-sensor", 0, "motion", 1800, 1800, FLAG),
    ("temperature-sensor", 20, "temperature", 300, 1200, "15 + abs(random() % 100) / 10.0"),
    ("energy-sensor", 2e5, "energy", 300, 1800, "round(n * :every / 1e4, 3)"),
)
_CHANGES = """WITH RECURSIVE turns(n) AS (
    VALUES (:start / :every) UNION ALL SELECT n + 1 FROM turns WHERE n + 2 < :end / :every
) INSERT INTO history SELECT id, (n * :every + id % :every) * 1000000, {}, NULL
FROM series CROSS JOIN turns WHERE field = :field"""
_FIGURES = """INSERT INTO statistics
SELECT :id, id, :seconds, :seconds * iif(field = 'energy', 1e-4, iif(field = 'temperature', 20.1, 0.3)),
    iif(field = 'temperature', 15.1, NULL), iif(field = 'temperature', 24.9, NULL), 3, :seconds * 2e-5
FROM series WHERE :level > 0 OR field IN (SELECT value FROM json_each(:hourly))"""
STATISTICS = {
    "energy_yesterday": {"since": "yesterday", "until": "today"},
    "energy_today_by_hour": {"by": "hour"},
    "energy_year_by_entity": {"since": "365d"},
    "energy_year_by_month": {"since": "365d", "by": "month"},
    "energy_year_by_day": {"since": "365d", "by": "day"},
    "energy_fortnight_by_hour": {"since": "14d", "by": "hour"},
    "time_on_year_by_area": {"field": "on", "since": "365d", "by": "area"},
    "time_on_year_by_day": {"field": "on", "since": "365d", "by": "day"},
    "time_on_fortnight_by_hour": {"field": "on", "since": "14d", "by": "hour"},
    "time_on_year_by_hour": {"field": "on", "since": "365d", "by": "hour"},
    "time_on_year_by_day_half_the_lamps": {"field": "on", "since": "365d", "by": "day", "area": "Upstairs"},
    "temperature_year_by_day": {"field": "temperature", "since": "365d", "by": "day"},
    "one_room_year_by_day": {"area": "Room 1", "since": "365d", "by": "day"},
}
TIMELINES = {
    "night": {"since": "last night", "until": "last night"},
    "year": {"since": "365d"},
    "one_entity_day": {"target": "Device 3", "limit": 2000},
    "one_entity_hourly": {"target": "Device 3", "bucket": "1h"},
}


def address(number):
    return f"{100 + number // 200}:{number % 200}"


def fill(entities, database):
    now = int(time.time())
    first = end_of("day", now - (DAYS + 1) * 86400, ZONE)
    series = [(n + 1, f"home.{address(n).replace(':', '-')}", MIX[n % 5][2]) for n in range(entities)]
    database.executemany("INSERT INTO series VALUES (?, ?, ?)", series)
    for _, _, field, fresh, thinned, value in set(MIX):
        cut = now - FULL_DAYS * 86400
        for start, end, every in ((first, cut - thinned, thinned), (cut, now, fresh)):
            database.execute(_CHANGES.format(value), {"start": start, "end": end, "every": every, "field": field})
    tariff = Tariff(EnergySettings.model_validate(ENERGY), ZONE).name
    for level, unit in ((HOUR, "hour"), (DAY, "day"), (MONTH, "month")):
        bounds = [first]
        while (edge := end_of(unit, bounds[-1], ZONE)) < now:
            bounds.append(edge)
        for period in (Period(level, *span) for span in pairwise(bounds)):
            given = {"id": period.id, "level": level, "seconds": period.until - period.since}
            database.execute(_FIGURES, given | {"hourly": json.dumps(list(HOURLY_FIELDS))})
            database.execute(ADD_UP_FIELDS, (json.dumps([period.id]), json.dumps(TOTALLED_FIELDS)))
            database.execute("INSERT INTO periods VALUES (?, ?, ?, ?, ?)", (period.id, *period, tariff))


async def measure(client, tool, arguments):
    """Return the median time of a call, and the longest that the hub's loop, which carries events, was held up."""
    loop = asyncio.get_running_loop()
    calls = loop.run_in_executor(None, lambda: [client.call(tool, arguments)[1] for _ in range(REPEATS)])
    delay = 0
    while not calls.done():
        started = time.perf_counter()
        await asyncio.sleep(0.002)
        delay = max(delay, time.perf_counter() - started - 0.002)
    return {"ms": round(statistics.median(calls.result()), 1), "longest_loop_delay_ms": round(delay * 1e3, 1)}


async def main(entities):
    records = [
        record(address(n), MIX[n % 5][0], f"Device {n}", f"Room {n // 20}", {"state": MIX[n % 5][1]})
        for n in range(entities)
    ]
    areas = {f"Room {n}": {"floor": "Upstairs"} for n in range(0, entities // 20, 2)}
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "data")
        store.write_now(partial(fill, entities))
        [(changes,)] = store.read("SELECT count(*) FROM history")
        store.close()
        print(json.dumps({"entities": entities, "changes": changes, "store_mb": store.path.stat().st_size >> 20}))
        async with (
            LarnitechSimulator(records) as sim,
            running_house(
                Path(folder), {"larnitech": {"home": sim.table()}, "energy": ENERGY, "areas": areas}
            ) as house,
        ):
            gc.freeze()  # As `lintel serve` does, and the next line too.
            sys.setswitchinterval(0.001)
            client = await asyncio.to_thread(PlainClient, int(house.url.rpartition(":")[2]), "/mcp", house.token)
            for tool, questions in (("get_statistics", STATISTICS), ("get_history", TIMELINES)):
                for name, arguments in questions.items():
                    print(json.dumps({tool: name} | await measure(client, tool, arguments)))


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
