"""Wall keys. The vendor calls them `switch`, but they are inputs: they have events and no state."""

from collections.abc import Iterator

from adapters.larnitech.device import Row, Status
from adapters.larnitech.wire_values import octets, word
from hub.model import Kind, State
from hub.units import tidy

TICK = 0.128
_PHASES = {0xFC: "press", 0xFD: "hold", 0xFF: "release"}
_WORDS = {"press": "press", "long-press": "hold", "long_press": "hold", "release": "release"}
"""What the vendor's client looks for instead."""


def _phase(status: Status) -> tuple[str | None, int]:
    data = octets(status.get("hex"))
    if len(data) == 2:
        return _PHASES.get(data[0]), data[1]
    return word(status.get("event", status.get("state")), _WORDS), 0


def gestures(before: Status, news: Status) -> Iterator[tuple[str, State]]:
    """Every use of a key is `press`, then `hold` once if it is held, then `release`, whichever of them were sent."""
    (earlier, earlier_ticks), (phase, ticks) = _phase(before), _phase(news)
    down = earlier == "press" or (earlier == "hold" and (phase == "release" or ticks >= earlier_ticks))
    if phase == "press" or (phase and not down):
        yield "press", {}
    if phase == "release" or (phase == "hold" and not (down and earlier == "hold")):
        yield phase, {"seconds": tidy(ticks * TICK)}


# button-stale-hex: the last gesture stays in the status, so snapshots and reads say nothing about a key.
ROWS = {"switch": Row(kind=Kind.BUTTON, events=tuple(_PHASES.values()), read=lambda _: {}, wired=False, vital=True)}
