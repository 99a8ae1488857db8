"""Which areas some words name: an area, a floor, or an area with its floor."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from hub.entities.naming import AreaLabels
from hub.entities.registry import Registry
from hub.search.lexicon import stems
from hub.search.phrases import Word, read, unexplained, unsaid
from hub.text import fold

_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")


class _Place(NamedTuple):
    words: tuple[Word, ...]
    area_keys: set[str]
    floor: str | None = None
    """Set where the words are those of a floor alone."""


class Places:
    """The areas and floors by the words of their names, always as the registry has them now."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._revision = -1
        self._of_area: dict[tuple[str, str, AreaLabels], list[_Place]] = {}
        self._of_floors: list[_Place] = []
        self._uses = Counter[str]()
        self._by_handle: dict[str, dict[int, _Place]] = {}

    def areas(self, said: Sequence[Word]) -> set[str]:
        """Return the keys of the one place that is named in full: as it is spelled, inflected, or else by a synonym."""
        self._refresh()
        filed = (self._by_handle.get(handle, {}) for word in said for handle in word.handles)
        possible = [place for places in filed for place in places.values()]
        meant = [place for place in possible if _is_said(place, said, literally=False)]
        named = (
            [place for place in meant if _is_said(place, said, literally=True)]
            or [place for place in meant if _is_inflected(place, said)]
            or meant
        )
        named = [place for place in named if not place.floor] or named
        distinct = {place.floor or min(place.area_keys) for place in named}
        return {key for place in named for key in place.area_keys} if len(distinct) == 1 else set()

    def _refresh(self) -> None:
        registry = self._registry
        if self._revision == registry.revision:
            return
        self._revision = registry.revision
        areas = {(key, name, registry.naming.area_labels(key)) for key, name in registry.area_names().items()}
        gone, new = self._of_area.keys() - areas, areas - self._of_area.keys()
        if not (gone or new):
            return
        for place in chain(self._of_floors, *map(self._of_area.pop, gone)):
            for word in place.words:
                self._uses[word.term.text] -= 1
                for handle in word.handles:
                    self._by_handle.get(handle, {}).pop(id(place), None)
        floors: defaultdict[str, set[str]] = defaultdict(set)
        for key, _, labels in areas:
            floors[labels.floor or ""].add(key)
        self._of_floors = [_Place(read(floor).words, keys, fold(floor)) for floor, keys in floors.items()]
        self._of_area |= {area: list(_ways_to_say(*area)) for area in new}
        self._file([*self._of_floors, *(place for area in new for place in self._of_area[area])])

    def _file(self, places: Sequence[_Place]) -> None:
        """A place must be named in full, so any one word finds it. Under its number, "Room 214" is among few."""
        self._uses.update(word.term.text for place in places for word in place.words)
        for place in filter(lambda place: place.words, places):
            for handle in min(place.words, key=lambda word: self._uses[word.term.text]).handles:
                self._by_handle.setdefault(handle, {})[id(place)] = place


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
