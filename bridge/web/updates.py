"""What one page has not been told yet. It notes which entities changed, not how, so it cannot outgrow the house."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, TypeVar

import msgspec

from bridge.tools.toolbox import Toolbox
from hub.access import Caller
from hub.model import Change, Entity, Event

T = TypeVar("T")
MAX_AT_ONCE = 500
"""Entities in one message: a large house holds up neither the hub nor the browser for long."""
MAX_ALERTS = 200


class News:
    def __init__(self, toolbox: Toolbox, caller: Caller) -> None:
        self.fresh = asyncio.Event()
        self._toolbox = toolbox
        self._hub = toolbox.hub
        self._caller = caller
        self._shown: set[str] = set()
        self._described: dict[str, None] = {}
        self._changed: dict[str, None] = {}
        self._events: dict[str, Event] = {}
        self._alerts_changed = True
        self._told: dict[str, object] = {}

    @property
    def loading(self) -> bool:
        return bool(self._described)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        registry = self._hub.registry
        self._described = dict.fromkeys(registry.entities)
        with ExitStack() as stack:
            stack.callback(registry.changed.subscribe(self._on_change))
            stack.callback(registry.events.subscribe(self._on_event))
            stack.callback(registry.described.subscribe(self._on_description))
            stack.callback(registry.removed.subscribe(self._on_description))
            stack.callback(registry.connections.subscribe(lambda _: self.fresh.set()))
            stack.callback(self._hub.bulletins.posted.subscribe(self._on_bulletin))
            yield

    async def take(self) -> dict[str, Any]:
        """Return the next message, which is empty if nothing is new."""
        self.fresh.clear()
        message = self._descriptions() | self._readings()
        if self._described or self._changed or self._events:
            self.fresh.set()
        return {name: part for name, part in message.items() if part} | await self._standing()

    def _on_change(self, change: Change) -> None:
        if (entity_id := change.entity.id) in self._shown:
            self._changed[entity_id] = None
            self.fresh.set()

    def _on_event(self, event: Event) -> None:
        if event.entity.id in self._shown:
            self._events[event.entity.id] = event
            self.fresh.set()

    def _on_description(self, entity: Entity) -> None:
        if entity.id in self._shown or self._caller.sees(entity):
            self._described[entity.id] = None
            self._alerts_changed = True  # One of them may have come into sight with it, or gone out.
            self.fresh.set()

    def _on_bulletin(self, subject: str) -> None:
        self._alerts_changed |= subject == "alerts"
        self.fresh.set()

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
                entities.append(entity.brief() | _reading(entity) | {"shape": shapes.setdefault(shape, len(shapes))})
                self._shown.add(entity_id)
            elif entity_id in self._shown:
                self._shown.remove(entity_id)
                removed.append(entity_id)
        return {"shapes": [msgspec.Raw(shape) for shape in shapes], "entities": entities, "removed": removed}

    def _readings(self) -> dict[str, Any]:
        events = [event for event in _oldest(self._events).values() if self._visible(event.entity.id)]
        return {
            "states": [_reading(entity) for entity in map(self._visible, _oldest(self._changed)) if entity],
            "events": [{"id": event.entity.id, "name": event.name, "at": event.at} for event in events],
        }

    async def _standing(self) -> dict[str, Any]:
        """Return those of the short lists that differ from what the page was last told."""
        caller, statuses = self._caller, self._hub.registry.controllers.values()
        offline = [each.controller for each in statuses if not each.online and caller.sees_controller(each.controller)]
        me = {"name": caller.name, "scope": caller.scope, "limited": caller.limited}
        now: dict[str, object] = {"me": me, "offline": offline, "loading": self.loading}
        if not self._told:
            now["clock"] = self._hub.registry.clock()
        if self._alerts_changed:
            self._alerts_changed = False
            now["alerts"] = await self._ask("list_alerts", limit=MAX_ALERTS)
        now["confirmations"] = [each.token for each in self._hub.commands.confirmations.waiting_for(caller)]
        news = {name: value for name, value in now.items() if self._told.get(name) != value}
        self._told |= news
        return news | (await self._ask("list_confirmations") if news.get("confirmations") else {})

    async def _ask(self, operation: str, **arguments: object) -> dict[str, Any]:
        return await self._toolbox.run(self._caller, self._toolbox.operations[operation], arguments)


def _reading(entity: Entity) -> dict[str, object]:
    return {"id": entity.id, "state": entity.state, "available": entity.available}


def _oldest(waiting: dict[str, T]) -> dict[str, T]:
    return {key: waiting.pop(key) for key in list(islice(waiting, MAX_AT_ONCE))}
