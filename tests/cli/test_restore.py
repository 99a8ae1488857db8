"""What a restore takes from the store that it replaces, and what it says about the rest."""

import sqlite3
from contextlib import closing

import pytest

from bridge.web.sessions import Sessions
from hub.access import Scope, Source
from hub.store import Store
from hub.tokens import Tokens
from tests.cli.terminal import Terminal
from tests.support.house import connect, running_house, spawned_house, write_config
from tests.support.programs import eventually
from tests.support.pushover import PushoverStandIn
from tests.support.villa import CEILING, LOCK, SOCKET, tables, written


def works(folder, secret):
    with closing(Store(folder / "data")) as store:
        return Tokens(store).authenticate(secret, Source.MCP) is not None


def edit_store(folder, statement):
    with closing(sqlite3.connect(folder / "data/lintel.db")) as store, store:
        store.execute(statement)


async def new_secret(lintel, name):
    return (await lintel("token", "add", name)).stdout.strip()


@pytest.fixture
def file(tmp_path):
    write_config(tmp_path, {})
    return tmp_path / "backup.zip"


@pytest.mark.parametrize("since", ["made again", "damaged", "deleted", "revoked by an older release"])
async def test_a_revoked_token_stays_revoked(lintel, tmp_path, file, since):
    lost, other = await new_secret(lintel, "phone"), await new_secret(lintel, "tablet")
    await lintel("backup", file)
    if since == "revoked by an older release":
        edit_store(tmp_path, "DELETE FROM tokens WHERE name = 'phone'")
    else:
        await lintel("token", "revoke", "phone")
    await new_secret(lintel, "phone")
    if since == "damaged":
        (tmp_path / "data/lintel.db").write_bytes(b"rubbish" * 1000)
    if since == "deleted":
        (tmp_path / "data/lintel.db").unlink()

    said = (await lintel("restore", file, "--yes")).stderr
    assert not works(tmp_path, lost) and works(tmp_path, other)
    assert "stay revoked: phone." in said
    assert ("no longer work: phone." in said) == (since not in ("damaged", "deleted"))
    await lintel("restore", file, "--yes")
    assert not works(tmp_path, lost) and works(tmp_path, other)


@pytest.mark.parametrize("in_use", [False, True])
async def test_a_new_machine_keeps_the_tokens_and_says_that_it_cannot_know_of_revocations(
    lintel, tmp_path, file, in_use
):
    secrets = [await new_secret(lintel, name) for name in ("phone", "tablet")]
    await lintel("backup", file)
    new = Terminal(tmp_path / "new")
    if in_use:
        new.folder.mkdir()
        write_config(new.folder, {})
        for name in ("phone", "trial"):
            await new_secret(new, name)
        await new("token", "revoke", "phone")
    assert "no record of these tokens: phone, tablet." in (await new("restore", file, "--yes")).stderr
    assert all(works(new.folder, secret) for secret in secrets)


@pytest.mark.parametrize("since", ["nothing", "signed in", "damaged"])
async def test_a_browser_that_signed_out_stays_so(lintel, tmp_path, file, since):
    secret = await new_secret(lintel, "family")
    with closing(Store(tmp_path / "data")) as store:
        caller, sessions = Tokens(store).authenticate(secret, Source.WEB), Sessions(Tokens(store), store)
        borrowed, own = await sessions.open(caller), await sessions.open(caller)
        await lintel("backup", file)
        await sessions.close(borrowed)
        if since == "signed in":
            await sessions.open(caller)
    if since == "damaged":
        (tmp_path / "data/lintel.db").write_bytes(b"rubbish" * 1000)

    said = (await lintel("restore", file, "--yes")).stderr
    with closing(Store(tmp_path / "data")) as store:
        sessions = Sessions(Tokens(store), store)
        assert sessions.caller(borrowed) is None
        assert (sessions.caller(own) is None) == (since == "damaged")
    assert ("sign in again" in said) == (since != "nothing")


async def test_going_back_too_far_revokes_nothing(lintel, tmp_path, file):
    await new_secret(lintel, "first")
    await lintel("backup", older := tmp_path / "older.zip")
    secret = await new_secret(lintel, "phone")
    await lintel("backup", file)
    for each in (older, file):
        await lintel("restore", each, "--yes")
    assert works(tmp_path, secret)


async def test_a_grant_keeps_its_newest_secrets_and_one_that_was_ended_stays_so(lintel, tmp_path, file):
    with closing(Store(tmp_path / "data")) as store:
        tokens = Tokens(store)
        first, ended = [await tokens.grant(name, name, Scope.READ) for name in ("one", "two")]
        await lintel("backup", file)
        newest = await tokens.refresh(first.refresh)
        await tokens.end_grant(ended.access)
    await lintel("restore", file, "--yes")
    assert [works(tmp_path, each.access) for each in (first, newest, ended)] == [False, True, False]


