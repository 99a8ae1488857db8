"""Sums over the house or a part of it."""

from typing import Annotated

from bridge.tools.history import KindName, select_entities, window
from bridge.tools.paging import Offset
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.selection import Selector
from hub.history.buckets import MAX_BUCKETS
from hub.history.statistics import By, Question
from hub.operations import Operations, Reply
from hub.times import stamp

TOOLS = Operations[Hub]()
MAX_ROWS = 4000


@TOOLS.add(Scope.READ)
async def get_statistics(
    hub: Hub,
    caller: Caller,
    targets: list[str] | None = None,
    area: str | None = None,
    kind: KindName | None = None,
    controller: str | None = None,
    tag: str | None = None,
    field: Annotated[str | None, about("energy, on, open, temperature")] = None,
    since: str = "today",
    until: str = "now",
    by: By = "entity",
    limit: Annotated[int, about("", ge=1, le=MAX_ROWS)] = 25,
    offset: Offset = 0,
) -> Reply:
    """kWh and cost, time on, counts or min/mean/max, with a total. Times as in get_history."""
    selector = Selector(targets=tuple(targets or ()), area=area, kind=kind, controller=controller, tag=tag)
    start, end = (moment.timestamp() for moment in window(hub, since, until))
    # What a mounted site no longer shows may be hidden there.
    direct = {name for name, each in hub.controllers.items() if not each.adapter.settings.is_own_site}
    removed = await hub.history.removed.after(start, direct)
    entities = await select_entities(hub, caller, selector, removed)
    visible = None if caller.limited else await select_entities(hub, caller, Selector(), removed)
    page = slice(offset, offset + (limit if by in ("entity", "area") else max(limit, MAX_BUCKETS)))
    question = Question(
        entities=entities,
        visible=visible,
        removed=removed,
        meters_above=hub.history.removed.meters_above(),
        temperature_unit=hub.home.temperature_unit,
        field=field,
        span=(start, end),
        by=by,
        page=page,
    )
    period = {"since": stamp(start, hub.home.timezone), "until": stamp(end, hub.home.timezone)}
    return period | await hub.history.statistics(question)
