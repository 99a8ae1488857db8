"""Channel modifiers (`.qxmt`), which change a value after the point where QLC+ reads it back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from adapters.qlc.files.xml import BadFile, parse_xml, read_file, text, whole

Points = Sequence[tuple[int, int]]
"""Pairs of an original value and what it becomes."""
# Those that come with QLC+, which may be installed on another machine.
_STOCK_CURVES = re.compile(
    r"(Exponential|Logarithmic) (Deep|Medium|Shallow|Simple)|Invert|Linear|Preheat 5 Percent|S-curve"
)
_STOCK_STEPS: Mapping[str, Points] = {
    "Always Full": [(0, 255)],
    "Always 50%": [(0, 127)],
    "Always Off": [(0, 0)],
    "Threshold": [(0, 0), (128, 0), (128, 255)],
}


class Modifier(Struct, frozen=True):
    """One that defeats some values. A curve is not one: it is the owner's correction for the lamp."""

    name: str
    steps: Points
    """Each value that it gives, from an original value on. Empty if its file was not found."""

    @property
    def constant(self) -> int | None:
        return self.steps[0][1] if len({value for _, value in self.steps}) == 1 else None

    def output(self, value: int) -> int:
        lowest = self.steps[0][1] if self.steps else value
        return next((out for first, out in reversed(self.steps) if first <= value), lowest)


def read_modifiers(names: Iterable[str], folders: Sequence[Path]) -> dict[str, Modifier]:
    """Return those of the named modifiers that are not curves."""
    if not (wanted := {name for name in names if not _STOCK_CURVES.fullmatch(name)}):
        return {}
    found = dict(_STOCK_STEPS)
    # QLC+ keeps them beside its folder of fixtures.
    paths = (path for each in folders for path in (*each.glob("*.qxmt"), *each.parent.glob("[mM]odifiers*/*.qxmt")))
    for path in paths if wanted - found.keys() else ():
        with suppress(BadFile):
            root = parse_xml(read_file(path), path.name, "ChannelModifier")
            points = [(whole(each.get("Original"), 0), whole(each.get("Modified"), 0)) for each in root.iter("Handler")]
            found.setdefault(text(root, "Name"), points)
    return {name: Modifier(name, found.get(name, ())) for name in wanted if not _is_curve(found.get(name, ()))}


def _is_curve(points: Points) -> bool:
    return any(one[0] != other[0] and one[1] != other[1] for one, other in pairwise(points))
