"""The contract between the hub and a platform."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from hub.access import Caller
from hub.capture import Anonymiser, Recording, playing
from hub.controller_log import EventLog
from hub.entities.guarded_moves import Guards
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.metrics import Metrics
from hub.model import Entity, Intent, Move, Report, State, Value
from hub.operations import Bound, Operations
from hub.problems import Problems
from hub.settings import ControllerSettings, HubSettings
from hub.store import Documents, Store
from hub.writes import Reach, Step, Verdict, Write

__all__ = ["Adapter", "Anonymiser", "Discovery", "Documents", "Link", "Question", "Reading", "Recording", "playing"]
T = TypeVar("T")
_KEY = re.compile(r"[a-z0-9_-]{1,200}")
SettingsT = TypeVar("SettingsT", bound=ControllerSettings)
Reading = tuple[float, str, Value]
"""When, which field, what value."""


class Discovery(NamedTuple):
    """Where `lintel setup` may look for a controller. It scans no network."""

    url: str
    """The `url` of one that was found, with `{host}` and `{port}` to fill in."""
    local_ports: tuple[int, ...] = ()
    """Where it usually listens, if it can run on the hub's own machine."""
    mdns_service: str | None = None
    """Such as `_acme._tcp.local.`, only if the vendor announces one."""


class Question(NamedTuple):
    """Something that `lintel setup` should settle with the owner about a connected controller."""

    text: str
    setting: tuple[str, ...] = ()
    """Where the answer goes within the controller's table. Without one, the text is advice and needs no answer."""
    choices: tuple[str, ...] = ()


class Link:
    """All that an adapter may do in the hub, for one controller. Everything is named by the device's key.

    Apart from the event log and documents, no method waits for the disk or raises because of it.
    """

    def __init__(
        self,
        name: str,
        home: HubSettings,
        *,
        registry: Registry,
        guards: Guards,
        store: Store,
        problems: Problems,
        metrics: Metrics,
    ) -> None:
        self.name = name
        self.home = home
        self.hub_id = registry.hub_id
        self.event_log = EventLog(name, store, metrics)
        self._registry = registry
        self._guards = guards
        self._store = store
        self._problems = problems
        self._metrics = metrics

    def snapshot(self, reports: Iterable[Report]) -> None:
        """Say what there is, whole. The first one after connecting brings the controller online.

        Devices that are missing are removed, unless the snapshot is empty.
        """
        self._registry.snapshot(self.name, filter(self._has_valid_key, reports))

    def report(self, report: Report, resync: bool = False) -> None:
        """Add one device, or replace its description and its whole state. `resync`: it was not seen happening."""
        if self._has_valid_key(report):
            self._registry.report(self.name, report, resync)

    def update(self, key: str, state: State, available: bool = True) -> None:
        """Replace the whole state of a known device. The hub keeps the mapping, so do not change it afterwards."""
        self._registry.update(f"{self.name}.{key}", state, available)

    def event(self, key: str, name: str, data: State | None = None) -> None:
        self._registry.announce(self.entity_id(key), name, data or {})

    def remove(self, key: str) -> None:
        self._registry.remove(self.entity_id(key))

    def entity_id(self, key: str) -> str:
        return f"{self.name}.{key}"

    def entity(self, key: str) -> Entity | None:
        """Return the entity, even a hidden one. An operation must leave those out of its reply."""
        return self._registry.everything.get(self.entity_id(key))

    def entities(self) -> list[Entity]:
        """Return all of this controller's, hidden ones too. Before the first snapshot, they are as last known."""
        return self._registry.of(self.name)

    @property
    def offline_reason(self) -> str | None:
        return self._registry.controllers[self.name].reason

    def republish(self, key: str) -> None:
        """Say that what can be done with a device has changed, though its description has not."""
        if (entity := self.entity(key)) and not entity.hidden:
            self._registry.described.emit(entity)

    def is_guarded(self, move: Move) -> bool:
        return any(self._guards.on_reach(self.name, None, Reach((move,))))

    def is_vouched_for(self, key: str) -> bool:
        """Say whether the owner has lifted every guard from a device."""
        return self._registry.naming.settings_of(self.entity_id(key)).guarded is False

    def documents(self, collection: str, shape: type[T]) -> Documents[T]:
        """Return a stored mapping of structs or plain JSON. Begin its name with the platform's."""
        return self._store.documents(collection, shape)

    def problem(self, subject: str, text: str | None) -> None:
        """Show the owner what is wrong while the controller stays online. None says that it is over."""
        self._problems.update(f"{self.name}_{subject}", text)

    def count(self, counter: str) -> None:
        """Add one to a metric, such as `acme_frames_dropped_total`."""
        self._metrics.counters[counter] += 1

    def _has_valid_key(self, report: Report) -> bool:
        """A key becomes part of an id and of a topic, so one odd key must not reach either."""
        if not (valid := bool(_KEY.fullmatch(key := report.device.key))):
            fix = "A key holds 1 to 200 of a-z, 0-9, _ and -. Report this to the adapter's author."
            self.problem("keys", f"{self.name} has a device with the key {key[:100]!r}, which was left out. {fix}")
        return valid


