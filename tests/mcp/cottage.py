"""A small house with a lock, and ways to reach its hub that the SDK's client does not offer."""

import sys
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import Assistant, connect, running_house

LOCK = "101:3"
DEVICES = [
    record("101:1", "lamp", "Porch Light", "Porch", {"state": "off"}),
    record("101:2", "dimmer-lamp", "Reading Lamp", "Study", {"state": "on", "level": 40}),
    record(LOCK, "lamp/lock", "Front Door", "Porch", {"state": "off"}),
]
UNLOCK = {"targets": ["Front Door"], "state": {"locked": False}}
MODES = ["auto", "legacy"]
"""The client's words for the 2026 protocol, and for the newest with a handshake."""
_RELAY = """
import asyncio, sys
from bridge.mcp import stdio_relay
url, token, retries = sys.argv[1:]
stdio_relay.CONNECT_RETRIES = int(retries)
asyncio.run(stdio_relay.relay_stdio(url, token))
"""


@asynccontextmanager
async def cottage(folder, devices=DEVICES, writes="on", **hub):
    async with (
        LarnitechSimulator(devices) as controller,
        running_house(folder, {"hub": hub, "larnitech": {"cottage": controller.table(writes)}}) as house,
    ):
        house.controller = controller
        yield house


def relay_command(url, token, retries=10):
    return [sys.executable, "-c", _RELAY, url, token, str(retries)]


@asynccontextmanager
async def connect_by_stdio(url, token, **options):
    command, *arguments = relay_command(url, token)
    async with Client(StdioServerParameters(command=command, args=arguments), **options) as client:
        yield Assistant(client, token)


TRANSPORTS = {"http": connect, "stdio": connect_by_stdio}


class Person:
    """Answers each question with the next reply, which may be an async function to run first."""

    def __init__(self, *replies):
        self.replies, self.questions = list(replies), []

    async def __call__(self, context, params):
        self.questions.append(params.message)
        reply = self.replies.pop(0)
        return await reply() if callable(reply) else reply


YES = ElicitResult(action="accept", content={"confirm": True})


def http_client(url, token=None):
    headers = {"Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False, verify=False, timeout=60)


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def greeting(version="2025-06-18", **capabilities):
    client = {"name": "test", "version": "1"}
    return message("initialize", protocolVersion=version, capabilities=capabilities, clientInfo=client)


async def open_session(http, **capabilities):
    """Return the headers that later requests carry."""
    reply = await http.post("/mcp", json=greeting(**capabilities))
    return {"Mcp-Session-Id": reply.headers["mcp-session-id"], "Mcp-Protocol-Version": "2025-06-18"}
