"""The hub's log: to standard error and to a short memory, with secrets blanked on the way to both."""

import logging
import sys
from collections import deque

from hub.secrets import blank_text

recent: deque[tuple[int, str]] = deque(maxlen=1000)
"""Level and text of the latest records."""
_CHATTY = ("amqtt", "apprise", "httpx2", "httpcore2", "mcp", "uvicorn", "websockets")


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    def format(self, record: logging.LogRecord) -> str:
        # Lines after the first are indented, so that a name with a newline in it cannot pose as a record.
        text = blank_text(super().format(record), guesses=True).replace("\r", " ").replace("\n", "\n    ")
        recent.append((record.levelno, text[:4000]))
        return text


def start_logging(verbose: bool = False, quiet: bool = False) -> None:
    level = logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO
    layout = "%(asctime)s %(levelname)s %(message)s"
    logging.basicConfig(level=level, format=layout, datefmt="%Y-%m-%d %H:%M:%S", handlers=[_Handler(sys.stderr)])
    # Their debug records hold whole frames, keys included.
    for library in _CHATTY:
        logging.getLogger(library).setLevel(logging.WARNING)
