"""Access tokens. These commands work on the store, so they need no running hub, and hold at once in one."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from filelock import lock_descriptor

from bridge.cli.client import hub_if_running
from bridge.cli.options import AsJson, ConfigFile
from bridge.cli.output import say, show_list, warn, words
from bridge.config.atomic_write import save_text
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.config.files import ConfigFiles
from bridge.config.installed_adapters import controller_platforms
from bridge.single_instance import open_private
from hub.access import Scope, Source
from hub.errors import Refused, look_up
from hub.store import Store
from hub.times import parse_duration
from hub.tokens import Tokens

app = typer.Typer()


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="Who it is for. The audit log uses this name.")],
    *,
    scope: Annotated[Scope, typer.Option(help="`admin` may also make guarded moves.")] = Scope.READ,
    expires: Annotated[str | None, typer.Option(help="After how long, such as 12h or 30d.")] = None,
    area: Annotated[list[str] | None, typer.Option(help="Limit it to this area. Repeat for more.")] = None,
    controller: Annotated[list[str] | None, typer.Option(help="Limit it to this controller. Repeat for more.")] = None,
    config: ConfigFile,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    try:
        lifetime = None if expires is None else parse_duration(expires)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--expires") from None
    for each in controller or ():
        look_up({"hub": "", **controller_platforms(ConfigFiles(config))}, each, "controller")
    with stored_tokens(data_dir_in_use(config)) as tokens:
        say(asyncio.run(tokens.add(name, scope, lifetime=lifetime, areas=area or (), controllers=controller or ())))
    if area and (hub := hub_if_running(config)):
        for each in area:
            try:
                found = hub.call("find_entities", area=each, limit=1)["entities"]
                if found and found[0].get("site") and not controller:
                    fix = f"To reach it, a token needs `--controller {found[0]['id'].partition('.')[0]}` too."
                    warn(f"The token is made, but {each} is in another home. {fix}")
            except Refused as error:
                warn(f"The token is made, but check its areas. {error}")


@app.command("list")
def list_tokens(*, as_json: AsJson = False, config: ConfigFile) -> None:
    """List the tokens, without their secrets."""
    with stored_tokens(data_dir_in_use(config)) as tokens:
        rows = [each | {when: _local(each[when]) for when in ("created", "expires")} for each in tokens.all()]
    show_list("tokens", rows, as_json, "There are no tokens. Make one with `lintel token add NAME --scope write`.")


@app.command()
def revoke(name: str, *, config: ConfigFile) -> None:
    """Make a token useless at once. Its rules, sequences, reminders, delayed moves and confirmations stop.

    What it set for a while is still put back, unless that takes a guarded move.
    """
    with stored_tokens(data_dir_in_use(config)) as tokens:
        rules = asyncio.run(tokens.revoke(name))
    warn(f"Revoked {name}.")
    if rules:
        warn(stopped_rules(rules))


def stopped_rules(names: list[str]) -> str:
    return f"Rules that were saved with a revoked token stop: {words(names)}. `lintel rule enable NAME` keeps one."


@contextmanager
def stored_tokens(data_dir: Path) -> Iterator[Tokens]:
    with closing(Store(data_dir)) as store:
        yield Tokens(store)


def local_token(data_dir: Path, purpose: str, scope: Scope) -> str:
    """Return the token that a command of this machine uses each time. A revoked one is replaced by a new one."""
    name = f"{purpose}-{scope}"
    file = data_dir / f"{name}.token"
    with open_private(data_dir, "tokens.lock") as lock, stored_tokens(data_dir) as tokens:
        lock_descriptor(lock.fileno())
        secret = file.read_text(encoding="ascii", errors="replace") if file.exists() else ""
        if not tokens.authenticate(secret, Source.CLI):
            # A backup has the token but not its file, and to revoke it would stop its rules.
            reissued = asyncio.run(tokens.reissue(name, scope))
            if not reissued and any(each["name"] == name for each in tokens.all()):
                asyncio.run(tokens.revoke(name))
            save_text(file, secret := reissued or asyncio.run(tokens.add(name, scope)), private=True)
    return secret


def _local(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).astimezone().isoformat(timespec="seconds")
