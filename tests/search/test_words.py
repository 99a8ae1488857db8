import tomllib

import pytest

from benchmarks.search.homes import homes
from benchmarks.search.quality import Read, judge
from hub.model import Kind
from hub.search.entity_meanings import BROADER
from hub.search.lexicon import LANGUAGES
from hub.search.state_words import STATES

TABLES = {file.name: tomllib.loads(file.read_text(encoding="utf-8")) for file in LANGUAGES}
ENGLISH = TABLES["en.toml"]


@pytest.mark.parametrize("name", sorted(TABLES.keys() - {"en.toml"}))
def test_a_language_uses_only_meanings_that_english_names(name):
    tables = {group: table for group, table in TABLES[name].items() if group not in ("stemmer", "compounds")}

    assert [(group, each) for group, table in tables.items() for each in table if each not in ENGLISH[group]] == []


def test_every_kind_and_state_has_words():
    assert set(Kind) - {Kind.OTHER} <= ENGLISH["things"].keys()
    assert STATES.keys() == ENGLISH["states"].keys()
    assert {*BROADER, *BROADER.values()} <= {*ENGLISH["things"], *ENGLISH["places"], *ENGLISH["others"]}


@pytest.mark.parametrize("home", list(homes("tuning")), ids=lambda home: home.name)
def test_the_tuning_requests_find_and_move_what_they_mean(home):
    wrong = [each for each in judge(home) if not (each.right if isinstance(each, Read) else each.moved == each.allowed)]

    assert wrong == []
