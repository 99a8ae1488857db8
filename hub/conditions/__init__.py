"""The grammar of `where`, of rules' conditions and of formulas: `open and "Porch".temperature < target - 2`.

The logic has three values. What rests on an unknown reading is None, unless the rest decides it. Each `parse_` function
raises `Refused`, with the place and an example, if its text does not parse.
"""

from functools import lru_cache

from hub.conditions.expression import SILENT, UNREADABLE, Aggregate, Condition, Expression, Read, Reference
from hub.conditions.parser import Parser

__all__ = [
    "SILENT", "UNREADABLE", "Aggregate", "Condition", "Expression", "Read", "Reference", "parse_condition",
    "parse_expression", "parse_formula",
]  # fmt: skip


@lru_cache(maxsize=1024)
def parse_condition(text: str) -> Condition:
    """Parse what is true, false or unknown."""
    return Parser(text, "condition").condition()


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Parse what gives a value, such as `brightness / 2`."""
    return Parser(text, "expression").expression()


def parse_formula(text: str) -> Expression:
    """Parse an expression that may also sum up a selection of entities, such as `mean(temperature)`."""
    return Parser(text, "formula").expression()
