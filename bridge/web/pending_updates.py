"""What one page has not been sent yet. It notes which entities changed, not how, so it cannot outgrow the house."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, TypeVar

import msgspec

from bridge.tools.timers_and_confirmations import timers_of
from bridge.tools.toolbox import Toolbox
from bridge.web.favourites import Favourites
from hub.access import Caller
from hub.model import Entity, Event

T = TypeVar("T")
MAX_AT_ONCE = 500
"""Entities in one message: a large house holds up neither the hub nor the browser for long."""
MAX_ALERTS = 200
_LISTS = ("alerts", "problems")


class PendingUpdates:
    """Collects what changed, and encodes it for one caller, who is sent nothing that it may not see."""

    def __init__(self, toolbox: Toolbox, favourites: Favourites, caller: Caller) -> None:
        self.pending = asyncio.Event()
        self._toolbox = toolbox
        self._hub = toolbox.hub
        self._caller = caller
        self._favourites = favourites
        self._shown: set[str] = set()
        self._described: dict[str, None] = {}
        self._changed: dict[str, None] = {}
        self._events: dict[str, Event] = {}
        self._outdated = set(_LISTS)
        self._sent: dict[str, object] = {}

    @property
    def loading(self) -> bool:
        return bool(self._described)

    @contextmanager
    def subscribed(self) -> Iterator[None]:
        registry = self._hub.registry
        self._described = dict.fromkeys(registry.entities)
        with ExitStack() as stack:
            stack.callback(registry.changed.subscribe(lambda change: self._note(change.entity.id)))
            stack.callback(registry.events.subscribe(self._on_event))
            stack.callback(registry.described.subscribe(self._on_description))
            stack.callback(registry.removed.subscribe(self._on_description))
            stack.callback(registry.connections.subscribe(lambda _: self.pending.set()))
            stack.callback(self._hub.bulletins.posted.subscribe(self._on_bulletin))
            stack.callback(self._hub.problems.changed.subscribe(lambda _: self._mark_outdated("problems")))
            stack.callback(self._hub.commands.timers.changed.subscribe(self._note))
            yield

    async def take(self) -> dict[str, Any]:
        """Return the next message, which is empty if nothing is new."""
        self.pending.clear()
        message = self._descriptions() | self._readings()
        if self._described or self._changed or self._events:
            self.pending.set()
        return {name: part for name, part in message.items() if part} | await self._status()

    def _note(self, entity_id: str) -> None:
        if entity_id in self._shown:
            self._changed[entity_id] = None
            self.pending.set()

    def _on_event(self, event: Event) -> None:
        if event.entity.id in self._shown:
            self._events[event.entity.id] = event
            self.pending.set()

    def _on_description(self, entity: Entity) -> None:
        if entity.id in self._shown or self._caller.sees(entity):
            self._described[entity.id] = None
            self._mark_outdated(*_LISTS)  # One of them may have come into sight with it, or gone out.

    def _on_bulletin(self, subject: str) -> None:
        if subject in ("alerts", "pending_alerts"):
            self._mark_outdated("alerts")

    def _mark_outdated(self, *lists: str) -> None:
        self._outdated.update(lists)
        self.pending.set()

    def _visible(self, entity_id: str) -> Entity | None:
        entity = self._hub.registry.entities.get(entity_id)
        return entity if entity and self._caller.sees(entity) else None

    def _descriptions(self) -> dict[str, Any]:
        # Most entities have the same fields and actions as many others, so each such shape is sent once.
        shapes: dict[bytes, int] = {}
        entities, removed = [], []
        for entity_id in _oldest(self._described):
            if entity := self._visible(entity_id):
                device = entity.device
                shape = msgspec.json.encode({"role": entity.role, "fields": device.fields, "actions": device.actions})
                shown = entity.brief() | self._reading(entity) | {"shape": shapes.setdefault(shape, len(shapes))}
                entities.append(shown | {"secondary": True} if entity.secondary else shown)
                self._shown.add(entity_id)
            elif entity_id in self._shown:
                self._shown.remove(entity_id)
                removed.append(entity_id)
        return {"shapes": [msgspec.Raw(shape) for shape in shapes], "entities": entities, "removed": removed}

    def _readings(self) -> dict[str, Any]:
        events = [event for event in _oldest(self._events).values() if self._visible(event.entity.id)]
        return {
            "states": [self._reading(entity) for entity in map(self._visible, _oldest(self._changed)) if entity],
            "events": [{"id": event.entity.id, "name": event.name, "at": event.at} for event in events],
        }

    async def _status(self) -> dict[str, Any]:
        """Return those of the short lists that differ from what the page was last sent."""
        caller, registry = self._caller, self._hub.registry
        down = (name for name, status in registry.controllers.items() if not status.online)
        offline = [name for name in down if caller.knows_controller(name, registry.areas)]
        me = {"name": caller.name, "scope": caller.scope, "limited": caller.limited}
        now: dict[str, object] = {"me": me, "offline": offline, "loading": self.loading}
        now["favourites"] = self._favourites.of(caller)
        now["utc_offset"] = (datetime.now(self._hub.home.timezone).utcoffset() or timedelta()).total_seconds()
        if not self._sent:
            now["clock"] = self._hub.registry.clock()
        outdated, self._outdated = self._outdated, set()
        if "alerts" in outdated:
            now["alerts"] = await self._query("list_alerts", limit=MAX_ALERTS)
        if "problems" in outdated:
            now["problems"] = (await self._query("list_problems"))["problems"]
        now["confirmations"] = [each.token for each in self._hub.commands.confirmations.waiting_for(caller)]
        changed = {name: value for name, value in now.items() if self._sent.get(name) != value}
        self._sent |= changed
        return changed | (await self._query("list_confirmations") if changed.get("confirmations") else {})

    async def _query(self, operation: str, **arguments: object) -> dict[str, Any]:
        return await self._toolbox.run(self._caller, self._toolbox.operations[operation], arguments)

    def _reading(self, entity: Entity) -> dict[str, object]:
        reading: dict[str, object] = {"id": entity.id, "state": entity.state, "available": entity.available}
        return reading | {"timers": timers} if (timers := timers_of(self._hub, entity, self._caller)) else reading


def _oldest(waiting: dict[str, T]) -> dict[str, T]:
    return {key: waiting.pop(key) for key in list(islice(waiting, MAX_AT_ONCE))}
