"""The SQL Logger on a real PostgreSQL server."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from pg8000.native import Connection, Error

from adapters.indigo.companion.history import LOGGER
from tests.indigo.homes import companion_house
from tests.support.programs import eventually, free_port, need

PASSWORD = "LEAK-of-the-database"
ROWS = """
CREATE TABLE device_history_603 (
    id SERIAL PRIMARY KEY, ts TIMESTAMP DEFAULT CURRENT_TIMESTAMP, sensorvalue REAL, sensorvalue_ui TEXT,
    batterylevel INTEGER
);
INSERT INTO device_history_603 VALUES
    (1, now() - interval '50h', 32, '32 °F', 60), (7, now() - interval '5h', 52.16, '52.16 °F', NULL),
    (9, now() - interval '3h', NULL, NULL, 59), (10, now(), 70, '70 °F', NULL);
CREATE TABLE device_history_501 (id SERIAL PRIMARY KEY, ts TIMESTAMP, onoffstate BOOL);
INSERT INTO device_history_501 VALUES (1, now() - interval '4h', false), (2, now() - interval '2h', true);
CREATE TABLE variable_history_702 (id SERIAL PRIMARY KEY, ts TIMESTAMP, value TEXT);
INSERT INTO variable_history_702 VALUES (1, now() - interval '4h', '0.250');
CREATE TABLE variable_history_703 (id SERIAL PRIMARY KEY, ts TIMESTAMP, value TEXT);
CREATE TABLE variable_history_701 (id SERIAL PRIMARY KEY, ts TIMESTAMP, value TEXT);
INSERT INTO variable_history_701 (ts, value)
    SELECT at, to_char(at AT TIME ZONE 'UTC', 'HH24:MI')
    FROM generate_series(timestamptz '2026-04-04 14:10Z', '2026-04-04 17:50Z', '20min') AS at;
"""


@pytest.fixture
async def postgresql(monkeypatch):
    """Yield the SQL Logger's settings for a server whose clock is far from UTC."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *debian]))
    initdb, postgres, port = need("initdb", "postgresql"), need("postgres", "postgresql"), free_port()
    with TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, options.setdefault("user", "nobody"))
        Path(folder, "password").write_text(PASSWORD)
        create = "-D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run([initdb, *create.split()], check=True, **options)
        serve = f"-D data -F -h 127.0.0.1 -p {port} -k {folder} -c timezone=Australia/Sydney"

        def connect(database="postgres"):
            with suppress(Error):
                return Connection("postgres", "127.0.0.1", database, port, PASSWORD)

        with subprocess.Popen([postgres, *serve.split()], **options) as server:
            try:
                with await eventually(connect, within=60) as first:
                    first.run("CREATE DATABASE indigo_history")
                with connect("indigo_history") as database:
                    database.run(ROWS)
                yield {
                    "databaseType": "postgresql",
                    "postgresqlHost": f"127.0.0.1:{port}",
                    "postgresqlPassword": PASSWORD,
                }
            finally:
                server.terminate()


async def test_history_comes_from_postgresql_at_the_right_times(tmp_path, postgresql, monkeypatch):
    async with companion_house(tmp_path) as (_, mac, house):

        async def logged(target, **settings):
            mac.add_plugin(LOGGER, "SQL Logger", postgresql | settings)
            reply = await house.call("get_history", target=target, until="1h")
            return reply, [(change["field"], change["to"]) for change in reply["changes"]]

        reply, changes = await logged("Garage Temperature")
        assert (reply["before"], changes) == (
            {"temperature": 0, "battery": 60},
            [("temperature", 11.2), ("battery", 59)],
        )
        assert round((time.time() - datetime.fromisoformat(reply["changes"][0]["at"]).timestamp()) / 3600) == 5
        assert (await logged("Back Door Lock"))[1] == [("locked", False), ("locked", True)]
        assert (await logged("price_per_kwh"))[1] == [("value", "0.250")]
        states = await house.query("mac", "list_logged_states", target="Garage Temperature")
        assert states == {"states": ["sensorvalue", "batterylevel"]}

        assert (await logged("isDaylight"))[1] == []
        # Summer time ended at 16:00 UTC, and each value is the time at which it was written.
        for since, until, count in (("14:00", "18:00", 12), ("15:00", "15:40", 2), ("15:40", "16:40", 3)):
            span = {"since": f"2026-04-04T{since}:00+00:00", "until": f"2026-04-04T{until}:00+00:00"}
            changes = (await house.call("get_history", target="occupancy", **span))["changes"]
            times = [f"{datetime.fromisoformat(change['at']).astimezone(UTC):%H:%M}" for change in changes]
            assert (times, len(times)) == ([change["to"] for change in changes], count)

        assert "no table" in (await logged("Kettle"))[0]["note"]
        note = (await logged("Garage Temperature", postgresqlPassword="LEAK-but-wrong"))[0]["note"]
        assert ("password authentication failed" in note, "LEAK" in note) == (True, False)
        monkeypatch.setitem(sys.modules, "pg8000.native", None)
        assert "lintel indigo plugin --postgresql" in (await logged("Garage Temperature"))[0]["note"]
