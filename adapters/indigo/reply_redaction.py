"""Makes what Indigo or a plugin says fit for a reply: no secrets, nothing hidden, and not too much."""

import re
from typing import Any

import msgspec

from adapters.indigo.incoming_redaction import is_secret, scrub
from adapters.indigo.object_types import FAMILIES, Raw
from hub.adapter import Link
from hub.secrets import BLANK

HIDDEN = "[hidden]"
MAX_REPLY_BYTES, MAX_ITEMS, MAX_TEXT_LENGTH = 48_000, 256, 24_000


class Redactor:
    """Made for one reply, since what is hidden can change."""

    def __init__(self, link: Link) -> None:
        self._link = link
        hidden = [entity.device for entity in link.entities() if entity.hidden]
        self._ids = {int(device.key.rpartition("-")[2]) for device in hidden}
        # Short numbers in a text are hardly ids.
        words = {device.name for device in hidden} | {str(each) for each in self._ids if each > 9999}
        choices = "|".join(map(re.escape, sorted(words - {""}, key=len, reverse=True)))
        self._words = re.compile(rf"(?<!\w)(?:{choices})(?!\w)" if choices else "(?!)")

    def mentions_hidden(self, text: str) -> bool:
        return bool(self._words.search(text))

    def text(self, text: str) -> str:
        return self._words.sub(HIDDEN, scrub(text))

    def reply(self, data: Raw) -> Raw:
        shown, share = self._shown(data), 1
        while len(msgspec.json.encode(cut := _cut(shown, share))) > MAX_REPLY_BYTES and share < MAX_ITEMS:
            share *= 2
        return dict(cut)

    def _hides(self, item: Any) -> bool:
        if not isinstance(item, dict):
            return type(item) is int and item > 9999 and item in self._ids
        return any(
            name.lower().endswith("id") and type(value) is int and value in self._ids for name, value in item.items()
        )

    def _shown(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.text(data)
        if isinstance(data, list):
            return [self._shown(item) for item in data if not self._hides(item)]
        if not isinstance(data, dict):
            return data
        if self._hides(data):
            return {"note": HIDDEN}
        shown = {self.text(name): BLANK if is_secret(name) else self._shown(value) for name, value in data.items()}
        if type(data.get("id")) is int and (family := FAMILIES.get(str(data.get("kind")))):
            key = family.key(data["id"])
            shown["id"] = self._link.entity_id(key)
            if entity := self._link.entity(key):
                shown.setdefault("name", entity.name)
                if "value" in shown and any(field.secret for field in entity.device.fields.values()):
                    shown["value"] = BLANK
        return shown


def _cut(data: Any, share: int) -> Any:
    most, longest = MAX_ITEMS // share, MAX_TEXT_LENGTH // share
    if isinstance(data, str) and len(data) > longest:
        return f"{data[:longest]}… ({len(data) - longest} more characters)"
    if isinstance(data, list):
        rest = [f"… {len(data) - most} more. Narrow the request."] if len(data) > most else []
        return [_cut(item, share) for item in data[:most]] + rest
    if isinstance(data, dict):
        most = max(most, 16)
        kept = {name: _cut(value, share) for name, value in list(data.items())[:most]}
        return kept | ({"…": f"{len(data) - most} more"} if len(data) > most else {})
    return data
