"""Who asked for what, and how it went."""

import asyncio
import re
from collections import Counter
from typing import Annotated, Any

import msgspec

from bridge.tools.commands import CommandId
from bridge.tools.history import Since, window
from hub.access import Caller, Scope
from hub.arguments import about
from hub.audit import Entry
from hub.core import Hub
from hub.model import Outcome
from hub.operations import Operations, Reply
from hub.times import stamp

TOOLS = Operations[Hub]()
MAX_RESULTS, MAX_ITEMS, MAX_TEXT_LENGTH = 3, 10, 200
_ID = re.compile(r"(?<![a-z0-9_-])[a-z0-9_-]++\.[a-z0-9_-]++")
_ITS_OUTCOMES = "SELECT 1 FROM outcomes WHERE command = commands.id"
_TESTS = {
    "since": "at >= :since",
    "until": "at <= :until",
    "command": "id = :command",
    "before": "id < :before",
    "by": "(caller IN (:by, 'token:' || :by, 'rule:' || :by) OR door = :by)",
    "own": "caller = :own",
    "tool": "tool = :tool",
    "outcome": f"EXISTS ({_ITS_OUTCOMES} AND outcome = :outcome)",
    "text": f"""(instr(lower(arguments), lower(:text))
        OR EXISTS ({_ITS_OUTCOMES} AND instr(lower(details), lower(:text))))""",
}
_UNDOES = f"""id > :first AND tool = 'undo' AND arguments ->> 'command' BETWEEN :first AND :last
    AND EXISTS ({_ITS_OUTCOMES} AND outcome IN ('done', 'unchanged', 'partly'))"""


@TOOLS.add(Scope.READ)
async def get_audit_log(
    hub: Hub,
    caller: Caller,
    since: Since | None = None,
    until: str | None = None,
    by: Annotated[str | None, about("A token, a rule or an interface.")] = None,
    tool: str | None = None,
    outcome: Annotated[str | None, about("e.g. refused, failed.")] = None,
    text: Annotated[str | None, about("An id or any text in it.")] = None,
    command: Annotated[CommandId | None, about("This one, in full.")] = None,
    before: CommandId | None = None,
    limit: Annotated[int, about("", ge=1, le=200)] = 20,
) -> Reply:
    """Every write that was asked for, newest first, refusals and failures included."""
    start, end = window(hub, since or "1970-01-02", until or "now")
    given: dict[str, Any] = {"since": since and start.timestamp(), "until": until and end.timestamp()}
    given |= {"command": command, "before": before, "by": by, "tool": tool, "outcome": outcome, "text": text}
    given["own"] = caller.label if caller.limited else None
    wanted = {name: value for name, value in given.items() if value is not None}
    entries = await hub.audit.entries(" AND ".join(_TESTS[name] for name in wanted) or "1", wanted, limit + 1)
    span = {"first": entries[-1].id, "last": entries[0].id} if entries else None
    undoes = await hub.audit.entries(_UNDOES, span, 10_000) if span else []
    undone = {each.arguments["command"]: each for each in reversed(undoes)}
    visible = (entry for entry in entries[:limit] if _may_see(hub, caller, entry))
    rows = (_show(hub, entry, undone.get(entry.id), whole=command is not None) for entry in visible)
    shown = await asyncio.to_thread(list, rows)  # One command may have thousands of results.
    if len(entries) <= limit:
        return {"entries": shown}
    last = entries[limit - 1].id
    return {"entries": shown, "more": f"Ask again with before={last}.", "next_before": last}


def _may_see(hub: Hub, caller: Caller, entry: Entry) -> bool:
    """An entity that was hidden since takes its commands with it."""
    if not caller.limited and len(hub.registry.entities) == len(hub.registry.everything):
        return True
    mentioned = map(hub.registry.everything.get, set(_ID.findall(msgspec.json.encode(entry).decode())))
    # A refusal only repeats what was asked. Dropping it would tell the asker that the id exists.
    refused = [outcome for _, outcome, _ in entry.outcomes] == ["refused"]
    return (refused and entry.caller == caller.label) or all(caller.sees(entity) for entity in mentioned if entity)


def _show(hub: Hub, entry: Entry, undo: Entry | None, whole: bool) -> dict[str, Any]:
    zone = hub.home.timezone
    shown = {"command": entry.id, "at": stamp(entry.at, zone), "by": entry.caller, "door": entry.source}
    shown |= {"tool": entry.tool, "arguments": entry.arguments if whole else _brief(entry.arguments)}
    shown["outcome"] = "not ended"
    # A fade can end before its command's own row is written; that row is the one with the duration.
    rows = sorted(entry.outcomes, key=lambda row: "ms" not in row[2])
    if rows:
        # Each entity counts by how it ended.
        final = {each["id"]: each for *_, details in rows for each in details.get("results", ())}
        shown |= _outcome(rows[0][1], rows[0][2] | ({"results": list(final.values())} if final else {}), whole)
        shown |= {"summary": Counter(each["outcome"] for each in final.values())} if final else {}
    if undo:
        partly = any(outcome == "partly" for _, outcome, _ in undo.outcomes)
        shown["partly_undone_by" if partly else "undone_by"] = undo.id
    elif any(back for *_, details in rows for _, back, *_ in details.get("undo", ())):
        shown["undoable"] = True
    ends = [{"at": stamp(at, zone)} | _outcome(word, details, whole) for at, word, details in rows[1:]]
    return shown | ({"later": ends if whole else ends[:MAX_RESULTS]} if ends else {})


def _outcome(word: str, details: dict[str, Any], whole: bool) -> dict[str, Any]:
    shown = {"outcome": word} | {name: value for name, value in details.items() if name not in ("undo", "about")}
    if (results := details.get("results")) and not whole:
        brief = ("id", "name", "outcome", "reason")
        telling = sorted(results, key=lambda each: each["outcome"] not in (Outcome.FAILED, Outcome.UNCONFIRMED))
        shown["results"] = [{name: each[name] for name in brief if each.get(name)} for each in telling[:MAX_RESULTS]]
        shown |= {"more_results": len(results) - MAX_RESULTS} if results[MAX_RESULTS:] else {}
    return shown


def _brief(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _brief(value) for name, value in data.items()}
    if isinstance(data, list):
        return [*map(_brief, data[:MAX_ITEMS]), *(["…"] if data[MAX_ITEMS:] else ())]
    return f"{data[:MAX_TEXT_LENGTH]}…" if isinstance(data, str) and len(data) > MAX_TEXT_LENGTH else data
