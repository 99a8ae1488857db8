"""What assistants and the household have written down: preferences, and findings about a platform."""

import secrets
import time

from msgspec import Struct

from hub.access import Caller
from hub.errors import Refused, look_up
from hub.secrets import blank_text
from hub.store import Store

PREFERENCES = "preferences"
MAX_NOTES = 100


class Note(Struct, frozen=True):
    """Unverified text, under a topic of the reference pages or `PREFERENCES`."""

    topic: str
    text: str
    by: str
    at: float


class Notes:
    """They may be about any part of the house, so a limited caller neither reads nor adds one."""

    def __init__(self, store: Store) -> None:
        self._stored = store.documents("notes", Note)

    def on(self, caller: Caller, *topics: str) -> dict[str, Note]:
        """Return them by id, oldest first."""
        found = ((key, note) for key, note in self._stored.items() if note.topic in topics and not caller.limited)
        return dict(sorted(found, key=lambda pair: pair[1].at))

    async def add(self, caller: Caller, topic: str, text: str) -> str:
        caller.require_whole_house("A note")
        if len(self.on(caller, topic)) >= MAX_NOTES:
            raise Refused(f"'{topic}' has {MAX_NOTES} notes, which is the limit. Remove some with delete_note.")
        await self._stored.put(key := secrets.token_hex(4), Note(topic, blank_text(text), caller.label, time.time()))
        return key

    async def delete(self, caller: Caller, key: str) -> None:
        caller.require_whole_house("A note")
        caller.require_own(look_up(self._stored, key, "note").by, "Deleting a note")
        await self._stored.delete(key)
