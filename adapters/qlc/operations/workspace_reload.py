"""Changes the workspace file and has QLC+ load it: with a backup, and never over someone else's save."""

import asyncio
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from adapters.qlc.files.in_place_edit import Edit, rewrite
from adapters.qlc.files.xml import parse_xml, read_file, to_xml
from adapters.qlc.fixtures.loaded_files import LoadedFiles
from adapters.qlc.operations.context import Context
from hub.errors import Refused, Rejected, Unanswered
from hub.model import Outcome
from hub.writes import Reach

WARNING = "QLC+ must load the workspace again, which stops its functions, interrupts its output and drops unsaved edits"
BACKUPS_KEPT = 20


def editable(context: Context) -> tuple[Path, LoadedFiles]:
    """Refuse unless the file is what QLC+ runs, as far as that can be seen."""
    path, source, rig = context.settings.workspace, context.session.files, context.rig
    if not (path and source):
        raise Refused(f"Editing needs the workspace file. Set `workspace` for {context.link.name} in the config.")
    misplaced = any(rig.units[key].fixture.id is not None for key in rig.faults)
    if misplaced or rig.functions != source.workspace.functions:
        raise Refused(
            f"QLC+ runs other fixtures or functions than {path.name} holds, and they would be lost. "
            "Save the workspace in QLC+, or open that file there, and try again."
        )
    if source.workspace.audio_bars is not None and not context.session.program.is_qml:
        raise Refused(
            f"{path.name} has an audio trigger with a DMX bar, and QLC+ 4 crashes if it loads one while it operates. "
            "Make this change in QLC+ itself."
        )
    return path.resolve(), source


def reload_reach(context: Context) -> Reach:
    """Loading starts the startup function, and puts each slider where it was saved."""
    rig, startup = context.rig, editable(context)[1].workspace.startup
    reaches = [context.affected.starting(each) for each in rig.widgets.values() if each.raised and not each.opaque]
    reaches += [context.affected.starting(rig.functions[startup])] if startup in rig.functions else []
    moves = tuple(move for each in reaches for move in each.moves)
    return Reach(moves, any(each.opaque for each in reaches), certain=False)


async def edit_workspace(context: Context, edit: Edit) -> dict[str, Any]:
    session = context.session
    async with session.lock:
        await session.resync()
        path, source = editable(context)
        id, data = await asyncio.to_thread(rewrite, source.data, path.name, edit)
        upload = await asyncio.to_thread(_without_outputs, data)
        stopped = context.brief(session.rig.functions[each].key for each in sorted(session.reporter.running))
        held = dict(session.memory.held)
        backup = await asyncio.to_thread(_back_up_and_replace, path, source.data, data)
        try:
            await session.reload(upload)
        except Rejected:
            await asyncio.to_thread(_replace, path, data, source.data)
            backup.unlink()
            raise
        except Unanswered as error:
            raise Unanswered(f"{error} {path.name} was changed; the old one is {backup}.") from None
    # What was commanded during the edit is newer, and is sent in the same exchange.
    newer = {address for job in session.desk.jobs for address in job.changes}
    await session.desk.send({address: value for address, value in held.items() if address not in newer})
    assert session.files
    loaded = session.rig.functions == session.files.workspace.functions
    reply = {"outcome": Outcome.CONFIRMED if loaded else Outcome.UNCONFIRMED, "backup": backup.name, "stopped": stopped}
    reason = {} if loaded else {"reason": "The file was changed, but QLC+ does not show the same functions."}
    return next(iter(context.brief([f"function-{id}"])), {}) | reply | reason


def _without_outputs(workspace: bytes) -> bytes:
    """With none in the upload, QLC+ keeps the universes that it has. New ones would be cut off from its Simple Desk."""
    root = parse_xml(workspace, "", "Workspace")
    for engine in root.iterfind("Engine"):
        engine[:] = [each for each in engine if each.tag != "InputOutputMap"]
    return to_xml(root)


def _back_up_and_replace(path: Path, old: bytes, new: bytes) -> Path:
    folder = path.with_name(f"{path.name}.backups")
    backup = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.qxw"
    try:
        folder.mkdir(exist_ok=True)
        backup.write_bytes(old)
        _replace(path, old, new)
        for stale in sorted(folder.glob("*T*Z.qxw"))[:-BACKUPS_KEPT]:
            stale.unlink()
    except OSError as error:
        raise Refused(f"{error.filename or path} cannot be written: {error.strerror}.") from None
    return backup


def _replace(path: Path, expected: bytes, new: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(new)
        shutil.copymode(path, draft)
        if read_file(path) != expected:
            raise Refused(f"{path.name} was saved by something else meanwhile, and was left alone. Try again.")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
