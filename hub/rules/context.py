"""The parts of the hub that rules work with."""

from collections.abc import Callable
from dataclasses import dataclass

from hub.commands.service import CommandService
from hub.entities.guarded_moves import Guards
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.history.recorder import Recorder
from hub.metrics import Metrics
from hub.notifications import Notifier
from hub.problems import Problems
from hub.settings import HubSettings
from hub.signals import Bulletins
from hub.store import Store
from hub.tokens import Tokens


@dataclass(frozen=True, kw_only=True)
class RuleContext:
    """What rules read, and what they act and report through."""

    registry: Registry
    selection: Selection
    guards: Guards
    commands: CommandService
    tokens: Tokens
    store: Store
    recorder: Recorder
    notifier: Notifier
    problems: Problems
    bulletins: Bulletins
    metrics: Metrics
    settings: Callable[[], HubSettings]

    @property
    def home(self) -> HubSettings:
        return self.settings()
