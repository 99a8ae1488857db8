"""What waits in the outbox, and how several messages become one."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from msgspec import Struct
from msgspec.structs import replace

from hub.notifications import Notice, Occasion

LATE_AFTER = 120.0
MANY_RULES = 4
_LABELS = {Occasion.ALERT: "", Occasion.REMINDER: "Still: ", Occasion.ALL_CLEAR: "All clear: "}
_ROOM_FOR_COUNT = 30


class QueuedMessage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One notice for one recipient."""

    id: str
    """Ids sort in the order of writing."""
    channel: str
    to: str = ""
    notice: Notice
    beside: tuple[str, ...] = ()
    """The recipients that the config had, so that an address which is corrected later is known as new."""
    hushed: bool = False
    silences: str | None = None
    """It is no message, but the order to stop the ringing of the delivery with this id."""

    @property
    def pressing(self) -> bool:
        """It reports a problem that has neither ended nor been answered."""
        return not self.hushed and self.notice.occasion in (Occasion.ALERT, Occasion.REMINDER)


def next_batch(due: Sequence[QueuedMessage]) -> list[QueuedMessage]:
    """Return the messages that go out next, as one: the most pressing one, and the rest of its burst."""
    first = min(due, key=lambda message: (not message.silences, not message.notice.urgent))
    if first.notice.rule is None:
        return [first]
    alike = [each for each in due if each.notice.rule and each.notice.urgent == first.notice.urgent]
    # An urgent alert is never a line in a list of others.
    if not first.notice.urgent and len({each.notice.rule for each in alike}) >= MANY_RULES:
        return alike
    return [each for each in alike if each.notice.rule == first.notice.rule]


def summarise(messages: Sequence[QueuedMessage], max_length: int, now: float, zone: tzinfo) -> Notice:
    def dated(notice: Notice, text: str) -> str:
        return f"{text} ({datetime.fromtimestamp(notice.at, zone):%a %H:%M})" if now - notice.at > LATE_AFTER else text

    notices = [message.notice for message in messages]
    if len(notices) == 1:
        return replace(notices[0], body=dated(notices[0], notices[0].body))
    rules = list(dict.fromkeys(str(notice.rule) for notice in notices))
    lines = [
        dated(each, f"{each.title}: {each.body}" if rules[1:] else _LABELS[each.occasion] + each.body)
        for each in notices
    ]
    kept, room = list[str](), max_length - _ROOM_FOR_COUNT
    for line in lines:
        room -= len(line) + 1
        if room < 0 and kept:
            kept.append(f"… and {len(lines) - len(kept)} more")
            break
        kept.append(line)
    cleared = all(notice.occasion is Occasion.ALL_CLEAR for notice in notices)
    title = f"{'All clear: ' * cleared}{', '.join(rules[:3])}{', …' * (len(rules) > 3)} ({len(notices)})"
    return replace(
        notices[0], occasion=Occasion.ALL_CLEAR if cleared else Occasion.ALERT, title=title, body="\n".join(kept)
    )
