"""Indigo sends every plugin's passwords along with its devices. This is where they stop."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from adapters.indigo.object_types import VARIABLE, Family, Raw
from hub.secrets import BLANK, blank_text, names_a_secret, remember_secret

_PAIRING = re.compile(r"qr_?code|pairing|setup_?(code|uri|id)|(user|access|alarm|door|lock|entry)_?code", re.IGNORECASE)
_SURELY_SECRET = re.compile(r"passw|passphrase|secret|token|api_?key", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"[A-Za-z _]*")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,100}:)[^/\s@]{1,200}(?=@)")
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{1,60}) ["']?\]?
    (?::[ ]?[\w.\[\]| ]{1,40}(?=[ ]=[ ]))?  # A type annotation.
    [ \t]{0,40} (?:[=!]=(?=[ ]?["'])|[=:]) [ \t]{0,40} (?:\(\s{0,80})?""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""[bfruBFRU]{0,2}
    (?: "{3}[\s\S]{0,8000}?"{3} | '{3}[\s\S]{0,8000}?'{3} | "(?:\\.|[^"\\\n]){0,2000}+" | '(?:\\.|[^'\\\n]){0,2000}+' )
    | (?:Bearer[ ]|Basic[ ])? [^\s&,;"'=]{1,2000}""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    return names_a_secret(name) or bool(_PAIRING.search(name))


def learn_secrets_of(family: Family, raw: Raw) -> None:
    for part in ("globalProps", "ownerProps", "states"):
        learn_secrets(raw.get(part))
    if family is VARIABLE:
        learn_secrets({str(raw.get("name")): raw.get("value")})


def learn_secrets(data: Any) -> None:
    """Remember the values that go under secret names, so that they are blanked wherever else they turn up."""
    if isinstance(data, Mapping):
        for name, value in data.items():
            if isinstance(value, dict):
                learn_secrets(value)
            elif isinstance(value, str) and is_secret(name) and _distinctive(name, value):
                remember_secret(clean(value), passing=True)


def _distinctive(name: str, value: str) -> bool:
    """With `stateKey = "temperature"`, the word itself must not vanish from every reply."""
    return bool(_SURELY_SECRET.search(name)) or not _PLAIN_WORDS.fullmatch(value)


def clean(text: str) -> str:
    """Replace the lone surrogates that JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def scrub(text: str) -> str:
    """Blank known secrets, passwords in addresses, and whatever is assigned to a secret name."""
    text = blank_text(clean(text), guesses=True)
    if "=" not in text and ":" not in text:
        return text
    text, kept, done = _URL_PASSWORD.sub(rf"\1{BLANK}", text), [], 0
    for found in _ASSIGNMENT.finditer(text):
        if found.start() >= done and is_secret(found["name"]) and (value := _VALUE.match(text, found.end())):
            kept += [text[done : found.end()], BLANK]
            done = value.end()
    return "".join(kept) + text[done:]
