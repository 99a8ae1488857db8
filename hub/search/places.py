"""Which areas some words name: an area, a floor, or an area with its floor."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from hub.entities.naming import AreaLabels
from hub.entities.registry import Registry
from hub.search.lexicon import stems
from hub.search.strict_match import Word, read, unexplained, unsaid
from hub.tasks import pause, without_pausing
from hub.text import fold

_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")


class _Place(Struct, frozen=True, gc=False):
    words: tuple[Word, ...]
    area_keys: set[str]
    floor: str | None = None
    """Set where the words are those of a floor alone."""


class Places:
    """The areas and floors by the words of their names, always as the registry has them now."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._changed = set(registry.areas)
        self._of_area: dict[str, tuple[str, AreaLabels, list[_Place]]] = {}
        self._of_floor: dict[str, _Place] = {}
        self._uses = Counter[str]()
        self._by_handle: dict[str, dict[int, _Place]] = {}
        registry.described.subscribe(lambda entity: self._changed.add(entity.area_key or ""))
        self._revision = registry.revision

    async def catch_up(self) -> None:
        """Take in the registry's changes an area at a time. `areas` takes them all at once."""
        while self._changed:
            self._refile(self._changed.pop())
            await pause()

    def areas(self, said: Sequence[Word]) -> set[str]:
        """Return the keys of the one place that is named in full: as it is spelled, inflected, or else by a synonym."""
        if self._revision != self._registry.revision:
            self._revision = self._registry.revision
            self._changed |= self._of_area.keys() - self._registry.areas.keys()
        without_pausing(self.catch_up())
        handles = {handle for word in said for handle in word.handles}
        filed = {key: place for handle in handles for key, place in self._by_handle.get(handle, {}).items()}.values()
        possible = [each for each in filed if not any(handles.isdisjoint(word.term.tokens) for word in each.words)]
        meant = [place for place in possible if _is_said(place, said, literally=False)]
        named = (
            [place for place in meant if _is_said(place, said, literally=True)]
            or [place for place in meant if _is_inflected(place, said)]
            or meant
        )
        named = [place for place in named if not place.floor] or named
        distinct = {place.floor or min(place.area_keys) for place in named}
        return {key for place in named for key in place.area_keys} if len(distinct) == 1 else set()

    def _refile(self, key: str) -> None:
        members, labels = self._registry.areas.get(key), self._registry.naming.area_labels(key)
        name = next(iter(members.values())).area if members else None
        if known := self._of_area.get(key):
            if known[:2] == (name, labels):
                return
            _, (floor, _), places = self._of_area.pop(key)
            if floor:
                self._of_floor[floor].area_keys.remove(key)
                places += [] if self._of_floor[floor].area_keys else [self._of_floor.pop(floor)]
            self._unfile(places)
        if name:
            self._of_area[key] = name, labels, self._file(list(_ways_to_say(key, name, labels)))
            if floor := labels.floor:
                if floor not in self._of_floor:
                    [self._of_floor[floor]] = self._file([_Place(read(floor).words, set(), fold(floor))])
                self._of_floor[floor].area_keys.add(key)

    def _file(self, places: list[_Place]) -> list[_Place]:
        """A place must be named in full, so any one word finds it. Under its number, "Room 214" is among few."""
        self._uses.update(word.term.text for place in places for word in place.words)
        for place in filter(lambda place: place.words, places):
            for handle in min(place.words, key=lambda word: self._uses[word.term.text]).handles:
                self._by_handle.setdefault(handle, {})[id(place)] = place
        return places

    def _unfile(self, places: Sequence[_Place]) -> None:
        for place in places:
            for word in place.words:
                self._uses[word.term.text] -= 1
                for handle in word.handles:
                    self._by_handle.get(handle, {}).pop(id(place), None)


def _ways_to_say(key: str, name: str, labels: AreaLabels) -> Iterator[_Place]:
    names = {name, *labels.aliases}
    for spelling in names | {_HYPHEN.sub("", each.lower()) for each in names if "-" in each}:  # "Ensuite".
        words = read(spelling).words
        yield _Place(words, {key})
        if labels.floor:
            yield _Place(words + read(labels.floor).words, {key})


def _is_said(place: _Place, said: Sequence[Word], literally: bool) -> bool:
    return not unsaid(place.words, said, literally) and not unexplained(said, place.words, literally)


def _is_inflected(place: _Place, said: Sequence[Word]) -> bool:
    """Tell that "в гостиной" is Гостиная, where there is a Зал too."""
    return all(any(stems(word.term.text) & stems(each.term.text) for each in said) for word in place.words)
