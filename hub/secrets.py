"""Keeps secrets out of replies, logs, topics and the store: by the name they go under, and by their value.

Only free text is blanked by value. A chance likeness must not break structure, such as an id or an outcome.
"""

import json
import re
from collections import deque
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

BLANK = "[secret]"
_MIN_LENGTH = 6  # Blanking every "1234" or "on" would wreck ordinary text.
_STRING = r'"(?:[^"\\]|\\.)*+"'
_STRUCTURE = frozenset({"outcome", "kind", "role", "type", "field", "tool", "door", "scope", "writes", "platform"})
"""Keys whose text is one of the hub's own words."""
_JSON_TEXT = re.compile(rf'"(?:{"|".join(_STRUCTURE)})":{_STRING}|{_STRING}:|({_STRING})')
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORDS = frozenset({"pass", "pwd", "pin", "pincode", "psk", "key", "auth", "authorization", "bearer", "cookie"})
_SECRET_PARTS = re.compile(
    r"passw|passphrase|passkey|passcode|secret(?!ar)|token|credential|apikey|webhook_?id", re.IGNORECASE
)
_NUMBER_OR_DATE = re.compile(r"[\d .:/T+Z-]+")


class _Known:
    """One set for the process, because log records come from anywhere in it."""

    def __init__(self) -> None:
        self.configured: set[str] = set()
        self.guessed: deque[str] = deque(maxlen=200)
        self.controllers: set[str] = set()
        self.everywhere: list[str] = []
        self.all: list[str] = []
        self.ids = re.compile("(?!)")

    def update(self) -> None:
        distinctive = (each for each in self.guessed if not _is_ordinary(each))
        self.everywhere = self._forms((*self.configured, *distinctive))
        self.all = self._forms((*self.configured, *self.guessed))
        names = "|".join(map(re.escape, self.controllers)) or "(?!)"
        self.ids = re.compile(rf"((?<![\w.-])(?:{names})\.[a-z0-9_-]+)")

    def _forms(self, secrets: Iterable[str]) -> list[str]:
        # Part of a controller's name is in every topic. Blanking it would hide nothing, and point at it.
        hidden = (each for each in secrets if not any(each in name for name in self.controllers))
        return sorted({form for each in hidden for form in _escaped(each)}, key=len, reverse=True)


_known = _Known()


def remember_secret(value: str, passing: bool = False) -> None:
    """Blank this value from now on, also where it is escaped for JSON or a URL.

    `passing` ones come from devices, where only a name suggests that they are secret. Only the newest are kept, and one
    that reads like an ordinary word, number or date is blanked only where `blank_text` is asked for `guesses`.
    """
    if len(value) >= _MIN_LENGTH and value not in _known.configured and not (passing and value in _known.guessed):
        (_known.guessed.append if passing else _known.configured.add)(value)
        _known.update()


def remember_controller(name: str) -> None:
    """Leave this name, and the ids that begin with it, as they are."""
    if name not in _known.controllers:
        _known.controllers.add(name)
        _known.update()


def _is_ordinary(value: str) -> bool:
    cased_like_words = value in (value.lower(), value.upper(), value.title(), value.capitalize())
    words = len(value) <= 24 and cased_like_words and re.sub("[ _-]", "", value).isalpha()
    return words or bool(_NUMBER_OR_DATE.fullmatch(value))


@lru_cache(maxsize=1024)
def _escaped(value: str) -> tuple[str, ...]:
    return value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], quote(value, safe="")


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_PARTS.search(name)) or any(word.lower() in _SECRET_WORDS for word in _WORDS.findall(name))


def blank_text(text: str, guesses: bool = False) -> str:
    """Ask for `guesses` in text that a platform wrote itself, such as its log."""
    for secret in _known.all if guesses else _known.everywhere:
        if secret in text:
            # Odd places hold ids. A secret with a dot in it could begin within one, and must not be cut in two.
            parts = [text] if "." in secret else _known.ids.split(text)
            text = "".join(part if place % 2 else part.replace(secret, BLANK) for place, part in enumerate(parts))
    return text


def blank_json(text: str) -> str:
    """Blank secrets in the strings of a compact JSON text. A PIN that is part of a number must not break it."""
    for secret in _known.everywhere:
        if secret in text:
            return _JSON_TEXT.sub(_blank_string, text)
    return text


def _blank_string(found: re.Match[str]) -> str:
    return json.dumps(blank_text(json.loads(found[1])), ensure_ascii=False) if found[1] else found[0]


def blank(data: Any, also: Container[str] = ()) -> Any:
    """Return a copy of JSON-like data without secrets, known by value, by name, or by being under a name in `also`."""
    if isinstance(data, str):
        return blank_text(data)
    if isinstance(data, Mapping):
        return {name: _blank_under(str(name), value, also) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [blank(item, also) for item in data]
    return data


def _blank_under(name: str, value: Any, also: Container[str]) -> Any:
    if name in also or names_a_secret(name):
        return BLANK
    return value if name == "outcome" else blank(value, also)
