"""`lintel indigo …`"""

import json
import secrets
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Commands for Indigo.", no_args_is_help=True)


@app.callback()
def indigo() -> None:
    """Commands for Indigo."""


@app.command()
def plugin(
    folder: Annotated[Path, typer.Argument(help="Where to write the bundle.")] = Path(),
    config: Annotated[Path | None, typer.Option(help="Keep the secret beside this file, not in FOLDER.")] = None,
    postgresql: Annotated[
        bool, typer.Option("--postgresql", help="Have Indigo install a driver, for an SQL Logger on PostgreSQL.")
    ] = False,
) -> None:
    """Write the companion plugin, with a secret of its own. Run again, it keeps that secret."""
    from adapters.indigo.companion_bundle import write_bundle

    kept = (config.parent if config else folder).absolute() / "indigo-companion.secret"
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.touch(mode=0o600)
        secret = kept.read_text(encoding="utf-8").strip() or secrets.token_urlsafe(32)
        kept.write_text(f"{secret}\n", encoding="utf-8")
        bundle = write_bundle(folder.absolute(), secret, postgresql)
    except OSError as error:
        typer.echo(
            f"Cannot write {error.filename or folder}: {error.strerror or error}. Name another folder.", err=True
        )
        raise typer.Exit(1) from None
    typer.echo(
        f"Wrote {bundle}\n\n"
        "1. Double-click it on the Mac that runs Indigo's server, and choose Install and Enable.\n"
        "2. Add this line to that controller's [indigo.NAME] table:\n\n"
        f"   companion_secret = {json.dumps(f'file:{kept}', ensure_ascii=False)}"
    )
