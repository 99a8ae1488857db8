"""Messages that are to be sent later."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hub.access import Caller, Scope
from hub.errors import Refused, look_up
from hub.notifications import Notice
from hub.scheduler import Scheduler
from hub.store import Store
from hub.times import parse_duration, parse_moment
from hub.tokens import Tokens

MAX_REMINDERS = 500


class Reminder(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A message whose notice is dated for when it is due."""

    notice: Notice
    channels: tuple[str, ...]
    to: tuple[str, ...] = ()
    caller: Caller
    delayed: bool = False
    """It is due after a length of time, and not at a time of day."""


class Reminders:
    """Each is stored until it is handed to the outbox, in the same transaction, so it is sent once, even if late."""

    def __init__(
        self,
        store: Store,
        tokens: Tokens,
        clock: Callable[[], float],
        send: Callable[[Notice, Sequence[str], Sequence[str]], object],
    ) -> None:
        self._stored = store.documents("reminders", Reminder)
        self._tokens = tokens
        self._send = send
        self._scheduler = Scheduler(clock)

    def start(self) -> None:
        self._scheduler.when_clock_is_set(self._keep_delays)
        for key in self._stored:
            self._schedule(key)

    def close(self) -> None:
        self._scheduler.close()

    async def add(self, reminder: Reminder) -> str:
        if len(self._stored) >= MAX_REMINDERS:
            raise Refused(f"{MAX_REMINDERS} reminders are waiting, which is the limit. Cancel some.")
        await self._stored.put(key := secrets.token_hex(4), reminder)
        self._schedule(key)
        return key

    def visible(self, caller: Caller) -> dict[str, Reminder]:
        """Return a caller's own, and for the owner everyone's, soonest first."""
        owner = caller.scope is Scope.ADMIN and not caller.limited
        found = ((key, each) for key, each in self._stored.items() if owner or each.caller.label == caller.label)
        return dict(sorted(found, key=lambda pair: pair[1].notice.at))

    async def cancel(self, caller: Caller, key: str) -> None:
        look_up(self.visible(caller), key, "reminder")
        await self._stored.delete(key)
        self._scheduler.cancel(key)

    def _schedule(self, key: str) -> None:
        self._scheduler.at(key, self._stored[key].notice.at, partial(self._hand_over, key))

    def _keep_delays(self, jump: float) -> None:
        for key, each in list(self._stored.items()):
            if each.delayed and jump < 0:  # A jump ahead may be the machine waking up, and then the time has passed.
                self._stored[key] = replace(each, notice=replace(each.notice, at=each.notice.at + jump))
                self._schedule(key)

    def _hand_over(self, key: str) -> None:
        if (reminder := self._stored.pop(key, None)) and not self._tokens.is_revoked(reminder.caller):
            self._send(reminder.notice, reminder.channels, reminder.to)


def due_time(now: datetime, delay: float | None, at: str | None) -> float:
    """Read `18:30` (the next one), `tomorrow 08:00`, `+20m` or an ISO time, or take the delay."""
    if not (text := (at or "").strip().lower()):
        return now.timestamp() + (delay or 0)
    if delay:
        raise Refused("Give `delay` or `at`, not both.")
    tomorrow, due = now + timedelta(days=1), 0.0
    with suppress(ValueError):
        if text.startswith("+"):
            due = now.timestamp() + parse_duration(text[1:])
        elif text.startswith("tomorrow "):
            due = parse_moment(text.replace("tomorrow", "today"), tomorrow).timestamp()
        elif (due := parse_moment(text, now).timestamp()) <= now.timestamp() and text.replace(":", "").isdecimal():
            due = parse_moment(f"today {text}", tomorrow).timestamp() if ":" in text else 0
    if due <= now.timestamp():
        examples = "'18:30', 'tomorrow 08:00', '+20m' or '2027-03-14T18:00'"
        raise Refused(f"'{text[:100]}' is not a time to come. Write a form such as {examples}.")
    return due
