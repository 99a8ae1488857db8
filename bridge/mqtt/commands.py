"""Takes what arrives on `set` topics to the command service, and answers each on `result`."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from adapters.mqtt_shared.payloads import Answer, RequestId
from adapters.mqtt_shared.topics import Topics
from bridge.mqtt.set_payloads import read_command, read_payload, read_request_id, to_order
from hub.access import Caller
from hub.commands.requested_changes import Order, worst
from hub.core import Hub
from hub.errors import LintelError, Refused
from hub.model import Outcome, Result
from hub.tasks import Tasks

log = logging.getLogger(__name__)

MAX_IN_FLIGHT = 1000
REMEMBERED, REMEMBERED_FOR = 2000, 300.0
FINISH_WITHIN = 3.0
_RETAINED = "A retained command is never run, because it would come back at every start. Send it without retain."


class _Run(NamedTuple):
    payload: int
    at: float
    answer: asyncio.Future[Answer]


class Commands:
    """Outlives a connection, because a command does."""

    def __init__(self, hub: Hub, topics: Topics, caller: Caller, reply: Callable[[MQTTMessage, Answer], None]) -> None:
        self._hub = hub
        self._topics = topics
        self._caller = caller
        self._reply = reply
        self._tasks = Tasks()
        self._recent: OrderedDict[object, _Run] = OrderedDict()
        """The latest command of each entity and `request_id`."""
        self._closing = False

    def receive(self, message: MQTTMessage) -> None:
        if message.retain and not message.payload:
            return  # Someone is clearing a retained command.
        entity_id, request_id = self._topics.entity_id(message.topic), None
        try:
            request_id = read_request_id(body := read_payload(message.payload))
            request: dict[str, Any] | Refused = body
        except Refused as refusal:
            request = refusal
        if message.retain:
            log.warning("Ignored the retained command on %s. Publish commands without retain", message.topic[:200])
            request = Refused(_RETAINED)
        if self._closing or len(self._tasks) >= MAX_IN_FLIGHT:
            self._hub.metrics.counters["mqtt_commands_dropped_total"] += 1
            busy = f"{MAX_IN_FLIGHT} commands are under way, which is the limit. Send fewer."
            why = "The hub is leaving the bus." if self._closing else busy
            self._reply(message, replace(_refusal(entity_id, why), request_id=request_id))
        else:
            self._tasks.spawn(self._serve(message, entity_id, request_id, request))

    async def close(self) -> None:
        self._closing = True
        await self._tasks.finish(FINISH_WITHIN)

    async def _serve(
        self, message: MQTTMessage, entity_id: str, request_id: RequestId | None, request: dict[str, Any] | Refused
    ) -> None:
        key = entity_id, request_id
        this = _Run(hash(bytes(message.payload)), time.monotonic(), asyncio.Future())
        earlier = self._recent.get(key)
        answer = Answer(id=entity_id, outcome=Outcome.UNCONFIRMED, reason="The hub left the bus before it knew.")
        try:
            # A publisher that missed its acknowledgement sends again, and the broker passes that on as new.
            if earlier and earlier.payload == this.payload and this.at - earlier.at < REMEMBERED_FOR:
                answer = replace(await asyncio.shield(earlier.answer), repeated=True)
                return
            if message.dup:
                request = Refused("The broker delivered this command again, so it was not run.")
            if request_id is not None and not isinstance(request, Refused):
                self._remember(key, this)
            answer = await self._answer(entity_id, request)
        except Exception:
            log.exception("A command for %s failed", entity_id[:200])
            answer = replace(answer, reason="The hub hit an error of its own.")
        finally:
            this.answer.set_result(answer)
            self._reply(message, replace(answer, request_id=request_id))

    def _remember(self, key: object, run: _Run) -> None:
        self._recent[key] = run
        self._recent.move_to_end(key)
        if len(self._recent) > REMEMBERED:
            self._recent.popitem(last=False)

    async def _answer(self, entity_id: str, request: dict[str, Any] | Refused) -> Answer:
        commands = self._hub.commands
        try:
            caller, order = self._understand(entity_id, request)
        except Refused as refusal:
            await commands.record_refusal(self._caller, "mqtt", {"target": entity_id[:200]}, refusal)
            return _refusal(entity_id, str(refusal))
        try:
            reply = await commands.command(caller, [order], tool="mqtt")
        except LintelError as error:
            return _refusal(entity_id, str(error))
        results: list[Result] = reply["results"]
        outcome, entity = worst(results), self._hub.registry.entities.get(entity_id)
        reasons = [
            each.reason if each.id == entity_id else f"{each.name}: {each.reason}"
            for each in results
            if each.reason and each.outcome is outcome
        ]
        # A later command may have changed the entity by now. A group is not among its own results.
        own = next((each for each in results if each.id == entity_id), entity)
        return Answer(
            id=entity_id,
            outcome=outcome,
            reason=" ".join(reasons[:5]) or None,
            state=own.state if own else None,
            command=reply["command"],
            results=results,
            warning=reply.get("warning"),
        )

    def _understand(self, entity_id: str, request: dict[str, Any] | Refused) -> tuple[Caller, Order]:
        if isinstance(request, Refused):
            raise request
        if not (entity := self._hub.registry.entities.get(entity_id)):
            raise Refused(f"There is no entity '{entity_id[:200]}'. {self._topics.every('info')} lists them.")
        command = read_command(entity, request)
        if self._hub.registry.hub_id in command.via:
            raise Refused("This command has come back to a hub that passed it on, so it would loop.")
        return replace(self._caller, chain=command.via), to_order(entity, command)


def _refusal(entity_id: str, why: str) -> Answer:
    return Answer(id=entity_id, outcome=Outcome.FAILED, reason=why, error=why)
