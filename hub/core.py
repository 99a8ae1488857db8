"""The hub's parts, put together."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hub.adapter import Adapter, Link
from hub.audit import Audit
from hub.builtin_controller import BuiltinController
from hub.commands.service import CommandService
from hub.entities.guarded_moves import Guards
from hub.entities.label_repository import LabelRepository
from hub.entities.last_known import LastKnown
from hub.entities.naming import THIS_SITE, Naming, Placement
from hub.entities.overview import Overview
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.entities.temperature_unit_change import adopt_unit
from hub.errors import StoreError
from hub.history.service import History
from hub.history.tariff import EnergySettings
from hub.household_notes import Notes
from hub.metrics import Metrics
from hub.model import OWN, Entity
from hub.notifications import Notifier
from hub.problems import Problems
from hub.rules.context import RuleContext
from hub.rules.engine import RuleEngine
from hub.rules.entities import RuleEntities
from hub.rules.presence_replay import Presence
from hub.scenes.editing import SceneEditor
from hub.scenes.entities import Scenes
from hub.scenes.snapshots import Snapshots
from hub.search import Search
from hub.secrets import remember_controller
from hub.settings import AreaSettings, ControllerSettings, EntitySettings, HubSettings
from hub.signals import Bulletins
from hub.store import Store
from hub.supervisor import CONNECTING, Controller, supervise
from hub.tasks import Tasks, end
from hub.tokens import Tokens
from hub.variables.definition import VariableSettings
from hub.variables.editing import VariableEditor
from hub.variables.entities import Variables

SET_AT_START = ("listen", "data_dir", "temperature_unit")


class ControllerSetup(NamedTuple):
    """One controller's table, with the adapter that takes it."""

    platform: str
    adapter: type[Adapter[Any]]
    settings: ControllerSettings


class Setup(NamedTuple):
    """What the config says that concerns the hub itself."""

    home: HubSettings
    controllers: Mapping[str, ControllerSetup]
    entities: Mapping[str, EntitySettings]
    areas: Mapping[str, AreaSettings]
    variables: Mapping[str, VariableSettings] = {}
    energy: EnergySettings = EnergySettings.model_construct()

    @property
    def placements(self) -> dict[str, Placement]:
        def own_site(name: str) -> str:
            return f"other {name}" if name == THIS_SITE else name

        return {
            name: Placement(
                each.platform, each.settings.site or (own_site(name) if each.settings.is_own_site else None)
            )
            for name, each in self.controllers.items()
        }


