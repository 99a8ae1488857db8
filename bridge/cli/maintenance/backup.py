"""One zip file with the store, the config and its secrets; made and put back whether or not the hub runs."""

import asyncio
import re
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import typer

from bridge.cli.client import hub_in
from bridge.cli.maintenance.restore_preparation import prepare
from bridge.cli.options import ConfigFile, Yes, require_yes
from bridge.cli.output import progress, say, warn, words
from bridge.config.atomic_write import replacing
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.config.editing import Draft
from bridge.config.file_permissions import make_private
from bridge.config.files import ConfigFiles, data_dir_of
from bridge.config.paths import SECRETS, config_files
from bridge.single_instance import find_running, pausing_hub, wait_until
from hub.errors import SetupError, StoreError
from hub.store import Store
from hub.store.database import FILE_NAME

MAIN = "config.toml"
# Only these are ever unpacked, so a name in a doctored file cannot lead out of the config's folder.
_CONFIG_MEMBER = re.compile(rf"config\.toml|(config\.d|{SECRETS})/[^/\\:.][^/\\:]*")


def backup(
    file: Annotated[Path | None, typer.Argument(help="A new .zip file, or a folder. Default: here, by date.")] = None,
    *,
    config: ConfigFile,
) -> None:
    """The file holds your keys, and only you can read it."""
    file = file or Path()
    if file.is_dir() or not (file.suffix or file.exists()):
        file /= time.strftime("lintel-%Y%m%d-%H%M%S.zip")
    if file.exists():
        raise SetupError(f"{file} exists. Name a new file, or a folder.")
    if not (store := data_dir_in_use(config) / FILE_NAME).exists():
        raise SetupError(f"There is no store at {store} to back up. It is made when the hub first runs.")
    with (
        progress("Backing up"),
        _explained(f"Cannot back up {store}"),
        replacing(file, private=True) as output,
        TemporaryDirectory(dir=Path(output.name).parent) as folder,
        ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(Path(folder) / FILE_NAME)) as copy:
            source.backup(copy)
            check_store(copy)
        archive.write(Path(folder) / FILE_NAME, FILE_NAME)
        for member, path in _config_members(config.expanduser().absolute()).items():
            archive.write(path, member)
    say(str(file))
    try:
        if missing := _not_included(config.expanduser().absolute()):
            warn(f"The config also needs these, which are not in the backup: {words(missing)}.")
    except SetupError:
        warn("The config has a mistake, so the backup may lack files that it names. Run `lintel doctor`.")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file that `lintel backup` made.")],
    *,
    with_config: Annotated[bool, typer.Option("--with-config", help="Replace the config and its keys too.")] = False,
    yes: Yes = False,
    config: ConfigFile,
) -> None:
    """A running hub stops for a moment and starts again. What is replaced is kept in the data folder.

    Where there is no config yet, as on a new machine, the backup's is restored too.
    """
    config = config.expanduser().absolute()
    with_config = with_config or not config.exists()
    with _explained(f"Cannot restore {file}"), ZipFile(file) as archive:
        if not {FILE_NAME, MAIN} <= set(archive.namelist()) or not archive.getinfo(FILE_NAME).file_size:
            raise SetupError(f"{file} is not a backup of Lintel.")
        members = filter(_CONFIG_MEMBER.fullmatch, archive.namelist() if with_config else ())
        contents = {config if name == MAIN else config.parent / name: archive.read(name) for name in members}
        data_dir = _data_dir(config, contents)
        if (was_running := hub_in(data_dir)) and not with_config:
            _require_restartable(config, data_dir)
        if replaces := (data_dir / FILE_NAME).exists() or (with_config and config.exists()):
            require_yes(f"Replace the store{' and the config' if with_config else ''} with those in {file}?", yes)
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with progress("Restoring"), TemporaryDirectory(dir=data_dir, prefix=".restore-") as folder:
            make_private(staged := Path(archive.extract(FILE_NAME, folder)))
            with closing(Store(staged.parent)) as store:
                store.write_now(check_store)
            with pausing_hub(data_dir):
                notes = asyncio.run(prepare(staged, data_dir))
                kept = _swap(data_dir, staged, config, contents)
            if was_running and not wait_until(lambda: find_running(data_dir)):
                raise SetupError(f"It is restored, but the hub has not started again. Run `lintel doctor`. See {kept}.")
    if not replaces:
        kept.rmdir()
    say(f"Restored. What it replaced is in {kept}." if replaces else f"Restored, with the config at {config}.")
    for note in notes:
        warn(note)


def check_store(connection: sqlite3.Connection) -> None:
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(f"the store is damaged ({' '.join(verdict.split())})")


def _config_members(config: Path) -> dict[str, Path]:
    beside = *config_files(config)[1:], *(config.parent / SECRETS).glob("[!.]*")
    return {MAIN: config} | {path.relative_to(config.parent).as_posix(): path for path in beside if path.is_file()}


def _not_included(config: Path) -> list[str]:
    """Return the files, folders and environment variables that the config refers to, other than the backup's."""
    files, checked = (draft := Draft(config)).files, draft.check()
    tables = checked.mqtt, *(each.settings for each in checked.setup.controllers.values())
    values = [each for table in tables for _, value in table for each in (value if type(value) is tuple else [value])]
    paths = {*files.with_secrets(), *(each for each in values if isinstance(each, Path))}
    left = sorted(map(str, paths.difference(_config_members(config).values())))
    return left + [f"the variable {name}" for name in files.variables()]


def _data_dir(config: Path, contents: dict[Path, bytes]) -> Path:
    """Find the data folder as it will be once these config files are in place."""
    if not contents:
        return data_dir_in_use(config)
    texts = {path: content.decode("utf-8-sig") for path, content in contents.items() if path.parent.name != SECRETS}
    return data_dir_of(ConfigFiles(config, dict.fromkeys(config_files(config), "") | texts))


def _require_restartable(config: Path, data_dir: Path) -> None:
    """The hub stops for a restore, and starts again on the config as it is now."""
    try:
        named = Draft(config).check().data_dir
    except SetupError as error:
        raise SetupError(f"{error}\nNothing was restored. Mend that first, or add --with-config.") from None
    if named != data_dir:
        raise SetupError(f"The hub runs on {data_dir}, but the config names {named}. Restart the hub first.")


def _swap(data_dir: Path, staged: Path, config: Path, contents: dict[Path, bytes]) -> Path:
    kept = Path(mkdtemp(dir=data_dir, prefix=time.strftime("before-restore-%Y%m%d-")))
    if contents and config.exists():
        for member, path in _config_members(config).items():
            (kept / member).parent.mkdir(exist_ok=True)
            shutil.copy2(path, kept / member)
        for path in set(config_files(config)) - contents.keys():
            path.unlink()
    for path, content in contents.items():
        with replacing(path, private=True) as output:
            output.write(content)
    for path in data_dir.glob(f"{FILE_NAME}*"):
        path.rename(kept / path.name)
    staged.rename(data_dir / FILE_NAME)
    return kept


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, BadZipFile, zlib.error, UnicodeError, sqlite3.Error, StoreError) as error:
        raise SetupError(f"{what}: {error.__cause__ or error}.") from None
