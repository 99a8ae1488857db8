"""What is shown as it comes and never written to."""

from dataclasses import replace

from adapters.larnitech.widget import Row, Widget
from adapters.larnitech.wire_values import number, text
from hub.model import Kind, State


def _read(widget: Widget) -> State:
    if "hex" in widget.status:
        return {"hex": text(widget.status["hex"]), "opaque": True}
    value = widget.status.get("state")
    return {"value": text(value) if type(value) is str else number(value)}


UNKNOWN = Row(kind=Kind.OTHER, read=_read, wired=False)
_INTERNAL = (
    "com-port", "ir-transmitter", "ir-receiver", "remote-control", "intercom", "mic", "rtsp", "security-card-reader",
    "panel1", "low-level", "import-script", "goog-control", "json/btunreg",
)  # fmt: skip
_UNREAD = (
    "security", "virtual/gate", "virtual/gate120", "virtual/jalousie", "virtual/jalousie120", "virtual/prf",
    "virtual/plan",
)  # fmt: skip

# Internal channels have no state: a serial port can emit every frame on its bus, and a card reader emits card numbers.
ROWS = dict.fromkeys(_UNREAD, UNKNOWN) | dict.fromkeys(_INTERNAL, replace(UNKNOWN, read=lambda _: {}, hidden=True))
