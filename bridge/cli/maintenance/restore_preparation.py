"""Makes a backup's store fit to run today: it starts nothing, lets nobody back in, and drops nothing in silence."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from bridge.cli.configure.tokens import stopped_rules
from bridge.cli.output import words
from hub.entities.guarded_moves import towards_rest
from hub.entities.last_known import LastKnown
from hub.entities.naming import Naming
from hub.entities.registry import Registry
from hub.leases.timer_record import Timer
from hub.model import OWN, Kind
from hub.problems import MAX_TEXT_LENGTH, Problem
from hub.store import Store
from hub.store.database import FILE_NAME
from hub.tokens import Tokens, recorded_revocations

# What the hub owed or had yet to say when the backup was made.
_OUTDATED = """DELETE FROM documents WHERE
    collection IN ('timers', 'fade_outs', 'rule_states', 'presence', 'guarded_runs', 'outbox', 'ringing', 'problems')
    OR json_valid(body) AND (
        collection = 'reminders' AND body ->> '$.notice.at' <= :now
        OR collection = 'alerts' AND body ->> 'phase' NOT IN ('acknowledged', 'cleared'))"""
# Each timer, and each entity that an unfinished sequence has opened.
_OWED = """WITH readable AS (SELECT * FROM documents WHERE json_valid(body))
    SELECT body ->> 'entity_id', body FROM readable WHERE collection = 'timers' AND body ->> 'entity_id' IS NOT NULL
    UNION ALL SELECT value, '' FROM readable, json_each(body, '$.opened') WHERE collection = 'guarded_runs'"""
_TOKENS = "SELECT id, created, name, hash, refresh_hash, hash_expires FROM tokens"
_SESSIONS = "SELECT key FROM documents WHERE collection = 'page_sessions'"


async def prepare(staged: Path, data_dir: Path) -> list[str]:
    """Edit the staged store by the one that it replaces, whose hub has stopped. Return what to tell the owner."""
    with closing(Store(staged.parent)) as store:
        steps = _settle_tokens, _settle_sessions, _settle_timers
        return [note for step in steps for note in await step(store, data_dir)]


async def _settle_tokens(store: Store, data_dir: Path) -> list[str]:
    """A token is known by its id and the time of its making, since names are used again and secrets refreshed."""
    rows, recorded = _read_replaced(data_dir, "tokens", _TOKENS), recorded_revocations(data_dir)
    current = {(token_id, created): rest for token_id, created, *rest in rows or ()}
    # A store never gives an id out twice, so a gap is a revocation too, as from a release that kept no record.
    sequence = _read_replaced(data_dir, "sqlite_sequence", "SELECT seq FROM sqlite_sequence WHERE name = 'tokens'")
    last_id = sequence[0][0] if sequence and rows is not None else 0
    known_ids = {token_id for token_id, _ in (*current, *recorded)}
    revoked, unknown, rules = list[str](), list[str](), list[str]()
    for token_id, created, name, *_ in store.read(_TOKENS):
        if same := current.pop((token_id, created), None):
            update = "UPDATE tokens SET hash = ?, refresh_hash = ?, hash_expires = ? WHERE id = ?"
            await store.execute(update, (*same[1:], token_id))
        elif (token_id, created) in recorded or (token_id <= last_id and token_id not in known_ids):
            revoked.append(name)
            rules += await Tokens(store).revoke(name)
        else:
            unknown.append(name)
    newer = [name for name, *_ in current.values()]
    notes = [
        (revoked, f"These tokens stay revoked: {words(revoked)}."),
        (rules, stopped_rules(rules)),
        (newer, f"These tokens are not in the backup, and no longer work: {words(newer)}."),
        (unknown, f"The replaced store has no record of these tokens: {words(unknown)}. They work. Revoke any again "
         "that you revoked on another machine."),
    ]  # fmt: skip
    return [text for names, text in notes if names]


async def _settle_sessions(store: Store, data_dir: Path) -> list[str]:
    """Signing out leaves no record, so a browser stays signed in only if both stores have its session."""
    backed_up, current = set(store.read(_SESSIONS)), set(_read_replaced(data_dir, "documents", _SESSIONS) or ())
    for key in backed_up - current:
        await store.execute("DELETE FROM documents WHERE collection = 'page_sessions' AND key = ?", key)
    newer, unknown = current - backed_up, backed_up and not current
    text = "Some browsers may have to sign in again: run `lintel open`, and make family members' links under Health."
    return [text] if newer or unknown else []


async def _settle_timers(store: Store, data_dir: Path) -> list[str]:
    """Keep the leases that start nothing, and make a problem of every other move that was owed."""
    now, backed_up = time.time(), _owed(store.read(_OWED))
    # The hub's own entities go back to their state in the backup, so their present timers mean nothing.
    current = _owed(row for row in _read_replaced(data_dir, "documents", _OWED) or () if _controller(row[0]) != OWN)
    await store.execute(_OUTDATED, {"now": now})
    registry = Registry(Naming())
    # Every controller, since `LastKnown` deletes the entities of any other.
    LastKnown(registry, store).restore({_controller(each) for (each,) in store.read("SELECT id FROM entities")})
    entities, kept = registry.everything, dict[str, Timer]()
    for entity_id, lease in backed_up:
        if lease and entity_id.startswith(f"{OWN}.rule-"):  # Due no earlier than now, or it could count as too late.
            kept[lease.id] = replace(lease, due=lease.due and max(lease.due, now))
    for entity_id, lease in current:
        # Not a rule's `keep`: the rule's state is dropped, so it would end although its condition may still hold.
        if lease and lease.due and entity_id in entities and towards_rest(entities[entity_id], lease.intent):
            kept[lease.id] = replace(lease, caller=replace(lease.caller, command=0))  # The log's numbers go back too.
    await store.documents("timers", Timer).put_all(kept)

    if not (left := {entity_id for entity_id, lease in backed_up + current if not (lease and lease.id in kept)}):
        return []
    lights = {each for each in left if each in entities and entities[each].kind is Kind.LIGHT}
    ordered = *sorted(left - lights), *sorted(lights)  # A long message is cut short, and a door matters more.
    names = [f"{entities[each].name} ({each})" if each in entities else each for each in ordered]
    text = f"A restore dropped the timers of these, which stay as they are. Check them: {words(names)}."
    problem = Problem(id="restore", text=text[:MAX_TEXT_LENGTH], since=now, lasting=True)
    await store.documents("problems", Problem).put(problem.id, problem)
    return [text]


def _owed(rows: Iterable[tuple[str, str]]) -> list[tuple[str, Timer | None]]:
    """Return each entity's id, with the timer if that is a readable lease."""

    def lease(body: str) -> Timer | None:
        with suppress(ValueError):
            if (timer := msgspec.json.decode(body, type=Timer)).is_lease:
                return timer
        return None

    return [(entity_id, lease(body)) for entity_id, body in rows]


def _controller(entity_id: str) -> str:
    return entity_id.partition(".")[0]


def _read_replaced(data_dir: Path, table: str, query: str) -> list[Any] | None:
    """Return None if the store is missing, or this table is damaged."""
    uri = f"{(data_dir / FILE_NAME).as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        if connection.execute(f"PRAGMA quick_check({table})").fetchall() == [("ok",)]:
            return connection.execute(query).fetchall()
    return None
