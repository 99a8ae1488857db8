"""Every error that Lintel raises on purpose. Each message names the cause and what to do next."""

import errno
import platform
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class LintelError(Exception):
    """Its message is fit to show to the caller."""

    recorded = False
    """Whether the audit log has it already."""


class SetupError(LintelError):
    """The config, a port or the data folder is wrong."""


class StoreError(LintelError):
    """The database cannot be read or written."""


class Refused(LintelError):
    """The request was turned down as a whole, and nothing was sent."""

    def __init__(self, reason: str, candidates: Sequence[Mapping[str, object]] = ()) -> None:
        super().__init__(reason)
        self.candidates = candidates


class Forbidden(Refused):
    """Refused for want of rights."""


class ControllerError(LintelError):
    """Something went wrong between the hub and a controller."""


class Offline(ControllerError):
    """It cannot be reached, and a write did not leave."""


class KeyRefused(Offline):
    """It refused the login, so it is retried only slowly."""


class Rejected(ControllerError):
    """The controller said no."""


class Unanswered(ControllerError):
    """A write may have left, so it is never resent."""


def unreachable(error: BaseException) -> str:
    """Say why a connection could not be made, and what to do. The `OSError` may be anywhere among its causes."""
    cause = _os_error(error)
    # For a name with several addresses, asyncio joins their errors into one text.
    if f"[Errno {errno.EHOSTUNREACH}]" in str(cause) and platform.system() == "Darwin":
        return (
            "macOS may be keeping Lintel off the local network. Allow it, or the app that starts it, under System "
            "Settings > Privacy & Security > Local Network, and start it again. For a controller on this Mac, use "
            "127.0.0.1, which is never blocked"
        )
    detail = (cause.strerror if cause else None) or str(error)[:200] or type(error).__name__
    return f"cannot reach it ({detail}). Check its address, and that it is switched on"


def _os_error(error: BaseException | None, depth: int = 10) -> OSError | None:
    if error is None or not depth:
        return None
    if isinstance(error, OSError) and "[Errno " in str(error):
        return error
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    return _os_error(inner, depth - 1)


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    if name not in table:
        raise Refused(f"There is no {what} '{name[:100]}'. {suggest(name, table)}")
    return table[name]


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest right word, or else the choices."""
    choices = sorted(known)
    if nearest := get_close_matches(wrong[:100], choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not choices:
        return "There are none."
    return f"Choose from: {', '.join(choices[:30])}{', …' if len(choices) > 30 else '.'}"
