"""SQLite waits for the disk at a commit only with `synchronous = FULL`, so these look at each commit's setting."""

import pytest

from tests.support.programs import eventually
from tests.support.villa import CEILING, LOCK, SPOTS

FULL = 2


@pytest.fixture
def synced(home, monkeypatch):
    """Holds the timers and tokens that a power cut would leave, for each commit that waited for the disk."""
    commits, write = [], home.hub.store.write_now

    def watched(work):
        def run(connection):
            result = work(connection)
            if connection.execute("PRAGMA synchronous").fetchone() == (FULL,):
                timers = "SELECT body ->> 'entity_id' FROM documents WHERE collection = 'timers'"
                commits.append({name for (name,) in connection.execute(f"{timers} UNION SELECT name FROM tokens")})
            return result

        return write(run)

    monkeypatch.setattr(home.hub.store, "write_now", watched)
    return commits


async def test_what_is_owed_or_revoked_is_on_the_disk_before_the_reply(home, synced):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    assert synced[-1] == {"admin", LOCK}
    await home.call("set_state", targets=[CEILING], state={"on": True}, delay="1h")
    assert synced[-1] == {"admin", LOCK, CEILING}
    await home.call("undo")
    assert synced[-1] == {"admin", LOCK}
    await home.hub.tokens.revoke("admin")
    assert synced[-1] == {LOCK}


async def test_ordinary_commands_events_and_rules_never_wait_for_the_disk(home, villa, synced):
    await home.call("set_state", targets=[CEILING], state={"on": True}, delay="1h")
    synced.clear()
    await home.set(SPOTS, on=True)
    await home.call("save_rule", name="Off", when="leak", then=[{"targets": [SPOTS], "state": {"on": False}}])
    villa.push("3:2", {"state": "leakage"})
    await eventually(lambda: len(villa.writes) == 2 and len(home.hub.commands.timers.all()) == 1)
    await home.set(SPOTS, on=True)
    assert await home.hub.store.saved() and not synced
