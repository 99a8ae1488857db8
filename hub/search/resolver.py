"""Resolves the target of a write: exactly what a phrase means, or a refusal if a word is unknown or several fit."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from heapq import nsmallest
from itertools import islice
from typing import Literal, NamedTuple

from hub.entities.registry import Registry
from hub.errors import Refused
from hub.model import OWN, Entity, Kind
from hub.search.bitmaps import Bitmap, in_all, union
from hub.search.finder import MAX_CANDIDATES, Finder, can_move
from hub.search.index import Accept, Index, listing_order
from hub.search.places import Places
from hub.search.query_parser import understand
from hub.search.strict_match import Phrase, Word, read, unexplained, unsaid
from hub.search.terms import parse
from hub.search.tokenizer import wording
from hub.tasks import without_pausing

MAX_QUERY_LENGTH = 300
_MAX_PLACE_WORDS = 6
_MAX_RIVALS = 100  # Words that so many share single out nothing, and reading every name is slow.
_SAMPLE = 30
_COLUMNS = "name", "kind", "tags", "place"
_GENERIC = {*Kind, "blind"}
_SEVERAL = "fits several entities. Give an id, add the area, or use the plural or 'all' for all of them."
_SEVERAL_AREAS = "fits entities in several areas. Add the area, or say 'all'."


class Resolution(NamedTuple):
    """What one target of a write means."""

    entities: list[Entity]
    breadth: Literal["named", "kind", "everything"]
    """One entity by its name; all of a kind ("kitchen lights"); or all there is ("everything upstairs")."""


class _Fit(IntEnum):
    NONE = 0
    PART = 1
    """Every word fits, but the name says more. That is never enough, but it makes another entity uncertain."""
    ENOUGH = 2
    """Enough if nothing else fits at all."""
    WHOLE = 3
    """Its area and its whole name, perhaps in other words."""
    LITERAL = 4


class _Reading(NamedTuple):
    areas: Collection[str]
    """Empty for anywhere."""
    rest: Sequence[Word]


class Resolver:
    """Reads the target of a write: by names, areas and listed words, and never by resemblance."""

    def __init__(self, registry: Registry, index: Index) -> None:
        self._registry, self.index, self._places, self._finder = registry, index, Places(registry), Finder(index)

    def named(self, text: str, accept: Accept) -> list[Entity]:
        """Return those with this whole name or alias. Punctuation counts only where it tells two names apart."""
        exact = list(filter(accept, self.index.named(checked(text))))
        return exact or list(filter(accept, self.index.worded(wording(text))))

    def resolve(self, text: str, accept: Accept) -> Resolution:
        """Return exactly what a write may act on, or raise `Refused` with the candidates."""
        if found := self.match(text, accept):
            return found
        raise self.no_match(text, accept)

    def match(self, text: str, accept: Accept) -> Resolution | None:
        """As `resolve`, but return None where nothing fits. Several that fit equally are still refused."""

        def primary(entity: Entity) -> bool:
            """Settings, diagnostics and the hub's rules are no rivals to a device, and are reached one at a time."""
            is_rule = entity.kind is Kind.AUTOMATION and entity.controller == OWN
            return accept(entity) and not is_rule and (not entity.secondary or bool(entity.sweep))

        if named := self.named(text, primary) or self.named(text, accept):
            if len(named) > 1:
                raise _refusal(text, "is the name of several entities. Add the area, or give an id.", named)
            return Resolution(named, "named")
        phrase = read(text)
        placed = self._placed(phrase.words)
        only_a_place = len(placed) == 1 and not placed[0].rest
        if phrase.says_all and (only_a_place or not phrase.words):
            entities = self._within(placed[0].areas if placed else (), primary)
            return Resolution(entities, "everything") if entities else None
        if not placed and not self._holding(_Reading((), phrase.words), _COLUMNS, accept, most=1):
            return None  # Thousands may have the words and none be accepted, and each step below would try them all.
        if found := self._described(text, phrase, placed, primary):
            return found
        found = self._described(text, phrase, placed, accept)
        return found if found and found.breadth == "named" else None

    def no_match(self, text: str, accept: Accept) -> Refused:
        """Return the refusal for a phrase that fits nothing, with what to say instead."""
        if any("except" in term.grammar for term in parse(text)[1:]):
            # The candidates would be the very ones that are not meant.
            return Refused(
                f"A target holds no exception, and '{text}' does. Put what to leave out in `exclude`, as in "
                '{"targets": ["all lights"], "exclude": ["hall"]}.'
            )
        candidates = self.candidates(text, accept)
        if understand(text).states:
            advice = "To select by state, use `where`, as in 'on = true'."
        elif candidates and candidates[0].site:
            advice = f"For another home, add its name ('{candidates[0].site}'), or give an id."
        elif candidates:
            advice = "If one of the candidates is meant, give its id."
        else:
            advice = "Look for it with `find_entities`."
        return Refused(
            f"Nothing is called '{text}', and a write does not guess. {advice}",
            [entity.brief() for entity in candidates],
        )

    def candidates(self, text: str, accept: Accept) -> list[Entity]:
        return without_pausing(self._finder.candidates(checked(text), accept))

    def check_free(self, name: str, accept: Accept, owner: Entity | None = None, area_key: str | None = None) -> None:
        """Refuse a new name for `owner`, or for a new entity, that already means something else in a command.

        With an `area_key`, namesakes in other areas are allowed. They capture nothing: from then on the bare name is
        refused, and the name with the area tells them apart.
        """
        if name in self._registry.entities:
            raise Refused(f"'{name}' is an id. Choose another name.")
        if meant := self.named(name, accept):
            meant = [other for other in meant if area_key in (None, other.area_key or "")]
        else:
            with suppress(Refused):
                meant = found.entities if (found := self.match(name, accept)) else []
        if others := [other for other in meant if other is not owner]:
            raise _refusal(name, "already means something else in a command. Choose another name.", others)

    def areas(self, name: str) -> Mapping[str, Mapping[str, Entity]]:
        """Return the members of the area, or of each area on the floor, of this name, by area key. No guessing."""
        areas, key = self._registry.areas, self._registry.naming.area_key(checked(name))
        return {each: areas[each] for each in ([key] if key in areas else sorted(self._places.areas(read(name).words)))}

    def _described(self, text: str, phrase: Phrase, placed: Sequence[_Reading], accept: Accept) -> Resolution | None:
        anywhere = _Reading((), phrase.words)
        reading = placed[0] if len(placed) == 1 else anywhere
        if not (placed or phrase.says_all):
            self._refuse_crowd(text, anywhere, accept)
        members = self._members(text, reading, phrase.says_all, accept)
        # "Kitchen lights" are all of them even if one is named "Lights", but "kitchen spots" may be a name.
        generic = all(word.things & _GENERIC for word in reading.rest)
        fits = {}
        if not phrase.says_all and not (members and generic):
            readings = [each for each in (*placed, anywhere) if each.rest]
            holders = [(each, self._holding(each, ("name", "kind"), accept)) for each in readings]
            if not members and len(crowd := set().union(*(each for _, each in holders))) > _MAX_RIVALS:
                raise _refusal(text, _SEVERAL, crowd)
            fits = self._fits(phrase.words, placed, holders)
            if not placed:
                # "Bedroom lamp" is uncertain while a lamp in "Bedroom 2" could be meant.
                fits = dict.fromkeys(self._holding(reading, ("name", "kind", "place"), accept), _Fit.PART) | fits
        if members and _Fit.LITERAL not in fits.values():
            if not (reading.areas or phrase.says_all) and _in_several_areas(members):
                raise _refusal(text, _SEVERAL_AREAS, members)
            return Resolution(sorted(members, key=listing_order), "kind")
        if len(equals := _best(fits)) > 1:
            raise _refusal(text, _SEVERAL, equals)
        return Resolution(equals, "named") if equals else None

    def _refuse_crowd(self, text: str, reading: _Reading, accept: Accept) -> None:
        """Refuse on a sample, but only what `_described` would refuse after reading every match."""
        words = reading.rest
        if len(crowd := self._holding(reading, ("name", "kind"), accept, most=_MAX_RIVALS + 1)) <= _MAX_RIVALS:
            return
        if not any(word.term.plural for word in words):
            raise _refusal(text, _SEVERAL, crowd)
        spelled = in_all([(1, self.index.holding("name", each)) for each in word.term.spellings] for word in words)
        may_be_a_name = len(words) > 1 and any(map(accept, self.index.members(spelled)))
        if not may_be_a_name and _in_several_areas(some := self._members(text, reading, False, accept, _SAMPLE)):
            raise _refusal(text, _SEVERAL_AREAS, some)

    def _placed(self, words: Sequence[Word]) -> list[_Reading]:
        """Return the readings with the longest place, said before or after the rest or round it."""
        for size in range(min(len(words), _MAX_PLACE_WORDS), 0, -1):
            readings = []
            for start in range(size + 1 if size < len(words) else 1):
                end = start + len(words) - size
                place = (*words[:start], *words[end:])
                # A folder named "Lights" is an area too, but nobody means it in "kitchen lights".
                if not all(word.things for word in place) and (areas := self._places.areas(place)):
                    readings.append(_Reading(areas, words[start:end]))
            if readings:
                return readings
        return []

    def _members(
        self, text: str, reading: _Reading, says_all: bool, accept: Accept, most: int | None = None
    ) -> set[Entity]:
        """Return what a plural or "all" takes in: those of the kind that have any further words in a name or tag."""
        alone = len(reading.rest) == 1
        heads = [word for word in reading.rest if (word.term.plural if alone else word.term.countable_plural)]
        if says_all and not heads:
            heads = [word for word in reading.rest if word.things]
        further = [word for word in reading.rest if word not in heads]
        if not heads or any("places" in word.term.groups for word in further):
            return set()
        members = self._holding(reading, ("name", "kind", "tags"), accept, most)
        if further:
            members = {
                each
                for each in members
                if any(not unexplained(further, label) for label in _labels(each, with_tags=True))
            }
        found = self.index.bitmap(members)
        for head in heads:
            sorts = [self._of_sort(thing, found) for thing in head.things]
            found = union(sorts)
            if any(sort != found for sort in sorts):  # "Lamps", where not every light is named so.
                reason = "could mean all of these or only some. Give their kind or ids."
                raise _refusal(text, reason, self.index.members(found))
        return set(self.index.members(found))

    def _fits(
        self, said: Sequence[Word], placed: Sequence[_Reading], holders: Sequence[tuple[_Reading, set[Entity]]]
    ) -> dict[Entity, _Fit]:
        fits: dict[Entity, _Fit] = {}
        things = {"socket"}.union(*(word.things for word in said))
        among = self.index.bitmap(entity for _, entities in holders for entity in entities)
        of_sort = {thing: self._of_sort(thing, among) for thing in things}
        only_a_place = any(not each.rest for each in placed) or all("places" in word.term.groups for word in said)
        for reading, entities in holders:
            for entity in entities:
                bit = self.index.bitmap([entity])
                sorts = {thing for thing, those in of_sort.items() if those & bit}
                if not reading.areas and all(word.describes(sorts) for word in reading.rest):
                    fit = _Fit.ENOUGH  # No name singles out "the door lock".
                else:
                    fit = max(_fit(entity, label, sorts, said, reading) for label in _labels(entity))
                if fit and (fit is _Fit.LITERAL or not only_a_place):
                    fits[entity] = max(fit, fits.get(entity, fit))
        return fits

    def _holding(
        self, reading: _Reading, columns: Sequence[str], accept: Accept, most: int | None = None
    ) -> set[Entity]:
        """Return those in the reading's areas that have each of its other words in one of the columns."""
        if not reading.rest:
            return set()
        index = self.index
        found = index.everyone()
        if reading.areas:
            found = index.bitmap(self._within(reading.areas, accept))
        for word in reading.rest:
            written = union(index.holding(column, handle) for column in columns for handle in word.handles)
            found &= written | union(self._of_sort(thing, found) for thing in word.things)
        return set(islice(filter(accept, index.members(found)), most))

    def _of_sort(self, thing: str, among: Bitmap) -> Bitmap:
        """A thermostat that can also cool is "the heating" only while it is set to heat."""
        sure = among & self.index.holding("kind", f"@{thing}")
        if thing != "heater":
            return sure
        thermostats = self.index.members(among & self.index.holding("kind", "@climate"))
        return sure | self.index.bitmap(e for e in thermostats if e.state.get("mode") in ("heat", "program_heat"))

    def _within(self, areas: Collection[str], accept: Accept) -> list[Entity]:
        pools = [self._registry.areas[key] for key in sorted(areas)] or [self._registry.entities]
        return [entity for pool in pools for entity in pool.values() if accept(entity)]


