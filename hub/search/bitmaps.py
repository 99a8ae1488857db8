"""Sets of entities as the bits of an integer, so that joining and scoring them runs no Python for each entity."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from operator import and_, or_

Bitmap = int
"""Bit n is set if the entity that the index has numbered n is a member."""
Matches = list[tuple[float, Bitmap]]
"""The entities that match one term, in tiers by what the match is worth, the best first."""
_ONE = re.compile("1")


def bitmap(numbers: Collection[int]) -> Bitmap:
    octets = bytearray(max(numbers, default=0) // 8 + 1)
    for number in numbers:
        octets[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(octets, "little")


def numbers_in(members: Bitmap) -> Iterator[int]:
    return map(re.Match.start, _ONE.finditer(bin(members)[::-1]))


def union(bitmaps: Iterable[Bitmap]) -> Bitmap:
    return reduce(or_, bitmaps, 0)


def in_any(tiers: Iterable[tuple[float, Bitmap]]) -> Bitmap:
    return union(members for _, members in tiers)


def in_all(matches: Iterable[Matches]) -> Bitmap:
    return reduce(and_, map(in_any, matches))


def by_score(hits: Bitmap, ratings: Iterable[Matches]) -> list[tuple[float, Bitmap]]:
    """Group by the sum of each entity's best tier in every rating, the highest first."""
    groups = {0.0: hits}
    for tiers in ratings:
        rated: defaultdict[float, Bitmap] = defaultdict(int)
        for score, left in groups.items():
            for worth, members in tiers:
                if found := left & members:
                    rated[round(score + worth, 3)] |= found
                    left ^= found
            if left:
                rated[score] |= left
        groups = rated
    return sorted(groups.items(), reverse=True)
