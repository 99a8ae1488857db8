"""Writing a file so that no reader, and no crash, ever sees half of it."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from bridge.config.file_permissions import make_private
from hub.errors import SetupError


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` at the end. Only the owner can read a new or `private` one."""
    path = path.resolve()  # A link into someone's dotfiles stays a link.
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".lintel-", dir=path.parent) as folder:
            (draft := Path(folder) / "draft").touch()
            make_private(draft)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                before = path.stat()
                draft.chmod(0o600 if private else before.st_mode)
                _keep_owner(draft, before)
            draft.replace(path)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None


def create_like_folder(path: Path) -> Path:
    """Make an empty private file, if there is none, that belongs to the owner of its folder."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        _keep_owner(path, path.parent.stat())
    return path


def _keep_owner(path: Path, like: os.stat_result) -> None:
    """Under sudo, a file must stay usable for the hub's own user."""
    if sys.platform != "win32" and os.geteuid() == 0:
        os.chown(path, like.st_uid, like.st_gid)


def save_text(path: Path, text: str, private: bool = False) -> None:
    with replacing(path, private) as file:
        file.write(text.encode())