async def test_revoking_and_restoring_name_the_rules_that_stop(lintel, villa, tmp_path, file):
    async with spawned_house(tmp_path, tables(villa)) as house:
        await house.call("save_rule", name="Other", when="leak")
        async with house.assistant("phone") as phone:
            await phone.call("save_rule", name="Wet floor", when="leak")
        await lintel("backup", file)
        for words in (("token", "revoke", "phone"), ("restore", file, "--yes")):
            assert "stop: Wet floor. " in (await lintel(*words)).stderr
            await lintel("rule", "enable", "Wet floor")
            assert (await lintel.json("get", "Rule: Wet floor"))["state"] == {"enabled": True}


@pytest.mark.parametrize("saved", [False, True])
async def test_a_rule_that_was_paused_comes_back_however_old_the_backup_is(lintel, villa, tmp_path, file, saved):
    rule = {"name": "Leak", "when": "leak", "then": [{"targets": [CEILING], "state": {"on": True}}]}
    config = tables(villa, rules=[] if saved else [rule])
    async with running_house(tmp_path, config) as house:
        if saved:
            await house.call("save_rule", **rule)
        await eventually(lambda: any(each.name == "Rule: Leak" for each in house.hub.registry.entities.values()))
        await house.call("set_state", targets=["Rule: Leak"], state={"enabled": False}, duration="1h")
    edit_store(
        tmp_path, "UPDATE documents SET body = json_set(body, '$.made', 1, '$.due', 2) WHERE collection = 'timers'"
    )
    await lintel("backup", file)
    await lintel("restore", file, "--yes")
    villa.push("3:2", {"state": "leakage"})

    async with running_house(tmp_path, config) as house:

        async def enabled():
            return (await house.state("Rule: Leak"))["enabled"]

        await eventually(enabled)
        assert not (await house.query("hub", "list_problems"))["problems"]
        await house.set(SOCKET, on=True)
    assert written(villa) == [SOCKET]


async def test_a_relock_that_the_hub_owes_outlasts_a_restore_and_nothing_is_switched_on(lintel, villa, tmp_path, file):
    async with spawned_house(tmp_path, tables(villa)) as house:
        await house.set(SOCKET, on=True)
    await lintel("backup", file)
    async with running_house(tmp_path, tables(villa)) as house:
        await house.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
        await house.call("set_state", targets=[SOCKET], state={"on": False}, duration="1h")
    edit_store(tmp_path, "UPDATE documents SET body = json_set(body, '$.due', unixepoch()) WHERE collection = 'timers'")
    villa.writes.clear()

    said = (await lintel("restore", file, "--yes")).stderr

    assert "Kettle" in said and "Front Door" not in said
    async with running_house(tmp_path, tables(villa)) as house:

        async def locked():
            return (await house.state(LOCK))["locked"]

        await eventually(locked)
    assert written(villa) == [LOCK]


async def test_a_relock_that_only_the_backup_has_moves_nothing_and_is_told(lintel, villa, tmp_path, file):
    async with PushoverStandIn() as phone:
        config = tables(villa, notify={"phone": phone.table()})
        async with running_house(tmp_path, config) as house:
            await house.call("set_state", targets=[CEILING], state={"on": True}, duration="1h")
            await house.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
        await lintel("backup", file)
        await (new := Terminal(tmp_path / "new"))("restore", file)
        (new.folder / "admin.token").write_text(house.token)
        villa.writes.clear()

        async with running_house(new.folder, config) as house:
            await eventually(lambda: phone.messages)
            assert f"Front Door ({LOCK}), Ceiling ({CEILING})" in phone.messages[0]["message"]
            assert not (await house.query("hub", "list_timers"))["timers"]
    assert not villa.writes


async def test_the_rules_of_this_computers_own_token_go_on_after_a_move_to_a_new_one(lintel, villa, tmp_path, file):
    async def page_secret(terminal):
        return (await terminal("open")).stdout.strip().partition("#token=")[2]

    async with spawned_house(tmp_path, tables(villa)) as house:
        old = await page_secret(lintel)
        async with connect(house.url, old) as page:
            await page.call("save_rule", name="Wet floor", when="leak")
    await lintel("backup", file)
    await (new := Terminal(tmp_path / "new"))("restore", file)
    (new.folder / "admin.token").write_text(house.token)

    async with spawned_house(new.folder, tables(villa)) as house:
        assert works(new.folder, await page_secret(new)) and not works(new.folder, old)
    async with running_house(new.folder, tables(villa)) as house:
        assert (await house.state("Rule: Wet floor"))["enabled"]
