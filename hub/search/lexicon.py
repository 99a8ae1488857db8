"""What words mean, from the files in `words/`. They are read when first needed."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from sys import intern
from typing import Any, NamedTuple

from hub.search.tokenizer import spellings, split

LANGUAGES = [file for file in (files("hub.search") / "words").iterdir() if file.name.endswith(".toml")]
CONTENT = ("things", "places", "others")
"""The groups whose words describe an entity. The rest are `grammar`, `states` and `numbers`."""

_ENDINGS = re.compile(r"\(([^)]*)\)")
_SHORT_I = re.compile("(?<=[аеиоуыя])и$")
_AS_RUSSIAN = str.maketrans("ієґ", "иег")


class Sense(NamedTuple):
    """One meaning of a word in one language."""

    group: str
    meaning: str
    language: str
    plural: bool
    mass: bool
    """A plural only when it stands alone: "Küchenlicht" is every light there, but "Nachttischlicht" is one."""
    sure: bool
    """Listed as meaning just this. Only such a sense counts in a write."""


Senses = tuple[Sense, ...]


class Lexicon:
    """The words of every language, by form and by stem."""

    def __init__(self) -> None:
        self.senses: dict[str, Senses] = {}
        """By folded form. The words of a phrase are joined by spaces."""
        self.compounding: set[str] = set()
        self._stemmers: dict[str, Any] = {}
        self._by_stem: dict[str, Senses] = {}
        for file in sorted(LANGUAGES, key=lambda file: file.name):
            self._add_language(file.name.removesuffix(".toml"), file.read_text(encoding="utf-8"))
        self.openers = {form.partition(" ")[0] for form in self.senses if " " in form}
        self.content_words = sorted(
            form for form, senses in self.senses.items() if " " not in form and any(s.group in CONTENT for s in senses)
        )

    def stems(self, word: str) -> set[str]:
        """Return the stem in every language, each marked with its stemmer: a name does not say which it is in."""
        return {self._stem(algorithm, word) for algorithm in self._stemmers}

    def inflected(self, word: str) -> Senses:
        return _unsure([sense for stem in sorted(self.stems(word)) for sense in self._by_stem.get(stem, ())])

    def shortened(self, word: str) -> Senses:
        """Return the senses of the words that start so, unless they are too many to say anything."""
        senses = [sense for form in starting_with(self.content_words, word) for sense in self.senses[form]]
        return _unsure(senses) if len({sense.meaning for sense in senses}) <= 2 else ()

    def _add_language(self, language: str, text: str) -> None:
        import snowballstemmer  # Without PyStemmer, this loads every language that it has.

        groups = tomllib.loads(text)
        if groups.pop("compounds", False):
            self.compounding.add(language)
        if algorithm := groups.pop("stemmer", None):
            self._stemmers[algorithm] = snowballstemmer.stemmer(algorithm)
            self._stemmers[algorithm].maxCacheSize = 0  # PyStemmer would keep every word of the list.
        for group, meanings in groups.items():
            for meaning, listed in meanings.items():
                shared: dict[Sense, Senses] = {}
                for forms, section, sure in _entries(listed):
                    sense = Sense(group, intern(meaning), language, plural=section > 0, mass=section > 1, sure=sure)
                    senses = shared.setdefault(sense, (sense,))
                    for form in forms:
                        self._add(form, senses, algorithm)

    def _add(self, form: str, senses: Senses, algorithm: str | None) -> None:
        describes = senses[0].group in CONTENT
        words = [spellings(word) for word in ([form] if form.removesuffix("'").isalpha() else split(form))]
        for variant in product(*words):
            run_together = ["".join(variant)] if len(variant) > 1 and describes and len(form) > 6 else []
            for key in (" ".join(variant), *run_together):
                self.senses[key] = self.senses.get(key, ()) + senses
        if algorithm and len(words) == 1 and len(form) > 3 and describes:
            stem = self._stem(algorithm, words[0][0])
            self._by_stem[stem] = self._by_stem.get(stem, ()) + senses

    def _stem(self, algorithm: str, word: str) -> str:
        if not word.isascii():
            word = _SHORT_I.sub("й", word.translate(_AS_RUSSIAN))  # Folding took the breve that the stemmer needs.
        stem = self._stemmers[algorithm].stemWord(word)
        return f"{algorithm}:{stem if len(stem) > 2 else word}"


@cache
def lexicon() -> Lexicon:
    return Lexicon()


@lru_cache(maxsize=256)
def stems(word: str) -> frozenset[str]:
    return frozenset(lexicon().stems(word))


def starting_with(ordered: Sequence[str], start: str) -> Sequence[str]:
    return ordered[bisect_left(ordered, start) : bisect_left(ordered, start + "\U0010ffff")]


def _unsure(senses: Sequence[Sense]) -> Senses:
    return tuple(dict.fromkeys(sense._replace(sure=False) for sense in senses if sense.group in CONTENT))


def _entries(listed: str) -> Iterator[tuple[Iterable[str], int, bool]]:
    """Yield each entry of `lamp(a|ę), ~lp; lampy; światło` as its forms, its section, and whether it is sure."""
    for section, entries in enumerate(listed.split(";")):
        for entry in filter(None, map(str.strip, entries.split(","))):
            pieces = [piece.split("|") for piece in _ENDINGS.split(entry.removeprefix("~"))]
            yield map("".join, product(*pieces)), section, not entry.startswith("~")
