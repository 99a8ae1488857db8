"""What each sign and function means. An unknown operand gives an unknown result, unless the others decide it."""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from hub.conditions.expression import UNREADABLE, Combine, Evaluate, Reference, Result, Test
from hub.model import Value
from hub.text import fold
from hub.units import tidy

NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?")
EQUALITIES = {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = EQUALITIES | ORDERINGS
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_TRUTHS = {"true": 1, "on": 1, "yes": 1, "false": 0, "off": 0, "no": 0}
_PLACES = 10  # So that 0.1 + 0.2 = 0.3.


@lru_cache(maxsize=4096)
def meaning(text: str) -> float | str:
    """Variables hold text, so "21.50" is a number here, and "On" is true."""
    folded = fold(text)
    return float(folded) if NUMBER.fullmatch(folded) else _TRUTHS.get(folded, folded)


def _comparable(value: Value) -> float | str | None:
    if isinstance(value, str):
        return meaning(value)
    return None if value is UNREADABLE else value


def _finite(number: float) -> float | None:
    return tidy(number, _PLACES) if math.isfinite(number) else None


def reading(reference: Reference) -> Evaluate:
    return lambda read: None if (value := read(reference)) is UNREADABLE else value


def as_test(operand: Evaluate) -> Test:
    return lambda read: None if (value := _comparable(operand(read))) is None else bool(value)


def as_number(operand: Evaluate) -> Evaluate:
    return lambda read: float(value) if isinstance(value := _comparable(operand(read)), int | float) else None


def is_null(operand: Reference | Evaluate, wanted: bool) -> Test:
    if isinstance(operand, Reference):
        return lambda read: None if (value := read(operand)) is UNREADABLE else (value is None) is wanted
    return lambda read: (operand(read) is None) is wanted


def compared(left: Evaluate, sign: str, right: Evaluate | float | str) -> Test:
    compare, numbers_only = COMPARISONS[sign], sign in ORDERINGS

    def test(read: Any) -> bool | None:
        one = _comparable(left(read))
        other = _comparable(right(read)) if callable(right) else right
        if one is None or other is None or (numbers_only and (isinstance(one, str) or isinstance(other, str))):
            return None
        return compare(one, other)

    return test


def negated(test: Test) -> Test:
    return lambda read: None if (answer := test(read)) is None else not answer


def calculated(first: Evaluate, rest: Sequence[tuple[str, Evaluate]]) -> Evaluate:
    """Apply signs of one rank from the left. Text, a division by zero and an overflow give unknown."""
    start, steps = as_number(first), [(ARITHMETIC[sign], as_number(operand)) for sign, operand in rest]

    def evaluate(read: Any) -> Value:
        total: Any = start(read)
        for apply, operand in steps:
            if total is None or (number := operand(read)) is None or (apply is operator.truediv and not number):
                return None
            total = apply(total, number)
        return _finite(total)

    return evaluate


class Function(NamedTuple):
    """How to prepare each operand, how to combine them, and what that gives."""

    operand: Callable[[Evaluate], Evaluate]
    combine: Combine
    result: Result

    def of(self, operands: Sequence[Evaluate]) -> Evaluate:
        prepared, combine = [self.operand(each) for each in operands], self.combine
        return lambda read: combine([each(read) for each in prepared])


def _decided_by(decisive: bool) -> Combine:
    """One true decides `any`, and one false `all`."""
    return lambda answers: decisive if decisive in answers else None if not answers or None in answers else not decisive


def _if_all_known(combine: Callable[[Collection[float]], float]) -> Combine:
    return lambda numbers: None if not numbers or None in numbers else _finite(combine(numbers))


FUNCTIONS = {
    "mean": Function(as_number, _if_all_known(lambda numbers: sum(numbers) / len(numbers)), "number"),
    "min": Function(as_number, _if_all_known(min), "number"),
    "max": Function(as_number, _if_all_known(max), "number"),
    "sum": Function(as_number, _if_all_known(sum), "number"),
    "count": Function(as_test, _if_all_known(sum), "number"),
    "any": Function(as_test, _decided_by(True), "bool"),
    "all": Function(as_test, _decided_by(False), "bool"),
}
