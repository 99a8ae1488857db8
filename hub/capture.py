"""A capture: one JSON file of what a controller said, fit to share, on which `lintel demo --from` runs the hub."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from hub.errors import SetupError
from hub.secrets import BLANK, blank_text, names_a_secret
from hub.tasks import end
from hub.units import TemperatureUnit

log = logging.getLogger(__name__)

MAX_BYTES, MAX_SECONDS, MAX_EVENTS, MAX_FINDINGS = 64 * 2**20, 240, 50_000, 500
LEAD_IN = 3.0
"""Seconds before a replay's first event, in which the hub connects."""
Message = dict[str, Any]


class Recording(msgspec.Struct, kw_only=True):
    """An adapter's part of a capture. Only that adapter knows the shape of its snapshot and its messages."""

    not_understood: list[str] = []
    settings: dict[str, Any] = {}
    """Those of the controller's settings that say how to read it, never how to reach it."""
    snapshot: dict[str, Any] = {}
    events: list[tuple[Annotated[float, msgspec.Meta(ge=0, le=86_400)], Message]] = []
    """Seconds since the snapshot, and the message."""

    def add_event(self, at: float, message: Message | None) -> None:
        if len(self.events) >= MAX_EVENTS:
            self.note(f"Events after the first {MAX_EVENTS} are left out.")
        elif message:
            self.events.append((round(at, 3), message))

    def note(self, finding: str) -> None:
        """Say, once, what Lintel does not understand."""
        if finding not in self.not_understood and len(self.not_understood) < MAX_FINDINGS:
            self.not_understood.append(finding)


class Capture(msgspec.Struct, kw_only=True):
    """The whole file."""

    lintel_capture: Literal[1]
    """The version of this format."""
    platform: Annotated[str, msgspec.Meta(max_length=100)]
    temperature_unit: TemperatureUnit
    recording: Recording


def encode(capture: Capture) -> bytes:
    if len(data := msgspec.json.format(msgspec.json.encode(capture), indent=1)) > MAX_BYTES:
        raise SetupError(f"The capture would be larger than {MAX_BYTES >> 20} MB. Ask for fewer seconds.")
    return data


