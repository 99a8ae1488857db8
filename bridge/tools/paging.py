"""Long lists, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from hub.arguments import about
from hub.operations import Reply

T = TypeVar("T")
Offset = Annotated[int, about("", ge=0)]


def page(what: str, items: Sequence[T], offset: int, limit: int, show: Callable[[T], Any] = lambda item: item) -> Reply:
    more = {"next_offset": offset + limit} if offset + limit < len(items) else {}
    return {"total": len(items), what: list(map(show, items[offset : offset + limit])), **more}
