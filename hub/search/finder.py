"""Reads: every match, best first."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import chain, filterfalse, islice, pairwise
from operator import attrgetter
from typing import NamedTuple

from hub.entities.health import ALARMS, is_insecure
from hub.model import Entity, Kind
from hub.search.entity_meanings import BROADER, HANGINGS, OPENINGS
from hub.search.entity_tokens import address_token
from hub.search.index import Index
from hub.search.query_parser import GENERAL, Asks, Question, understand
from hub.search.scoring import Matches, by_score, in_all, in_any
from hub.search.terms import Term, pair_tokens, parse
from hub.search.tokenizer import wording

Accept = Callable[[Entity], bool]

# What a match is worth by where it is, times what it is worth by how close it is. Bonuses are added.
_WEIGHTS = {"kind": 1.3, "name": 1.15, "place": 1.1, "tags": 0.8, "detail": 0.4}
_PLACE_BY_CHANCE = 0.6  # The "floor" of "Ground floor".
_SYNONYM, _UNSURE, _LIKENESS, _FALLBACK = 0.95, 0.75, 0.65, 0.3
_NAME_ALONE, _NAME_WITH_AREA = 20.0, 10.0
_IN_STATE, _NUMBERED, _SAME_WORD, _WHOLE_NAME = 0.6, 0.5, 0.04, 0.02
_ALARMED = 5.0
_MAX_NAME_WORDS = 8
_MAX_NEAR = 5
_SECURITY_WORDS = {"open", "closed", "locked", "unlocked"}
_NOT_DEVICES = {Kind.AUTOMATION, Kind.SCENE, Kind.SEQUENCE, Kind.VARIABLE}


class _Mention(NamedTuple):
    entities: Set[Entity]
    name: list[Term]
    rest: list[Term]
    """What else the query says."""

    @property
    def distinct(self) -> bool:
        """The name is more than a kind or a room, so it is not in the query by chance."""
        return any(not term.groups & GENERAL for term in self.name)


class Answer(NamedTuple):
    """What a query found, best first, and what its state words did to that."""

    entities: list[Entity]
    state_words: str = ""
    counts: tuple[int, int, int] | None = None
    """For a question about all or any: how many are so, not so and unknown. Those that decide it come first."""
    left_out: int | None = None
    """For "which are so": how many of the matches are not, or not known to be."""
    unknown: Sequence[Entity] = ()
    """Those that were left out, and might be so."""
    ignored: Sequence[str] = ()
    """The words that a question about all or any was answered without."""


class Finder:
    """Searches generously: by meaning, inflection and resemblance as well as by spelling."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def find(self, query: str, accept: Accept) -> list[Entity]:
        return self.answer(query, accept).entities

    def answer(self, query: str, accept: Accept) -> Answer:
        named = (*self._index.named(query), *self._index.worded(wording(query)), *self._addressed(query))
        exact = dict.fromkeys(filter(accept, named))
        question, mentions = understand(query), list(self._mentions(query))
        asked = question.needed
        if question.asks in (Asks.ALL, Asks.ANY):
            question = self._widened(question, accept)
        hits, ratings = set[Entity](), list[Matches]()
        for terms in question.alternatives:
            found, matches = self._described(question._replace(alternatives=[terms]), mentions, accept, bool(exact))
            hits |= found
            ratings += matches
        if not hits and question.of_anything and not any(term.meanings for term in question.needed):
            question = question._replace(alternatives=[])
        if not question.alternatives and (question.states or (question.spare and not exact)):  # "What is on".
            hits = set(filter(accept, _concerned(question, self._index.entities())))
        if any(term.plural for term in question.needed) and not question.states:
            hits = {each for each in hits if not each.secondary} or hits
        ratings += [*self._bonuses(query, question), self._whole_names(mentions, hits)]
        if question.asks in (Asks.ALL, Asks.ANY):
            ignored = dict.fromkeys(term.text for term in asked if term not in question.needed)
            answer = self._all_or_any(question, hits, ratings)._replace(ignored=[*ignored])
        elif question.asks is Asks.WHICH:
            answer = self._which(question, hits, ratings, mentions)
        else:
            ratings.append([(_IN_STATE, set(filter(question.holds, hits)) if question.states else set())])
            for alarm in {meaning for term in question.needed for meaning in term.sure}.intersection(ALARMS):
                ratings.append([(_ALARMED, {each for each in hits if each.state.get(alarm) is True})])  # "Any leaks".
            answer = Answer([*self._ranked(hits, ratings), *self._named_within(mentions, hits, accept)])
        return answer._replace(entities=[*(exact | dict.fromkeys(answer.entities))]) if exact else answer

    def _widened(self, question: Question, accept: Accept) -> Question:
        """Drop the words that would hide an exception: "exits" names nothing here, and outer doors are indoors."""
        about_doors = any(term.things & {"door", "lock"} for term in question.needed)

        def narrows(term: Term) -> bool:
            if term.meanings:
                return not (about_doors and "outside" in term.meanings)
            return term.counts or any(any(map(accept, entities)) for _, entities in self._matches(term, far=True))

        alternatives = [list(filter(narrows, terms)) for terms in question.alternatives]
        if all(alternatives):
            return question._replace(alternatives=alternatives)
        # "Is the aquarium off" is not about the whole house where there is no aquarium.
        return question._replace(alternatives=[]) if _about_security(question) else question

    def _described(
        self, question: Question, mentions: Sequence[_Mention], accept: Accept, strictly: bool
    ) -> tuple[set[Entity], list[Matches]]:
        matches = [self._matches(term, far=False) for term in question.needed]
        if not (hits := set(filter(accept, in_all(matches)))) and not strictly:
            matches = [self._matches(term, far=True) for term in question.needed]
            hits = set(filter(accept, in_all(matches))) or _most(question, matches, mentions, accept)
        return self._without_lookalikes(question, hits), matches

    def _all_or_any(self, question: Question, hits: set[Entity], ratings: Sequence[Matches]) -> Answer:
        tested = question.testable(hits)
        so, not_so, unknown = question.verdicts(tested).values()
        deciding, others = (not_so, so) if question.asks is Asks.ALL else (so, not_so)
        insecure = set(filter(is_insecure, hits)) if _about_security(question) else set()
        rest = hits - tested - insecure if question.alternatives else set()
        urgent = deciding & insecure
        groups = (urgent, deciding - urgent, unknown, insecure - deciding - unknown, others - insecure, rest)
        ranked = [entity for group in groups for entity in self._ranked(group, ratings)]
        return Answer(ranked, question.state_words, counts=(len(so), len(not_so), len(unknown)))

    def _which(
        self, question: Question, hits: set[Entity], ratings: Sequence[Matches], mentions: Sequence[_Mention]
    ) -> Answer:
        fitting, _, unknown = question.verdicts(question.testable(hits)).values()
        # "Open Plan Lights" are found though they are not open, and so is whatever is asked about by name.
        words = (state.term for state in question.states if question.alternatives and not state.term.grammar)
        spared = [self._index.holding("name", term.text) for term in words]
        kept = fitting.union(*(hits & each for each in (*spared, *(m.entities for m in mentions if m.distinct))))
        return Answer(
            list(self._ranked(kept, [*ratings, [(_IN_STATE, fitting)]])),
            question.state_words,
            left_out=len(hits - kept),
            unknown=self._index.ordered(unknown - kept),
        )

    def _named_within(self, mentions: Sequence[_Mention], hits: Set[Entity], accept: Accept) -> list[Entity]:
        """Return those whose whole name is in the query though it says more, unless that is some other place."""
        found = set[Entity]()
        for mention in mentions:
            if (mention.distinct or len(mention.name) > 1 or not hits) and hits.isdisjoint(mention.entities):
                places = [self._matches(term, far=False) for term in mention.rest if "places" in term.groups]
                found.update(filter(accept, in_all([[(1, mention.entities)], *places])))
        return self._index.ordered(found)

    def near(self, query: str, accept: Accept) -> list[Entity]:
        """Return those that match most of the query, and its rarest words."""
        rated: list[Matches] = []
        for term in understand(query).needed:
            matches = self._matches(term, far=True)
            rarity = 1 + 1 / (1 + sum(len(entities) for _, entities in matches))
            rated.append([(weight + rarity, entities) for weight, entities in matches])
        return list(islice(filter(accept, self._ranked(in_any(chain(*rated)), rated)), _MAX_NEAR))

    def _addressed(self, query: str) -> Iterator[Entity]:
        chunks = {query, *(chunk for chunk in query.split() if len(chunk) > 4 and not chunk.isalpha())}
        yield from filter(None, map(self._index.identified, query.split()))
        for token in sorted(set(map(address_token, chunks)) - {"#"}):
            yield from self._index.ordered(self._index.holding("detail", token))

    def _mentions(self, query: str) -> Iterator[_Mention]:
        """Yield the whole names that stand in the query, the longest first."""
        words = wording(query).split()
        for length in range(min(_MAX_NAME_WORDS, len(words)), 0, -1):
            for start in range(len(words) - length + 1):
                if named := self._index.worded(name := " ".join(words[start : start + length])):
                    rest = parse(" ".join(words[:start] + words[start + length :]))
                    yield _Mention(set(named), _telling(parse(name)), _telling(rest))

    def _matches(self, term: Term, far: bool) -> Matches:
        vocabulary = self._index.vocabulary()
        tokens = [(1.0, spelling) for spelling in term.spellings]
        for meaning in term.meanings:
            tokens += [(_SYNONYM if meaning in term.sure else _UNSURE, f"@{meaning}"), (_LIKENESS, f"~{meaning}")]
            if far and meaning in BROADER:
                tokens += [(_FALLBACK, f"@{BROADER[meaning]}"), (_FALLBACK, f"~{BROADER[meaning]}")]
        tokens += vocabulary.close_to(term.text, known=bool(term.sure))
        for spelling in term.spellings if far else ():
            tokens += vocabulary.far_from(spelling, known=bool(term.sure) and spelling == term.text)
        weights = _WEIGHTS | ({"place": _PLACE_BY_CHANCE} if term.sure and "places" not in term.groups else {})
        matches: Matches = [
            (worth * weights[column], self._index.holding(column, token))
            for worth, token in set(tokens)
            for column in vocabulary.columns.get(token, ())
        ]
        if len(parts := [each for part in term.parts for each in parse(part) if not each.grammar]) > 1:
            matches.append((_LIKENESS, in_all([self._matches(part, far=False) for part in parts])))
        return sorted(matches, key=lambda match: -match[0])

    def _without_lookalikes(self, question: Question, hits: set[Entity]) -> set[Entity]:
        """Where there are lights, "lights" are those and a relay named so, but no "Daylight" sensor or model `lamp`."""
        holding = self._index.holding
        if _asks_for_openings(question):  # "Open windows" are no "Window Blind", even if there is no window.
            hits = hits.difference(*(holding("kind", f"@{sort}") for sort in ("light", *HANGINGS)))
        for term in question.needed:
            real = set().union(*(hits & holding("kind", mark + thing) for thing in term.things for mark in "@~"))
            if real and (others := hits - real):
                tokens = [*term.tokens, *(f"~{thing}" for thing in term.things)]
                named = set().union(*(others & holding(column, each) for column in ("name", "tags") for each in tokens))
                if term.plural:
                    named = {e for e in named if can_move(e) and not (question.states and e.kind in _NOT_DEVICES)}
                hits = real | named
        return hits

    def _bonuses(self, query: str, question: Question) -> list[Matches]:
        holding = self._index.holding
        bonuses: list[Matches] = [[(_SAME_WORD, holding("name", t.text))] for t in (*question.needed, *question.spare)]
        for first, second in pairwise(parse(query)):
            # "Bedroom 2" and "the second bedroom" alike.
            for worth, word, number in ((_NUMBERED, first, second), (_NUMBERED / 2, second, first)):
                if number.counts:
                    tokens = pair_tokens(word, number)
                    bonuses.append([(worth, holding(column, each)) for each in tokens for column in ("name", "place")])
        return bonuses

    def _whole_names(self, mentions: Sequence[_Mention], hits: Set[Entity]) -> Matches:
        """Rate the hits whose whole name is in the query, far higher if it says nothing else, or only their area."""
        tiers = Matches()
        for entities, name, rest in mentions:
            tiers.append(named := (_WHOLE_NAME * len(name), entities & hits))
            places = [[(1.0, self._index.holding("place", token)) for token in term.tokens] for term in rest]
            if rest or len(name) > 1:
                tiers.append((_NAME_WITH_AREA if rest else _NAME_ALONE, in_all([[named], *places])))
        return sorted(tiers, key=lambda tier: -tier[0])

    def _ranked(self, hits: Set[Entity], ratings: Sequence[Matches]) -> Iterator[Entity]:
        for _, equals in by_score(hits, ratings):
            yield from self._index.ordered(equals)


