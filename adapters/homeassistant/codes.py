"""Which entry of `codes` belongs to which lock or alarm panel."""

from collections.abc import Container

from adapters.homeassistant.entity_record import Record
from hub.adapter import Link


class Codes:
    """The config goes by entity ids, so each entity remembers the one that it was listed under. No code is stored."""

    def __init__(self, link: Link, codes: Container[str]) -> None:
        self._link = link
        self._codes = codes
        self._listed_as = link.documents("homeassistant_code_names", str)

    def note(self, record: Record) -> None:
        if record.entity_id in self._codes and self._listed_as.get(own := self._id(record)) != record.entity_id:
            self._listed_as[own] = record.entity_id

    def name_of(self, record: Record) -> str:
        """Return the entity id under which its code is, or would go."""
        earlier = self._listed_as.get(self._id(record), "")
        return earlier if earlier in self._codes and record.entity_id not in self._codes else record.entity_id

    def _id(self, record: Record) -> str:
        return self._link.entity_id(record.key)
