"""Gives a running hub a past."""

import time
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

from hub.model import Report

BERLIN = ZoneInfo("Europe/Berlin")


def at(text, zone=BERLIN):
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


@contextmanager
def clock_at(home, moment):
    registry = home.hub.registry
    registry.clock = lambda: at(moment, home.hub.home.timezone) if isinstance(moment, str) else moment
    try:
        yield registry
    finally:
        registry.clock = time.time


def replay(home, entity_id, field, readings):
    """Put readings through the registry as if at earlier times."""
    for moment, value in readings:
        with clock_at(home, moment) as registry:
            registry.update(entity_id, {**registry.everything[entity_id].state, field: value})


def go_offline(home, moment):
    with clock_at(home, moment) as registry:
        registry.disconnect("villa", "unplugged")


def come_back(home, moment, **states):
    """Reconnect the villa, finding its entities as they were but for these fields, by entity id."""
    with clock_at(home, moment) as registry:
        reports = [Report(each.device, {**each.state, **states.get(each.id, {})}) for each in registry.of("villa")]
        registry.snapshot("villa", reports)


async def sum_up(home, until):
    """Take the long-term figures as if it were that time."""
    await home.hub.history.rollups.catch_up(at(until, home.hub.home.timezone) + 1)
