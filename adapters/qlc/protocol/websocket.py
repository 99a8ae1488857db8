"""The WebSocket to QLC+. Replies carry no ids, so there is one exchange at a time and they are matched by order.

Frames are cut and joined here and not by a stock client, because the server in QLC+ before 4.14 breaks the protocol
in both directions: see `_WINDOW` and `_split`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from adapters.qlc.protocol.web_pages import REQUEST_TIMEOUT, Program, login
from adapters.qlc.settings import QlcSettings
from hub.errors import Offline
from hub.tasks import Tasks

API = "QLC+API|"
_ANY_QUERY = f"{API}getFunctionsNumber"
_MAX_MESSAGE_SIZE = 2**22
_FINAL = 0x80
# The old server takes each read for whole frames, and overruns its buffer if TCP has split one. So no more than fits
# one segment is ever in flight.
_WINDOW, _WIDE_WINDOW = 1100, 32_000


def _frame(message: str) -> bytes:
    """Messages are short, and made of numbers and fixed words, so a mask of zeros does and costs nothing."""
    return b"\x81%c\0\0\0\0%b" % (0x80 | len(message), message.encode())


def _is_answered(message: str) -> bool:
    return message.startswith(API) and not message.startswith("setFunctionStatus", len(API))


class WebSocket:
    """One connection. `listen` must be running: it takes in replies, and passes on what QLC+ pushes."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, old: bool, pushed: Callable[[str], None]
    ) -> None:
        self._reader, self._writer = reader, writer
        self._old = old
        self._pushed = pushed
        self._buffer = self._fragments = b""
        self._received: list[str] = []
        self._arrived = asyncio.Event()
        self._ended: str | None = None
        self._unfinished = False

    async def exchange(self, messages: Iterable[str], timeout: float = REQUEST_TIMEOUT) -> list[str]:
        """Return the replies, without their heads. By then QLC+ has taken every message, answered or not."""
        replies: list[str] = []
        if self._unfinished or self._writer.is_closing():
            raise Offline(self._ended or "the connection was lost")
        self._unfinished = True  # If it is cut short, replies can never be matched again.
        try:
            for frames, expected, closed in self._batches(messages):
                # An extra question shows when messages that get no reply have been read.
                self._writer.write(b"".join(frames) + (b"" if closed else _frame(_ANY_QUERY)))
                async with asyncio.timeout(timeout):
                    replies += (await self._replies(expected + (not closed)))[:expected]
        except TimeoutError:
            raise Offline("it stopped answering. If its output has stopped too, restart QLC+") from None
        self._unfinished = False
        return replies

    def _batches(self, messages: Iterable[str]) -> Iterator[tuple[list[bytes], int, bool]]:
        window = _WINDOW if self._old else _WIDE_WINDOW
        frames, size, expected, answered = list[bytes](), 0, 0, False
        for message in messages:
            frame = _frame(message)
            if size + len(frame) > window:
                yield frames, expected, answered
                frames, size, expected = [], 0, 0
            frames.append(frame)
            answered = _is_answered(message)
            size, expected = size + len(frame), expected + answered
        if frames:
            yield frames, expected, answered

    async def _replies(self, count: int) -> list[str]:
        while len(self._received) < count:
            if self._ended:
                raise Offline(self._ended)
            self._arrived.clear()
            await self._arrived.wait()
        replies, self._received = self._received, []
        return replies

    async def listen(self) -> None:
        try:
            while data := await self._reader.read(2**16):
                self._buffer += data
                for first, payload in self._split():
                    self._receive(first, payload)
                self._arrived.set()
        except Offline as error:
            self._ended = str(error)
        except OSError as error:
            self._ended = f"the connection was lost ({error.strerror})"
        finally:
            self._ended = self._ended or "it closed the connection"
            self._arrived.set()

    def _receive(self, first: int, payload: bytes) -> None:
        if first & 0x0F == Opcode.PING:
            self._writer.write(Frame(Opcode.PONG, payload).serialize(mask=True))
        elif first & 0x0F == Opcode.CLOSE:
            raise Offline("it closed the connection")
        elif not first & _FINAL:
            self._fragments += payload
        else:
            message, self._fragments = (self._fragments + payload).decode(errors="replace"), b""
            if not message.startswith(API):
                self._pushed(message)
            elif self._unfinished:
                self._received.append(message[len(API) :].partition("|")[2])

    def _split(self) -> Iterator[tuple[int, bytes]]:
        buffer, at = self._buffer, 0
        while len(buffer) >= at + 2:
            size, start = buffer[at + 1], at + 2
            if size >= 126:
                start += 2 if size == 126 else 8
                if len(buffer) < start:
                    break
                size = int.from_bytes(buffer[at + 2 : start])
                if self._old and size % 256 == 255:
                    size -= 256  # It works out the high byte after adding the low one to the message.
            flags = buffer[at] & 0xF0 | (0 if self._old else _FINAL)  # Only Qt's server sends fragments.
            if flags != _FINAL or not 0 <= size <= _MAX_MESSAGE_SIZE - len(self._fragments):
                raise Offline("it sent a broken message. Before 4.14, QLC+ cannot send a list longer than 64 KB")
            if len(buffer) < start + size:
                break
            yield buffer[at], buffer[start : start + size]
            at = start + size
        self._buffer = buffer[at:]


@asynccontextmanager
async def connected(settings: QlcSettings, program: Program, pushed: Callable[[str], None]) -> AsyncIterator[WebSocket]:
    uri = parse_uri(f"ws{settings.url.removeprefix('http')}/qlcplusWS")
    protocol = ClientProtocol(uri)
    request = protocol.connect()
    request.headers.update(login(settings))
    protocol.send_request(request)
    async with asyncio.timeout(REQUEST_TIMEOUT):
        reader, writer = await asyncio.open_connection(uri.host, uri.port, ssl=uri.secure or None)
    tasks = Tasks()
    try:
        writer.writelines(protocol.data_to_send())
        async with asyncio.timeout(REQUEST_TIMEOUT):
            protocol.receive_data(await reader.readuntil(b"\r\n\r\n"))
        if protocol.handshake_exc or not protocol.events_received():
            raise Offline(f"it refused the WebSocket ({protocol.handshake_exc})")
        socket = WebSocket(reader, writer, program.has_old_websocket, pushed)
        tasks.spawn(socket.listen())
        yield socket
    finally:
        writer.close()
        await tasks.close()
