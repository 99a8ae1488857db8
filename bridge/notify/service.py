"""The part that delivers the hub's notices, and its tools for messages, channels and webhooks."""

import asyncio
import secrets
from datetime import datetime
from typing import Annotated

from msgspec.structs import replace

from bridge.config.loading import Config
from bridge.interface_base import Interface, Wiring
from bridge.notify.channels import open_channels, send_tests
from bridge.notify.outbox import Outbox
from bridge.notify.scheduled_messages import Reminder, Reminders, due_time
from bridge.notify.settings import CHANNEL_NAME, Mailbox
from bridge.notify.webhooks import Hook, Webhook, resolve_allowed
from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import about
from hub.errors import Refused, look_up
from hub.notifications import Notice, Occasion
from hub.operations import Operations, Reply
from hub.problems import Problem
from hub.secrets import blank_text
from hub.times import Seconds, stamp

OUTCOME_TIMEOUT = 20.0
MAX_WEBHOOKS = 50
_WORST_FIRST = ("failed", "queued", "sent")


class NotificationService(Interface):
    """Delivers what rules send through the channels of the config, and reports the hub's own problems to the owner."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        self.hub = hub = wiring.hub
        self.outbox = Outbox(hub)
        self.reminders = Reminders(hub.store, hub.tokens, lambda: hub.registry.clock(), self.outbox.send)
        self.hooks = hub.store.documents("webhooks", Hook)
        hub.notifier.notices.subscribe(lambda sent: self.outbox.send(*sent))
        hub.notifier.silenced.subscribe(self.outbox.silence)
        hub.problems.due.subscribe(self._send_problem)
        wiring.toolbox.add_tools(self, TOOLS)
        wiring.toolbox.add_operations(self, OPERATIONS)

    async def start(self) -> None:
        await self.reconfigure(self.config)
        self.reminders.start()

    async def reconfigure(self, config: Config) -> None:
        await super().reconfigure(config)
        settings = config.alerting
        webhooks = {name: Webhook(hook, settings.webhooks) for name, hook in self.hooks.items()}
        self.outbox.configure({**webhooks, **open_channels(settings.channels)}, settings.alerts)
        self.hub.notifier.channels = self.outbox.channels
        self.hub.rules.configure(settings.rules, settings.alerts.settle)

    async def stop(self) -> None:
        self.reminders.close()
        await self.outbox.close()

    def _send_problem(self, problem: Problem) -> None:
        settings = self.config.alerting
        wanted = settings.channels if settings.alerts.problems is None else settings.alerts.problems
        notice = Notice(
            occasion=Occasion.TROUBLE,
            title="Lintel has a problem",
            body=problem.text,
            at=self.hub.registry.clock(),  # Not `since`: the outbox drops what is three days old.
            urgent=problem.urgent,
        )
        self.outbox.send(notice, [name for name in wanted if problem.id != f"notify:{name}"])


TOOLS = Operations[NotificationService]()
OPERATIONS = Operations[NotificationService]()


@TOOLS.add(Scope.WRITE)
async def send_message(
    service: NotificationService,
    caller: Caller,
    message: Annotated[str, about("", max_length=20_000)],
    title: Annotated[str, about("", max_length=250)] = "Lintel",
    channels: Annotated[tuple[str, ...], about("Default: all but webhooks.")] = (),
    to: Annotated[tuple[Mailbox, ...], about("Other e-mail addresses; needs admin.", max_length=20)] = (),
    urgent: bool = False,
    delay: Seconds | None = None,
    at: Annotated[str | None, about("'18:30', 'tomorrow 08:00' or an ISO time.")] = None,
) -> Reply:
    """Message the owner's phone or e-mail, now or as a reminder. Only 'sent' has left; 'queued' is tried again."""
    outbox, configured = service.outbox, service.config.alerting.channels
    chosen = {name: look_up(outbox.channels, name, "channel") for name in channels or configured}
    if to:
        chosen = dict([(name, each) for name, each in chosen.items() if each.kind == "email"][:1])
        if not {known for each in chosen.values() for known in each.recipients} >= set(to):
            caller.require(Scope.ADMIN, "E-mail to an address that is not in the config")
    if not chosen:
        raise Refused(f"There is no {'e-mail ' * bool(to)}channel to send it by. The owner can add one under [notify].")
    if not message.strip():
        raise Refused("The message is empty.")
    now, title = service.hub.registry.clock(), " ".join(title.split())
    notice = Notice(occasion=Occasion.MESSAGE, title=blank_text(title), body=blank_text(message), at=now, urgent=urgent)
    recipients = tuple(dict.fromkeys(to))
    if delay or at:
        notice = replace(notice, at=due_time(datetime.fromtimestamp(now, service.hub.home.timezone), delay, at))
        reminder = Reminder(notice=notice, channels=tuple(chosen), to=recipients, caller=caller, delayed=not at)
        return {"outcome": "scheduled"} | _show(service, await service.reminders.add(reminder), reminder)
    queued = outbox.send(notice, chosen, recipients)
    outcomes = await asyncio.gather(*(outbox.outcome(each, OUTCOME_TIMEOUT) for each in queued))
    stored = await service.hub.store.saved()
    results = [
        {"channel": each.channel} | ({"to": each.to} if to else {}) | outcome
        for each, outcome in zip(queued, outcomes, strict=True)
    ]
    reply: Reply = {"outcome": min((each["outcome"] for each in results), key=_WORST_FIRST.index), "results": results}
    if not stored and any(each["outcome"] == "queued" for each in results):
        reply["warning"] = "The store is failing, so a restart would lose what is queued."
    return reply


