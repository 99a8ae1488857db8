"""What a variable is, as the config and `save_variable` give it."""

import hashlib
import re
from collections.abc import Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from hub import model
from hub.conditions import Expression, parse_formula
from hub.entities.selection import AnyKind, Selector
from hub.errors import Refused
from hub.settings import OneOrMany, Settings
from hub.text import fold
from hub.values import read_value

PREFIX = "variable"
VALUE = "value"
MAX_VARIABLES = 1000
SELECTORS = ("targets", "kind", "controller", "tag")

ValueType = Literal["bool", "number", "text", "choice"]
_TYPES = {"bool": (bool,), "number": (int, float), "text": (str,), "choice": (str,)}
Label = Annotated[str, StringConstraints(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$")]
Labels = Annotated[tuple[Label, ...], Field(max_length=100), OneOrMany]


def _distinct(choices: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(map(fold, choices))) < len(choices):
        raise ValueError("a choice is there twice")
    return choices


class VariableSettings(Settings):
    """One variable: a `value` that commands set, or a `formula` that gives it."""

    name: Label | None = Field(None, description="What it is called. Default: NAME.")
    area: Label | None = Field(None, description="Its area. A formula sums up this area or floor.")
    unit: Annotated[Label, Field(max_length=20)] | None = Field(None, description="The unit of a number.")
    value: bool | int | float | str | None = Field(None, description="Its first value, which also sets its type.")
    choices: Annotated[Labels, AfterValidator(_distinct)] = Field((), description="The values that it may take.")
    formula: str | None = Field(None, description="Makes it derived and read-only, such as `mean(temperature)`.")
    targets: Labels = Field((), description="The entities that the formula sums up.")
    kind: AnyKind | None = Field(None, description="Narrows them to a kind.")
    controller: Label | None = Field(None, description="Narrows them to a controller.")
    tag: Label | None = Field(None, description="Narrows them to a tag.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            expression = self.expression
        except Refused as refusal:
            raise ValueError(str(refusal).removesuffix(".")) from None
        if not (expression and expression.aggregates) and any(getattr(self, name) for name in SELECTORS):
            raise ValueError("selectors need a `formula` that sums them up, such as 'mean(temperature)'")
        if expression and (self.value is not None or self.choices):
            raise ValueError("give either a `formula`, or a `value` with optional `choices`")
        for entity, bare, _ in expression.references if expression else ():
            if not entity:
                raise ValueError(f"say whose `{bare}` the formula means, as in '\"Porch\".{bare}' or 'mean({bare})'")
        if not (expression or self.choices or self.unit) and self.value is None:
            raise ValueError("give a `value`, `choices` or a `formula`")
        if self.unit and (expression.result == "bool" if expression else self.value_type != "number"):
            raise ValueError("only a number has a `unit`")
        try:
            self.first_value()
        except ValueError as error:
            raise ValueError(f"`value` {str(error).removesuffix('.')}") from None
        return self

    @cached_property
    def expression(self) -> Expression | None:
        return parse_formula(self.formula) if self.formula else None

    @property
    def names(self) -> set[str]:
        """The entities that its formula and targets name, as they are written."""
        references = self.expression.references if self.expression else ()
        return {*self.targets, *(each.entity for each in references if each.entity)}

    @property
    def selector(self) -> Selector:
        return Selector(area=self.area, kind=self.kind, controller=self.controller, tag=self.tag)

    @property
    def value_type(self) -> ValueType:
        if self.choices:
            return "choice"
        if isinstance(self.value, bool):
            return "bool"
        return "text" if isinstance(self.value, str) and not self.unit else "number"

    @property
    def field(self) -> model.Field:
        """The field of a variable that has no formula."""
        return model.Field(self.value_type, writable=True, unit=self.unit, choices=self.choices)

    def first_value(self) -> model.Value:
        if self.value is None:
            return self.choices[0] if self.choices else None
        return read_value(self.field, self.value, 0)

    def fitted(self, value: model.Value) -> model.Value:
        """Return a stored value, or the first one if it no longer fits, as when its choice was removed."""
        fits = type(value) in _TYPES[self.value_type] and (not self.choices or value in self.choices)
        return value if fits and not self.formula else self.first_value()


def key_of(name: str) -> str:
    """Return the key under which a variable of this name begins. It is readable, since scripts write it in a topic."""
    folded = fold(name)
    plain = re.sub(r"[^a-z0-9_]+", "-", folded).strip("-")
    digest = "" if plain == folded.replace(" ", "-") else hashlib.sha256(folded.encode()).hexdigest()[:8]
    return "-".join(filter(None, (PREFIX, plain, digest)))


def find_cycle(inputs: Mapping[str, set[str]]) -> list[str]:
    """Return keys of which each reads the next, the last being the first, or none."""
    try:
        TopologicalSorter(inputs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _check_together(variables: dict[str, VariableSettings]) -> dict[str, VariableSettings]:
    if len(variables) > MAX_VARIABLES:
        raise ValueError(f"there are {len(variables)} variables; the limit is {MAX_VARIABLES}")
    if len(set(map(key_of, variables))) < len(variables):
        raise ValueError("two variables have names that differ only in case or accents")
    tables = {fold(each.name or name): name for name, each in variables.items()}
    tables |= {f"{model.OWN}.{key_of(name)}": name for name in variables}
    inputs = {name: {tables.get(fold(read), "") for read in each.names} for name, each in variables.items()}
    if cycle := find_cycle(inputs):
        raise ValueError(f"a formula cannot depend on itself: {' → '.join(cycle)}")
    return variables


ConfiguredVariables = Annotated[dict[Label, VariableSettings], AfterValidator(_check_together)]
"""The config's `[variables]`."""
