import itertools
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.conditions import parse_condition, parse_expression
from hub.errors import Refused
from hub.model import Device, Entity, Kind

STATE = {"open": True, "battery": 15, "value": "21.50", "flag": "True", "mode": "Heat", "target": 20, "fault": None}


def holds(text, state=STATE):
    return parse_condition(text).holds(Entity("villa", Device(key="a", name="A", kind=Kind.OTHER), state, 0))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("battery<20%", True),
        ("open AND battery >= 20", False),
        ("not open or battery == 15", True),
        ("open or open and battery = 0", True),
        ("(open or open) and battery = 0", False),
        ("value = 21.5 and value > target and value > -3", True),
        ("flag = true and open = on", True),
        ("mode = 'heat' and mode != off", True),
        ("mode > 3", None),
        ("leak = false", None),
        ("not leak", None),
        ("leak or open", True),
        ("leak and not open", False),
        ("fault = null and battery != null", True),
        ("available = false and silent > 2h", True),
        ("value > target + 1 and value = (target + 1.5) and 2 * target / 4 - 1 = 9", True),
        ("max(battery, target) = 20 and count(open, battery > 50, flag) = 2 and - battery < 0", True),
        ("0.1 + 0.2 + battery - 15 = 0.3", True),
        ("battery / (target - 20) > 0", None),
        ("battery + mode > 0", None),
        ("sum(battery, leak) > 0", None),
        ("any(leak, open) and not all(leak, not open)", True),
        ("battery + leak = null", True),
    ],
)
def test_a_condition_is_true_false_or_unknown(text, answer):
    assert holds(text) is answer


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("battery <", "at its end"),
        ("mode = heat pump", "at character 13"),
        ("temperature < 5°C", "at character 16"),
        ("(open", r"needs '\)'"),
        ("silent > soon", "a length of time"),
        ("villa.1-1.open", "Only a rule"),
        ("(" * 50 + "open" + ")" * 50, "nested"),
        ("open or " * 200, "the limit"),
        ("battery < target-2", "character 11.*space on both sides"),
        ("battery + 1 = target", "field in brackets"),
        ("'House mode' = away", "followed by its field"),
        ("maximum(battery, target) > 1", "needs a function at character 1"),
        ("any(open)", "Only a variable's formula"),
        ("changed(open)", "Only a rule"),
        ("1 + silent > 2h", "compared alone"),
        ("1 < 2", "needs a field"),
        ("- " * 50 + "battery", "nested"),
    ],
)
def test_a_slip_is_refused_with_its_place(text, cause):
    with pytest.raises(Refused, match=cause):
        holds(text)


@given(
    st.lists(
        st.sampled_from(
            [*"()<=.'\" 1*/,", " + ", " - ", "max(", "any(", "!=", "open", "not ", " and ", " or ", "null", "silent"]
        )
        | st.text(max_size=2)
    )
)
def test_any_text_is_answered_or_refused(parts):
    try:
        answer = holds("".join(parts))
    except Refused as refusal:
        assert str(refusal).endswith((".", "?"))
    else:
        assert answer in (True, False, None)


@given(st.floats(-1e20, 1e20), st.floats(-1e20, 1e20))
def test_a_number_compares_the_same_as_text(reading, limit):
    assert holds(f"value < {limit}", {"value": str(reading)}) is (reading < limit)


@pytest.mark.parametrize("word", ["-", "+", "a-b", "5+3", "max", "count", "#ff0000", "07:30", "heat_cool", "1-1"])
def test_a_word_after_an_equals_sign_is_text_whatever_signs_it_holds(word):
    assert holds(f"(count = {word}) and max != {word} or sum", {"count": word, "max": "x"}) is True


def test_an_id_keeps_its_hyphens_and_a_simple_comparison_its_short_cut():
    references = parse_condition("my-villa.1-2.power - my-villa.1-3.power > -5").references

    assert [each.entity for each in references] == ["my-villa.1-2", "my-villa.1-3"]
    assert parse_condition("(battery < 20%)").limit.number == 20
    assert parse_condition("battery + 1 < 20").limit is None


@pytest.mark.parametrize("moved", [True, False])
def test_changed_asks_the_reader_and_lists_its_field(moved):
    condition = parse_condition("changed(brightness) and brightness > 10")

    assert condition.test(lambda reference: moved if reference.changed else 50) is moved
    assert [each.field for each in (*condition.changes, *condition.references)] == ["brightness", "brightness"]


@given(st.integers(-99, 99), st.lists(st.tuples(st.sampled_from("+-*/"), st.integers(1, 9)), max_size=6))
def test_arithmetic_binds_as_in_school(first, rest):
    terms = [Fraction(first)]
    for sign, number in rest:
        if sign in "+-":
            terms.append(Fraction(f"{sign}{number}"))
        else:
            terms[-1] *= Fraction(number) ** (1 if sign == "*" else -1)
    text = "x" + "".join(f" {sign} {number}" for sign, number in rest)

    assert parse_expression(text).evaluate(lambda _: first) == pytest.approx(float(sum(terms)), abs=1e-8)


LOGIC = st.recursive(
    st.sampled_from(["a", "b", "c", "a + b > c", "count(a, b) = 1", "mean(b, c) < 1"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["not {}", "({} and {})", "({} or {})", "any({}, {})", "all({}, {})"]), inner, inner
    ),
    max_leaves=8,
)


@given(LOGIC, st.tuples(*[st.sampled_from([0, 1, None])] * 3))
def test_an_answer_given_with_unknowns_is_right_whatever_they_turn_out_to_be(text, readings):
    worlds = itertools.product(*([0, 1] if each is None else [each] for each in readings))
    possible = {holds(text, dict(zip("abc", world, strict=True))) for world in worlds}

    answer = holds(text, dict(zip("abc", readings, strict=True)))

    assert None not in possible
    assert answer is None or possible == {answer}