class Hub:
    """Builds each part from those that it needs. It knows the house as last seen at once; `start` connects."""

    def __init__(self, setup: Setup, data_dir: Path) -> None:
        self.home = setup.home
        self.energy = setup.energy
        self.metrics = Metrics()
        self.bulletins = Bulletins()
        self.notifier = Notifier()
        self.store, unusable = _open_store(data_dir, self.metrics)
        self.problems = Problems(self.store)
        self.problems.update("store_file", unusable, tell_after=0)
        self.tokens = Tokens(self.store)
        self.notes = Notes(self.store)
        self.audit = Audit(self.store, self.metrics)
        self.registry = Registry(Naming())
        self.labels = LabelRepository(self.registry, self.store)
        self.labels.configure(setup.entities, setup.areas, setup.placements)
        self._last_known = LastKnown(self.registry, self.store)
        self._last_known.restore({*setup.controllers, OWN})
        adopt_unit(self.store, self.registry, self.home.temperature_unit)
        for name in setup.controllers:
            self.registry.disconnect(name, CONNECTING)
        self.controllers: dict[str, Controller] = {}
        self.guards = Guards(self.registry)
        self.search = Search(self.registry, self.store)
        self.selection = Selection(self.registry, self.search, self._members)
        self.overview = Overview(self.registry)
        self.history = History(self.registry, self.store, self.metrics, lambda: self.home, lambda: self.energy)
        self.recorder = self.history.recorder
        self.commands = CommandService(
            self.registry,
            self.controllers,
            self.selection,
            guards=self.guards,
            tokens=self.tokens,
            audit=self.audit,
            store=self.store,
            problems=self.problems,
            metrics=self.metrics,
            settings=lambda: self.home,
        )
        self.scenes = Scenes(self.link(OWN), self.registry, self.commands, self.audit)
        finding, editing = (self.registry, self.selection, self.search), self.labels.editing
        self.scene_editor = SceneEditor(self.scenes, *finding, self.commands, editing)
        self.snapshots = Snapshots(self.store, self.registry, self.selection, self.commands)
        self.variables = Variables(self.scenes.link, *finding, self.store)
        self.variables.configure(setup.variables)
        self.variable_editor = VariableEditor(self.variables, *finding, editing)
        self.rules = RuleEngine(
            RuleContext(
                registry=self.registry,
                selection=self.selection,
                commands=self.commands,
                guards=self.guards,
                tokens=self.tokens,
                store=self.store,
                recorder=self.recorder,
                notifier=self.notifier,
                problems=self.problems,
                bulletins=self.bulletins,
                metrics=self.metrics,
                settings=lambda: self.home,
            )
        )
        self.presence = Presence(self.rules.context)
        self._setups = setup.controllers
        self._tasks = Tasks()

    def start(self) -> None:
        self.history.start(self._expire_audit)
        for name, setup in self._setups.items():
            self.attach(setup.platform, setup.adapter(setup.settings, self.link(name)))
        rule_entities = RuleEntities(self.link(OWN), self.rules)
        self.attach(OWN, BuiltinController(self.scenes.link, [self.scenes, self.variables, rule_entities]))
        for work in (self.search.run(), self.presence.run()):
            self._tasks.spawn(work)
        self.commands.timers.start()
        self.rules.start()

    async def reconfigure(self, setup: Setup) -> None:
        """Take up a new config. Only controllers whose connection it changes are reconnected."""
        home = setup.home.model_copy(update={name: getattr(self.home, name) for name in SET_AT_START})
        before = self._setups if home.timezone == self.home.timezone else {}
        # Made first, so that an adapter which refuses its settings leaves everything as it was.
        adapters = {
            name: new.adapter(new.settings, self.link(name, home))
            for name, new in setup.controllers.items()
            if name not in before or _connection(before[name]) != _connection(new)
        }
        gone = self._setups.keys() - setup.controllers.keys()
        self.home, self.energy, self._setups = home, setup.energy, setup.controllers
        self.labels.configure(setup.entities, setup.areas, setup.placements)
        self.variables.configure(setup.variables)
        for name in self._setups.keys() - adapters.keys():
            self.controllers[name].adapter.settings = self._setups[name].settings
        for name in gone:
            await self._detach(name)
            self.registry.forget(name)
            del self.controllers[name]
        for name, adapter in adapters.items():
            if name in self.controllers:
                await self._detach(name)
            self.attach(self._setups[name].platform, adapter)

    async def close(self) -> None:
        await self.rules.close()
        await self.scenes.close()
        await self.commands.close()
        for name in self.controllers:
            await self._detach(name)
        await self._tasks.close()
        await self.audit.close()
        await self.history.close()
        await self._last_known.close()
        self.problems.close()
        await self.store.finish()
        await asyncio.to_thread(self.store.close)

    def link(self, name: str, home: HubSettings | None = None) -> Link:
        remember_controller(name)
        return Link(
            name,
            home or self.home,
            registry=self.registry,
            guards=self.guards,
            store=self.store,
            problems=self.problems,
            metrics=self.metrics,
        )

    def attach(self, platform: str, adapter: Adapter[Any]) -> None:
        self.registry.disconnect(adapter.link.name, CONNECTING)
        task = self._tasks.spawn(supervise(adapter, self.registry, self.metrics))
        self.controllers[adapter.link.name] = Controller(platform, adapter, task)

    def _members(self, group: Entity) -> Sequence[str]:
        return self.controllers[group.controller].adapter.relations(group.device.key).get("members", ())

    async def _expire_audit(self, now: float) -> None:
        needed = {*self.commands.timers.commands(), *filter(None, (each.command for each in self.problems.standing()))}
        await self.audit.expire(now - self.home.audit_days * 86400, needed)

    async def _detach(self, name: str) -> None:
        await end(self.controllers[name].task)
        await self.controllers[name].adapter.link.event_log.close()


def _open_store(data_dir: Path, metrics: Metrics) -> tuple[Store, str | None]:
    """Return the store, or one in memory with the reason. The house must run without it."""
    try:
        return Store(data_dir, metrics), None
    except StoreError as error:
        advice = "The file is left as it is, and nothing is kept until it is restored and the hub restarted."
        return Store(None, metrics), f"{error} {advice}"


def _connection(setup: ControllerSetup) -> object:
    rights = ControllerSettings.model_fields
    return setup.platform, {name: value for name, value in setup.settings if name not in rights}
