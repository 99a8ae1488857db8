"""What has happened, to one entity or to many, and why."""

import asyncio
import sqlite3
import time
from bisect import bisect_right
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from typing import Annotated

from pydantic import WithJsonSchema

from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.selection import AnyKind, Selector
from hub.errors import ControllerError, Refused, look_up
from hub.history.aggregates import Span
from hub.history.buckets import buckets, coverage, edges
from hub.history.cause_lookup import LOGGED, Causes
from hub.history.change_queries import Gap, Row, read_changes, read_gaps, recorded_since, scan_history, spans_of
from hub.history.recorder import ALERT, WHOLE_HOUSE
from hub.history.series_queries import gap_series, series_of
from hub.history.timeline import Command, Entry, may_read, read_commands, read_in_order, read_newest, readable_series
from hub.model import OWN, Entity, Value
from hub.operations import Operations, Reply
from hub.tasks import in_batches, paced
from hub.text import fold
from hub.times import Seconds, parse_moment, parse_period, stamp
from hub.units import tidy

TOOLS, OPERATIONS = Operations[Hub](), Operations[Hub]()
PLATFORM_TIMEOUT = 10
MAX_GAPS = 50
EXPORT_PAGE, MAX_EXPORTED_TEXT = 1000, 300_000
_EPOCH = datetime.fromtimestamp(0, UTC)

Since = Annotated[str, about("'2h', 'monday', 'last night' or ISO.")]
Until = Annotated[str, about("Repeat `since` for just that period.")]
KindName = Annotated[AnyKind, WithJsonSchema({"type": "string"})]
"""`find_entities` lists the kinds, and the list of tools has no room to repeat them."""


@TOOLS.add(Scope.READ)
async def get_history(
    hub: Hub,
    caller: Caller,
    target: str | None = None,
    targets: list[str] | None = None,
    area: str | None = None,
    kind: KindName | None = None,
    controller: str | None = None,
    tag: str | None = None,
    field: str | None = None,
    since: Since = "24h",
    until: Until = "now",
    bucket: Annotated[Seconds | None, about("'1h': figures of one entity.")] = None,
    limit: Annotated[int, about("", ge=1, le=2000)] = 50,
) -> Reply:
    """Changes with causes and gaps. No selector: the house's events, alerts and commands."""
    named = (*([target] if target else ()), *(targets or ()))
    selector = Selector(targets=named, area=area, kind=kind, controller=controller, tag=tag)
    entities = await select_entities(hub, caller, selector)
    start, end = window(hub, since, until)
    span = start.timestamp(), end.timestamp()
    if len(entities) == 1 and (target or bucket):
        return await _of_one(hub, caller, entities[0], field, span, edges(start, end, bucket) if bucket else [], limit)
    if bucket:
        why = "`bucket` is for one entity. Name one, or use get_statistics for several."
        raise Refused(why, [entity.brief() for entity in entities[:10]])
    read = partial(_of_many, hub, caller, entities, selector == Selector(), field, span, limit)
    return await scan_history(hub.store, hub.recorder, read)


@OPERATIONS.add(Scope.READ)
async def export_history(
    hub: Hub,
    caller: Caller,
    selector: Selector | None = None,
    field: str | None = None,
    since: Since = "24h",
    until: Until = "now",
    after: Annotated[tuple[int, float] | None, about("From `next`.")] = None,
) -> Reply:
    """Every change, field by field, a page at a time. Ask again with the arguments in `next` added."""
    entities = await select_entities(hub, caller, selector or Selector())
    start, end = window(hub, since, until)
    span = start.timestamp(), end.timestamp()
    first, resume = after or (0, span[0])

    def read(connection: sqlite3.Connection) -> Reply:
        _check_field(hub, entities, field)
        series = sorted(readable_series(hub.recorder, caller, entities, field), key=lambda each: each.number)
        left = [each for each in series if each.number >= first]
        begin = resume if left and left[0].number == first else span[0]
        entries = read_in_order(connection, left, span, begin, EXPORT_PAGE)
        texts = accumulate(len(entry.value) if isinstance(entry.value, str) else 0 for entry in entries)
        page = entries[: max(1, bisect_right(list(texts), MAX_EXPORTED_TEXT))]
        reply: Reply = {"changes": _show_timeline(connection, hub, caller, page, exact=True)}
        if len(entries) == EXPORT_PAGE or page != entries:
            last = page[-1]
            fixed = {"since": start.isoformat(), "until": end.isoformat()}
            reply["next"] = fixed | {"after": (last.series.number, last.at + 1e-6)}
            reply["done"] = round(series.index(last.series) / len(series), 3)
        return reply

    return await scan_history(hub.store, hub.recorder, read)


