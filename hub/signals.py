"""One-way notices from a source to independent listeners."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")


class Signal(Generic[T]):
    """Listeners run at once, on the loop: each must only note the item, and leave slow work to a task of its own."""

    def __init__(self) -> None:
        self._listeners: tuple[Callable[[T], object], ...] = ()

    def subscribe(self, listener: Callable[[T], object]) -> Callable[[], None]:
        """Add a listener and return the call that removes it."""
        self._listeners += (listener,)

        def unsubscribe() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return unsubscribe

    def emit(self, item: T) -> None:
        for listener in self._listeners:
            try:
                listener(item)
            except Exception:
                log.exception("A listener failed; the others go on")


class Bulletins:
    """The latest word on a few subjects that are no entity, such as `alerts`, for the interfaces to pass on."""

    def __init__(self) -> None:
        self.latest: dict[str, object] = {}
        self.posted: Signal[str] = Signal()

    def post(self, subject: str, content: object) -> None:
        """`content` must encode as JSON, and mention nothing hidden."""
        self.latest[subject] = content
        self.posted.emit(subject)
