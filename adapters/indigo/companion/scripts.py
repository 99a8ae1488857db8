"""Script files, and running Python. All of it needs the switch for code."""

import shutil
import threading
import traceback
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from .call_registry import Host, call
from .jobs import Refusal

RUNS_CODE = ("run_script", "run_python")
MAX_SCRIPT_BYTES, MAX_BACKUPS = 2**20, 10
_BACKUPS, _ARCHIVE = "_backups", "_archived"


def _folders(host: Host) -> list[Path]:
    return [(host.install.parent / name).resolve() for name in ("Python Scripts", "Scripts")]


def _locate(host: Host, name: str, existing: bool = True) -> tuple[Path, Path]:
    """Return a script's folder and path. Links are followed first, so none can lead outside."""
    places = [(folder, (folder / name).resolve()) for folder in _folders(host)]
    folder, path = next((place for place in places if place[1].exists()), places[0])
    if not path.is_relative_to(folder) or path.suffix != ".py":
        raise Refusal("Name a .py file inside Indigo's script folders, such as 'lights.py'.")
    if existing and not path.is_file():
        raise Refusal(f"There is no script '{name}'. list_scripts shows them.")
    return folder, path


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_SCRIPT_BYTES:
        raise Refusal(f"{path.name} is larger than {MAX_SCRIPT_BYTES} bytes.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _files(host: Host, copies: bool = False) -> Iterator[tuple[str, Path]]:
    for folder in _folders(host):
        for path in sorted(folder.rglob("*.py")):
            name = path.relative_to(folder)
            is_copy = name.parts[0] in (_BACKUPS, _ARCHIVE)
            if is_copy == copies and path.resolve().is_relative_to(folder) and path.is_file():
                yield name.as_posix(), path


def script_texts(host: Host) -> Iterator[tuple[str, str]]:
    return ((name, _text(path)) for name, path in _files(host) if path.stat().st_size <= MAX_SCRIPT_BYTES)


def _copy_aside(folder: Path, path: Path, shelf: str) -> Path:
    now = datetime.now().astimezone()
    copy = (folder / shelf / path.relative_to(folder)).with_suffix(f".{now:%Y%m%d-%H%M%S-%f}.py")
    copy.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy2(path, copy))


@call("allowCode")
def list_scripts(host: Host, copies: bool) -> Any:
    def entry(name: str, path: Path) -> dict[str, Any]:
        changed = datetime.fromtimestamp(int(path.stat().st_mtime)).astimezone()
        return {"script": name, "bytes": path.stat().st_size, "changed": changed}

    return {"scripts": [entry(name, path) for name, path in _files(host, copies)]}


@call("allowCode")
def read_script(host: Host, script: str) -> Any:
    return _text(_locate(host, script)[1])


@call("allowCode")
def write_script(host: Host, script: str, code: str) -> Any:
    folder, path = _locate(host, script, existing=False)
    compile(code, path.name, "exec")
    backup = _copy_aside(folder, path, _BACKUPS) if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(code, encoding="utf-8")
    if backup:
        shutil.copymode(path, draft)
        older = sorted(each for each in backup.parent.iterdir() if each.name.rsplit(".", 2)[0] == path.stem)
        for old in older[:-MAX_BACKUPS]:
            old.unlink()
    draft.replace(path)
    return {"script": script, "backup": backup and backup.relative_to(folder).as_posix()}


@call("allowCode")
def archive_script(host: Host, script: str) -> Any:
    folder, path = _locate(host, script)
    archived = _copy_aside(folder, path, _ARCHIVE)
    path.unlink()
    return {"archived_as": archived.relative_to(folder).as_posix()}


@call("allowCode")
def run_script(host: Host, script: str) -> Any:
    path = _locate(host, script)[1]
    return _run(host, _text(path), str(path))


@call("allowCode")
def run_python(host: Host, code: str) -> Any:
    return _run(host, code, "<code>")


def _run(host: Host, code: str, file: str) -> Any:
    # Its own `print`, since `sys.stdout` is shared with every other job.
    to_the_job = partial(print, file=threading.current_thread())  # type: ignore[call-overload, unused-ignore]
    scope = {"__name__": "__main__", "__file__": file, "indigo": host.indigo, "print": to_the_job}
    try:
        exec(compile(code, file, "exec"), scope)
    except SystemExit as leaving:
        if leaving.code:
            raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        raise Refusal(f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")) from None
    return scope.get("result")


@call(at_once=True)
def get_job(host: Host, job: str) -> Any:
    return host.jobs.find(job).report()


@call(at_once=True)
def list_jobs(host: Host) -> Any:
    jobs = [{"job": job.id, "status": job.report()["status"]} for job in host.jobs.values() if job.name in RUNS_CODE]
    return {"status": "done", "result": {"jobs": jobs}}


@call(at_once=True)
def cancel_job(host: Host, job: str) -> Any:
    host.jobs.find(job).cancel()
    return get_job(host, job)
