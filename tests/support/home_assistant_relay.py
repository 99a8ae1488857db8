"""Runs in Home Assistant's own network, which has only loopback: starts it, and carries connections in and out.

    python -P home_assistant_relay.py LISTENER COMMAND...

LISTENER is the descriptor of a socket that listens outside. Connections to the MQTT port leave through the Unix socket
`broker` in the working folder. Home Assistant is stopped when standard input ends, so it cannot outlive the tests.
"""

import asyncio
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

HTTP_PORT, MQTT_PORT = 8123, 1883


def relay_to(connect, writers=None):
    """Return a handler for an asyncio server. `writers` collects the connections, for whoever wants to cut them."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def handle(reader, writer):
        if writers is not None:
            writers.append(writer)
        with suppress(OSError):
            far_reader, far_writer = await connect()
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        writer.close()

    return handle


async def main(listener, command):
    await asyncio.start_server(relay_to(lambda: asyncio.open_connection("127.0.0.1", HTTP_PORT)), sock=listener)
    await asyncio.start_server(relay_to(lambda: asyncio.open_unix_connection("broker")), "127.0.0.1", MQTT_PORT)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        await asyncio.to_thread(sys.stdin.read)
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(process.wait, 30)
        process.kill()


if __name__ == "__main__":
    if {name for name, link in psutil.net_if_stats().items() if link.isup} != {"lo"}:
        sys.exit("Home Assistant announces itself on every network. Run this under `unshare -n`.")
    asyncio.run(main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:]))
