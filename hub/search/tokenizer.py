"""Text into words, whatever the script and however an installer ran them together."""

import re
import unicodedata
from functools import lru_cache

from hub.text import fold

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\U00020000-\U0003134f"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0971-\u0dff"  # Vowel signs, which `\w` leaves out.
_LETTERS = rf"(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+"
_WORD = re.compile(
    rf"""
    (?P<number> (?:(?<!\S)-)? \d+ ) (?: (?:st|nd|rd|th|er|ère|[eè]me|-[а-я]{{1,2}}) \b )?
    | (?P<letters> {_LETTERS} (?: '(?:[sStm]\b|[яюєї](?:{_LETTERS})?) | '(?=[^\W\d]) )? )
    | [{_UNSPACED}+\u2190-\u2bff\U0001f000-\U0001faff]  # Signs can be all that tells two names apart.
    """,
    re.VERBOSE,
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HUMP = re.compile(r"(?<=.a)(?=A)|(?<=A)(?=Aaa)")
_APOSTROPHES = str.maketrans("’ʼ`", "'''")
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


@lru_cache(maxsize=256)
def split(text: str) -> tuple[str, ...]:
    """Return the words in lower case, with their accents. In a script without spaces each character is a word."""
    words = []
    for match in _WORD.finditer(unicodedata.normalize("NFKC", text).translate(_APOSTROPHES)):
        if number := match["number"]:
            words.append(number.lstrip("0") or "0")
        else:
            words += _unjoin(match[0])
    return tuple(words)


@lru_cache(maxsize=1024)
def spellings(word: str) -> tuple[str, ...]:
    """Return the ways to type a word without accents, the plainest first: `kuche`, `kueche`; `kids`, `kid`."""
    if word.isascii() and word.isalnum():
        return (word,)
    forms = [word, word.translate(_SPELLED_OUT), word.removesuffix("'s")]
    return tuple(dict.fromkeys(fold(form if form.endswith("'") else form.replace("'", "")) for form in forms))


def wording(text: str) -> str:
    """Return a name without case, accents and punctuation: the same for `LR_Ceil_02` and `lr ceil 2`."""
    return " ".join(spellings(word)[0] for word in split(text))


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


@lru_cache(maxsize=1024)
def _unjoin(run: str) -> tuple[str, ...]:
    shape = "".join("A" if letter.isupper() else "a" for letter in run)
    cuts = [hump.start() for hump in _HUMP.finditer(shape)]
    words = (run[start:end].lower() for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return tuple(word for word in words if fold(word).strip("'"))
