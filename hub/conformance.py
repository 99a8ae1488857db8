"""Checks that an adapter keeps the contract in `hub.adapter`. It needs no test framework.

    python -m hub.conformance lintel_acme:AcmeAdapter

It switches lights and switches, so give it a simulated controller and never a real house.
"""

import asyncio
import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from pydantic import SecretStr

from hub.access import Caller, Scope, Source
from hub.adapter import Adapter
from hub.core import ControllerSetup, Hub, Setup
from hub.errors import LintelError, Offline, Refused
from hub.intent_normalising import settle
from hub.model import Entity, Field, Intent, Kind, Value
from hub.secrets import blank_text
from hub.settings import HubSettings
from hub.supervisor import CONNECTING
from hub.values import shows
from hub.writes import Write

Controller = AbstractAsyncContextManager[Mapping[str, Any]]
"""Entering it starts a controller and yields its config table. Leaving it stops the controller."""

_NAME = "tested"
_CALLER = Caller(name="conformance", source=Source.CLI, scope=Scope.ADMIN)
_TYPES: dict[str, tuple[type, ...]] = {"bool": (bool,), "number": (int, float)}


class _Failed(Exception):
    """A failure after which nothing more can be checked."""


async def check_adapter(
    adapter: type[Adapter[Any]], controller: Controller | None = None, timeout: float = 30
) -> list[str]:
    """Return each way in which an adapter breaks the contract. `controller` defaults to its own `simulate`."""
    with TemporaryDirectory(prefix="lintel-conformance-") as folder:
        if not (controller := controller or adapter.simulate(Path(folder))):
            return ["simulate: there is nothing to test against. Implement it, or pass `controller`."]
        async with AsyncExitStack() as started:
            table = await started.enter_async_context(controller)
            settings = adapter.settings_model.model_validate(table, context={"folder": Path(folder)})
            hub = Hub(Setup(HubSettings(), {_NAME: ControllerSetup(_NAME, adapter, settings)}, {}, {}), Path(folder))
            suite = _Suite(hub, adapter(settings, hub.link(_NAME)), timeout)
            try:
                await suite.while_reachable()
                await started.aclose()
                await suite.once_gone()
            except _Failed as failure:
                suite.failures.append(str(failure))
            finally:
                await suite.close()
    return list(dict.fromkeys(suite.failures))


class _Suite:
    """Stands in for the hub's supervisor and command pipeline, so that it sees what the adapter itself does."""

    def __init__(self, hub: Hub, adapter: Adapter[Any], timeout: float) -> None:
        self.failures: list[str] = []
        self._hub, self._adapter, self._timeout = hub, adapter, timeout
        self._sent: list[Any] = []
        self._start()

    async def while_reachable(self) -> None:
        await self._online()
        self.failures += _declarations(self._adapter)
        if odd_key := self._hub.problems.text_of(f"{_NAME}_keys"):
            self.failures.append(f"snapshot: {odd_key}")
        if not (entities := self._adapter.link.entities()):
            raise _Failed("snapshot: it holds no device.")
        for entity in entities:
            self.failures += _description(self._adapter, entity)
            self.failures += _plans(self._adapter, entity)
        for entity in {each.kind: each for each in reversed(entities) if self._is_harmless(each)}.values():
            await self._switch(entity)
        before = {entity.id for entity in entities}
        self._running.cancel()
        await self._ended("when it is cancelled")
        self._start()
        await self._online()
        if lost := before - {entity.id for entity in self._adapter.link.entities()}:
            self.failures.append(f"snapshot: keys must outlast a reconnection, and {min(lost)} did not.")

    async def once_gone(self) -> None:
        await self._ended("when the controller goes away")
        for frame in self._sent[:1]:
            try:
                await asyncio.wait_for(self._adapter.send(frame, _CALLER), self._timeout)
                self.failures.append("send: with no connection it must raise Offline, and it returned.")
            except Offline:
                pass
            except Exception as error:
                self.failures.append(f"send: with no connection it must raise Offline, not {error!r}.")
        self._start()
        await self._ended("when the controller cannot be reached")

    async def close(self) -> None:
        self._running.cancel()
        await asyncio.wait([self._running], timeout=self._timeout)
        await self._adapter.link.event_log.close()
        await self._hub.close()

    def _start(self) -> None:
        self._hub.registry.disconnect(_NAME, CONNECTING)
        self._running = asyncio.create_task(self._adapter.run())

    async def _until(self, test: Callable[[], bool]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeout):
                while not (test() or self._running.done()):
                    await asyncio.sleep(0.01)
        return test()

    async def _online(self) -> None:
        if not await self._until(lambda: self._hub.registry.controllers[_NAME].online):
            why = f"It ended with {self._running.exception()!r}." if self._running.done() else "It is still waiting."
            raise _Failed(f"run: it gave the link no snapshot. {why}")

    async def _ended(self, when: str) -> None:
        if not await self._until(self._running.done):
            raise _Failed(f"run: it must end {when}. The hub does the reconnecting.")
        error = None if self._running.cancelled() else self._running.exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if error and not isinstance(error, LintelError | OSError):
            self.failures.append(f"run: {when} it must raise Offline or an OSError, not {error!r}.")

    def _is_harmless(self, entity: Entity) -> bool:
        plain = entity.kind in (Kind.LIGHT, Kind.SWITCH) and entity.role is None and "on" in entity.writable
        return plain and entity.available and not self._hub.guards.level(entity)

    async def _switch(self, entity: Entity) -> None:
        for on in (not entity.state.get("on"), bool(entity.state.get("on"))):
            try:
                followed = await self._follows(entity, Intent({"on": on}))
            except Exception as error:
                raise _Failed(f"send: switching {entity.id} raised {error!r}.") from None
            if not followed:
                self.failures.append(f"send: {entity.id} was switched, and its state did not follow.")
                return

    async def _follows(self, entity: Entity, intent: Intent) -> bool:
        write = self._adapter.plan(entity, intent)
        for step in write.steps:
            await asyncio.sleep(step.pause)
            await asyncio.wait_for(self._adapter.send(step.frame, _CALLER), self._timeout)
            self._sent.append(step.frame)
        await asyncio.wait_for(self._adapter.refresh(entity.device.key), self._timeout)
        return await self._until(lambda: shows(entity, intent.state if write.expect is None else write.expect))


