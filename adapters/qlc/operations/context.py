"""What operations work on: one controller's session and sender, and its fixtures and functions by name."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from adapters.qlc.commands.sending import Sender
from adapters.qlc.files.workspace import Function
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.rig import Rig
from adapters.qlc.live.affected_entities import AffectedEntities
from adapters.qlc.live.session import Session
from adapters.qlc.settings import QlcSettings
from hub.adapter import Link
from hub.errors import Refused, suggest
from hub.text import fold

T = TypeVar("T")


class Context:
    """The subject of every operation. It finds nothing that is hidden."""

    def __init__(self, settings: QlcSettings, link: Link) -> None:
        self.settings, self.link = settings, link
        self.session = Session(settings, link)
        self.affected = AffectedEntities(self.session, link)
        self.sender = Sender(self.session, self.affected)

    @property
    def rig(self) -> Rig:
        return self.session.rig

    def shown_units(self) -> list[Unit]:
        """Return the units that are not hidden, without heads, which only repeat their fixture's channels."""
        return [unit for key, unit in self.rig.units.items() if not unit.head and self.affected.shown(key)]

    def hidden_addresses(self) -> set[int]:
        hidden = {unit for key, unit in self.rig.units.items() if not unit.head and not self.affected.shown(key)}
        return {address for address, units in self.rig.units_at.items() if not hidden.isdisjoint(units)}

    def brief(self, keys: Iterable[str]) -> list[dict[str, object]]:
        entities = (self.link.entity(key) for key in keys if self.affected.shown(key))
        return [{"id": entity.id, "name": entity.name} for entity in entities if entity]

    def unit(self, reference: str) -> Unit:
        return self._find(self.rig.units, reference, "fixture")

    def function(self, reference: str) -> Function:
        return self._find({each.key: each for each in self.rig.functions.values()}, reference, "function")

    def _find(self, candidates: Mapping[str, T], reference: str, what: str) -> T:
        """Take a key, an entity id, QLC+'s own number, or an exact name."""
        for key in (reference.removeprefix(f"{self.link.name}."), f"{what}-{reference}"):
            if key in candidates and self.affected.shown(key):
                return candidates[key]
        shown = self.brief(candidates)
        named = [each for each in shown if fold(str(each["name"])) == fold(reference)]
        if len(named) > 1:
            raise Refused(f"Several are called '{reference}'. Give an id.", named)
        if not named:
            nearest = suggest(reference, (str(each["name"]) for each in shown))
            raise Refused(f"'{reference[:100]}' is no {what} of {self.link.name}. {nearest}")
        return self._find(candidates, str(named[0]["id"]), what)
