"""The channels, the outbox and the webhooks, joined: what delivers the hub's notices."""

from bridge.notify.channels import open_channels
from bridge.notify.outbox import Outbox
from bridge.notify.reminders import Reminders
from bridge.notify.settings import AlertingSettings
from bridge.notify.webhooks import Hook, Webhook
from hub.core import Hub
from hub.notifications import Notice, Occasion
from hub.problems import Problem


class NotificationService:
    """Delivers what rules send, and tells the owner of the hub's own problems."""

    def __init__(self, hub: Hub, settings: AlertingSettings) -> None:
        self.hub = hub
        self.settings = settings
        self.outbox = Outbox(hub)
        self.reminders = Reminders(hub.store, hub.tokens, lambda: hub.registry.clock(), self.outbox.send)
        self.hooks = hub.store.documents("webhooks", Hook)
        hub.notifier.notices.subscribe(lambda sent: self.outbox.send(*sent))
        hub.notifier.silenced.subscribe(self.outbox.silence)
        hub.problems.due.subscribe(self._tell)

    def configure(self, settings: AlertingSettings) -> None:
        self.settings = settings
        webhooks = {name: Webhook(hook, settings.webhooks) for name, hook in self.hooks.items()}
        self.outbox.configure({**webhooks, **open_channels(settings.channels)}, settings.alerts)
        self.hub.notifier.channels = self.outbox.channels
        self.hub.rules.configure(settings.rules, settings.alerts.settle)

    def _tell(self, problem: Problem) -> None:
        wanted = self.settings.channels if self.settings.alerts.problems is None else self.settings.alerts.problems
        notice = Notice(
            occasion=Occasion.TROUBLE,
            title="Lintel has a problem",
            body=problem.text,
            at=self.hub.registry.clock(),  # Not `since`: the outbox drops what is three days old.
            urgent=problem.urgent,
        )
        self.outbox.send(notice, [name for name in wanted if problem.id != f"notify:{name}"])
