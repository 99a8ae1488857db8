"""Media points."""

import re
from typing import Any

from adapters.larnitech.device import Row, Status, Widget
from adapters.larnitech.device_types.write_builders import LEVEL, differences, frames
from adapters.larnitech.wire_values import level, number, text, without_login, word
from hub.errors import Refused
from hub.fields import NUMBER, STOP, SWITCHABLE, TEXT
from hub.model import Action, Field, Intent, Kind, State, Value
from hub.writes import Write

# speaker-words: it reads other words than it takes.
_PLAYBACK = {"playing": "playing", "pause": "paused", "stopped": "stopped", "eof": "ended", "error": "error"}
_CLOCK = re.compile(r"(?:(?:([0-9]{1,4}):)?([0-9]{1,2}):)?([0-9]{1,6}(?:\.[0-9]+)?)")
_URL = Field("text", writable=True)
_ACTIONS = {
    "stop": STOP,
    "next": Action("Go to the next source."),
    "previous": Action("Go to the previous source."),
    "seek": Action("Jump within a file.", {"seconds": Field("number", unit="s", minimum=0, maximum=86400)}),
    "announce": Action(
        "Play `url` over what is playing, which resumes afterwards.",
        {"url": TEXT, "priority": Field("number", minimum=1, maximum=250)},
    ),
}


def _seconds(raw: Any) -> float | None:
    found = _CLOCK.fullmatch(raw) if type(raw) is str else None
    return round(int(found[1] or 0) * 3600 + int(found[2] or 0) * 60 + float(found[3])) if found else None


def _read(widget: Widget) -> State:
    """The position is left to the raw status: it changes every second for as long as anything plays."""
    status = widget.status
    playback, url = word(status.get("state"), _PLAYBACK), text(status.get("url"))
    state: dict[str, Value] = {
        "playing": playback and playback == "playing",
        "playback": playback,
        "volume": level(status.get("volume")),
        "muted": status.get("muted") is True,
        "url": url and without_login(url),
        "duration": _seconds(status.get("duration")),
        "priority": number(status.get("priority")),
    }
    return state | {"fault": "it cannot play this source"} if playback == "error" else state


def _argument(intent: Intent, name: str) -> Any:
    if name not in intent.arguments:
        raise Refused(f"`{intent.action}` needs the argument `{name}`.")
    return intent.arguments[name]


def _write(widget: Widget, intent: Intent) -> Write:
    # speaker-priority: a command below the level that is held is dropped, and one above takes it over.
    held = int(number(widget.status.get("priority")) or 0)
    expect: State | None = {}
    status: Status
    if intent.action == "announce":
        priority = int(intent.arguments.get("priority", min(250, held + 1)))
        if priority < held:
            raise Refused(f"{widget.device.name} is held at priority {held}. Give {held} to 250.")
        status, held = {"url": _argument(intent, "url"), "state": "play"}, priority
        expect = {"playing": True, "priority": priority}
    elif intent.action == "seek":
        status = {"position": f"{_argument(intent, 'seconds'):.3f}"}
    elif intent.action:
        status = {"state": intent.action}
        expect = {"playing": False} if intent.action == "stop" and not held else {}  # Else what it interrupted resumes.
    else:
        status = differences(widget, intent.state)
        expect = {name: without_login(str(value)) if name == "url" else value for name, value in intent.state.items()}
        if "playing" in status or ("url" in status and "playing" in intent.state):
            status.pop("playing", None)
            status["state"] = "play" if intent.state["playing"] else "pause"
    return frames(widget, status and status | {"priority": held}, expect=expect)


ROWS = {
    "speaker": Row(
        kind=Kind.MEDIA,
        fields={
            "playing": SWITCHABLE,
            "playback": TEXT,
            "volume": LEVEL,
            "muted": SWITCHABLE,
            "url": _URL,
            "duration": Field("number", unit="s"),
            "priority": NUMBER,
        },
        actions=_ACTIONS,
        read=_read,
        write=_write,
        reread_after=frozenset({"url"}),
    )
}
