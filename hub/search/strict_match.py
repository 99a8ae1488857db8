"""A name or a write's phrase, read strictly: by spelling and by listed meanings, never by resemblance."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from hub.search.lexicon import CONTENT
from hub.search.query_parser import links
from hub.search.terms import Term, parse


class Word(Struct, frozen=True, gc=False):
    """A term with its neighbours, which a number needs."""

    term: Term
    before: Term | None
    after: Term | None

    @property
    def handles(self) -> list[str]:
        """The tokens that it surely stands for."""
        return [*self.term.spellings, *(f"@{meaning}" for meaning in self.term.sure)]

    @property
    def things(self) -> frozenset[str]:
        return self.term.things

    def describes(self, sorts: Set[str]) -> bool:
        """Say whether it is all that a thing of these sorts need be called. A ceiling light is a light, but no lamp."""
        return bool(self.things) and self.things <= sorts

    def says(self, written: "Word", literally: bool) -> bool:
        """A number must number the same word in both: "bedroom 2 lamp" is not "Bedroom Lamp 2"."""
        if not _same(self.term, written.term, literally):
            return False
        if not written.term.counts:
            return True
        if written.before:
            return _same(self.before, written.before) or (_is_ordinal(self) and _same(self.after, written.before))
        return not written.after or _same(self.after, written.after)


class Phrase(NamedTuple):
    """The words of a name or a target that count."""

    words: tuple[Word, ...]
    """Without articles, prepositions and "all"."""
    says_all: bool


@lru_cache(maxsize=512)
def read(text: str) -> Phrase:
    """Drop a small word only in the language of the rest: "den lights" and "van charger" have no German or Dutch."""
    terms = parse(text)
    spoken = {s.language for term in terms if not term.grammar for s in term.senses if s.group in CONTENT}
    small = Counter(language for term in terms if term.grammar for language in {s.language for s in term.senses})
    spoken |= {language for language, count in small.items() if count > 1}
    kept: list[Term] = []
    says_all = False
    for term, after in zip(terms, (*terms[1:], None), strict=False):
        senses = (s for s in term.senses if s.language in (*spoken, "en") or not (spoken or term.meanings))
        grammar = {sense.meaning for sense in senses if sense.group == "grammar"}
        joins = "link" in grammar and (kept or says_all) and links(term, after)
        if "all" in grammar and not kept:
            says_all = True
        elif not (joins or ("article" in grammar and after)):
            kept.append(term)
    neighbours = zip(kept, (None, *kept), (*kept[1:], None), strict=False)
    return Phrase(tuple(Word(*each) for each in neighbours), says_all)


def _is_ordinal(word: Word) -> bool:
    """A number word that opens a phrase numbers what follows: "second bedroom"."""
    return word.before is None and "numbers" in word.term.groups


def unsaid(written: Iterable[Word], said: Sequence[Word], literally: bool = False) -> list[Word]:
    return [word for word in written if not any(each.says(word, literally) for each in said)]


def unexplained(said: Iterable[Word], written: Sequence[Word], literally: bool = False) -> list[Word]:
    return [word for word in said if not any(word.says(each, literally) for each in written)]


def _same(one: Term | None, other: Term | None, literally: bool = False) -> bool:
    if one is None or other is None:
        return False
    if any(each in other.spellings for each in one.spellings):
        return True
    if literally or not (shared := one.sure & other.sure):
        return False
    # A "Studio" is not the office just because it would be in Italian. Another script leaves no such doubt.
    ours, theirs = ({sense.language for sense in term.senses if sense.meaning in shared} for term in (one, other))
    return bool(ours & theirs) or one.text.isascii() != other.text.isascii()
