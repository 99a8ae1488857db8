"""Telling assistants and browsers how to reach the hub."""

import json
import os
import sys
import webbrowser
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import platformdirs
import typer

from bridge.cli.client import hub_if_running, hub_of
from bridge.cli.configure.tokens import local_token
from bridge.cli.options import ConfigFile, one_of
from bridge.cli.output import say, warn
from bridge.cli.running.background_hub import own_command, warn_of_variables
from bridge.config.atomic_write import save_text
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.config.files import ConfigFiles, read_text
from bridge.config.toml_edits import with_value
from hub.access import Scope
from hub.errors import Refused, SetupError, look_up

SERVER = "lintel"


@dataclass(frozen=True)
class Assistant:
    """Where an MCP client keeps its servers, and in which form."""

    title: str
    file: Callable[[], Path]
    table: str = "mcpServers"
    typed: bool = False
    """Its entries name their transport."""
    headers: str | None = "headers"
    """The key for HTTP headers; None if its file takes only commands."""


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def _desktop_settings() -> Path:
    return platformdirs.user_config_path(roaming=True)


ASSISTANTS: Mapping[str, Assistant] = {
    "claude-code": Assistant("Claude Code", lambda: _folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json", typed=True),
    "claude-desktop": Assistant(
        "Claude Desktop", lambda: _desktop_settings() / "Claude/claude_desktop_config.json", headers=None
    ),
    "cursor": Assistant("Cursor", lambda: Path.home() / ".cursor/mcp.json"),
    "vscode": Assistant("VS Code", lambda: _desktop_settings() / "Code/User/mcp.json", "servers", typed=True),
    "codex": Assistant(
        "Codex", lambda: _folder("CODEX_HOME", "~/.codex") / "config.toml", "mcp_servers", headers="http_headers"
    ),
}


def connect(
    client: Annotated[str, one_of(ASSISTANTS)],
    *,
    install: Annotated[bool, typer.Option("--install", help="Write it into the client's settings.")] = False,
    http: Annotated[bool, typer.Option("--http", help="Connect by URL and token, in place of a command.")] = False,
    scope: Annotated[Scope, typer.Option(help="`admin` may also make guarded moves.")] = Scope.WRITE,
    config: ConfigFile,
) -> None:
    """By default the client starts `lintel stdio`, which needs no token and no running hub."""
    assistant, files = look_up(ASSISTANTS, client, "client"), ConfigFiles(config)
    entry: dict[str, Any] = {"type": "http" if http else "stdio"} if assistant.typed else {}
    if not http:
        warn_of_variables(files, assistant.title)
        command, *arguments = own_command("stdio", config)
        entry |= {"command": command, "args": [*arguments, "--scope", scope.value]}
    elif assistant.headers:
        token = local_token(data_dir_in_use(config), client, scope)
        entry |= {"url": f"{_address(files)}/mcp", assistant.headers: {"Authorization": f"Bearer {token}"}}
    else:
        raise Refused(f"The settings file of {assistant.title} takes only commands. Leave out --http.")
    file = assistant.file()
    if not install:
        warn(f"Add this to {file}, or run this command again with --install:\n")
        say(_with_entry("", file, assistant.table, entry).rstrip())
        return
    try:
        text = _with_entry(read_text(file) if file.exists() else "", file, assistant.table, entry)
    except (ValueError, TypeError) as error:
        fix = f"Paste in what `lintel connect {client}` prints."
        raise SetupError(f"{file} was left as it is, because it cannot be edited safely ({error}). {fix}") from None
    save_text(file, text, private=http)
    say(f"Added Lintel to {file}. Restart {assistant.title}, then ask it what is on in the house.")


def _with_entry(text: str, file: Path, table: str, entry: Mapping[str, Any]) -> str:
    if file.suffix == ".toml":
        return with_value(text, (table, SERVER), entry)
    settings = {**json.loads(text.strip() or "{}")}
    settings[table] = {**settings.get(table, {}), SERVER: entry}
    return json.dumps(settings, indent=2) + "\n"


def _address(files: ConfigFiles) -> str:
    home = files.home
    if home.public_url:
        return home.public_url.rstrip("/")
    if hub := hub_if_running(files.path):
        return hub.running.url
    return "http://" + home.listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")


def open_page(
    *,
    scope: Annotated[Scope, typer.Option(help="What whoever has the link may do.")] = Scope.ADMIN,
    browser: Annotated[bool, typer.Option(help="Also open it, when run at a terminal.")] = True,
    config: ConfigFile,
) -> None:
    """The link holds a token, so treat it as a key. `lintel token revoke page-admin` voids it."""
    # Not `public_url`: a proxy that is set up for assistants does not pass the page on.
    say(link := f"{hub_of(config).running.url}/#token={local_token(data_dir_in_use(config), 'page', scope)}")
    has_screen = sys.platform in ("darwin", "win32") or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
    if browser and has_screen and sys.stdout.isatty():
        webbrowser.open(link)
