"""The tools that send messages and look after channels."""

import asyncio
import secrets
from typing import Annotated

from bridge.notify.service import NotificationService
from bridge.notify.settings import CHANNEL_NAME, Mailbox
from bridge.notify.trial import try_each
from bridge.notify.webhooks import Hook, vet
from hub.access import Caller, Scope
from hub.arguments import about
from hub.errors import Refused, look_up
from hub.notices import Notice, Occasion
from hub.operations import Operations, Reply

TOOLS = Operations[NotificationService]()
OPERATIONS = Operations[NotificationService]()
ANSWER_WITHIN = 20.0
MAX_WEBHOOKS = 50
_WORST_FIRST = ("failed", "queued", "sent")


@TOOLS.add(Scope.WRITE)
async def send_message(
    service: NotificationService,
    caller: Caller,
    message: Annotated[str, about("", max_length=20_000)],
    title: Annotated[str, about("", max_length=250)] = "Lintel",
    channels: Annotated[tuple[str, ...], about("Default: all but webhooks.")] = (),
    to: Annotated[tuple[Mailbox, ...], about("Other e-mail addresses; needs admin.", max_length=20)] = (),
    urgent: bool = False,
) -> Reply:
    """Send a message to the owner's phone or e-mail. Only 'sent' has left; 'queued' will be tried again."""
    outbox = service.outbox
    chosen = {name: look_up(outbox.channels, name, "channel") for name in channels or service.settings.channels}
    if to:
        chosen = dict([(name, each) for name, each in chosen.items() if each.kind == "email"][:1])
        if not {known for each in chosen.values() for known in each.recipients} >= set(to):
            caller.require(Scope.ADMIN, "E-mail to an address that is not in the config")
    if not chosen:
        raise Refused(f"There is no {'e-mail ' * bool(to)}channel to send it by. The owner can add one under [notify].")
    if not message.strip():
        raise Refused("The message is empty.")
    now, title = service.hub.registry.clock(), " ".join(title.split())
    notice = Notice(occasion=Occasion.MESSAGE, title=title, body=message, at=now, urgent=urgent)
    queued = outbox.send(notice, chosen, list(dict.fromkeys(to)))
    outcomes = await asyncio.gather(*(outbox.outcome(each_queued, ANSWER_WITHIN) for each_queued in queued))
    results = [
        {"channel": each_queued.channel} | ({"to": each_queued.to} if to else {}) | outcome
        for each_queued, outcome in zip(queued, outcomes, strict=True)
    ]
    return {"outcome": min((each["outcome"] for each in results), key=_WORST_FIRST.index), "results": results}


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
    errors = await try_each({name: look_up(known, name, "channel") for name in channels or known})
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
    await vet(url := url.strip(), service.settings.webhooks)
    if name in service.outbox.channels:
        raise Refused(f"A channel named '{name}' exists. Choose another name.")
    if len(service.hooks) >= MAX_WEBHOOKS:
        raise Refused(f"There are {MAX_WEBHOOKS} webhooks, which is the limit. Delete some.")
    await service.hooks.put(name, hook := Hook(url, secrets.token_hex(32), caller.label))
    service.configure(service.settings)
    return {"name": name, "url": hook.origin, "signing_key": hook.key}


@OPERATIONS.add(Scope.ADMIN, changes=False)
async def list_webhooks(service: NotificationService) -> Reply:
    """List the webhooks with their health. Their keys, and the paths of their URLs, are not shown."""
    hooks = service.hooks.items()
    listed = [service.outbox.health(name) | {"url": hook.origin, "made_by": hook.made_by} for name, hook in hooks]
    return {"enabled": service.settings.webhooks.enabled, "webhooks": listed}


@OPERATIONS.add(Scope.ADMIN)
async def delete_webhook(service: NotificationService, caller: Caller, name: str) -> Reply:
    """Delete a webhook, and whatever still waits to be sent to it."""
    caller.require_whole_house("A webhook")
    look_up(service.hooks, name, "webhook")
    await service.hooks.delete(name)
    service.configure(service.settings)
    return {"deleted": name}
