"""MCP for clients that start a process."""

from typing import Annotated

import typer

from bridge.cli.client import Client
from bridge.cli.configure.tokens import local_token
from bridge.cli.options import ConfigFile
from bridge.cli.running.background_hub import using_hub
from bridge.cli.running.serve import run_until_stopped
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.logs import start_logging
from bridge.single_instance import wait_until
from hub.access import Scope
from hub.supervisor import CONNECTING

CONNECT_TIMEOUT = 3


def stdio(
    *,
    scope: Annotated[Scope, typer.Option(help="What the client may do.")] = Scope.WRITE,
    token: Annotated[
        str | None, typer.Option(envvar="LINTEL_TOKEN", help="Act as this token, with its scope and its limits.")
    ] = None,
    config: ConfigFile,
) -> None:
    """It joins the running hub. If there is none it starts one, which stays until the last such client has left."""
    data_dir = data_dir_in_use(config)
    start_logging(quiet=True)
    with using_hub(config, data_dir) as wait_for_hub:
        from bridge.mcp.stdio_relay import relay_stdio  # Slow, so it is done while the hub starts.

        hub = wait_for_hub()
        wait_until(lambda: _has_connected(hub), CONNECT_TIMEOUT, every=0.1)
        run_until_stopped(relay_stdio(hub.running.url, token or local_token(data_dir, "stdio", scope)))


def _has_connected(hub: Client) -> bool:
    """A client's first command follows at once, and should not find the controllers of a new hub still offline."""
    return all(each.get("reason") != CONNECTING for each in hub.call("get_overview", limit=1)["controllers"])
