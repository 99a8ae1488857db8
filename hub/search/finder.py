"""Searches for a read: every match, best first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import merge, nsmallest
from itertools import chain, islice, pairwise
from typing import NamedTuple

from hub.entities.health import ALARMS, is_insecure
from hub.model import Entity, Kind
from hub.search.bitmaps import Bitmap, Matches, by_score, in_all, in_any, union
from hub.search.entity_meanings import BROADER, HANGINGS, OPENINGS
from hub.search.entity_tokens import address_token
from hub.search.index import Accept, Index, listing_order
from hub.search.query_parser import GENERAL, Asks, Question, understand
from hub.search.terms import Term, pair_tokens, parse
from hub.search.tokenizer import wording
from hub.tasks import in_batches, paced, pause

MAX_CANDIDATES = 10
# What a match is worth by where it is, times what it is worth by how close it is. Bonuses are added.
_WEIGHTS = {"kind": 1.3, "name": 1.15, "place": 1.1, "tags": 0.8, "detail": 0.4}
_PLACE_BY_CHANCE = 0.6  # The "floor" of "Ground floor".
_SYNONYM, _UNSURE, _LIKENESS, _FALLBACK = 0.95, 0.75, 0.65, 0.3
_NAME_ALONE, _NAME_WITH_AREA = 20.0, 10.0
_IN_STATE, _NUMBERED, _SAME_WORD, _WHOLE_NAME = 0.6, 0.5, 0.04, 0.02
_ALARMED = 5.0
_MAX_NAME_WORDS = 8
_MAX_NEAR, _MAX_NEAR_WORDS, _MAX_COMPARED = 5, 6, 300
_SECURITY_WORDS = {"open", "closed", "locked", "unlocked"}
_NOT_DEVICES = {Kind.AUTOMATION, Kind.SCENE, Kind.SEQUENCE, Kind.VARIABLE}


class _Mention(NamedTuple):
    entities: Bitmap
    name: list[Term]
    rest: list[Term]
    """What else the query says."""

    @property
    def distinct(self) -> bool:
        """The name is more than a kind or a room, so it is not in the query by chance."""
        return any(not term.groups & GENERAL for term in self.name)


class Ranking:
    """Entities in groups of equals, the best first. Each counts once, and only as many as are asked for are sorted."""

    def __init__(self, index: Index, groups: Iterable[Bitmap]) -> None:
        self._index, self._groups, self._all = index, list[Bitmap](), 0
        for group in groups:
            self._groups.append(group & ~self._all)
            self._all |= group

    def __len__(self) -> int:
        return self._all.bit_count()

    async def where(self, test: Callable[[Entity], object]) -> "Ranking":
        passed = await self._index.where(self._all, test)
        return Ranking(self._index, (group & passed for group in self._groups))

    async def first(self, count: int, accept: Accept) -> list[Entity]:
        """`accept` is asked again at the end, since an entity may have been hidden or moved during a pause."""
        listed: list[Entity] = []
        for group in filter(None, self._groups):
            if (wanted := count - len(listed)) <= 0:
                break
            runs = [nsmallest(wanted, each, listing_order) async for each in in_batches(self._index.members(group))]
            async for batch in in_batches(islice(merge(*runs, key=listing_order), wanted)):
                listed += batch
            await pause()
        return list(filter(accept, listed))


class Answer(NamedTuple):
    """What a query found, and what its state words did to that."""

    found: Ranking
    state_words: str = ""
    counts: tuple[int, int, int] | None = None
    """For a question about all or any: how many are so, not so and unknown. Those that decide it come first."""
    left_out: int | None = None
    """For "which are so": how many of the matches are not, or not known to be."""
    unknown: Ranking | None = None
    """Those that were left out, and might be so."""
    ignored: Sequence[str] = ()
    """The words that a question about all or any was answered without."""


class Finder:
    """Searches generously: by meaning, inflection and resemblance as well as by spelling."""

    def __init__(self, index: Index) -> None:
        self._index = index

    async def answer(self, query: str, accept: Accept) -> Answer:
        where, question = self._index.where, understand(query)
        exact = [found for each in self._exact(query) if (found := await where(each, accept))]
        asked, mentions = question.needed, [each async for each in paced(self._mentions(query))]
        if question.asks in (Asks.ALL, Asks.ANY):
            question = await self._widened(question, accept)
        hits, ratings = 0, list[Matches]()
        for terms in question.alternatives:
            alternative = question._replace(alternatives=[terms])
            found, matches = await self._described(alternative, mentions, accept, bool(exact))
            hits |= found
            ratings += matches
        if not hits and question.of_anything and not any(term.meanings for term in question.needed):
            question = question._replace(alternatives=[])
        if not question.alternatives and (question.states or (question.spare and not exact)):  # "What is on".
            hits = await where(await where(self._index.everyone(), _concerns(question)), accept)
        if any(term.plural for term in question.needed) and not question.states:
            hits = await where(hits, lambda each: not each.secondary) or hits
        await pause()
        ratings += [*self._bonuses(query, question), self._whole_names(mentions, hits)]
        if question.asks in (Asks.ALL, Asks.ANY):
            ignored = dict.fromkeys(term.text for term in asked if term not in question.needed)
            return (await self._all_or_any(question, exact, hits, ratings))._replace(ignored=[*ignored])
        if question.asks is Asks.WHICH:
            return await self._which(question, exact, hits, ratings, mentions)
        if question.states:
            ratings.append([(_IN_STATE, await where(hits, question.holds))])
        for alarm in {meaning for term in question.needed for meaning in term.sure}.intersection(ALARMS):
            ratings.append([(_ALARMED, await where(hits, partial(_reports, alarm)))])  # "Any leaks".
        within = await where(self._named_within(mentions, hits), accept)
        return Answer(Ranking(self._index, [*exact, *_ranked(hits, ratings), within]))

    async def near(self, query: str, accept: Accept) -> list[Entity]:
        """Return those that match most of the query's first words, and the rarest of them."""
        rated: list[Matches] = []
        for matches in await self._all_matches(understand(query).needed[:_MAX_NEAR_WORDS], far=True):
            rarity = 1 + 1 / (1 + sum(entities.bit_count() for _, entities in matches))
            rated.append([(weight + rarity, entities) for weight, entities in matches])
        found: list[Entity] = []
        for equals in _ranked(in_any(chain(*rated)), rated):
            if len(found) < _MAX_NEAR:
                found += sorted(islice(filter(accept, self._index.members(equals)), _MAX_COMPARED), key=listing_order)
        return found[:_MAX_NEAR]

    async def candidates(self, phrase: str, accept: Accept) -> list[Entity]:
        """Return a few that a refused phrase may have meant, at a cost that does not grow with the house."""
        question = understand(phrase)
        if 0 < len(question.needed) <= _MAX_NEAR_WORDS and not question.states:
            is_narrow = in_all(await self._all_matches(question.needed, far=False)).bit_count() <= _MAX_COMPARED
            if is_narrow and (found := (await self.answer(phrase, accept)).found):
                return await found.first(MAX_CANDIDATES, accept)
        return await self.near(phrase, accept)

    async def _widened(self, question: Question, accept: Accept) -> Question:
        """Drop the words that would hide an exception: "exits" names nothing here, and outer doors are indoors."""
        about_doors = any(term.things & {"door", "lock"} for term in question.needed)

        async def narrows(term: Term) -> bool:
            if term.meanings:
                return not (about_doors and "outside" in term.meanings)
            return term.counts or bool(await self._index.where(in_any(self._matches(term, far=True)), accept))

        alternatives = [[term for term in terms if await narrows(term)] for terms in question.alternatives]
        if all(alternatives):
            return question._replace(alternatives=alternatives)
        # "Is the aquarium off" is not about the whole house where there is no aquarium.
        return question._replace(alternatives=[]) if _about_security(question) else question

    async def _described(
        self, question: Question, mentions: Sequence[_Mention], accept: Accept, strictly: bool
    ) -> tuple[Bitmap, list[Matches]]:
        matches = await self._all_matches(question.needed, far=False)
        if not (hits := await self._index.where(in_all(matches), accept)) and not strictly:
            matches = await self._all_matches(question.needed, far=True)
            hits = await self._index.where(in_all(matches), accept)
            hits = hits or await self._most(question, matches, mentions, accept)
        return await self._without_lookalikes(question, hits), matches

    async def _most(
        self, question: Question, matches: Sequence[Matches], mentions: Sequence[_Mention], accept: Accept
    ) -> Bitmap:
        """Return what is named outright or else fits most of the words. "Garage light" finds no garage door."""
        where = self._index.where
        for mention in mentions:
            enough = len(mention.name) >= len(mention.rest) or question.is_sentence
            if mention.distinct and enough and (hits := await where(mention.entities, accept)):
                return hits
        counted: list[Matches] = []
        for term, tiers in zip(question.needed, matches, strict=True):
            essential = bool(term.sure and term.groups & GENERAL)
            # A sentence has words that no list knows, and they are not held against it.
            if essential or not question.is_sentence or await where(in_any(tiers), accept):
                counted.append([(1 + essential / 100, entities) for _, entities in tiers])
        for words, equals in by_score(in_any(chain(*counted)), counted):
            if int(words) * 2 <= len(counted) and not (question.is_sentence and words >= 2):
                break
            if hits := await where(equals, accept):
                return hits
        return 0

    async def _verdicts(self, question: Question, hits: Bitmap) -> tuple[Bitmap, Bitmap, Bitmap]:
        """Sort those that can be tested into so, not so and unknown."""
        verdicts: dict[bool | None, Bitmap] = {True: 0, False: 0, None: 0}
        applies, verdict = question.applies(), question.verdict()
        async for batch in in_batches(self._index.members(hits)):
            tested = [(each, verdict(each)) for each in batch if applies(each)]
            for answer in verdicts:
                verdicts[answer] |= self._index.bitmap(each for each, given in tested if given is answer)
        return verdicts[True], verdicts[False], verdicts[None]

    async def _all_or_any(
        self, question: Question, exact: Sequence[Bitmap], hits: Bitmap, ratings: Sequence[Matches]
    ) -> Answer:
        so, not_so, unknown = await self._verdicts(question, hits)
        deciding, others = (not_so, so) if question.asks is Asks.ALL else (so, not_so)
        insecure = await self._index.where(hits, is_insecure) if _about_security(question) else 0
        groups = (deciding & insecure, deciding, unknown, insecure, others, hits if question.alternatives else 0)
        found = Ranking(self._index, chain(exact, *(_ranked(group, ratings) for group in groups)))
        return Answer(found, question.state_words, counts=(so.bit_count(), not_so.bit_count(), unknown.bit_count()))

    async def _which(
        self,
        question: Question,
        exact: Sequence[Bitmap],
        hits: Bitmap,
        ratings: Sequence[Matches],
        mentions: Sequence[_Mention],
    ) -> Answer:
        fitting, _, unknown = await self._verdicts(question, hits)
        # "Open Plan Lights" are found though they are not open, and so is whatever is asked about by name.
        words = (state.term for state in question.states if question.alternatives and not state.term.grammar)
        spared = union(self._index.holding("name", term.text) for term in words)
        kept = fitting | hits & (spared | union(each.entities for each in mentions if each.distinct))
        return Answer(
            Ranking(self._index, [*exact, *_ranked(kept, [*ratings, [(_IN_STATE, fitting)]])]),
            question.state_words,
            left_out=(hits & ~kept).bit_count(),
            unknown=Ranking(self._index, [unknown & ~kept]),
        )

    def _named_within(self, mentions: Sequence[_Mention], hits: Bitmap) -> Bitmap:
        """Return those whose whole name is in the query though it says more, unless that is some other place."""
        found = 0
        for mention in mentions:
            if (mention.distinct or len(mention.name) > 1 or not hits) and not hits & mention.entities:
                places = [self._matches(term, far=False) for term in mention.rest if "places" in term.groups]
                found |= in_all([[(1, mention.entities)], *places])
        return found

    def _exact(self, query: str) -> list[Bitmap]:
        """Return those with this name, then with this wording, an id in it, or an address in it."""
        index = self._index
        ids = ([entity] for entity in map(index.identified, query.split()) if entity)
        chunks = {query, *(chunk for chunk in query.split() if len(chunk) > 4 and not chunk.isalpha())}
        addressed = [index.holding("detail", token) for token in sorted(set(map(address_token, chunks)) - {"#"})]
        return [*map(index.bitmap, (index.named(query), index.worded(wording(query)), *ids)), *addressed]

    def _mentions(self, query: str) -> Iterator[_Mention]:
        """Yield the whole names that stand in the query, the longest first."""
        words = wording(query).split()
        for length in range(min(_MAX_NAME_WORDS, len(words)), 0, -1):
            for start in range(len(words) - length + 1):
                if named := self._index.worded(name := " ".join(words[start : start + length])):
                    rest = parse(" ".join(words[:start] + words[start + length :]))
                    yield _Mention(self._index.bitmap(named), _content_words(parse(name)), _content_words(rest))

    async def _all_matches(self, terms: Iterable[Term], far: bool) -> list[Matches]:
        return [self._matches(term, far) async for term in paced(terms)]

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

    async def _without_lookalikes(self, question: Question, hits: Bitmap) -> Bitmap:
        """Where there are lights, "lights" are those and a relay named so, but no "Daylight" sensor or model `lamp`."""
        holding = self._index.holding

        def is_device(entity: Entity) -> bool:
            return can_move(entity) and not (question.states and entity.kind in _NOT_DEVICES)

        if _asks_for_openings(question):  # "Open windows" are no "Window Blind", even if there is no window.
            hits &= ~union(holding("kind", f"@{sort}") for sort in ("light", *HANGINGS))
        for term in question.needed:
            real = hits & union(holding("kind", mark + thing) for thing in term.things for mark in "@~")
            if real and (others := hits & ~real):
                tokens = [*term.tokens, *(f"~{thing}" for thing in term.things)]
                named = others & union(holding(column, each) for column in ("name", "tags") for each in tokens)
                hits = real | (await self._index.where(named, is_device) if term.plural else named)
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

    def _whole_names(self, mentions: Sequence[_Mention], hits: Bitmap) -> Matches:
        """Rate the hits whose whole name is in the query, far higher if it says nothing else, or only their area."""
        tiers = Matches()
        for entities, name, rest in mentions:
            tiers.append(named := (_WHOLE_NAME * len(name), entities & hits))
            places = [[(1.0, self._index.holding("place", token)) for token in term.tokens] for term in rest]
            if rest or len(name) > 1:
                tiers.append((_NAME_WITH_AREA if rest else _NAME_ALONE, in_all([[named], *places])))
        return sorted(tiers, key=lambda tier: -tier[0])


