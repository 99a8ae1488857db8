"""What the command's exit status means."""

from enum import IntEnum

from hub.errors import ControllerError, LintelError, Refused, Unanswered


class Status(IntEnum):
    """The exit statuses, which scripts rely on."""

    DONE = 0
    ERROR = 1
    USAGE = 2
    REFUSED = 3
    FAILED = 4
    UNCONFIRMED = 5
    NOT_APPROVED = 6


_BY_ERROR = (Refused, Status.REFUSED), (Unanswered, Status.UNCONFIRMED), (ControllerError, Status.FAILED)


def exit_code(error: LintelError) -> Status:
    return next((status for kind, status in _BY_ERROR if isinstance(error, kind)), Status.ERROR)
