"""'Press the switch and tell me what moved', without holding a call open."""

import itertools
import secrets
from collections import deque
from typing import Annotated

from bridge.tools.history import KindName
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.selection import Selector
from hub.model import Change, Event
from hub.operations import Operations, Reply
from hub.times import stamp

MAX_KEPT = 5000


class RecentChanges:
    """The latest changes and events, numbered. It costs nothing until somebody first asks."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.run = ""
        self.count = 0
        self.items: deque[Change | Event] = deque(maxlen=MAX_KEPT)

    def begin(self) -> None:
        if not self.run:
            self.run = secrets.token_hex(3)
            self.hub.registry.changed.subscribe(self._note)
            self.hub.registry.events.subscribe(self._note)

    def _note(self, item: Change | Event) -> None:
        self.count += 1
        self.items.append(item)


TOOLS = Operations[RecentChanges]()


@TOOLS.add(Scope.READ)
async def watch_changes(
    recent: RecentChanges,
    caller: Caller,
    cursor: Annotated[str | None, about("From the last reply. Leave out to begin.")] = None,
    targets: tuple[str, ...] = (),
    area: str | None = None,
    kind: KindName | None = None,
    limit: Annotated[int, about("", ge=1, le=1000)] = 100,
) -> Reply:
    """What changed or was pressed since a cursor. Returns at once: begin, let the person act, then ask again."""
    hub = recent.hub
    _, selected = hub.selection.narrow(caller, Selector(area=area, kind=kind))
    wanted = {entity.id for target in targets for entity in await hub.selection.matching(caller, target)}
    recent.begin()
    run, _, number = (cursor or f"{recent.run}-{recent.count}").partition("-")
    oldest = recent.count - len(recent.items)
    asked = int(number) if run == recent.run and number.isdecimal() and len(number) < 19 else -1
    position, changes = min(recent.count, max(asked, oldest)), list[Reply]()
    for item in itertools.islice(recent.items, position - oldest, None):
        if len(changes) >= limit:
            break
        position += 1
        if selected(item.entity) and (not targets or item.entity.id in wanted):
            changes += _rows(hub, caller, item)
    reply: Reply = {"cursor": f"{recent.run}-{position}", "changes": changes}
    if position < recent.count:
        reply["more"] = True
    if asked < oldest:
        why = "the hub restarted, or that is not its cursor" if asked < 0 else f"only the last {MAX_KEPT} are kept"
        reply["missed"] = f"Some changes were missed: {why}. get_history has them."
    return reply


def _rows(hub: Hub, caller: Caller, item: Change | Event) -> list[Reply]:
    common = {"at": stamp(item.at, hub.home.timezone), "id": item.entity.id, "name": item.entity.name}
    if isinstance(item, Event):
        return [common | {"event": item.name}]
    cause = {"cause": caller.name_for(item.cause.by)} if item.cause else {}
    before = {**item.previous, "available": not item.changed.get("available")}
    return [common | {"field": name, "from": before.get(name), "to": to} | cause for name, to in item.changed.items()]
