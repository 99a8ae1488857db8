"""What an entity has been, and why."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.errors import ControllerError, Refused, look_up
from hub.history.buckets import edges, summarise
from hub.history.reading import Row, causes, read_changes
from hub.model import Entity, Value
from hub.operations import Operations, Reply
from hub.times import Seconds, parse_moment, stamp

TOOLS = Operations[Hub]()
PLATFORM_PATIENCE = 10
_EPOCH = datetime.fromtimestamp(0, UTC)
LOGGED = -1
"""Stands in for the command of a change that only the platform's own log has."""

Since = Annotated[str, about("'2h', 'yesterday', '07:30' or an ISO time.")]


@TOOLS.add(Scope.READ)
async def get_history(
    hub: Hub,
    caller: Caller,
    target: str,
    field: str | None = None,
    since: Since = "24h",
    until: str = "now",
    bucket: Annotated[
        Seconds | None, about("'1h', '1d': give min, max and mean, time in each state or kWh, not changes.")
    ] = None,
    limit: Annotated[int, about("", ge=1, le=2000)] = 50,
) -> Reply:
    """An entity's changes, oldest first, each with its cause: a token, MQTT, a rule or outside the hub."""
    entity, *others = hub.selection.for_read(caller, target)
    if others:
        raise Refused(f"'{target}' matches several entities. Name one.", [e.brief() for e in (entity, *others[:9])])
    if field:
        look_up(
            {"available": 0, "event": 0, **entity.state, **entity.device.fields, **hub.recorder.series_of(entity.id)},
            field,
            "field",
        )
    start, end = window(hub, since, until)
    fields = {field, "available"} if field and bucket else field and {field}
    span = start.timestamp(), end.timestamp()
    rows = await read_changes(hub.store, hub.recorder, entity.id, *span, fields or None, None if bucket else limit + 1)
    reply: Reply = {"id": entity.id, "name": entity.name}
    if bucket or len(rows) <= limit:
        rows = await _logged_earlier(hub, entity, field, rows, span, reply) + rows
    if bucket:
        return reply | {"buckets": _buckets(hub, rows, field, edges(start, end, bucket))}
    return reply | await _changes(hub, caller, entity, rows, span[0], limit)


def window(hub: Hub, since: str, until: str) -> tuple[datetime, datetime]:
    now = datetime.now(hub.home.timezone)
    try:
        start, end = parse_moment(since, now), parse_moment(until, now)
        if start.timestamp() > end.timestamp():
            raise Refused("`since` is later than `until`. Swap them.")
        start, end = (max(_EPOCH, moment).astimezone(now.tzinfo) for moment in (start, min(end, now)))
        return start, end
    except (ValueError, OverflowError) as error:
        raise Refused(f"{error}.") from None


async def _logged_earlier(
    hub: Hub, entity: Entity, field: str | None, rows: list[Row], span: tuple[float, float], reply: Reply
) -> list[Row]:
    """Return what the platform logged before the hub's own record begins, and say in the reply if that is a gap."""
    since, begins = span[0], rows[0].at if rows else span[1]
    if begins <= since:
        return []
    earlier = []
    try:
        async with asyncio.timeout(PLATFORM_PATIENCE):
            logged = await hub.controllers[entity.controller].adapter.history(entity.device.key, since, begins)
        earlier = [Row(at, name, value, LOGGED) for at, name, value in logged if field in (None, name) and at < begins]
    except (ControllerError, TimeoutError) as error:
        reply["note"] = f"The platform's own log could not be read. {error}".strip()
    if not earlier or earlier[0].at > since:
        known = earlier or rows
        reply["known_since"] = stamp(known[0].at, hub.home.timezone) if known else None
    return earlier


def _buckets(hub: Hub, rows: list[Row], field: str | None, bounds: list[float]) -> list[dict[str, Any]]:
    buckets: list[dict[str, Any]] = [{"from": stamp(start, hub.home.timezone)} for start in bounds[:-1]]
    for name in [field] if field else sorted({row.field for row in rows} - {"available", "event"}):
        own = [row for row in rows if row.field in (name, "available")]
        for each, summary in zip(buckets, summarise(name, own, bounds), strict=True):
            each |= summary if field else {name: summary}
    return buckets


async def _changes(hub: Hub, caller: Caller, entity: Entity, rows: list[Row], since: float, limit: int) -> Reply:
    within = [row for row in rows if row.at >= since]
    shown = within[-limit:]
    last: dict[str, Value] = {row.field: row.value for row in rows[: len(rows) - len(shown)]}
    reply: Reply = {"before": dict(last)} if last else {}
    names = causes(hub.store, (row.command for row in shown)) | {LOGGED: "the platform's own log"}
    likely = {} if caller.areas else await _explained(hub, entity, [row.at for row in shown if row.command is None])
    changes = []
    for at, name, value, command in shown:
        change = {"at": stamp(at, hub.home.timezone), "field": name, "from": last.get(name), "to": value}
        change["cause"] = names.get(command, "a command that was not recorded")
        change |= {"command": command} if command and command != LOGGED else {}
        changes.append(change | ({"likely_cause": likely[at]} if at in likely else {}))
        last[name] = value
    if len(within) > limit:
        edge = datetime.fromtimestamp(shown[0].at - 1e-6, hub.home.timezone).isoformat()
        reply["more"] = f"There are earlier changes. Ask again with until='{edge}', or use `bucket`."
    return {"changes": changes} | reply


async def _explained(hub: Hub, entity: Entity, moments: list[float]) -> dict[float, str]:
    with suppress(ControllerError, TimeoutError):
        async with asyncio.timeout(PLATFORM_PATIENCE):
            adapter = hub.controllers[entity.controller].adapter
            return dict(await adapter.explain(entity.device.key, moments)) if moments else {}
    return {}