@OPERATIONS.add(Scope.READ)
async def list_reminders(service: NotificationService, caller: Caller, offset: Offset = 0) -> Reply:
    """Your messages that are still to be sent, soonest first. An admin sees everyone's."""
    visible = list(service.reminders.visible(caller).items())
    return page("reminders", visible, offset, 50, lambda pair: _show(service, *pair))


@OPERATIONS.add(Scope.WRITE)
async def cancel_reminder(service: NotificationService, caller: Caller, reminder: str) -> Reply:
    """Cancel a message that is still to be sent, by its id."""
    await service.reminders.cancel(caller, reminder)
    return {"cancelled": reminder}


@OPERATIONS.add(Scope.READ)
async def delivery_health(service: NotificationService) -> Reply:
    """For each notification channel: whether it works, how many messages wait, and its last error."""
    return {"channels": [service.outbox.health(name) for name in service.outbox.channels]}


@OPERATIONS.add(Scope.WRITE)
async def test_channels(
    service: NotificationService, channels: Annotated[tuple[str, ...], about("Default: all.")] = ()
) -> Reply:
    """Send a test message through each notification channel, and say how it went."""
    known = service.outbox.channels
    errors = await send_tests({name: look_up(known, name, "channel") for name in channels or known})
    service.outbox.retry([name for name, error in errors.items() if not error])
    results = [{"name": name, "ok": not error} | ({"error": error} if error else {}) for name, error in errors.items()]
    return {"outcome": "failed" if any(errors.values()) else "done", "channels": results}


@OPERATIONS.add(Scope.ADMIN, secrets=("url",))
async def create_webhook(
    service: NotificationService,
    caller: Caller,
    name: Annotated[str, about("One word, for a rule's `notify`.", pattern=f"^{CHANNEL_NAME}$")],
    url: Annotated[str, about("Must be allowed under [webhooks].", max_length=2000)],
) -> Reply:
    """Make a channel that posts signed JSON to a URL. The reply holds its signing key, which is not shown again."""
    caller.require_whole_house("A webhook")
    await resolve_allowed(url := url.strip(), service.config.alerting.webhooks)
    if name in service.outbox.channels:
        raise Refused(f"A channel named '{name}' exists. Choose another name.")
    if len(service.hooks) >= MAX_WEBHOOKS:
        raise Refused(f"There are {MAX_WEBHOOKS} webhooks, which is the limit. Delete some.")
    await service.hooks.put(name, hook := Hook(url, secrets.token_hex(32), caller.label))
    await service.reconfigure(service.config)
    return {"name": name, "url": hook.origin, "signing_key": hook.key}


@OPERATIONS.add(Scope.ADMIN, changes=False)
async def list_webhooks(service: NotificationService) -> Reply:
    """List the webhooks with their health. Their keys, and the paths of their URLs, are not shown."""
    hooks = service.hooks.items()
    listed = [service.outbox.health(name) | {"url": hook.origin, "made_by": hook.made_by} for name, hook in hooks]
    return {"enabled": service.config.alerting.webhooks.enabled, "webhooks": listed}


@OPERATIONS.add(Scope.ADMIN)
async def delete_webhook(service: NotificationService, caller: Caller, name: str) -> Reply:
    """Delete a webhook, and whatever still waits to be sent to it."""
    caller.require_whole_house("A webhook")
    look_up(service.hooks, name, "webhook")
    await service.hooks.delete(name)
    await service.reconfigure(service.config)
    service.outbox.discard_channel(name)
    return {"deleted": name}


def _show(service: NotificationService, key: str, reminder: Reminder) -> Reply:
    notice, due = reminder.notice, stamp(reminder.notice.at, service.hub.home.timezone)
    return {
        "reminder": key,
        "due": due,
        "title": notice.title,
        "message": notice.body[:500],
        "by": reminder.caller.label,
    }