def checked(text: str) -> str:
    if len(text) > MAX_QUERY_LENGTH:
        raise Refused(
            f"A query or a name can be {MAX_QUERY_LENGTH} characters long, and this has {len(text)}. Shorten it."
        )
    return text


def _refusal(text: str, reason: str, candidates: Iterable[Entity]) -> Refused:
    listed = nsmallest(MAX_CANDIDATES, candidates, key=listing_order)
    return Refused(f"'{text}' {reason}", [entity.brief() for entity in listed])


def _in_several_areas(entities: Iterable[Entity]) -> bool:
    return len({entity.area_key for entity in entities}) > 1


def _best(fits: Mapping[Entity, _Fit]) -> list[Entity]:
    """Return the entity that fits best, with any that make it uncertain."""
    best = max(fits.values(), default=_Fit.NONE)
    if best is _Fit.ENOUGH:
        # "Hall Light Level" is no rival to the hall's one light.
        moves = any(can_move(entity) for entity, fit in fits.items() if fit is best)
        return [entity for entity in fits if can_move(entity) or not moves]
    return [entity for entity, fit in fits.items() if fit is best and best > _Fit.ENOUGH]


def _labels(entity: Entity, with_tags: bool = False) -> list[Sequence[Word]]:
    """Return the words of each name. "All Lights" keeps its "all", by being left to the exact match."""
    phrases = map(read, (entity.name, *entity.aliases, *(entity.tags if with_tags else ())))
    return [() if phrase.says_all else phrase.words for phrase in phrases]