def read_capture(path: Path) -> Capture:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SetupError(f"{path} is larger than {MAX_BYTES >> 20} MB, so it is no capture that Lintel wrote.")
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=Capture)
    except UnicodeError:
        raise unusable(path, "it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise unusable(path, error) from None


def unusable(path: Path, why: object) -> SetupError:
    fix = "Make one with `lintel controller capture NAME --out FILE`."
    return SetupError(f"{path} is damaged, or is not a capture of this Lintel's: {str(why)[:200]}. {fix}")


@asynccontextmanager
async def playing(recording: Recording, apply: Callable[[Message], None]) -> AsyncIterator[None]:
    """Hand a simulator each event at its time, once."""

    async def play() -> None:
        clock = asyncio.get_running_loop().time
        start = clock() + LEAD_IN
        for at, message in recording.events:
            await asyncio.sleep(start + at - clock())
            try:
                apply(message)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                log.warning("The event at %g s does not fit, and was left out: %r", at, error)

    task = asyncio.create_task(play())
    try:
        yield
    finally:
        await end(task)


_KEY_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFYING = frozenset({
    "serial", "sn", "host", "hostname", "ip", "ipv", "mac", "address", "url", "uri", "uuid", "udid", "guid", "ssid",
    "bssid", "ieee", "imei", "vin", "email", "mail", "phone", "user", "username", "account", "latitude", "longitude",
    "lat", "lon", "lng", "gps", "location", "street", "zip", "postcode", "code",
})  # fmt: skip
_ADDRESSES = re.compile(r"://|@|\d\.\d{1,3}\.\d{1,3}\.\d|[:-][0-9a-f]{2}[:-][0-9a-f]{2}[:-]|::|\d{6}|\.local\b", re.I)
_HOST = re.compile(r"\w\.[a-z]{2}", re.IGNORECASE)
_READING = re.compile(
    r"""(?:[+-]?\d{1,5}(?:[.,]\d+)? (?:[ ]?(?:[°º][CF]|[a-z/³%℃℉]{1,4}|watts|celsius|fahrenheit))?)?
    | (?:\d{4}-\d\d-\d\dT)? \d{1,3}(?::\d\d){1,2}(?:\.\d+)?
    | true|false|on|off|yes|no|open|opened|closed|locked|unlocked|online|offline|ok|undefined""",
    re.IGNORECASE | re.VERBOSE,
)
_LEADING_NUMBER = re.compile(r"^[+-]?\d++(?:[.,]\d++)?+(?![:xX-])")
_PLAIN_WORDS = re.compile(r"(?:[^\W\d]|[ '-]){1,40}")


def _coarse_text(found: re.Match[str]) -> str:
    number = float(found[0].replace(",", "."))
    if found[0].isdecimal() and len(found[0]) > 3 and number < 1000:  # A code can begin with a zero.
        return "0"
    return found[0] if (rounded := Anonymiser.coarse(number)) == number else f"{rounded:g}"


class Anonymiser:
    """Copies a controller's data without what identifies a house. Any text that is not known to be harmless goes.

    The same text always gets the same stand-in, so that what belonged together still does.
    """

    def __init__(self, keep_names: bool) -> None:
        self._keep_names = keep_names
        self._stand_ins: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._private: list[str] = []

    def hide(self, *texts: str | None) -> None:
        """Name the controller's own host or serial, which goes even from names that are kept."""
        self._private += (text.casefold() for text in texts if text)

    def name(self, text: object, noun: str) -> object:
        """Return a name that the owner gave, or a stand-in such as `Area 3`."""
        if not isinstance(text, str) or not text:
            return self.copy(text)
        return self._masked(text, _HOST) if self._keep_names else self.stand_in(text, noun)

    def stand_in(self, text: str, noun: str = "Text") -> str:
        known = self._stand_ins[noun]
        return known.setdefault(text.casefold(), f"{noun} {len(known) + 1}")

    def copy(self, data: Any, vocabulary: re.Pattern[str] | None = None, key: str = "", hidden: bool = False) -> Any:
        """`vocabulary` matches the keys whose texts are the vendor's own words, such as a type or a mode."""
        hidden = hidden or not _IDENTIFYING.isdisjoint(map(str.lower, _KEY_WORDS.findall(key)))
        if names_a_secret(key) and not isinstance(data, bool | None):
            return BLANK
        if isinstance(data, Mapping):
            return {self._masked(name): self.copy(value, vocabulary, name, hidden) for name, value in data.items()}
        if isinstance(data, list):
            return [self.copy(item, vocabulary, key, hidden) for item in data]
        if not isinstance(data, str):
            return 0 if hidden and not isinstance(data, bool | None) else data
        if not hidden and len(data) <= 200:
            if _READING.fullmatch(data) and blank_text(data, guesses=True) == data:
                return data
            if (vocabulary and vocabulary.fullmatch(key)) or (self._keep_names and _PLAIN_WORDS.fullmatch(data)):
                return self._masked(data)
        return data and self.stand_in(data)

    @classmethod
    def coarse(cls, data: Any) -> Any:
        """Round numbers of unknown meaning, so that no code or coordinate is left: 4711 to 5000, 51.5074 to 51.5."""
        if isinstance(data, Mapping):
            return {name: cls.coarse(value) for name, value in data.items()}
        if isinstance(data, list):
            return list(map(cls.coarse, data))
        if isinstance(data, str):
            return _LEADING_NUMBER.sub(_coarse_text, data)
        if type(data) not in (int, float) or (abs(data) < 1000 and data == round(data, 2)):
            return data
        return round(data, 1 if abs(data) < 1000 else 1 - len(f"{abs(data):.0f}"))

    def _masked(self, text: str, also: re.Pattern[str] = _ADDRESSES) -> str:
        """Replace each word that looks like an address, a serial or a secret."""

        def is_private(word: str) -> bool:
            return bool(_ADDRESSES.search(word) or also.search(word)) or word.casefold().strip("(),") in self._private

        words = blank_text(text[:200].encode(errors="replace").decode(), guesses=True).split(" ")
        return " ".join(self.stand_in(word) if is_private(word) else word for word in words)
