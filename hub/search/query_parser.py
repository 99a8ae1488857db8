"""A query as a sentence: which words describe an entity, which ask for a state, and which only hold it together."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import partial
from itertools import dropwhile, takewhile
from typing import NamedTuple

from hub.model import Entity
from hub.search.state_words import STATES
from hub.search.terms import Term, parse
from hub.search.tokenizer import is_unspaced

_PERCENTAGE = re.compile(r"(?<!\d)\d+ ?%")
_CONJUNCTIONS = {"and", "or"}
GENERAL = {"things", "places"}


class Asks(Enum):
    """What a query wants to know of a state. Only `WHICH` leaves anything out."""

    ONE = auto()
    """As in "is the gate open". Also a query with no state word."""
    WHICH = auto()
    ALL = auto()
    ANY = auto()


class StateWord(NamedTuple):
    """A word that tests live state. `wanted` is false after a "not"."""

    term: Term
    meaning: str
    wanted: bool

    def applies(self, entity: Entity) -> bool:
        return not (fields := STATES[self.meaning].fields) or _has_field(frozenset(fields), entity)

    def holds(self, entity: Entity) -> bool | None:
        return None if (answer := STATES[self.meaning].holds(entity)) is None else answer is self.wanted


class Question(NamedTuple):
    """A query, understood."""

    alternatives: list[list[Term]]
    """The words that describe what is looked for. "Doors or windows" has two sets of them."""
    spare: list[Term]
    """Fillers and verbs. They only count where a name has them too."""
    states: list[StateWord]
    asks: Asks = Asks.ONE
    either: bool = False
    """One of the states is enough: "open or unlocked"."""
    of_anything: bool = False
    """It says "anything open" or "all locked", which stands even if its other words mean nothing here."""

    @property
    def needed(self) -> list[Term]:
        return [term for terms in self.alternatives for term in terms]

    @property
    def is_sentence(self) -> bool:
        return bool(self.spare) or any(is_unspaced(term.text) for term in self.needed)

    @property
    def state_words(self) -> str:
        words = (f"{'' if each.wanted else 'not '}{each.meaning.replace('_', ' ')}" for each in self.states)
        return (" or " if self.either else " and ").join(dict.fromkeys(words))

    def applies(self, also: Iterable[str] = ()) -> Callable[[Entity], bool]:
        """Return the test that one of the state words applies to an entity, or that it has one of these fields."""
        fields = [STATES[state.meaning].fields for state in self.states]
        return partial(_has_field, frozenset(also).union(*fields)) if all(fields) else bool

    def verdict(self) -> Callable[[Entity], bool | None]:
        """Return the test for so, not so or unknown. The last state of what cannot be reached answers nothing."""
        needs_link = all(STATES[state.meaning].fields for state in self.states)
        holds = self.states[0].holds if len(self.states) == 1 else self.holds
        return lambda entity: holds(entity) if entity.available or not needs_link else None

    def holds(self, entity: Entity) -> bool | None:
        """Test an entity's last known state by those of the state words that apply to it."""
        every = self.asks is Asks.WHICH and not self.either
        answers = {each.holds(entity) for each in self.states if every or each.applies(entity)}
        return self.either if self.either in answers else None if None in answers else not self.either


def understand(query: str) -> Question:
    said = parse(_PERCENTAGE.sub("", query)) or parse(query)
    # An exception is not taken out of a search. That only shows more, and its words would otherwise narrow it.
    kept = (*said[:1], *takewhile(lambda term: "except" not in term.grammar, said[1:]))
    exception = said[len(kept) :]
    return _understand((*kept, *dropwhile(lambda term: "states" not in term.groups, exception)))


def _understand(terms: Sequence[Term]) -> Question:
    alternatives, spare, states = [list[Term]()], list[Term](), list[StateWord]()
    commands = any(term.grammar == {"verb"} and term.groups == {"grammar"} for term in terms)
    about_batteries = any("battery" in term.meanings for term in terms)
    either = False
    for position, term in enumerate(terms):
        before, after = terms[:position], terms[position + 1] if position + 1 < len(terms) else None
        needed = alternatives[-1]
        meaning = next((sense.meaning for sense in term.senses if sense.group == "states"), None)
        if meaning == "low" and not about_batteries:
            meaning = None
        opens = after is not None and not any(alternatives) and not states
        if meaning == "present" and (after or not _asks_after_people(before)):
            (needed if term.meanings else spare).append(term)
        elif opens and after and _is_verb(term, before, after):
            commands = True
            spare.append(term)
        elif meaning and not links(term, after):
            wanted = not any("negation" in each.grammar for each in before)
            either |= bool(states) and _has(terms[terms.index(states[-1].term) : position], "and", "or")
            states.append(StateWord(term, "low_battery" if meaning == "low" else meaning, wanted))
        elif (term.grammar and not term.meanings) or (needed and commands and _is_setting(term, before[-1])):
            spare.append(term)
            if term.grammar & _CONJUNCTIONS and needed and _starts_alternative(term, needed, terms[position + 1 :]):
                alternatives.append([])
        else:
            needed.append(term)
    if commands:
        spare, states = spare + [state.term for state in states], []
    alternatives = list(filter(None, alternatives))
    if not alternatives and not states and not _has(terms[-1:], "all"):
        return Question([spare] if spare else [], [], [])
    question = Question(alternatives, spare, states)
    if not states:
        return question
    asks = _asks(terms, question.needed, states[0])
    # "Is everything closed and locked" wants both, but "open windows and unlocked doors" lists either.
    either = either and (asks is not Asks.ALL or not _has(terms, "and"))
    of_anything = _has(terms[: terms.index(states[0].term)][-1:], "any", "all")
    return question._replace(asks=asks, either=either, of_anything=of_anything)


