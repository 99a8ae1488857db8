"""From text to a function, by recursive descent.

Ids and values hold `-`, `+`, `.` and `%`, so `+` and `-` are signs only where they stand alone. For the same reason a
lone word after `=` is text, and a field only in brackets or in a sum.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from hub.conditions import operators
from hub.conditions.expression import SILENT, Aggregate, Condition, Evaluate, Expression, Limit, Reference, Result
from hub.conditions.operators import ARITHMETIC, COMPARISONS, EQUALITIES, FUNCTIONS, NUMBER, ORDERINGS
from hub.errors import Refused, suggest
from hub.times import parse_duration

MAX_LENGTH = 1000
MAX_DEPTH = 20

Use = Literal["condition", "expression", "formula"]
_EXAMPLES = {
    "condition": "'battery < 20', 'open = true and temperature < 5' or 'mode != heat'",
    "expression": "'brightness / 2' or '\"Porch\".temperature + 2'",
    "formula": "'mean(temperature)', 'any(open)' or '\"Grid\".power - \"Solar\".power'",
}
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_TOKEN = re.compile(rf"""{_QUOTED}(?:\.\w+)?|[<>!=]=|[\w#.+:%-]+|\S""")
_REFERENCE = re.compile(rf"(?:(?P<entity>{_QUOTED}|\w[\w.-]*)\.)?(?P<field>[^\W\d]\w*)")
_LITERAL = re.compile(rf"{_QUOTED}|[\w#.+:%-]+")
_KEYWORDS = {"and", "or", "not"}
_NEW_UNIT = {"*", "/", "count", *COMPARISONS}
_ENDINGS = {"", ")", ",", "and", "or"}


class _Node(NamedTuple):
    evaluate: Evaluate
    result: Result
    reference: Reference | None = None
    """Set if it is a field and no more."""
    limit: Limit | None = None


class Parser:
    """Reads one text once."""

    def __init__(self, text: str, use: Use) -> None:
        if len(text) > MAX_LENGTH:
            raise Refused(f"The {use} has {len(text)} characters; the limit is {MAX_LENGTH}.")
        self._text = text
        self._use = use
        self._tokens = [*((found[0], found.start()) for found in _TOKEN.finditer(text)), *[("", len(text))] * 2]
        self._place = 0
        self._references: list[Reference] = []
        self._changes: list[Reference] = []
        self._silences: list[float] = []
        self._words: list[tuple[Reference, str]] = []
        self._aggregates: dict[Reference, Aggregate] = {}

    def condition(self) -> Condition:
        node = self._whole()
        if not self._references:
            raise self._expected("a field", 0)
        references, changes = (tuple(dict.fromkeys(each)) for each in (self._references, self._changes))
        test = node.evaluate if node.result == "bool" else operators.as_test(node.evaluate)
        return Condition(test, references, changes, tuple(self._silences), tuple(self._words), node.limit)  # type: ignore[arg-type]

    def expression(self) -> Expression:
        node = self._whole()
        references = tuple(dict.fromkeys(self._references))
        keeps_unit = node.result != "bool" and not any(token.lower() in _NEW_UNIT for token, _ in self._tokens)
        return Expression(node.evaluate, references, node.result, keeps_unit, self._aggregates)

    def _whole(self) -> _Node:
        node = self._either(0)
        if self._next:
            raise self._expected("a comparison, a sign, 'and' or 'or' (text with spaces goes in quotes)")
        return node

    def _either(self, depth: int) -> _Node:
        alternatives = [[self._term(depth)]]
        while word := self._take("and", "or"):
            if word == "or":
                alternatives.append([])
            alternatives[-1].append(self._term(depth))
        return _joined("any", [_joined("all", terms) for terms in alternatives])

    def _term(self, depth: int) -> _Node:
        self._check_depth(depth)
        if self._take("not"):
            return _Node(operators.negated(operators.as_test(self._term(depth + 1).evaluate)), "bool")
        if (found := _REFERENCE.fullmatch(self._next)) and found["field"] == SILENT and self._use == "condition":
            return self._silence(self._reference("a field"))
        left = self._sum(depth)
        return self._comparison(left, sign, depth) if (sign := self._take(*COMPARISONS)) else left

    def _comparison(self, left: _Node, sign: str, depth: int) -> _Node:
        if sign in EQUALITIES and self._take("null", "unknown"):
            return _Node(operators.is_null(left.reference or left.evaluate, wanted=sign != "!="), "bool")
        token, after = self._next, self._after_next.lower()
        if token == "(" or after in ("(", *ARITHMETIC) or (token == "-" and after not in _ENDINGS):
            return _Node(operators.compared(left.evaluate, sign, self._sum(depth).evaluate), "bool")
        value = operators.meaning(token[1:-1] if token[:1] in "\"'" else token.removesuffix("%"))
        if ((named := _REFERENCE.fullmatch(token)) and named["entity"]) or (
            sign in ORDERINGS and isinstance(value, str)
        ):
            other = operators.reading(self._reference("a number, with no unit, or a field"))
            return _Node(operators.compared(left.evaluate, sign, other), "bool")
        if not _LITERAL.fullmatch(token) or token.lower() in _KEYWORDS:
            raise self._expected("a value")
        if isinstance(value, str) and left.result:
            raise self._expected("a number, or a field in brackets,")
        self._place += 1
        limit = None
        if left.reference and isinstance(value, str):
            self._words.append((left.reference, value))
        elif left.reference and left.reference.entity is None:
            limit = Limit(left.reference.field, COMPARISONS[sign], float(value))
        return _Node(operators.compared(left.evaluate, sign, value), "bool", limit=limit)

    def _silence(self, reference: Reference) -> _Node:
        if not (sign := self._take(*ORDERINGS)):
            raise self._expected("a length of time, as in 'silent > 2h'")
        try:
            self._silences.append(parse_duration(self._next.strip("\"'")))
        except ValueError:
            raise self._expected("a length of time, such as 30m or 2h") from None
        self._place += 1
        return _Node(operators.compared(operators.reading(reference), sign, self._silences[-1]), "bool")

    def _sum(self, depth: int) -> _Node:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), lambda: self._operand(depth)))

    def _chain(self, signs: Sequence[str], operand: Callable[[], _Node]) -> _Node:
        first, rest = operand(), []
        while sign := self._take(*signs):
            rest.append((sign, operand().evaluate))
        return _Node(operators.calculated(first.evaluate, rest), "number") if rest else first

    def _operand(self, depth: int) -> _Node:
        self._check_depth(depth)
        if self._take("-"):
            return _Node(operators.calculated(lambda _: 0, [("-", self._operand(depth + 1).evaluate)]), "number")
        if self._take("("):
            node = self._either(depth + 1)
            self._close()
            return node
        found = _REFERENCE.fullmatch(self._next)
        if not found and NUMBER.fullmatch(digits := self._next.lower().removesuffix("%")):
            self._place += 1
            return _Node(operators.calculated(lambda _: float(digits), []), "number")
        if found and self._after_next == "(":
            return self._call(depth + 1)
        if found and found["field"] == SILENT and self._use == "condition":
            raise self._expected("a field other than `silent`, which is compared alone, as in 'silent > 2h',")
        reference = self._reference("a field or a number")
        return _Node(operators.reading(reference), None, reference)

    def _call(self, depth: int) -> _Node:
        start, name = self._place, self._next.lower()
        known = [*FUNCTIONS, "changed"] if self._use == "condition" else [*FUNCTIONS]
        if name not in known:
            raise self._expected("a function", hint=suggest(name, known))
        self._place += 2
        if name == "changed":
            self._changes.append(changed := self._reference("a field")._replace(changed=True))
            self._close()
            return _Node(operators.as_test(operators.reading(changed)), "bool")
        function, read_before, aggregates_before = FUNCTIONS[name], len(self._references), len(self._aggregates)
        operands = [self._either(depth).evaluate]
        while self._take(","):
            operands.append(self._either(depth).evaluate)
        self._close()
        if len(operands) > 1:
            return _Node(function.of(operands), function.result)
        if self._use != "formula":
            hint = "Only a variable's formula can sum up a selection: save one with save_variable, and name it here."
            raise self._expected("two or more values, with commas between them, for the function", start, hint)
        read = self._references[read_before:]
        if not (fields := frozenset(each.field for each in read if each.entity is None)):
            raise self._expected("a field of the selected entities, or two or more values, for the function", start)
        if len(self._aggregates) > aggregates_before:
            raise self._expected("no function over the selection inside the function", start)
        self._references[read_before:] = [each for each in read if each.entity is not None]
        self._aggregates[key := Reference(None, f"{name} {start}")] = Aggregate(
            function.operand(operands[0]), function.combine, fields
        )
        return _Node(operators.reading(key), function.result)

    def _reference(self, what: str) -> Reference:
        if not (found := _REFERENCE.fullmatch(self._next)) or self._next.lower() in _KEYWORDS:
            raise self._expected(what)
        if found["field"] == SILENT and self._use != "condition":
            raise self._expected("a field other than `silent`, which only a condition can test,")
        self._place += 1
        entity = found["entity"]
        self._references.append(Reference(entity[1:-1] if entity and entity[0] in "\"'" else entity, found["field"]))
        return self._references[-1]

    @property
    def _next(self) -> str:
        return self._tokens[self._place][0]

    @property
    def _after_next(self) -> str:
        return self._tokens[self._place + 1][0]

    def _take(self, *wanted: str) -> str | None:
        if (token := self._next.lower()) not in wanted:
            return None
        self._place += 1
        return token

    def _close(self) -> None:
        if not self._take(")"):
            raise self._expected("')'")

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Refused(f"The {self._use} is nested more than {MAX_DEPTH} deep.")

    def _expected(self, what: str, place: int | None = None, hint: str = "") -> Refused:
        token, start = self._tokens[self._place if place is None else place]
        where = f"at character {start + 1}, where it says {token[:40]!r}" if token else "at its end"
        hint = hint or _hint(token) or f"Examples: {_EXAMPLES[self._use]}."
        return Refused(f"The {self._use} {self._text[:200]!r} needs {what} {where}. {hint}")


def _joined(function: str, nodes: Sequence[_Node]) -> _Node:
    return _Node(FUNCTIONS[function].of([each.evaluate for each in nodes]), "bool") if nodes[1:] else nodes[0]


def _hint(token: str) -> str | None:
    if token[:1] in ("'", '"'):
        return 'A name is followed by its field, as in "House mode".value.'
    return "Put a space on both sides of + and -." if len(token) > 1 and {"+", "-"} & set(token) else None