def can_move(entity: Entity) -> bool:
    return bool(entity.writable or entity.device.actions)


def _about_security(question: Question) -> bool:
    """An open gate matters to "is everything locked", and most languages say "closed" for locked."""
    return question.asks is not Asks.WHICH and any(state.meaning in _SECURITY_WORDS for state in question.states)


def _concerned(question: Question, entities: Iterable[Entity]) -> Iterable[Entity]:
    """Return what a query that describes nothing is about. A diagnostic counts only for batteries and faults."""
    if not all(state.meaning in ("low_battery", "faulty", "wet") for state in question.states) or not question.states:
        entities = filterfalse(attrgetter("secondary"), entities)
    also = ("open", "locked") if _about_security(question) else ()
    return question.testable(entities, also) if question.states else entities


def _most(question: Question, matches: Sequence[Matches], mentions: Sequence[_Mention], accept: Accept) -> set[Entity]:
    """Return what is named outright or else fits most of the words. "Garage light" finds no garage door."""
    for mention in mentions:
        enough = len(mention.name) >= len(mention.rest) or question.is_sentence
        if mention.distinct and enough and (hits := set(filter(accept, mention.entities))):
            return hits
    counted: list[Matches] = []
    for term, tiers in zip(question.needed, matches, strict=True):
        essential = bool(term.sure and term.groups & GENERAL)
        # A sentence has words that no list knows, and they are not held against it.
        if essential or not question.is_sentence or any(any(map(accept, entities)) for _, entities in tiers):
            counted.append([(1 + essential / 100, entities) for _, entities in tiers])
    for words, equals in by_score(in_any(chain(*counted)), counted):
        if int(words) * 2 <= len(counted) and not (question.is_sentence and words >= 2):
            break
        if hits := set(filter(accept, equals)):
            return hits
    return set()


def _asks_for_openings(question: Question) -> bool:
    said = [term for term in question.needed if "places" not in term.groups]
    return len(said) == 1 and bool(said[0].things & OPENINGS and (said[0].plural or question.states))


def _telling(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if term.meanings or not term.groups & {"grammar", "states"}]
