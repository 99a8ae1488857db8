"""A running hub, reached as users reach it: through the MCP SDK's client, over HTTP."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx2
import tomlkit
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from bridge.app import running
from bridge.config.loading import load_config
from hub.access import Scope
from hub.store import Store
from hub.tokens import Tokens
from tests.support.programs import eventually, free_port

LINTEL = [sys.executable, "-c", "from bridge.cli import main; main()"]


class ToolError(Exception):
    def __init__(self, body):
        super().__init__(body["error"])
        self.candidates = body.get("candidates", [])


class Assistant:
    """One token's MCP session."""

    def __init__(self, client, token):
        self.client, self.token = client, token

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        body = json.loads(result.content[0].text)
        if result.is_error:
            raise ToolError(body)
        return body

    async def confirmed(self, tool, /, **arguments):
        """Call a tool that must ask for a confirmation, and give it."""
        return await self.call("confirm", token=(await self.call(tool, **arguments))["confirm_token"])

    async def set(self, target, /, **state):
        """Set one entity and return its one result."""
        [result] = (await self.call("set_state", targets=[target], state=state))["results"]
        return result

    async def state(self, target):
        return (await self.call("get_entity", target=target))["state"]

    async def query(self, controller, operation, /, **arguments):
        return await self.call("query_platform", controller=controller, operation=operation, arguments=arguments)

    async def manage(self, controller, operation, /, **arguments):
        return await self.call("manage_platform", controller=controller, operation=operation, arguments=arguments)


@asynccontextmanager
async def connect(url, token, **options):
    async with (
        httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False, verify=False
        ) as http,
        Client(
            streamable_http_client(f"{url}/mcp", http_client=http), validate_tool_results=False, **options
        ) as client,
    ):
        yield Assistant(client, token)


def write_config(folder, tables):
    """Write a config that touches nothing outside `folder` and loopback. MQTT is off unless a table says more."""
    hub = {"listen": "127.0.0.1:0", "data_dir": "data", "timezone": "Europe/Berlin", "calls_per_minute": 1_000_000}
    whole = {"mqtt": {"enabled": False}} | tables | {"hub": hub | tables.get("hub", {})}
    (folder / "config.toml").write_text(tomlkit.dumps(whole), encoding="utf-8")
    return folder / "config.toml"


async def new_token(folder, name, scope="admin", **limits):
    """Make a token, or reuse the one that an earlier hub in this folder was given."""
    kept = folder / f"{name}.token"
    if not kept.exists():
        store = Store(folder / "data")
        kept.write_text(await Tokens(store).add(name, Scope(scope), **limits))
        store.close()
    return kept.read_text()


class House(Assistant):
    """Calls as the token `admin`. `app` and `hub` are there for what no interface shows."""

    def __init__(self, assistant, folder, url, app=None, process=None):
        super().__init__(assistant.client, assistant.token)
        self.folder, self.url, self.app, self.process = folder, url, app, process
        self.hub = app and app.wiring.hub

    @asynccontextmanager
    async def assistant(self, name, scope="write", options=None, **limits):
        async with connect(self.url, await new_token(self.folder, name, scope, **limits), **options or {}) as assistant:
            yield assistant

    async def reconfigure(self, tables):
        write_config(self.folder, tables)
        await self.app.reload()

    async def all_online(self):
        async def online():
            return all(each["online"] for each in (await self.call("get_overview"))["controllers"])

        await eventually(online, within=30)

    async def kill(self):
        self.process.kill()
        await self.process.wait()


@asynccontextmanager
async def running_house(folder, tables, online=True):
    """Run a hub in this process. Use the same folder again for a restart."""
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(running(load_config(write_config(folder, tables))))
        assistant = await stack.enter_async_context(connect(app.url, await new_token(folder, "admin")))
        house = House(assistant, folder, app.url, app=app)
        if online:
            await house.all_online()
        yield house


@asynccontextmanager
async def spawned_house(folder, tables, online=True, command=LINTEL):
    """Run `lintel serve` as a process that can be killed. Its log is `folder / "log"`."""
    listen = f"127.0.0.1:{free_port()}"
    config = write_config(folder, tables | {"hub": {"listen": listen} | tables.get("hub", {})})
    token, url = await new_token(folder, "admin"), f"http://{listen}"
    with (folder / "log").open("a") as log:
        process = await asyncio.create_subprocess_exec(*command, "serve", "--config", config, stdout=log, stderr=log)

    async def serving():
        assert process.returncode is None, (folder / "log").read_text()
        with suppress(httpx2.TransportError):
            async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
                return (await http.get(f"{url}/health")).is_success

    try:
        await eventually(serving, within=60)
        async with connect(url, token) as assistant:
            house = House(assistant, folder, url, process=process)
            if online:
                await house.all_online()
            yield house
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