def _asks_after_people(before: Sequence[Term]) -> bool:
    """Tell "is anyone home" from "are the lights on at home"."""
    about_devices = any("states" in term.groups or term.things - {"person"} for term in before)
    return not about_devices and _has(before, "be", "any", "all", "which")


def _is_verb(term: Term, before: Sequence[Term], after: Term) -> bool:
    """Tell "open all windows" and "shut the gate" from "are all closed" said in another order."""
    if "verb" in term.grammar:
        return True
    if "states" not in term.groups or _has(before, "be"):
        return False
    return "article" in after.grammar or ("all" in after.grammar and term.text == "open")


def _starts_alternative(conjunction: Term, before: Sequence[Term], after: Sequence[Term]) -> bool:
    """The "and" of "doors and windows" does, but not that of "Salt and Pepper", nor the Italian one of "Lamp E"."""
    if "or" in conjunction.grammar and len(conjunction.text) > 1:
        return True
    return all(any(term.groups & GENERAL for term in side) for side in (before, after))


def _asks(terms: Sequence[Term], needed: Sequence[Term], state: StateWord) -> Asks:
    """Where a query may be a yes-or-no question, take it for one: that hides nothing."""
    things = [term for term in needed if "things" in term.groups]
    at = terms.index(state.term)
    state_first = bool(things) and at < terms.index(things[0])
    every = next((place for place, term in enumerate(terms) if "all" in term.grammar), None)
    if _has(terms, "any"):
        return Asks.ANY
    if every is not None and (_has(terms[:every], "be") or every > at):
        return Asks.ALL
    if _has(terms[: at + 1], "which") or _has_relative_clause(terms[: at + 1], needed):
        return Asks.WHICH
    if every is not None:
        return Asks.WHICH if state_first and not _has(terms, "be") else Asks.ALL
    inverted = _has(terms[: terms.index(things[0])] if things else (), "be")
    if things and not _names_several(terms, things, state_first):
        return Asks.ONE
    if STATES[state.meaning].at_rest is state.wanted and (inverted or not state_first):
        return Asks.ALL
    return Asks.ANY if inverted else Asks.WHICH


def _names_several(terms: Sequence[Term], things: Sequence[Term], state_first: bool) -> bool:
    if any(term.countable_plural for term in terms):
        return True
    # Only the order tells "offene Fenster im Bad" from "ist das Fenster offen", and "open gate" from "gate open".
    may_be_plural = any(sense.plural for sense in things[0].senses)
    return (may_be_plural or state_first) if len(terms) == len(things) + 1 else (may_be_plural and state_first)


def _has_relative_clause(terms: Sequence[Term], needed: Sequence[Term]) -> bool:
    """As in "lights that are on". The same words are also articles, but then what is needed follows them."""
    return any(
        "relative" in term.grammar and (before in needed or "all" in before.grammar) and after not in needed
        for before, term, after in zip(terms, terms[1:], terms[2:], strict=False)
    )


def _has_field(fields: frozenset[str], entity: Entity) -> bool:
    return not (fields.isdisjoint(entity.state) and fields.isdisjoint(entity.device.fields))


def _has(terms: Sequence[Term], *grammar: str) -> bool:
    return any(not term.grammar.isdisjoint(grammar) for term in terms)


def links(term: Term, after: Term | None) -> bool:
    """Say whether a word leads to a place: "on the terrace", but not "on in the hall" or "on lights"."""
    if "link" not in term.grammar or after is None:
        return False
    return "states" not in term.groups or "article" in after.grammar or not after.groups & {"grammar", "things"}


def _is_setting(term: Term, before: Term) -> bool:
    """The 21 of "set it to 21"."""
    return term.spellings[-1].isdecimal() and bool(before.grammar) and "article" not in before.grammar
