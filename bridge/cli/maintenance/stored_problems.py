"""The problems of a hub that is not running: those that it left, and the rows that its next start could not read."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.app import Application
from bridge.config.loading import Config
from bridge.http.authentication import Authenticator
from bridge.interface_base import Wiring
from bridge.tools.toolbox import Toolbox
from hub.core import Hub
from hub.problems import Problem
from hub.store import Store

_ROWS = "SELECT CAST(collection AS BLOB), CAST(key AS BLOB), CAST(body AS BLOB) FROM documents"
_COPY = "INSERT INTO documents VALUES (CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT))"


async def stored_problems(config: Config, file: Path) -> list[Problem]:
    """Build the hub on a copy of the documents, since only their owners can judge them. It is never started."""
    with TemporaryDirectory(prefix="lintel-doctor-") as folder:
        with closing(sqlite3.connect(file)) as source, closing(Store(Path(folder))) as copy:
            if source.execute("PRAGMA user_version").fetchone()[0]:
                rows = source.execute(_ROWS).fetchall()
                copy.write_now(lambda connection: connection.executemany(_COPY, rows))
            left = dict(copy.documents("problems", Problem))
        hub = Hub(config.setup, Path(folder))
        try:
            Application("", config, Wiring(hub, Toolbox(hub), Authenticator(hub.tokens)))
            found = left | {problem.id: problem for problem in hub.problems.standing()}
        finally:
            await hub.close()
    return [problem for problem in found.values() if not problem.dismissed]
