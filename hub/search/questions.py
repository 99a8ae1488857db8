"""A query as a sentence: which words describe an entity, which ask for a state, and which only hold it together."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hub.entities.health import LOW_BATTERY
from hub.model import Entity
from hub.search.splitting import is_unspaced
from hub.search.terms import Term, parse

_PERCENTAGE = re.compile(r"(?<!\d)\d+ ?%")


def _flag(wanted: bool, *fields: str) -> Callable[[Entity], bool | None]:
    def test(entity: Entity) -> bool | None:
        for field in fields:
            if (value := entity.state.get(field)) is not None:
                return bool(value) is wanted
        return None

    return test


def _battery_is_low(entity: Entity) -> bool | None:
    battery = entity.state.get("battery")
    return battery < LOW_BATTERY if isinstance(battery, int | float) else None


# Each gives None where the state is unknown, which is neither so nor not so.
STATES: dict[str, Callable[[Entity], bool | None]] = {
    "on": _flag(True, "on", "playing", "running", "enabled", "motion"),
    "off": _flag(False, "on", "playing", "running", "enabled", "motion"),
    "open": _flag(True, "open", "position"),
    "closed": _flag(False, "open", "position"),
    "locked": _flag(True, "locked"),
    "unlocked": _flag(False, "locked"),
    "playing": _flag(True, "playing"),
    "wet": _flag(True, "leak"),
    "low_battery": _battery_is_low,
    "offline": lambda entity: not entity.available,
}


class StateWord(NamedTuple):
    term: Term
    test: Callable[[Entity], bool | None]
    wanted: bool


class Question(NamedTuple):
    needed: list[Term]
    spare: list[Term]
    """Fillers and verbs. They only count where a name has them too."""
    states: list[StateWord]
    filters: bool
    """It asks which are so ("open windows"), not whether one is ("is the gate open")."""

    @property
    def is_sentence(self) -> bool:
        return bool(self.spare) or any(is_unspaced(term.text) for term in self.needed)


def understand(query: str) -> Question:
    terms = parse(_PERCENTAGE.sub("", query)) or parse(query)
    needed, spare, states = list[Term](), list[Term](), list[StateWord]()
    commands = any(term.grammar == {"verb"} and term.groups == {"grammar"} for term in terms)
    for position, term in enumerate(terms):
        before, after = terms[:position], terms[position + 1] if position + 1 < len(terms) else None
        opens = after is not None and not needed and not states
        takes_object = after is not None and bool(after.grammar & {"article", "all"})
        if ("verb" in term.grammar and opens) or ("states" in term.groups and opens and takes_object):
            commands = True
            spare.append(term)
        elif "states" in term.groups and not links(term, after):
            meaning = next(sense.meaning for sense in term.senses if sense.group == "states")
            states.append(StateWord(term, STATES[meaning], not any("negation" in each.grammar for each in before)))
        elif (term.grammar and not term.meanings) or (needed and commands and _is_setting(term, before[-1])):
            spare.append(term)
        else:
            needed.append(term)
    if commands:
        spare, states = spare + [state.term for state in states], []
    if not needed and not states and not any("all" in term.grammar for term in terms[-1:]):
        return Question(spare, [], [], False)
    return Question(needed, spare, states, bool(states) and _asks_which(terms, needed, states[0].term))


def _asks_which(terms: Sequence[Term], needed: Sequence[Term], state: Term) -> bool:
    things = [term for term in needed if "things" in term.groups]
    if not things or any(term.countable_plural or "which" in term.grammar for term in terms):
        return True
    # Only the order tells "offene Fenster im Bad" from "ist das Fenster offen", and "open gate" from "gate open".
    may_be_plural = any(sense.plural for sense in things[0].senses)
    state_first = terms.index(state) < terms.index(things[0])
    if len(terms) == len(things) + 1:
        return may_be_plural or state_first
    return may_be_plural and state_first


def links(term: Term, after: Term | None) -> bool:
    """Say whether a word leads to a place: "on the terrace", but not "on in the hall" or "on lights"."""
    if "link" not in term.grammar or after is None:
        return False
    return "states" not in term.groups or "article" in after.grammar or not after.groups & {"grammar", "things"}


def _is_setting(term: Term, before: Term) -> bool:
    """The 21 of "set it to 21"."""
    return term.spellings[-1].isdecimal() and bool(before.grammar) and "article" not in before.grammar
