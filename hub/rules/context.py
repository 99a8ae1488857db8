"""What the parts of the rule engine share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from hub.commands.service import CommandService
from hub.entities.guarded_moves import Guards
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.history.recorder import Recorder
from hub.metrics import Metrics
from hub.notifications import Notifier
from hub.problems import Problems
from hub.rules.decision_log import DecisionLog
from hub.scheduler import Scheduler
from hub.settings import HubSettings
from hub.signals import Bulletins
from hub.store import Store
from hub.tasks import Tasks
from hub.times import stamp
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
    decisions: DecisionLog = field(default_factory=DecisionLog)
    tasks: Tasks = field(default_factory=Tasks)

    @cached_property
    def scheduler(self) -> Scheduler:
        """All that rules wait for. The engine closes it, and `tasks`."""
        return Scheduler(self.now)

    @property
    def home(self) -> HubSettings:
        return self.settings()

    def now(self) -> float:
        return self.registry.clock()

    def stamp(self, at: float) -> str:
        return stamp(at, self.home.timezone)