class Adapter(ABC, Generic[SettingsT]):
    """One controller. The constructor does no I/O; the hub calls `run` again whenever it ends."""

    settings_model: ClassVar[type[ControllerSettings]]
    operations: ClassVar[Operations[Any]] = Operations()
    docs: ClassVar[Traversable | None] = None
    """A folder of Markdown reference pages, one topic each, starting with `overview.md`."""
    fade_interval: ClassVar[float] = 0.5
    """Seconds between the frames of a fade, which the hub makes out of ordinary writes."""
    fades_itself: ClassVar[bool] = False
    """`plan` passes the intent's `transition` on, so the hub makes no frames."""
    discovery: ClassVar[Discovery | None] = None
    resources: ClassVar[Mapping[str, str]] = {}
    """By name, the operation without arguments whose reply is the MCP resource `lintel://NAME/CONTROLLER`."""
    identifying_details: ClassVar[frozenset[str]] = frozenset()
    """Keys in `details` that identify a device though their names do not show it. Bug reports leave them out."""

    def __init__(self, settings: SettingsT, link: Link) -> None:
        self.settings = settings
        self.link = link

    @abstractmethod
    async def run(self) -> None:
        """Connect, give the link a snapshot, then keep it current. Raise `Offline`, with the reason, to end."""

    @abstractmethod
    def plan(self, entity: Entity, intent: Intent) -> Write:
        """Say how to do it, with no I/O and no change to anything, or raise `Refused`.

        Values are absolute, writable and in range; the action is one of the device's. For a light, `on` is always
        there, and nothing else is when it is false. Only one of `color` and `kelvin`, or `open` and `position`, is.
        """

    @abstractmethod
    async def send(self, frame: Any, caller: Caller) -> Verdict | None:
        """Deliver one frame, once. Raise `Offline` if it did not leave, `Rejected`, or `Unanswered`."""

    def authorise(self, caller: Caller, entity_id: str) -> None:
        """Refuse a caller who may not write to this entity, where that takes more than the write scope."""

    def expand(self, entity: Entity, intent: Intent) -> Sequence[Move] | None:
        """For a group or a scene that the hub keeps: return the moves to make in place of this unchecked intent."""
        return None

    def preset_level(self, entity: Entity, brightness: float) -> Sequence[Step]:
        """Return the frames that make a light that is off remember a level, but only if that cannot light it."""
        return ()

    def way_back(self, entity: Entity, names: Collection[str]) -> Intent | None:
        """Return the intent that would put these fields back as they are now, where setting their values would not.

        A light that follows a running scene is handed back to it. Asked before a write; no I/O.
        """
        return None

    def offered(self) -> Mapping[str, Bound]:
        """Return the operations of this controller now. Override it where some are only learned by connecting."""
        return self.operations.bound_to(self)

    async def refresh(self, key: str) -> None:
        """Read one device again and update the link. Return only once the controller has answered."""

    def questions(self) -> Sequence[Question]:
        """Return what is unclear about this controller, once it is online."""
        return ()

    def details(self, key: str) -> Mapping[str, Any]:
        """Return the platform's own data on a device, without secrets."""
        return {}

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        """Return the ids of related entities by relation, such as `members`."""
        return {}

    async def history(self, key: str, since: float, until: float) -> Sequence[Reading]:
        """Return readings that the platform logged itself, oldest first. Raise `ControllerError` if it cannot tell."""
        return ()

    async def explain(self, key: str, moments: Sequence[float]) -> Mapping[float, str]:
        """Name the likely cause of changes that came from outside the hub, for the moments where there is one."""
        return {}

    @classmethod
    def simulate(cls, folder: Path) -> AbstractAsyncContextManager[Mapping[str, Any]] | None:
        """Run a lively simulated controller on loopback for the demo, and yield its config table."""
        return None

    @classmethod
    async def capture(cls, settings: SettingsT, seconds: float, anonymiser: Anonymiser) -> Recording:
        """Connect, and record a snapshot and some seconds of events. Only read, and pass all through the anonymiser."""
        raise Refused("This platform's adapter cannot make captures. For a bug, send the text of `report_bug`.")

    @classmethod
    def replay(cls, recording: Recording) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        """Like `simulate`, on a recording. It may be a stranger's: raise `ValueError` for one that is damaged, and
        take no address or path from it."""
        raise Refused("This platform's adapter cannot replay captures.")
