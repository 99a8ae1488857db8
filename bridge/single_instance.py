"""One hub per data folder, and how the command line finds the one that is running.

All of it is said by locks on files in the data folder, which the system frees when their holder is killed. Whoever
has something to say holds a write lock. To ask is to try a read lock, so those who ask never disturb each other.
"""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import ReadWriteLock, Timeout

from bridge.config.file_permissions import make_private
from hub.errors import SetupError

_ADDRESS = "running.json"
_HUB, _CLIENTS, _PAUSE, _STOP = "hub.lock", "clients.lock", "pause.lock", "stop.lock"
CLAIM_TIMEOUT = 1.0
"""Long enough for those who only ask to let go."""
_until_exit = ExitStack()


class Running(NamedTuple):
    """Where a hub serves, and how its owner is let in."""

    url: str
    owner_token: str
    """Good for this run only. Whoever can read it can read the store and the config too."""
    pid: int


class AlreadyRunning(SetupError):
    """Another process has claimed the data folder."""


@contextmanager
def claim(data_dir: Path) -> Iterator[Callable[[Running], None]]:
    """Hold the folder, and yield the call that says where this hub serves."""

    def announce(running: Running) -> None:
        file.write(json.dumps(running._asdict()).encode())

    with ExitStack() as stack:
        file = stack.enter_context(open_private(data_dir, _ADDRESS))
        try:
            stack.enter_context(_holding(data_dir, _HUB, CLAIM_TIMEOUT))
        except Timeout:
            who = f" (process {other.pid}, at {other.url})" if (other := find_running(data_dir)) else ""
            fix = "Stop it, or set another `data_dir`."
            raise AlreadyRunning(f"Another Lintel{who} is already running on {data_dir}. {fix}") from None
        file.truncate(0)
        make_private(data_dir / _ADDRESS)
        stack.callback(file.truncate, 0)
        yield announce


def find_running(data_dir: Path) -> Running | None:
    """Return the hub that serves from this folder."""
    with suppress(FileNotFoundError):
        if is_claimed(data_dir) and (text := (data_dir / _ADDRESS).read_bytes()):
            return Running(**json.loads(text))
    return None


def is_claimed(data_dir: Path) -> bool:
    """Say whether a hub holds the folder, even one that does not serve yet."""
    return _is_held(data_dir / _HUB)


@contextmanager
def as_client(data_dir: Path) -> Iterator[None]:
    """Count as a user of a hub that was started on demand. If that one is just leaving, wait until it has."""
    with _lock(data_dir, _CLIENTS) as lock, lock.read_lock():
        yield


def shut_out_clients(data_dir: Path) -> bool:
    """Say whether no client is left. If so, none can come until this process ends, so none joins a hub that stops."""
    try:
        _until_exit.enter_context(_holding(data_dir, _CLIENTS, 0))
    except Timeout:
        return False
    return True


@contextmanager
def pausing_hub(data_dir: Path) -> Iterator[None]:
    """Have the folder to ourselves. A running hub stops for that long, and then starts again."""
    with _holding(data_dir, _PAUSE):
        wait_until(lambda: not is_claimed(data_dir))
        with claim(data_dir):
            yield


def is_paused(data_dir: Path) -> bool:
    return _is_held(data_dir / _PAUSE)


def stop_hub(data_dir: Path) -> bool:
    """Ask the hub to save its state and end, and say whether it has. Windows has no signal for that."""
    with _holding(data_dir, _STOP):
        return wait_until(lambda: not is_claimed(data_dir))


def is_asked_to_stop(data_dir: Path) -> bool:
    return _is_held(data_dir / _STOP)


def wait_until(test: Callable[[], object], timeout: float = 30, every: float = 0.02) -> bool:
    """Block until the test passes or the time is up, and say which."""
    deadline = time.monotonic() + timeout
    while not test():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def open_private(data_dir: Path, name: str) -> BinaryIO:
    """Open a file of the data folder for appending, or create it for the owner alone."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return open(data_dir / name, "a+b", buffering=0, opener=partial(os.open, mode=0o600))
    except OSError as error:
        raise _unwritable(data_dir, error.strerror) from None


def _unwritable(data_dir: Path, cause: object) -> SetupError:
    return SetupError(f"Cannot write to {data_dir}: {cause}. Set `data_dir` under [hub].")


def _lock(data_dir: Path, name: str) -> AbstractContextManager[ReadWriteLock]:
    if not os.access(data_dir / name, os.W_OK):  # Closing a file drops the locks that this process has on it.
        open_private(data_dir, name).close()
    return closing(ReadWriteLock(data_dir / name, is_singleton=False))


@contextmanager
def _holding(data_dir: Path, name: str, timeout: float = -1) -> Iterator[None]:
    with _lock(data_dir, name) as lock:
        try:
            lock.acquire_write(timeout)
        except Timeout:
            raise
        except (OSError, ValueError, sqlite3.Error) as error:
            raise _unwritable(data_dir, error) from None
        yield


def _is_held(path: Path) -> bool:
    try:
        if not path.exists() or (os.access(path, os.R_OK) and not os.access(path, os.W_OK)):
            return False  # A hub claims nothing on a read-only folder.
        with closing(ReadWriteLock(path, is_singleton=False)) as lock, lock.read_lock(blocking=False):
            return False
    except Timeout:
        return True
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise SetupError(f"Cannot read {path}: {cause}. Run this as the user who runs the hub.") from None
