"""The adapter: connects to Home Assistant, keeps its entities current, and plans writes."""

import asyncio
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from adapters.homeassistant.entity_record import Record
from adapters.homeassistant.mirror import Mirror
from adapters.homeassistant.operations import OPERATIONS
from adapters.homeassistant.planning import ServiceCall, plan_write
from adapters.homeassistant.service_calls import Client
from adapters.homeassistant.settings import PORT, HomeAssistantSettings
from adapters.homeassistant.websocket import connected
from hub.adapter import Discovery, Question
from hub.model import Entity, Intent, Kind, Move
from hub.secrets import blank
from hub.writes import Step, Write

_PRIVATE = ("entity_picture", "entity_picture_local", "media_content_id", "latitude", "longitude")
"""Addresses that hold a token, and where people are."""
_CONTENTS = ("entity_id", "group_entities")
"""`relations` has these, without the hidden ones."""


class HomeAssistantAdapter(Client):
    """One Home Assistant, through its WebSocket API."""

    settings_model = HomeAssistantSettings
    operations = OPERATIONS
    docs = files(__package__) / "docs"
    discovery = Discovery("http://{host}:{port}", (PORT,), "_home-assistant._tcp.local.")
    identifying_details = frozenset({"entity_id", "state", "attributes"})

    async def run(self) -> None:
        async with connected(self.settings) as connection, asyncio.TaskGroup() as tasks:
            self._mirror = Mirror(self.link, connection, self._causes, self._codes)
            tasks.create_task(connection.until_lost())
            tasks.create_task(self._mirror.follow_dashboard())
            await self._mirror.run()

    def plan(self, entity: Entity, intent: Intent) -> Write:
        record = self._record(entity.device.key)
        if record and self._mirror:
            return plan_write(record, entity, intent, self._mirror, self.link)
        # It is missing, which `send` will say. Refusing here would stop the rest of a scene too.
        return Write(steps=(Step(ServiceCall(entity.device.key, "")),))

    def expand(self, entity: Entity, intent: Intent) -> Sequence[Move] | None:
        """Set a group's members one by one, so that each has its own guard and its own outcome."""
        record = self._record(entity.device.key)
        if not (record and record.is_group and len(members := self._inside(record)) == len(record.contents)):
            return None
        return [Move(member, intent) for member in members]

    async def refresh(self, key: str) -> None:
        await self.mirror.connection.catch_up()

    def questions(self) -> Sequence[Question]:
        return [
            Question(f'{entity.name} may need a code. Give it as `codes."{record.entity_id}"` for {self.link.name}.')
            for entity in self.link.entities()
            if entity.kind in (Kind.ALARM, Kind.LOCK) and not entity.hidden
            if (record := self._record(entity.device.key)) and record.now.get("code_format")
            if self._codes.name_of(record) not in self.settings.codes
        ]

    def details(self, key: str) -> Mapping[str, Any]:
        if not (record := self._record(key)):
            return {}
        left_out = _PRIVATE + _CONTENTS if record.contents else _PRIVATE
        attributes = {name: value for name, value in record.now.attributes.items() if name not in left_out}
        shown = {"entity_id": record.entity_id, "integration": record.entry and record.entry.platform}
        return shown if record.is_secret else shown | dict(blank({"state": record.now.state, "attributes": attributes}))

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        record = self._record(key)
        return {"members" if record.is_group else "sets": self._inside(record)} if record and record.contents else {}

    async def explain(self, key: str, moments: Sequence[float]) -> Mapping[float, str]:
        return self._causes.explain(key, moments, self._title)

    def _record(self, key: str) -> Record | None:
        record = self._mirror.by_key.get(key) if self._mirror else None
        return record if record and record.device else None

    def _inside(self, record: Record) -> list[str]:
        found = map(self._mirror.find, record.contents) if self._mirror else ()
        return [self.link.entity_id(each.key) for each in found if each]

    def _title(self, key: str) -> str | None:
        if not (entity := self.link.entity(key)) or entity.hidden:
            return None
        return entity.name if entity.device.kind is Kind.PERSON else f"the {key.partition('-')[0]} {entity.name}"