def _ranked(hits: Bitmap, ratings: Sequence[Matches]) -> list[Bitmap]:
    return [equals for _, equals in by_score(hits, ratings)]


def _reports(alarm: str, entity: Entity) -> bool:
    return entity.state.get(alarm) is True


def can_move(entity: Entity) -> bool:
    return bool(entity.writable or entity.device.actions)


def _about_security(question: Question) -> bool:
    """An open gate matters to "is everything locked", and most languages say "closed" for locked."""
    return question.asks is not Asks.WHICH and any(state.meaning in _SECURITY_WORDS for state in question.states)


def _concerns(question: Question) -> Accept:
    """Return the test for what a query that describes nothing is about. Diagnostics count for batteries and faults."""
    meanings = {state.meaning for state in question.states}
    if not meanings:
        return lambda entity: not entity.secondary
    applies = question.applies(("open", "locked") if _about_security(question) else ())
    return applies if meanings <= {"low_battery", "faulty", "wet"} else lambda e: not e.secondary and applies(e)


def _asks_for_openings(question: Question) -> bool:
    said = [term for term in question.needed if "places" not in term.groups]
    return len(said) == 1 and bool(said[0].things & OPENINGS and (said[0].plural or question.states))


def _content_words(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if term.meanings or not term.groups & {"grammar", "states"}]
