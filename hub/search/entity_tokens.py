"""An entity as the tokens under which it is found.

A token is a folded word, `@meaning`, `~likeness`, `#address`, or `word+2` for a number beside its word.
"""

from collections.abc import Iterable, Set
from functools import lru_cache
from typing import NamedTuple

from hub.entities.naming import Naming
from hub.model import Entity, Kind, Role
from hub.search.entity_meanings import BROADER, related_meanings, sorts
from hub.search.terms import pair_tokens, parse
from hub.search.tokenizer import wording
from hub.secrets import BLANK, blank_text

COLUMNS = ("name", "place", "kind", "tags", "detail")
_MAX_TEXT_LENGTH = 2000


class Description(NamedTuple):
    """All that a row is made from. State is not among it, so a change of state costs the index nothing."""

    names: tuple[str, ...]
    places: tuple[str, ...]
    kind: Kind
    role: Role | None
    fields: tuple[str, ...]
    tags: tuple[str, ...]
    details: tuple[str, ...]
    addresses: tuple[str, ...]

    @classmethod
    def of(cls, entity: Entity, naming: Naming) -> "Description":
        device, area = entity.device, naming.area_labels(entity.area_key)
        return cls(
            names=_public(entity.name, *entity.aliases),
            places=_public(entity.area, area.floor, *area.aliases, entity.site),
            kind=entity.kind,
            role=entity.role,
            fields=tuple(device.fields),
            tags=_public(*entity.tags),
            details=_public(entity.controller, device.model, entity.notes),
            addresses=_public(device.key, device.address),
        )

    def columns(self) -> tuple[Set[str], ...]:
        named = frozenset(meaning for name in self.names for term in parse(name) for meaning in term.sure)
        kind = _kind_tokens(self.kind, self.role, self.fields, named)
        detail = _tokens(self.details) | set(map(address_token, self.addresses))
        return _tokens(self.names), _tokens(self.places), kind, _tokens(self.tags), detail


def address_token(text: str) -> str:
    """Keep an address in one piece, or "bedroom 2" would find 101:2."""
    return "#" + wording(text).replace(" ", "-")


def _public(*texts: str | None) -> tuple[str, ...]:
    return tuple([blank_text(text).replace(BLANK, " ")[:_MAX_TEXT_LENGTH] for text in texts if text])


@lru_cache(maxsize=512)
def _kind_tokens(kind: Kind, role: Role | None, fields: tuple[str, ...], named: frozenset[str]) -> frozenset[str]:
    sure = sorts(kind, role, set(fields), named)
    return frozenset(
        [*(f"@{sort}" for sort in sure), *(f"~{sort}" for sort in related_meanings(sure, role, set(fields)))]
    )


def _tokens(texts: Iterable[str]) -> set[str]:
    return set().union(*map(_tokens_of, texts))


@lru_cache(maxsize=128)
def _tokens_of(text: str) -> frozenset[str]:
    terms, tokens = parse(text), set[str]()
    for position, term in enumerate(terms):
        tokens.update(term.tokens, (part for part in term.parts if not part.isdecimal()))
        tokens.update(f"~{BROADER[meaning]}" for meaning in term.meanings if meaning in BROADER)
        if term.counts and position:
            tokens.update(pair_tokens(terms[position - 1], term))
    # "E-Bike" is also typed "ebike".
    run_together = (wording(chunk).replace(" ", "") for chunk in text.split() if not chunk.isalnum())
    return frozenset(tokens.union(filter(str.isalpha, run_together)))
