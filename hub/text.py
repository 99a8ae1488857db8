"""Names as text: what counts as the same name."""

import unicodedata
from functools import lru_cache

# Letters that Unicode does not decompose into a base and a mark.
_PLAIN = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_MAX_REMEMBERED = 300


def fold(name: str) -> str:
    """Drop differences of case, accent, compatibility form and spacing."""
    return _remembered(name) if len(name) <= _MAX_REMEMBERED else _fold(name)


def _fold(name: str) -> str:
    if not name.isascii():
        name = unicodedata.normalize("NFKD", name).casefold().translate(_ACCENTS).translate(_PLAIN)
    return " ".join(name.lower().split())


_remembered = lru_cache(maxsize=512)(_fold)
