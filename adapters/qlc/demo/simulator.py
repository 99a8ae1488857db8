"""Just enough of QLC+ for the demo: a desk, scenes and looping chasers, with no fades. Tests use the real program."""

import logging
import time
from bisect import bisect
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from itertools import accumulate
from pathlib import Path
from typing import Any

from websockets import ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection, serve

from adapters.qlc.demo.workspace import write_demo_rig
from adapters.qlc.files.function_xml import read_timing
from adapters.qlc.files.workspace import UNIVERSE
from adapters.qlc.files.xml import parse_xml
from adapters.qlc.fixtures.loaded_files import LoadedFiles
from adapters.qlc.protocol.websocket import API
from adapters.qlc.settings import QlcSettings


class QlcSimulator:
    """Answers as QLC+ 4.14 does, for the workspace that it is given."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._overrides: dict[int, int] = {}
        self._lingering: dict[int, int] = {}
        """A released value stays in the output until the next tick; here, for one read."""
        self.load()

    def load(self) -> None:
        source = LoadedFiles(QlcSettings(url="localhost", workspace=self._workspace))
        self._functions = source.workspace.functions
        root = parse_xml(source.data, "", "Workspace")
        self._steps = {id: read_timing(root, id)[1] for id in self._functions}
        self._starts = {fixture.id: fixture.span.start for fixture in source.fixtures}
        self._types = {at: each.reported_as for fixture in source.fixtures for at, each in fixture.channels.items()}
        self._started = {id: time.monotonic() for id in self._functions if id == source.workspace.startup}

    def page(self, connection: ServerConnection, request: Request) -> Response | None:
        desk = '<div class="swInfo">QLC+ simulator 4.14.0</div>\n<option value="0">Universe 1</option>'
        page = {"/simpleDesk": desk, "/": '<input id="vcGMSlider" value="255">'}.get(request.path)
        return connection.respond(HTTPStatus.OK, page) if page else None

    async def talk(self, connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            async for message in connection:
                if (reply := self._answer(*str(message).split("|"))) is not None:
                    await connection.send(reply)

    def _answer(self, word: str, *rest: str) -> str | None:
        if word == "GM_VALUE":
            return f"GM_VALUE|{rest[0]}|{rest[0]}"
        if word == "CH":
            self._overrides[int(rest[0]) - 1] = int(rest[1])
            return None
        question, numbers = rest[0], [int(each) for each in rest[1:]]
        if question == "setFunctionStatus":
            since = self._started.pop(numbers[0], time.monotonic())
            self._started |= {numbers[0]: since} if numbers[1] else {}
            return None
        return f"{API}{question}|{self._tell(question, *numbers)}"

    def _tell(self, question: str, *numbers: int) -> str:
        match question:
            case "getFunctionsList":
                return "|".join(f"{id}|{each.name}" for id, each in sorted(self._functions.items()))
            case "getFunctionType":
                return self._functions[numbers[0]].type if numbers[0] in self._functions else "Undefined"
            case "getFunctionStatus":
                return "Running" if numbers[0] in self._running() else "Stopped"
            case "getChannelsValues":
                values, first = self._played() | self._lingering | self._overrides, numbers[1] - 1
                self._lingering.clear()
                span = range(first, min(UNIVERSE, first + numbers[2]))
                return "|".join(f"{at + 1}|{values.get(at, 0)}|{self._types.get(at, '')}" for at in span)
            case "sdResetChannel":
                if (value := self._overrides.pop(numbers[0] - 1, None)) is not None:
                    self._lingering[numbers[0] - 1] = value
        return ""

    def _running(self) -> Iterator[int]:
        for id, since in self._started.items():
            yield id
            if steps := self._steps[id]:
                ends = list(accumulate(times["hold"] for _, times in steps))
                moment = (time.monotonic() - since) % (ends[-1] or 1)
                yield steps[min(bisect(ends, moment), len(steps) - 1)][0]

    def _played(self) -> dict[int, int]:
        values: dict[int, int] = {}
        for id in self._running():
            for (fixture, channel), value in self._functions[id].drives.items():
                address = self._starts[fixture] + int(channel)
                values[address] = max(value, values.get(address, 0))
        return values


@asynccontextmanager
async def simulated(folder: Path) -> AsyncIterator[Mapping[str, Any]]:
    workspace = write_demo_rig(folder / "qlc")
    simulator = QlcSimulator(workspace)

    class Connection(ServerConnection):
        """The library takes no POST. The hub writes the file before it uploads, so the body is not needed."""

        posted = False

        def data_received(self, data: bytes) -> None:
            if data.startswith(b"POST /loadProject"):
                self.posted = True
                simulator.load()
                self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            if not self.posted:
                super().data_received(data)

    quiet = logging.Logger(__name__, logging.CRITICAL)  # To the library, that is a failed handshake.
    async with serve(
        simulator.talk, "127.0.0.1", 0, process_request=simulator.page, create_connection=Connection, logger=quiet
    ) as server:
        port = next(iter(server.sockets)).getsockname()[1]
        yield {"url": f"http://127.0.0.1:{port}", "workspace": str(workspace), "writes": "on"}
