"""Keeps every controller connected. No adapter reconnects by itself."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from hub.adapter import Adapter
from hub.entities.registry import Registry
from hub.errors import KeyRefused, LintelError, unreachable
from hub.metrics import Metrics
from hub.scheduler import backoff
from hub.secrets import blank_text

log = logging.getLogger(__name__)

FIRST_WAIT, MAX_WAIT = 0.25, 3.0
REFUSED_KEY_WAIT = 30.0  # Retried at all because switching a controller's API back on cures it.
STEADY_AFTER = 10.0
CONNECTING = "connecting"


@dataclass
class Controller:
    """An adapter, and the task that keeps it connected."""

    platform: str
    adapter: Adapter[Any]
    task: asyncio.Task[None]


async def supervise(adapter: Adapter[Any], registry: Registry, metrics: Metrics) -> None:
    link, waits, told = adapter.link, backoff(FIRST_WAIT, MAX_WAIT), None
    loop = asyncio.get_running_loop()
    while True:
        started = loop.time()
        error: BaseException | None = None
        try:
            await adapter.run()
        except Exception as raised:  # Whatever one controller sends must harm no other.
            error = raised
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        reason = blank_text(_reason(error))
        if registry.controllers[link.name].online:
            told = None
            waits = backoff(FIRST_WAIT, MAX_WAIT) if loop.time() - started > STEADY_AFTER else waits
        if reason != told:
            expected = error is None or isinstance(error, LintelError | OSError)
            log.warning("%s is offline: %s", link.name, reason, exc_info=None if expected else error)
            told = reason
        registry.disconnect(link.name, reason)
        metrics.counters["controller_reconnects_total"] += 1
        await asyncio.sleep(REFUSED_KEY_WAIT if isinstance(error, KeyRefused) else next(waits))


def _reason(error: BaseException | None) -> str:
    if error is None:
        return "it closed the connection"
    if isinstance(error, LintelError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "it did not answer in time. Check its address, and that it is switched on"
    if isinstance(error, OSError):
        return unreachable(error)
    return f"the connection failed ({type(error).__name__}: {str(error)[:200]})"
