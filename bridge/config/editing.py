"""Changes to the config: checked whole before any file is touched, and made in the file that holds the table."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from filelock import FileLock

from bridge.config.atomic_write import create_like_folder, save_text
from bridge.config.files import ConfigFiles, read_text
from bridge.config.paths import SECRETS
from bridge.config.toml_edits import holds, with_value
from hub.errors import SetupError

if TYPE_CHECKING:
    from bridge.config.loading import Config

NEW_FILE = "# Lintel's config. Edit it by hand or with `lintel`; a running hub takes up changes as you save.\n"
_EDIT_LOCK = ".lintel.lock"
_PLACEHOLDER_SECRET = "json://unseen"  # Passes for a key, and for an address of apprise.


class Draft:
    """Edits to the config and its secrets, held in memory until `save`."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self._texts: dict[Path, str] = {} if self.path.exists() else {self.path: NEW_FILE}
        self._secrets: dict[str, str] = {}
        self._dropped: set[str] = set()

    @property
    def files(self) -> ConfigFiles:
        return ConfigFiles(self.path, self._texts)

    def put(self, place: Sequence[str], value: Any) -> None:
        """Set a key or a whole table. None removes it."""
        files = self.files
        texts = {file: self._texts[file] if file in self._texts else read_text(file) for file in files.paths}
        if value is None:
            chosen = [file for file, text in texts.items() if holds(tomllib.loads(text), place)]
        else:
            chosen = [files.source_of(tuple(place))]
        for file in chosen:
            try:
                self._texts[file] = with_value(texts[file], place, value)
            except ValueError as error:
                raise files.mistake(tuple(place), f"{error}. Change it by hand") from None

    def keep_secret(self, owner: str, key: str, secret: str) -> str:
        """Return what stands in the config for a secret, which goes into a file of its own."""
        self._secrets[reference := _reference(owner, key)] = secret
        return reference

    def remove(self, place: Sequence[str], owner: str) -> None:
        """Remove a table, and the files in which its secrets were kept unless something else uses them."""
        table = self.files.table(*place)
        self._dropped |= {value for key, value in table.items() if value == _reference(owner, key)}
        self.put(place, None)

    def check(self) -> "Config":
        """A variable that this shell lacks passes: the hub's service may have it, and writes must be stoppable."""
        from bridge.config.loading import check_config  # Slow, and `--help` does without it.

        files = self.files
        files.tables = self._with_secrets(files.tables)
        return check_config(files)

    def save(self, checked: bool = True) -> None:
        try:
            if checked:
                self.check()
        except SetupError as error:
            raise SetupError(f"{error}\nNothing was changed.") from None
        for reference, secret in self._secrets.items():
            save_text(self.path.parent / reference.removeprefix("file:"), f"{secret.strip()}\n", private=True)
        for file, text in self._texts.items():
            save_text(file, text)
        for reference in self._dropped - {text for _, text in self.files.texts()}:
            (self.path.parent / reference.removeprefix("file:")).unlink(missing_ok=True)

    def _with_secrets(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._with_secrets(each) for name, each in value.items()}
        if not isinstance(value, str):
            return value
        source, _, variable = value.strip().partition(":")
        return (
            _PLACEHOLDER_SECRET if source == "env" and variable not in os.environ else self._secrets.get(value, value)
        )


def _reference(owner: str, key: str) -> str:
    return f"file:{SECRETS}/{quote(f'{owner}.{key}', safe='')}"


@contextmanager
def editing(path: Path, checked: bool = True) -> Iterator[Draft]:
    """Yield a draft that is saved at the end. Edits take turns, so that none undoes another."""
    folder = path.expanduser().parent
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(create_like_folder(folder / _EDIT_LOCK)).acquire()
    except OSError as error:
        raise SetupError(f"Cannot write to {folder}: {error.strerror}. Name another file with --config.") from None
    with lock:
        yield (draft := Draft(path))
        draft.save(checked)
