"""Keeps the house out of the garbage collector's full passes, which hold the loop for as long as they walk it."""

import gc
import time

GROWTH = 500
SETTLE = 5.0
"""Seconds for new entities to be indexed and published, so that what that makes is left out too."""


class Freezer:
    """Freezes only when the house is larger than ever, since a cycle among frozen objects is never freed."""

    def __init__(self) -> None:
        self._most = 0
        self._due: float | None = None

    def note(self, entities: int) -> None:
        if entities > self._most + GROWTH:
            self._most, self._due = entities, time.monotonic() + SETTLE
        elif self._due is not None and time.monotonic() >= self._due:
            self._due = None
            gc.freeze()
