"""The sign-in and the stream, asked as the page asks."""

import asyncio
import logging
from contextlib import AsyncExitStack

import httpx2
import pytest

from bridge.web.event_streams import MAX_PER_TOKEN
from bridge.web.favourites import Favourites
from bridge.web.pending_updates import PendingUpdates
from bridge.web.sessions import MAX_PER_TOKEN as MAX_SESSIONS
from hub.access import Caller, Scope, Source
from tests.support.house import new_token, running_house
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, THERMOMETER, WINDOW, tables
from tests.web.browser import live, signed_in

LIGHT_ON = {"targets": [CEILING], "state": {"on": True}}
GUARDED = {"live": "GET", "favourites/x": "PUT DELETE", "members": "GET POST", "members/x": "POST DELETE"}


async def next_with(messages, part):
    return await anext(message[part] async for message in messages if part in message)


async def test_nothing_about_the_house_is_served_without_a_session(home, villa):
    async with signed_in(home) as http:
        http.cookies.clear()
        bearer = {"Authorization": f"Bearer {home.token}"}

        for path, methods in GUARDED.items():
            for method in methods.split():
                assert (await http.request(method, f"/web/{path}")).status_code == 401, (method, path)
        assert (await http.post("/web/tools/set_state", json=LIGHT_ON, headers=bearer)).status_code == 401
        for wrong in ("lintel_wrong", home.app.wiring.authenticator.owner_token):
            assert (await http.post("/web/session", headers={"Authorization": f"Bearer {wrong}"})).status_code == 401
    assert villa.writes == []


async def test_the_cookie_is_out_of_scripts_reach_and_is_no_token(home):
    async with signed_in(home) as http:
        behind_proxy = {"Authorization": f"Bearer {home.token}", "Origin": home.url.replace("http:", "https:")}
        cookie = (await http.post("/web/session", headers=behind_proxy)).headers["set-cookie"]
        secret = cookie.partition(";")[0].partition("=")[2]
        elsewhere = await http.post("/api/tools/get_overview", headers={"Authorization": f"Bearer {secret}"})

    assert {"HttpOnly", "SameSite=strict", "Secure", "Path=/web"} <= set(cookie.split("; "))
    assert elsewhere.status_code == 401
    assert not any(secret.encode() in file.read_bytes() for file in (home.folder / "data").glob("*.*"))


async def test_a_cookie_alone_moves_nothing(home, villa):
    async with signed_in(home) as http:
        foreign = await http.post("/web/tools/set_state", json=LIGHT_ON, headers={"Origin": "http://127.0.0.1:1"})
        del http.headers["X-Lintel-Page"]
        as_a_form = await http.post("/web/tools/set_state", json=LIGHT_ON)
        as_an_image = await http.get("/web/live")

    assert [each.status_code for each in (foreign, as_a_form, as_an_image)] == [403] * 3
    assert villa.writes == []


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/static/icon.svg"])
async def test_the_policy_allows_only_the_hubs_own_files(home, path):
    async with signed_in(home) as http:
        policy = (await http.get(path)).raise_for_status().headers["content-security-policy"]

    directives = {name: sources for name, *sources in map(str.split, policy.split(";"))}
    assert directives["default-src"] == directives["frame-ancestors"] == ["'none'"]
    assert {source for sources in directives.values() for source in sources} == {"'none'", "'self'", "'script'"}


async def test_signing_out_voids_a_copy_of_the_cookie_and_ends_its_stream(home):
    async with signed_in(home) as http, live(http) as messages:
        copy = httpx2.Cookies(http.cookies)
        await http.delete("/web/session")
        async for _ in messages:
            pass
        http.cookies = copy

        assert (await http.post("/web/tools/get_overview")).status_code == 401


async def test_past_the_limit_of_sessions_the_oldest_lapses(home):
    async with AsyncExitStack() as stack:
        oldest, second, *_ = [await stack.enter_async_context(signed_in(home)) for _ in range(MAX_SESSIONS + 1)]

        assert (await oldest.post("/web/tools/get_overview")).status_code == 401
        assert (await second.post("/web/tools/get_overview")).status_code == 200


async def test_a_limited_token_hears_only_of_its_rooms_and_nobody_of_what_is_hidden(villa, tmp_path):
    rules = [{"name": "Leak", "when": "leak = true"}]
    async with running_house(tmp_path, tables(villa, entities={WINDOW: {"hidden": True}}, rules=rules)) as house:
        token = await new_token(tmp_path, "guest", "write", areas=["Bedroom"])
        async with signed_in(house, token) as http, live(http) as messages:
            first = await anext(messages)
            villa.push("3:2", {"state": "leakage"})
            await eventually(lambda: house.hub.bulletins.latest.get("alerts"))
            for address, state in (("1:1", "on"), ("3:3", "opened"), ("1:4", "on")):
                villa.push(address, {"state": state})
            second = await anext(message async for message in messages if message)
            await house.call("edit_entity", target=BED_CEILING, area="Attic")

            assert {each["id"] for each in first["entities"]} == {BED_CEILING, THERMOMETER}
            assert second == {"states": [{"id": BED_CEILING, "state": {"on": True}, "available": True}]}
            assert await next_with(messages, "removed") == [BED_CEILING]


async def test_a_secret_in_a_name_is_blanked_in_the_stream(villa, tmp_path):
    named = tables(villa, entities={CEILING: {"name": f"Key {villa.key}"}})
    async with running_house(tmp_path, named) as house, signed_in(house) as http, live(http) as messages:
        names = {each["id"]: each["name"] for each in await next_with(messages, "entities")}

    assert names[CEILING] == "Key [secret]"


async def test_a_page_that_was_not_reading_gets_only_the_latest_value(home):
    caller = Caller(name="slow", source=Source.WEB, scope=Scope.READ)
    updates = PendingUpdates(home.app.wiring.toolbox, Favourites(home.hub.registry, home.hub.store), caller)
    with updates.subscribed():
        await updates.take()
        for reading in range(1000):
            home.hub.registry.update(THERMOMETER, {"temperature": reading})

        assert await updates.take() == {
            "states": [{"id": THERMOMETER, "state": {"temperature": 999}, "available": True}]
        }


async def test_streams_are_bounded_and_leave_nothing_behind(home):
    listeners = home.hub.registry.changed._listeners
    async with signed_in(home) as http, AsyncExitStack() as stack:
        for _ in range(MAX_PER_TOKEN):
            await stack.enter_async_context(live(http))
        refusal = await http.get("/web/live")

    assert refusal.status_code == 429
    assert f"the limit is {MAX_PER_TOKEN}" in refusal.json()["error"]
    await eventually(lambda: home.hub.registry.changed._listeners == listeners)
    assert home.hub.metrics.gauges["page_streams"]() == 0


async def test_a_hub_that_stops_ends_its_streams_cleanly(villa, tmp_path, caplog):
    opened = asyncio.Event()

    async def read_to_the_end(house):
        async with signed_in(house) as http, live(http) as messages:
            async for _ in messages:
                opened.set()

    async with running_house(tmp_path, tables(villa)) as house:
        reading = asyncio.create_task(read_to_the_end(house))
        await opened.wait()
    await reading

    assert [record.message for record in caplog.records if record.levelno >= logging.ERROR] == []
