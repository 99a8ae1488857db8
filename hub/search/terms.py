"""Words into terms: each a word, a phrase such as "living room" or a part of a compound, with what it may mean."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from hub.search.lexicon import CONTENT, Senses, lexicon
from hub.search.tokenizer import is_unspaced, spellings, split

_MAX_PHRASE_WORDS = 4
_MAX_COMPOUND_LENGTH = 40
_JOINTS = ("", "s", "n", "en", "e", "es")  # Küche-n-licht, Bewegung-s-melder.


class Term(Struct, frozen=True, gc=False):
    """A word or a phrase of a name or a query, with all that it may mean."""

    spellings: tuple[str, ...]
    """Folded, the plainest first. A number word is also spelled in digits, and a part of a compound as the whole."""
    parts: tuple[str, ...]
    """The words of a phrase."""
    senses: Senses
    meanings: frozenset[str]
    """Whatever it may say of an entity."""
    sure: frozenset[str]
    things: frozenset[str]
    """Those of the sure meanings that are a sort of device."""
    groups: frozenset[str]
    grammar: frozenset[str]
    tokens: tuple[str, ...]
    """Its spellings and meanings, as the index has them."""
    counts: bool
    """A number, a letter or a character that only means something beside its neighbour: the 2 of "Bedroom 2"."""

    @property
    def text(self) -> str:
        return self.spellings[0]

    @property
    def plural(self) -> bool:
        """Only if it cannot be a singular, as "Fenster" can."""
        return bool(self.things) and all(sense.plural for sense in self.senses if sense.group == "things")

    @property
    def countable_plural(self) -> bool:
        return self.plural and not any(sense.mass for sense in self.senses)


class _Piece(NamedTuple):
    spellings: tuple[str, ...]
    senses: Senses
    parts: tuple[str, ...] = ()


@lru_cache(maxsize=512)
def parse(text: str) -> tuple[Term, ...]:
    """A word of several languages is read in the one that most of its neighbours share: "camera", "store", "den"."""
    pieces = _pieces(split(text))
    languages = [{sense.language for sense in piece.senses} for piece in pieces]
    terms = []
    for piece, own in zip(pieces, languages, strict=True):
        senses = piece.senses
        if len(own) > 1:
            votes = {language: sum(language in each for each in languages) for language in own}
            senses = tuple(sense for sense in senses if votes[sense.language] == max(votes.values()))
        terms.append(_term(piece, senses))
    return tuple(terms)


def pair_tokens(neighbour: Term, counter: Term) -> list[str]:
    """Return tokens that tie a number to the word that it numbers."""
    return [f"{token}+{counter.spellings[-1]}" for token in neighbour.tokens]


@lru_cache(maxsize=1024)
def _term(piece: _Piece, senses: Senses) -> Term:
    digits = [sense.meaning for sense in senses if sense.group == "numbers"][:1]
    text = piece.spellings[0]
    content = [sense for sense in senses if sense.group in CONTENT]
    # Where the language is still open, only what the word means in each of them is sure.
    by_language = ({other.meaning for other in content if other.language == sense.language} for sense in content)
    sure = frozenset(sense.meaning for sense in content if sense.sure).intersection(*by_language)
    forms, meanings = (*piece.spellings, *digits), frozenset(sense.meaning for sense in content)
    return Term(
        spellings=forms,
        parts=piece.parts,
        senses=senses,
        meanings=_shared(meanings),
        sure=_shared(sure),
        things=_shared(sure & {sense.meaning for sense in content if sense.group == "things"}),
        groups=_shared(frozenset(sense.group for sense in senses)),
        grammar=_shared(frozenset(sense.meaning for sense in senses if sense.group == "grammar")),
        tokens=(*forms, *(f"@{meaning}" for meaning in meanings)),
        counts=bool(digits) or text[-1].isdecimal() or len(text) == 1 or is_unspaced(text),
    )


@lru_cache(maxsize=512)
def _shared(names: frozenset[str]) -> frozenset[str]:
    """Most terms have the same few sets, and even an empty one takes 200 bytes."""
    return names


def _pieces(words: Sequence[str]) -> list[_Piece]:
    plain = [spellings(word)[0] for word in words]
    pieces: list[_Piece] = []
    position = 0
    while position < len(words):
        phrase = _phrase(plain[position : position + _MAX_PHRASE_WORDS])
        after_place = pieces and any(sense.group == "places" for sense in pieces[-1].senses)
        # The 2 of "Bedroom 2 Floor Lamp" numbers the bedroom.
        if phrase and not (after_place and plain[position].isdecimal() and position + len(phrase.parts) < len(words)):
            pieces.append(phrase)
            position += len(phrase.parts)
        else:
            pieces += _word(words[position])
            position += 1
    return pieces


def _phrase(words: Sequence[str]) -> _Piece | None:
    known = lexicon().senses
    if len(words) < 2:
        return None
    counted = [_in_digits(word) for word in words]
    if counted[0] in lexicon().openers:
        for length in range(len(words), 1, -1):
            if senses := known.get(" ".join(counted[:length])):
                return _Piece(("".join(counted[:length]),), senses, tuple(words[:length]))
    # "Bed room" is a bedroom, but "Lamp A" is no Polish lampa.
    joined = words[0] + words[1]
    if min(len(words[0]), len(words[1])) > 2 and (senses := known.get(joined)):
        return _Piece((joined,), senses, tuple(words[:2]))
    return None


@lru_cache(maxsize=1024)
def _in_digits(word: str) -> str:
    return next((sense.meaning for sense in lexicon().senses.get(word, ()) if sense.group == "numbers"), word)


@lru_cache(maxsize=1024)
def _word(word: str) -> tuple[_Piece, ...]:
    forms, words = spellings(word), lexicon()
    text = forms[0]
    # An umlaut that was typed counts, as it makes Rollläden a plural; a possessive counts last.
    listed = next(filter(None, map(words.senses.get, forms if "'" in word else reversed(forms))), ())
    if listed or len(text) < 3 or not text.isalpha() or len(text) > _MAX_COMPOUND_LENGTH:
        return (_Piece(forms, listed),)
    parts = _compound(text)
    if not (parts and all(part.senses for part in parts)) and (senses := words.inflected(text)):
        return (_Piece(forms, senses),)
    if parts:
        return tuple(_Piece((*part.spellings, *forms), part.senses) for part in parts)
    return (_Piece(forms, words.shortened(text)),)


def _compound(word: str) -> tuple[_Piece, ...]:
    """Split into known words if possible, or else into a known word and a rest."""
    partly: tuple[_Piece, ...] = ()
    for cut in range(3, len(word) - 2):
        head, tail = word[:cut], _Piece((word[cut:],), _compounding(word[cut:]))
        heads = (_Piece((stem,), _compounding(stem)) for stem in map(head.removesuffix, _JOINTS))
        known_head = next((each for each in heads if each.senses), None)
        if known_head and tail.senses:
            return known_head, tail
        if tail.senses and len(word) - cut > 3:
            return *(_compound(head) or [_Piece((head,), ())]), tail
        if known_head and min(len(known_head.spellings[0]), len(word) - cut) > 3:
            partly = known_head, tail
    return partly


def _compounding(word: str) -> Senses:
    words = lexicon()
    senses = words.senses.get(word, ()) if len(word) > 2 else ()
    return tuple(sense for sense in senses if sense.group in CONTENT and sense.language in words.compounding)
