"""The parts of the history, put together."""

import sqlite3
from collections.abc import Awaitable, Callable

from hub.entities.registry import Registry
from hub.history.change_queries import scan_history
from hub.history.recorder import Recorder
from hub.history.removed_entities import RemovedEntities
from hub.history.retention import Retention
from hub.history.rollups import Rollups
from hub.history.statistics import Question, Statistics
from hub.history.tariff import EnergySettings, Tariff
from hub.metrics import Metrics
from hub.operations import Reply
from hub.settings import HubSettings
from hub.store import Store
from hub.tasks import Tasks


class History:
    """Records from its construction on. `start` begins the work in the background, and waits for none of it."""

    def __init__(
        self,
        registry: Registry,
        store: Store,
        metrics: Metrics,
        home: Callable[[], HubSettings],
        energy: Callable[[], EnergySettings],
    ) -> None:
        self.recorder = Recorder(registry, store, metrics)
        self.removed = RemovedEntities(registry, store, self.recorder, energy)
        self._store = store
        self._tariff: Callable[[], Tariff] = lambda: Tariff(energy(), home().timezone)
        self.rollups = Rollups(registry, store, self.recorder, home, self._tariff)
        self._retention = Retention(store, home)
        self._tasks = Tasks()

    def start(self, *expiries: Callable[[float], Awaitable[object]]) -> None:
        """Call it before any controller connects. `expiries` drop other old records, each time the history's are."""
        self.recorder.start()
        self._tasks.spawn(self.rollups.run())
        self._tasks.spawn(self._retention.run(self.rollups.catch_up, expiries))

    async def statistics(self, question: Question) -> Reply:
        def answer(connection: sqlite3.Connection) -> Reply:
            return Statistics(connection, self.recorder, self._tariff(), question).reply()

        return await scan_history(self._store, self.recorder, answer)

    async def close(self) -> None:
        await self._tasks.close()
        await self.recorder.close()
