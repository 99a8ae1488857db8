"""The whole hub on a simulated house, in a folder that is removed afterwards."""

import asyncio
import json
import shlex
import time
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from bridge.cli.options import Verbose
from bridge.cli.output import say, show_table
from bridge.cli.running.serve import run_until_stopped
from bridge.config.atomic_write import save_text
from bridge.config.installed_adapters import adapter_of, platforms
from bridge.logs import start_logging
from hub.errors import look_up

CONNECT_TIMEOUT = 10
RULES = [
    {"name": "Leak", "when": "leak = true", "message": "Water at {name} in {area}"},
    {"name": "Low battery", "when": "battery < 20", "message": "{name} needs a new battery"},
]
WELCOME = """
The page (this link signs you in):
  {url}/#token={token}

Claude Code:
  claude mcp add --transport http lintel-demo {url}/mcp --header "Authorization: Bearer {token}"

Any other MCP client:
  {snippet}

MQTT:
  mosquitto_sub -h {mqtt_host} -p {mqtt_port} -t 'lintel/#' -v

The command line, in another terminal:
  export LINTEL_CONFIG={config}
  lintel find kitchen

Nothing here is real, and nothing is kept. Ctrl-C ends the demo."""


def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="For MCP and the page. Default: 8750.")] = None,
    mqtt_port: Annotated[int | None, typer.Option(min=0, max=65535, help="For MQTT. Default: 1883.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the two `listen` addresses, and no more, from this file.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Simulate the house in this capture instead.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """It needs no config and no other program. If a usual port is taken, it picks a free one."""
    from bridge.cli.running.port_check import available
    from bridge.config.files import ConfigFiles
    from bridge.mqtt.settings import MqttSettings
    from hub.settings import HubSettings

    def address(table: str, model: type[HubSettings | MqttSettings], chosen: int | None) -> str:
        if chosen is not None:
            return f"127.0.0.1:{chosen}" if chosen else available("127.0.0.1:0")
        configured = ConfigFiles(config).table(table).get("listen") if config else None
        return configured or available(model.model_fields["listen"].default)

    start_logging(verbose, quiet=True)
    with TemporaryDirectory(prefix="lintel-demo-") as folder:
        listen, broker = address("hub", HubSettings, port), address("mqtt", MqttSettings, mqtt_port)
        run_until_stopped(_run(Path(folder), listen, broker, source))


async def _simulate(stack: AsyncExitStack, folder: Path, tables: dict[str, Any]) -> None:
    for platform in platforms():
        if simulation := adapter_of(platform).simulate(folder):
            tables[platform] = {platform: {**await stack.enter_async_context(simulation), "writes": "on"}}


async def _replay(stack: AsyncExitStack, source: Path, tables: dict[str, Any]) -> None:
    from pydantic import ValidationError

    from hub.capture import read_capture, unusable

    capture = read_capture(source)
    look_up(platforms(), platform := capture.platform, "platform")
    adapter = adapter_of(platform)
    try:
        table = {**await stack.enter_async_context(adapter.replay(capture.recording)), "writes": "on"}
        adapter.settings_model.model_validate(table)
    except ValidationError as error:
        raise unusable(source, f"its setting `{error.errors()[0]['loc'][0]}` is not valid") from None
    except (ValueError, RecursionError) as error:
        raise unusable(source, error) from None
    tables["hub"]["temperature_unit"] = capture.temperature_unit
    tables[platform] = {platform: {name: value for name, value in table.items() if value is not None}}


async def _run(folder: Path, listen: str, broker: str, source: Path | None) -> None:
    import tomlkit

    from bridge.app import running
    from bridge.cli.configure.connection_check import first_answers
    from bridge.config.loading import load_config
    from hub.access import Caller, Scope, Source
    from hub.settings import split_address

    # A place on this time zone's meridian, so that the sun sets at a likely hour.
    home = {"listen": listen, "data_dir": "data", "latitude": 45, "longitude": (180 - time.timezone / 240) % 360 - 180}
    tables: dict[str, Any] = {"hub": home, "mqtt": {"listen": broker}, "rules": RULES}
    async with AsyncExitStack() as stack:
        await (_replay(stack, source, tables) if source else _simulate(stack, folder, tables))
        save_text(path := folder / "config.toml", tomlkit.dumps(tables))
        app = await stack.enter_async_context(running(load_config(path)))
        hub = app.wiring.hub
        token = await hub.tokens.add("demo", Scope.ADMIN)
        await first_answers(hub, CONNECT_TIMEOUT)
        owner = Caller(name="demo", source=Source.CLI, scope=Scope.READ)
        say(f"Lintel is running on {f'a copy of the house in {source}' if source else 'a simulated house'}.\n")
        show_table((await app.wiring.toolbox.call(owner, "get_overview", {}))["controllers"])
        server = {"type": "http", "url": f"{app.url}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
        host, port = split_address(broker)
        snippet = json.dumps({"mcpServers": {"lintel-demo": server}})
        config = shlex.quote(str(path))
        say(WELCOME.format(url=app.url, token=token, snippet=snippet, mqtt_host=host, mqtt_port=port, config=config))
        await asyncio.Future()
