"""The words that a house uses, and which of them resemble a word of a query."""

import re
from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from sys import intern

from anyascii import anyascii

from hub.search.lexicon import lexicon, starting_with, stems

_VOWELS = re.compile("[aeiouyаеиіоуыэюя]")
_MAX_LIKE = 30

Likeness = tuple[float, str]
"""How much a token is worth in place of the word itself, and the token."""


class Vocabulary:
    """The tokens in the index. It may hold a few that no row has any longer."""

    def __init__(self) -> None:
        self.columns: dict[str, tuple[str, ...]] = {}
        """Where each token occurs."""
        self._words: list[str] = []
        self._in_latin: dict[str, str] = {}

    def add(self, tokens: Iterable[tuple[str, str]]) -> None:
        for column, token in tokens:
            if token.startswith("#"):  # An address resembles nothing, and there is one for each entity.
                continue
            if not (columns := self.columns.get(token, ())) and token.isalpha():
                insort(self._words, token)
                if not token.isascii():
                    self._in_latin[anyascii(token).lower().replace("'", "")] = token
            if column not in columns:
                self.columns[token] = (*columns, intern(column))

    def close_to(self, word: str, known: bool) -> Iterator[Likeness]:
        """Yield its inflections, and what it begins, abbreviates or is abbreviated by."""
        if len(word) < 2 or not word.isalpha():
            return
        for other in starting_with(self._words, word[:2]):
            if other == word:
                continue
            if other[:3] == word[:3] and abs(len(other) - len(word)) <= 4 and stems(other) & stems(word):
                yield 0.85, other
            elif other.startswith(word) and not known:
                yield 0.7, other
            elif word.startswith(other) and len(other) > 2 and other not in lexicon().senses:
                yield 0.6, other

    def far_from(self, word: str, known: bool) -> Iterator[Likeness]:
        """Yield what holds it, shares its consonants, is it in another script, or is a slip of the finger away."""
        if len(word) < 3 or not word.isalpha():
            return
        if len(word) > 3:
            yield from [(0.6, other) for other in self._words if word in other][:_MAX_LIKE]
        for other in starting_with(self._words, word[0]):
            if _abbreviates(other, word) or _abbreviates(word, other):
                yield 0.55, other
        if known:
            return
        yield from ((0.5 - slips / 10, other) for other, slips in _mistyped(word, self._words))
        if word.isascii() and self._in_latin:
            yield from (
                (0.5 - slips / 10, self._in_latin[other]) for other, slips in _mistyped(word, [*self._in_latin])
            )
        for other, slips in _mistyped(word, starting_with(lexicon().content_words, word[0])):
            yield from ((0.5 - slips / 10, f"@{sense.meaning}") for sense in lexicon().senses[other])


def _abbreviates(short: str, long: str) -> bool:
    """Say whether `short` is `long` without vowels and perhaps more: `ktchn`, `bdrm`."""
    letters = iter(long)
    return 2 < len(short) < len(long) and not _VOWELS.search(short, 1) and all(each in letters for each in short)


def _mistyped(word: str, words: Sequence[str]) -> list[tuple[str, int]]:
    """Return the nearest words only, with the number of slips."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    allowed = 0 if len(word) < 4 else 1 if len(word) < 7 else 2
    found = process.extract(word, words, scorer=OSA.distance, score_cutoff=allowed, limit=5)
    return [(other, slips) for other, slips, _ in found if slips == found[0][1]]
