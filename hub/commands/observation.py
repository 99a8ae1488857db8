"""Sends a write's frames, once each, and watches the entity to say what really happened."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hub.access import Caller
from hub.adapter import Adapter
from hub.commands.plan import Plan
from hub.entities.registry import Registry, Watch
from hub.errors import ControllerError, Unanswered
from hub.model import Change, Outcome, Result, State
from hub.values import agrees, shows
from hub.writes import Step, Verdict, Write

MAX_TRAVEL_TIME = 300.0
MAX_SIDE_EFFECTS = 20
_GO_TOGETHER = ({"on", "brightness", "speed"}, {"color", "kelvin"}, {"open", "position"})


class Observation:
    """One write, from its first frame to its outcome. Only what the controller reports makes it `confirmed`."""

    def __init__(self, registry: Registry, adapter: Adapter[Any], plan: Plan, caller: Caller) -> None:
        self.doubted = False
        """The link may be dead, so the state from before the write proves nothing."""
        self.ignored = False
        self.others_before: dict[str, State] = {}
        """The other entities that were seen to move, each as it was."""
        self._registry = registry
        self._adapter = adapter
        self._plan = plan
        self._caller = caller
        self._entity = plan.entity
        self._before = plan.entity.state
        self._updated = asyncio.Event()
        self._watch = Watch(caller.cause, self._note_update)
        self._heard = self._reached = False
        self._elsewhere: list[dict[str, Any]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Begin before the write leaves: an event can overtake the acknowledgement."""
        registry, write = self._registry, self._plan.write
        reaches_out = write and (write.reach.opaque or write.reach.moves)
        unsubscribe = registry.changed.subscribe(self._note_elsewhere) if reaches_out else None
        try:
            with registry.watching(self._entity.id, self._watch):
                yield
        finally:
            if unsubscribe:
                unsubscribe()

    def stop_attributing(self) -> None:
        """What is seen from now on is somebody else's doing."""
        self._watch.cause = None

    async def send(self, write: Write) -> Result:
        sent = 0
        with self.watching():
            try:
                for step in write.steps:
                    if verdict := await send_steps(self._adapter, [step], self._caller):
                        return self.result(verdict.outcome, verdict.reason)
                    sent += 1
            except Unanswered as error:
                self.doubted = not self._heard
                result = await self._verdict(write)
                if result.outcome in (Outcome.CONFIRMED, Outcome.IN_PROGRESS):
                    return result
                self.ignored = False
                return self.result(Outcome.UNCONFIRMED, f"It may or may not have arrived, and was not resent: {error}")
            except ControllerError as error:
                partly = f"Only {sent} of its {len(write.steps)} steps went through: " if sent else ""
                return self.result(Outcome.FAILED, f"{partly}{error}")
            return await self._verdict(write)

    async def _verdict(self, write: Write) -> Result:
        if not self._plan.expected:
            await asyncio.sleep(write.settle)
            return self.result(Outcome.SENT)
        if write.read_back is not None and not await self._until(self._followed, write.read_back):
            await self._read_back()
        await self._until(self._followed, write.timeout - (write.read_back or 0))
        if write.settle:
            await asyncio.sleep(write.settle)
            if write.read_back is not None:
                await self._read_back()
            self._reached = False
        if self._entity.available and self._entity.state.get("moving"):
            return self.result(Outcome.IN_PROGRESS)
        return self._judged()

    async def arrival(self) -> Result:
        """Wait for the end of a move that was seen to begin."""
        entity = self._entity
        with self.watching():
            await self._until(lambda: not (entity.available and entity.state.get("moving")), MAX_TRAVEL_TIME)
        return self._judged()

    def result(self, outcome: Outcome, reason: str | None = None) -> Result:
        result = Result.of(self._entity, outcome, reason)
        asked = {*self._plan.intent.state, *self._plan.expected}
        asked = asked.union(*(together for together in _GO_TOGETHER if together & asked))
        own = [
            {"field": name, "from": self._before.get(name), "to": self._entity.state.get(name)}
            for name in (*self._entity.writable, "fault")
            if name not in asked and self._before.get(name) != self._entity.state.get(name)
        ]
        result.side_effects = own + self._elsewhere
        return result

    def _judged(self) -> Result:
        entity, expected = self._entity, self._plan.expected
        if self._reached or self._shows():
            return self.result(Outcome.CONFIRMED)
        if not entity.available:
            return self.result(Outcome.UNCONFIRMED, "It was delivered, but the device is unavailable.")
        if self.doubted:
            return self.result(Outcome.UNCONFIRMED, f"It was sent, but {entity.controller} does not answer.")
        self.ignored = True
        fields, state = entity.device.fields, entity.state
        lagging = [name for name, value in expected.items() if not agrees(fields.get(name), value, state.get(name))]
        return self.result(
            Outcome.UNCONFIRMED, f"It was delivered, but {' and '.join(lagging) or 'it'} did not follow."
        )

    def _followed(self) -> bool:
        state = self._entity.state
        return self._reached or self._shows() or bool(state.get("moving") and state != self._before)

    def _shows(self) -> bool:
        return not self.doubted and shows(self._entity, self._plan.expected)

    def _note_update(self) -> None:
        # Kept, because a lock that opens for a pulse may be shut again before anyone looks.
        self.doubted, self._heard = False, True
        self._reached = self._reached or self._shows()
        self._updated.set()

    def _note_elsewhere(self, change: Change) -> None:
        other = change.entity
        if other is self._entity or other.controller != self._entity.controller or not self._caller.sees(other):
            return
        if change.resync or (change.cause and change.cause.command != self._caller.command):
            return
        if not change.changed.keys().isdisjoint((*other.writable, "moving")):
            self.others_before.setdefault(other.id, change.previous)
        self._elsewhere += [
            {"id": other.id, "field": name, "from": change.previous.get(name), "to": change.changed[name]}
            for name in other.writable
            if name in change.changed
        ]
        del self._elsewhere[MAX_SIDE_EFFECTS:]

    async def _until(self, test: Callable[[], bool], seconds: float) -> bool:
        if not test():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not test():
                        self._updated.clear()
                        await self._updated.wait()
        return test()

    async def _read_back(self) -> None:
        with suppress(ControllerError):
            await self._adapter.refresh(self._entity.device.key)
            self.doubted = False


async def send_steps(adapter: Adapter[Any], steps: Iterable[Step], caller: Caller) -> Verdict | None:
    verdict = None
    for step in steps:
        if step.pause:
            await asyncio.sleep(step.pause)
        # Planning has checked this, but a fade may have been on its way for hours.
        if adapter.settings.writes == "off":
            raise ControllerError(f"Writes to {adapter.link.name} have been turned off.")
        verdict = await adapter.send(step.frame, caller)
    return verdict
