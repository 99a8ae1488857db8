"""Real programs, and waiting for things without sleeping blindly."""

import asyncio
import inspect
import itertools
import os
import shutil
import socket
import time
from contextlib import suppress

import pytest

WINDOWS_PYTHON = os.environ.get("LINTEL_WINE_PYTHON")
"""Set by .ci/wine, which installs Lintel for it."""
WINE = ["bash", "-c", 'exec wine "$@" > >(cat) 2> >(cat >&2)', "wine"]
"""Python under Wine 8.0 does not start if its output is a file."""
WINDOWS_LINTEL = [*WINE, WINDOWS_PYTHON, "-P", "-m", "bridge.cli"]


def need(program, package=None):
    """Return a program's path. Without it a test is skipped, except in CI, where it fails."""
    if not (path := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {program}: sudo apt-get install {package or program}")
    return path


def _own_ports():
    """Below the range that the system gives to outgoing connections, and a share of it for each test process."""
    worker = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
    first = 10_000 + (os.getppid() + int(worker)) % 22 * 1000
    return itertools.cycle(range(first, first + 1000))


_PORTS = _own_ports()


def free_port():
    for port in itertools.islice(_PORTS, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


async def eventually(test, within=15):
    """Return the first true result of `test`, which may be async."""
    deadline = time.monotonic() + within
    while True:
        result = test()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"still not so after {within} s: {inspect.getsource(test).strip()}"
        await asyncio.sleep(0.02)
