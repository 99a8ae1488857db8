"""The parts of the history, put together."""

from collections.abc import Awaitable, Callable

from hub.entities.registry import Registry
from hub.history.recorder import Recorder
from hub.history.retention import Retention
from hub.history.rollups import LongTerm
from hub.history.statistics import Statistics
from hub.history.tariff import EnergySettings
from hub.metrics import Metrics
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
        self.long_term = LongTerm(registry, store, self.recorder, home, energy)
        self.statistics = Statistics(store, self.recorder, home, energy)
        self._retention = Retention(store, home)
        self._tasks = Tasks()

    def start(self, *expiries: Callable[[float], Awaitable[object]]) -> None:
        """Call it before any controller connects. `expiries` drop other old records, each time the history's are."""
        self.recorder.start()
        self._tasks.spawn(self.long_term.run())
        self._tasks.spawn(self._retention.run(self.long_term.catch_up, expiries))

    async def close(self) -> None:
        await self._tasks.close()
        await self.recorder.close()