def _fit(entity: Entity, name: Sequence[Word], sorts: set[str], said: Sequence[Word], reading: _Reading) -> _Fit:
    rest = reading.rest
    if not all(word.things & sorts for word in unexplained(rest, name)):
        return _Fit.NONE
    if not unexplained(rest, name, literally=True) and not unsaid(name, said, literally=True):
        return _Fit.ENOUGH if len(said) == 1 and rest[0].things else _Fit.LITERAL  # "The fan" may be any fan.
    if all(word.things & sorts for word in rest):
        return _Fit.ENOUGH if all(word.describes(sorts) for word in unexplained(rest, name)) else _Fit.PART
    left_out, area = unsaid(name, said), read(entity.area or "").words
    if reading.areas or len(unsaid(area, said)) == len(area):
        left_out = unsaid(left_out, area)  # A name may repeat its area, but half an area is not that area.
    if not left_out:
        return _Fit.WHOLE if reading.areas else _Fit.ENOUGH
    things = [word.things for word in rest if word.things]
    if things and not any(each & sorts for each in things):
        # "Garage door" may be the relay "Garage Door Opener", but never the "Garage Door Light".
        says_light = entity.kind is Kind.LIGHT and any(Kind.LIGHT in word.things for word in left_out)
        return _Fit.NONE if says_light else _Fit.PART
    generic = {entity.kind} | sorts & {"socket"}  # "Kettle" is the "Kettle Socket".
    return _Fit.ENOUGH if all(word.things & generic for word in left_out) else _Fit.PART
