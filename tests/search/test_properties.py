import asyncio
from contextlib import closing, suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.search.homes import furnish, homes
from hub.errors import Refused
from hub.metrics import Metrics
from hub.search import Search
from hub.search.lexicon import lexicon
from hub.store import Store

PIECES = st.one_of(
    st.text(max_size=12),
    st.text("\"'*:^-+()_@~#%\\ aZ9é\u0301\u200dı灯ั💡", max_size=8),
    st.deferred(lambda: st.sampled_from(sorted(lexicon().senses))),
    st.sampled_from(["AND", "OR", "NOT", "NEAR", "2", "-1", "the", "all", "on", "lights", "kitchen"]),
)
TEXTS = st.lists(PIECES, max_size=6).map(" ".join)
HOUSE = Search(furnish(next(home for home in homes("tuning") if home.name == "en-1").rooms), Store(None))


def anything(entity):
    return True


def moved(search, phrase, accept=anything):
    with suppress(Refused):
        return search.resolve(phrase, accept).entities
    return []


@settings(max_examples=400)
@given(st.one_of(TEXTS, st.text(st.characters(), max_size=30)))
def test_any_query_gives_only_accepted_entities_or_none(query):
    def accept(entity):
        return int(entity.device.key) % 2 == 0

    found = HOUSE.find(query, accept)

    assert len(found) == len(set(found))
    assert all(map(accept, [*found, *asyncio.run(HOUSE.near(query, accept)), *moved(HOUSE, query, accept)]))


@given(TEXTS.map(str.strip).filter(bool), TEXTS, TEXTS)
def test_any_name_is_stored_found_and_resolved_and_the_store_answers_as_memory_does(name, area, query):
    metrics = Metrics()
    registry = furnish({area: {"1": f"light: {name}"}})
    with closing(Store(None, metrics)) as store:
        unsaved = Search(registry, store)
        expected = [unsaved.find(each, anything) for each in (query, f"{name} {area}"[:300])]
        asyncio.run(unsaved.index.save())
        search = Search(registry, store)

        assert search.find(name, anything) == moved(search, name) == [registry.entities["home.1"]]
        assert [search.find(each, anything) for each in (query, f"{name} {area}"[:300])] == expected
        assert not store.failing


@settings(max_examples=300)
@given(st.sampled_from(["Kitchen lights", "Island Pendants", "Garage Door", "bathroom ceiling"]), st.data())
def test_a_slip_of_one_letter_moves_nothing_else(phrase, data):
    position = data.draw(st.integers(0, len(phrase) - 1))
    slip = phrase[:position] + data.draw(st.sampled_from(["", *"aeinrst"])) + phrase[position + 1 :]

    assert set(moved(HOUSE, slip)) <= set(moved(HOUSE, phrase))


@given(
    st.sampled_from(["Kitchen lights", "Island Pendants", "everything"]),
    st.from_regex("[qxz][a-z]{2,8}", fullmatch=True),
)
def test_a_word_that_nothing_explains_stops_a_write(phrase, word):
    assert moved(HOUSE, phrase)
    assert moved(HOUSE, f"{word} {phrase}") == moved(HOUSE, f"{phrase} {word}") == []
