"""From statuses to a planned write."""

from typing import Any

from adapters.larnitech.device import Status, Widget
from hub.model import Field, State, Value
from hub.writes import Reach, Step, Write

READ_BACK = 0.5
"""no-event-after-write: how long the vendor's own client waits before it reads."""
SETTLE = 1.0
"""The controller thinks a write over, and may undo it, within this time."""
EFFECTS_SHOW_WITHIN = 0.3
LEVEL = Field("number", writable=True, unit="%", minimum=0, maximum=100, tolerance=0.7)
"""percent-snap: the controller rounds to 0.4, and the reading to a whole number."""


def frames(
    widget: Widget, *statuses: Status, expect: State | None = None, revocable: bool = False, opaque: bool = False
) -> Write:
    """One frame for each status that is not empty, with time to settle between them.

    A `revocable` write may be taken back. An `opaque` one runs the controller's own logic, whose effects are awaited.
    """
    steps = tuple(
        Step({"addr": widget.addr, "status": status}, pause=SETTLE if index else 0)
        for index, status in enumerate(filter(None, statuses))
    )
    settle = SETTLE if revocable else EFFECTS_SHOW_WITHIN if opaque else 0
    return Write(steps=steps, expect=expect, read_back=READ_BACK, settle=settle, reach=Reach(opaque=opaque))


def on_off(on: Value) -> str:
    return "on" if on else "off"


def differences(widget: Widget, wanted: State) -> dict[str, Any]:
    """Return what is not so already. On climate types, writing a key again can disturb the others."""
    current = {} if widget.faulty or not widget.status else widget.row.read(widget)
    return {name: value for name, value in wanted.items() if value != current.get(name)}