async def select_entities(
    hub: Hub, caller: Caller, selector: Selector, removed: Collection[Entity] = ()
) -> list[Entity]:
    """Return what a reading tool is asked about, also among the `removed`. No selector means all that a caller sees."""
    if selector == Selector() and not caller.limited:
        return [*hub.registry.entities.values(), *removed]
    pool, accept = hub.selection.narrow(caller, selector)
    if selector.targets:
        pool = {each: None for target in selector.targets for each in await _matching(hub, caller, target, removed)}
    else:
        pool = [*pool, *removed]
    entities = [entity async for batch in in_batches(list(pool)) for entity in filter(accept, batch)]
    if not entities and selector != Selector():
        raise Refused("Nothing matches that selection. `find_entities` shows what there is.")
    return entities


async def _matching(hub: Hub, caller: Caller, target: str, removed: Collection[Entity]) -> list[Entity]:
    """Search knows only what there is, so a removed entity takes its id or its whole name."""
    entity_id, name = target.strip(), fold(target)
    gone = [each async for each in paced(removed) if each.id == entity_id or fold(each.name) == name]
    try:
        return [*await hub.selection.matching(caller, target), *gone]
    except Refused:
        if not any(map(caller.sees, gone)):
            raise
        return gone


def window(hub: Hub, since: str, until: str) -> tuple[datetime, datetime]:
    """Read `since` and `until`. The same period in both, such as `last month`, means all of it."""
    now = datetime.fromtimestamp(time.time(), hub.home.timezone)
    try:
        period = parse_period(until, now)
        if not period or period != parse_period(since, now):
            period = parse_moment(since, now), parse_moment(until, now)
        if period[0].timestamp() > period[1].timestamp():
            raise Refused("`since` is later than `until`. Swap them.")
        start, end = (min(max(_EPOCH, moment), now, key=datetime.timestamp).astimezone(now.tzinfo) for moment in period)
        return start, end
    except (ValueError, OverflowError) as error:
        raise Refused(f"{error}.") from None


def _check_field(hub: Hub, entities: Sequence[Entity], field: str | None) -> None:
    if field and field not in ("available", "event", ALERT) and not any(field in each.state for each in entities):
        known = ({**each.state, **each.device.fields, **hub.recorder.series_of(each.id)} for each in entities)
        look_up({name: name for names in known for name in names}, field, "field")


def _of_many(
    hub: Hub,
    caller: Caller,
    entities: list[Entity],
    whole: bool,
    field: str | None,
    span: Span,
    limit: int,
    connection: sqlite3.Connection,
) -> Reply:
    _check_field(hub, entities, field)
    events = whole and not field
    series = list(readable_series(hub.recorder, caller, entities, field, events))
    if whole and may_read(caller, ALERT) and field in (None, ALERT):
        series += series_of(hub.recorder, WHOLE_HOUSE)
    found: list[Entry | Command] = [*read_newest(connection, series, span, limit + 1)]
    if events:
        found += read_commands(connection, span, caller.label if caller.limited else None, limit + 1)
    shown = sorted(found, key=lambda each: each.at)[-limit:]
    # The hub's own entities are away only when all the others are.
    others = [entity for entity in entities if entity.controller != OWN]
    began = recorded_since(connection, hub.recorder, others or entities)
    gaps = read_gaps(connection, hub.recorder.connections(began), span)
    reply = {"changes": _show_timeline(connection, hub, caller, shown)} | _show_gaps(hub, gaps, span, "controller")
    shares = [coverage(began[name], spans_of(gap for gap in gaps if gap.subject == name), span)[0] for name in began]
    reply["covered"] = tidy(sum(shares) / len(shares), 3) if shares else 0
    return reply | (_more(hub, shown[0].at, "select less") if len(found) > limit else {})


def _show_timeline(
    connection: sqlite3.Connection, hub: Hub, caller: Caller, items: Sequence[Entry | Command], exact: bool = False
) -> list[Reply]:
    causes = Causes(connection, hub.registry, caller, (item.command for item in items))
    zone, shown = hub.home.timezone, []
    for item in items:
        row: Reply = {"at": datetime.fromtimestamp(item.at, zone).isoformat() if exact else stamp(item.at, zone)}
        if isinstance(item, Command):
            row |= {"field": "command", "to": item.tool, "outcome": item.outcome or "not ended"}
            shown.append(row | {"cause": item.caller, "command": item.command})
            continue
        entity_id, field = item.series.entity_id, item.series.field
        if entity := hub.registry.entities.get(entity_id):
            row |= {"id": entity.id, "name": entity.name, "area": entity.area}
        elif entity_id != WHOLE_HOUSE:  # It was hidden or removed while the store was read.
            continue
        row |= {"field": field} | ({} if exact or field in ("event", ALERT) else {"from": item.before})
        shown.append(row | {"to": item.value} | ({} if field == ALERT else causes.of(entity_id, item.command)))
    return shown


def _show_gaps(hub: Hub, gaps: Sequence[Gap], span: Span, subject: str | None = None) -> Reply:
    """Of too many, the longest are shown."""
    zone = hub.home.timezone
    clipped = [gap._replace(start=max(gap.start, span[0]), end=min(gap.end, span[1])) for gap in gaps]
    longest = sorted(sorted(clipped, key=lambda gap: gap.start - gap.end)[:MAX_GAPS], key=lambda gap: gap.start)
    shown = [
        ({subject: gap.subject} if subject else {})
        | {"from": stamp(gap.start, zone), "until": stamp(gap.end, zone), "reason": gap.reason}
        for gap in longest
    ]
    return ({"gaps": shown} if shown else {}) | ({"more_gaps": len(gaps) - MAX_GAPS} if gaps[MAX_GAPS:] else {})