def _declarations(adapter: Adapter[Any]) -> Iterator[str]:
    for name, value in adapter.settings:
        if name.rpartition("_")[2] in ("key", "token", "password", "secret") and isinstance(value, str):
            yield f"settings: `{name}` must be a `Secret`."
        if isinstance(value, SecretStr) and len(text := value.get_secret_value()) > 8 and blank_text(text) == text:
            yield f"settings: `{name}` must be a `Secret`. A bare SecretStr is not blanked in replies."
    if adapter.docs and not (adapter.docs / "overview.md").is_file():
        yield "docs: the folder has no overview.md."
    for operation in set(adapter.resources.values()) - adapter.operations.keys():
        yield f"resources: there is no operation {operation}."


def _description(adapter: Adapter[Any], entity: Entity) -> Iterator[str]:
    device = entity.device
    if device.kind is Kind.OTHER and entity.writable:
        yield f"state: {entity.id} is of an unknown type, so it must be read-only."
    for name, value in entity.state.items():
        if not _fits(device.fields.get(name), value):
            yield f"state: `{name}` of {entity.id} is {value!r}, which its field does not allow."
    if entity.temperature_unit(device.fields) not in (None, f"°{adapter.link.home.temperature_unit}"):
        yield f"state: {entity.id} must give temperatures in `link.home.temperature_unit`."
    yield from _printable(f"snapshot: {entity.id}", [device, entity.state])
    yield from _printable(f"details: {entity.id}", [adapter.details(device.key), adapter.relations(device.key)])


def _fits(field: Field | None, value: object) -> bool:
    if value is None or field is None:
        return isinstance(value, Value) and value == value  # NaN is no reading.
    if field.secret or type(value) not in _TYPES.get(field.type, (str,)) or value != value:
        return False
    return field.type != "choice" or not field.choices or value in field.choices


def _plans(adapter: Adapter[Any], entity: Entity) -> Iterator[str]:
    fields, state = entity.device.fields, copy.copy(entity.state)
    intents = [Intent({name: value}) for name in entity.writable for value in _samples(fields[name])]
    for asked in [*intents, *(Intent(action=name) for name in entity.device.actions)]:
        what = f"plan: {asked.action or dict(asked.state)} on {entity.id}"
        try:
            intent = settle(entity, asked, entity.state)
            write: Write = adapter.plan(entity, intent)
            if write != adapter.plan(entity, intent) or entity.state != state:
                yield f"{what} must change nothing, and give the same write each time."
            yield from _printable(what, write)
        except Refused:
            pass
        except Exception as error:
            yield f"{what} must return a write or raise Refused, not {error!r}."


def _samples(field: Field) -> list[Value]:
    limits: list[Value] = [limit for limit in (field.minimum, field.maximum) if limit is not None]
    samples: dict[str, list[Value]] = {"bool": [True, False], "number": limits or [1], "color": ["#ff8000"]}
    return samples.get(field.type, [*field.choices] or ["some text"])


def _printable(what: str, data: object) -> Iterator[str]:
    try:
        text = msgspec.json.encode(data).decode()
    except (TypeError, ValueError) as error:
        yield f"{what} must encode as JSON: {error}."
    else:
        if blank_text(text) != text:
            yield f"{what} shows a secret."


def main() -> None:
    if len(sys.argv) != 2 or ":" not in sys.argv[1]:
        sys.exit("Name the adapter: python -m hub.conformance MODULE:CLASS")
    try:
        adapter = resolve_name(sys.argv[1])
    except (ImportError, AttributeError, ValueError) as error:
        sys.exit(f"Cannot load {sys.argv[1]}: {error}. Install it in Lintel's environment.")
    if failures := asyncio.run(check_adapter(adapter)):
        sys.exit("\n".join(failures))
    print(f"{sys.argv[1]} keeps the contract.")


if __name__ == "__main__":
    main()
