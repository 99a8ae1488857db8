"""Messages as controllers really send them, which is not always JSON. Pure."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

Message = dict[str, Any]
DETAILED = {"status": "detailed"}
"""Asks for statuses as keys and values, not as hex."""

_decode = msgspec.json.Decoder(Message).decode
# double-brace. Within a string these quotes would be escaped, so text is never touched.
_DOUBLE_BRACE = re.compile(r'("status"\s*:\s*\{)(?=\s*\{)')
_LONE_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_HEADING = re.compile(r'\{\s*"(event|response)"\s*:\s*"([a-z-]+)"')
_ENTRY = re.compile(r'(?=\{\s*"addr"\s*:\s*"\d+:\d+"\s*,)')
_INNER = "{{"


def _unwrap(table: Message) -> Any:
    return table.get(_INNER, table)


# control-chars: `strict=False` takes raw control bytes within strings.
_lenient = json.JSONDecoder(strict=False, object_hook=_unwrap, parse_constant=lambda _: None)


def parse(data: bytes) -> Message | None:
    """Return a message, or None if nothing can be made of it. One that lost devices is marked `damaged`."""
    try:
        return _decode(data)
    except (ValueError, RecursionError):
        return _repair(data.decode(errors="replace").strip("\0\ufeff \t\r\n").removeprefix("-JSON-").lstrip())


def _repair(text: str) -> Message | None:
    if text.startswith("<"):
        return {"response": "logic-get", "xml": text}
    text = _DOUBLE_BRACE.sub(rf'\1"{_INNER}":', text)
    text = _LONE_SURROGATE.sub(lambda found: found[1] or "\ufffd", text)
    try:
        message = _lenient.decode(text)
    except (ValueError, RecursionError):
        return _salvage(text)
    return message if isinstance(message, dict) else None


def _salvage(text: str) -> Message | None:
    """Keep the devices that are whole, so that one with a stray quote in its text loses no other."""
    if not (heading := _HEADING.match(text)):
        return None
    devices = []
    for piece in _ENTRY.split(text)[1:]:
        with suppress(ValueError, RecursionError):
            entry, end = _lenient.raw_decode(piece)
            if piece[end:].lstrip()[:1] in (",", "]"):
                devices.append(entry)
    return {heading[1]: heading[2], "devices": devices, "damaged": True}


def entries(message: Message) -> list[Message]:
    """Return the devices of a message that have an address."""
    devices = message.get("devices")
    if type(devices) is not list:
        return []
    return [entry for entry in devices if type(entry) is dict and type(entry.get("addr")) is str]


def error_text(reply: Message) -> str | None:
    """Return the controller's words if a reply is a failure, in any of the shapes that failures take."""
    for part in (reply, *entries(reply)[:1]):
        if error := part.get("error"):
            said = f"{error.get('description', 'error')} (code {error.get('code')})" if type(error) is dict else error
            return str(said)[:200]
        if part.get("success") is False or part.get("result", "success") != "success":
            return str(part.get("result", "it reported no success"))[:200]
    return None