def _more(hub: Hub, first_shown: float, otherwise: str) -> Reply:
    edge = datetime.fromtimestamp(first_shown - 1e-6, hub.home.timezone).isoformat()
    return {"more": f"There are earlier changes. Ask again with until='{edge}', or {otherwise}."}


async def _of_one(
    hub: Hub, caller: Caller, entity: Entity, field: str | None, span: Span, bounds: list[float], limit: int
) -> Reply:
    _check_field(hub, [entity], field)
    fields = [name for name in ([field] if field else hub.recorder.series_of(entity.id)) if may_read(caller, name)]
    rows = await read_changes(hub.store, hub.recorder, entity.id, *span, fields, None if bounds else limit + 1)
    gaps = await hub.store.scan(lambda connection: read_gaps(connection, gap_series(hub.recorder, entity.id), span))
    reply: Reply = {"id": entity.id, "name": entity.name}
    if bounds or len(rows) <= limit:
        rows = await _logged_earlier(hub, entity, field, rows, span, reply) + rows
    recorded = await hub.store.scan(lambda connection: recorded_since(connection, hub.recorder, [entity]))
    began, away = min(recorded[entity.controller], rows[0].at if rows else span[1]), spans_of(gaps)
    reply |= {"covered": coverage(began, away, span)[0]} | _show_gaps(hub, gaps, span)
    if not bounds:
        return reply | await _changes(hub, caller, entity, rows, span[0], limit)
    if field == "available":
        away = spans_of(gap for gap in gaps if gap.subject != entity.id)
    return reply | {"buckets": await asyncio.to_thread(_buckets, hub, entity, rows, field, began, away, bounds)}


async def _logged_earlier(
    hub: Hub, entity: Entity, field: str | None, rows: list[Row], span: Span, reply: Reply
) -> list[Row]:
    """Return what the platform logged before the hub's own record begins, and say in the reply if that is a gap."""
    since, begins = span[0], rows[0].at if rows else span[1]
    if begins <= since:
        return []
    earlier = []
    try:
        async with asyncio.timeout(PLATFORM_TIMEOUT):
            logged = await hub.controllers[entity.controller].adapter.history(entity.device.key, since, begins)
        earlier = [Row(at, name, value, LOGGED) for at, name, value in logged if field in (None, name) and at < begins]
    except (ControllerError, TimeoutError) as error:
        reply["note"] = f"The platform's own log could not be read. {error}".strip()
    if not earlier or earlier[0].at > since:
        known = earlier or rows
        reply["known_since"] = stamp(known[0].at, hub.home.timezone) if known else None
    return earlier


def _buckets(
    hub: Hub, entity: Entity, rows: list[Row], field: str | None, began: float, gaps: list[Span], bounds: list[float]
) -> list[Reply]:
    shown: list[Reply] = [{"from": stamp(start, hub.home.timezone)} for start in bounds[:-1]]
    for name in [field] if field else sorted({row.field for row in rows} - {"available", "event", ALERT}):
        readings = [(row.at, row.value) for row in rows if row.field == name]
        for each, summary in zip(shown, buckets(entity, name, readings, gaps, bounds), strict=True):
            each |= summary if field else {name: summary}
    shares = coverage(began, gaps, bounds)
    return [each if share == 1 else each | {"covered": share} for each, share in zip(shown, shares, strict=True)]


async def _changes(hub: Hub, caller: Caller, entity: Entity, rows: list[Row], since: float, limit: int) -> Reply:
    within = [row for row in rows if row.at >= since]
    shown = within[-limit:]
    last: dict[str, Value] = {row.field: row.value for row in rows[: len(rows) - len(shown)]}
    reply: Reply = {"before": dict(last)} if last else {}
    causes = await hub.store.scan(
        lambda connection: Causes(connection, hub.registry, caller, (r.command for r in shown))
    )
    likely = {} if caller.areas else await _explained(hub, entity, [row.at for row in shown if row.command is None])
    changes = []
    for row in shown:
        change = {"at": stamp(row.at, hub.home.timezone), "field": row.field, "from": last.get(row.field)}
        change |= {"to": row.value} | causes.of(entity.id, row.command)
        changes.append(change | ({"likely_cause": likely[row.at]} if row.at in likely else {}))
        last[row.field] = row.value
    return {"changes": changes} | reply | (_more(hub, shown[0].at, "use `bucket`") if len(within) > limit else {})


async def _explained(hub: Hub, entity: Entity, moments: list[float]) -> dict[float, str]:
    with suppress(ControllerError, TimeoutError):
        async with asyncio.timeout(PLATFORM_TIMEOUT):
            adapter = hub.controllers[entity.controller].adapter
            return dict(await adapter.explain(entity.device.key, moments)) if moments else {}
    return {}
