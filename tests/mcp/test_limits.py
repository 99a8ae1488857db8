import asyncio
import json
from contextlib import closing

import pytest

from bridge.http.server import LARGEST_BODY
from tests.mcp.cottage import cottage, greeting, http_client, message, open_session
from tests.support.house import ToolError, new_token
from tests.web.browser import live, signed_in

JSON = {"Content-Type": "application/json"}
DOORS = [("/mcp", {}), ("/mcp", {"Mcp-Protocol-Version": "2026-07-28"}), ("/api/tools/get_overview", {})]


async def test_without_a_live_token_only_health_answers(house):
    expired = await new_token(house.folder, "expired", lifetime=-1)
    async with http_client(house.url) as http:
        assert (await http.get("/health")).json() == {"status": "ok"}
        for path, headers in DOORS:
            for credentials in ("", "Bearer", "Bearer lintel_wrong", f"Bearer {expired}", f"Basic {house.token}"):
                reply = await http.post(path, json=greeting(), headers=headers | {"Authorization": credentials})
                assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


async def test_only_the_hubs_own_names_and_pages_get_in(tmp_path):
    names = {"allowed_hosts": ["Hub.Lan"], "public_url": "https://house.example.org"}
    async with cottage(tmp_path, **names) as house, http_client(house.url, house.token) as http:
        admitted = [
            {"Host": "localhost:8750"},
            {"Host": "[::1]:8750"},
            {"Host": "hub.lan:8750", "Origin": "http://hub.lan:8750"},
            {"Host": "house.example.org", "Origin": "https://house.example.org"},
            {"Origin": "https://house.example.org"},
            {"Origin": house.url},
        ]
        refused = [
            {"Host": "other.example"},
            {"Host": "other.example", "Origin": "http://other.example"},
            {"Host": "localhost.other.example"},
            {"Host": "["},
            {"Origin": "https://other.example"},
            {"Origin": "https://house.example.org.other.example"},
            {"Origin": "http://house.example.org"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ]
        for headers in admitted:
            assert (await http.post("/mcp", json=greeting(), headers=headers)).status_code == 200, headers
        for headers in refused:
            for path in ("/mcp", "/api/tools/get_overview", "/health"):
                assert (await http.post(path, json=greeting(), headers=headers)).status_code == 403, headers


@pytest.mark.parametrize(("period", "longest_wait"), [("minute", 60), ("day", 86400)])
async def test_a_token_past_its_rate_is_told_when_to_retry_and_others_go_on(tmp_path, period, longest_wait):
    async with cottage(tmp_path, **{f"calls_per_{period}": 30}) as house, house.assistant("eager") as eager:
        for _ in range(30):
            await eager.call("get_entity", target="Porch Light")
        with pytest.raises(ToolError, match=rf"30 calls for this {period}\. Try again in \d+ s"):
            await eager.set("Porch Light", on=True)
        async with http_client(house.url, eager.token) as http:
            reply = await http.post("/api/tools/get_overview")
        assert reply.status_code == 429
        assert 0 < int(reply.headers["retry-after"]) == reply.json()["retry_after"] <= longest_wait
        assert house.controller.writes == []

        async with house.assistant("owner", "admin") as owner:
            await asyncio.gather(*(owner.call("get_entity", target="Porch Light") for _ in range(31)))


async def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length(house):
    async def in_chunks():
        for _ in range(LARGEST_BODY // 2**16 + 1):
            yield b" " * 2**16

    async with http_client(house.url, house.token) as http:
        for path, headers in DOORS:
            for body in (b" " * (LARGEST_BODY + 1), in_chunks()):
                assert (await http.post(path, content=body, headers=headers | JSON)).status_code == 413
        assert "1 MiB" in (await http.post("/mcp", content=b" " * (LARGEST_BODY + 1))).json()["error"]
        fitting = json.dumps(greeting()).ljust(LARGEST_BODY)
        assert (await http.post("/mcp", content=fitting, headers=JSON)).status_code == 200


async def test_damaged_messages_are_refused_and_harm_no_session(house, caplog):
    deep = b'{"params":{"capabilities":' + b"[" * 100_000
    async with http_client(house.url, house.token) as http:
        session = await open_session(http)
        for body in (b"{", b"[1]", b'"text"', b"\xff\xfe", b'{"params":"\xff"}', deep):
            for path, headers in (*DOORS, ("/mcp", session)):
                assert (await http.post(path, content=body, headers=headers | JSON)).status_code == 400, body[:30]
        assert "error" in (await http.post("/mcp", json=message("initialize", capabilities=7))).json()
        assert (await http.post("/mcp", json=message("ping"), headers=session)).json()["result"] == {}
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_request_that_stalls_is_cut_off_quietly_but_a_slow_answer_is_not(house, monkeypatch, caplog):
    async def stall(sent):
        reader, writer = await asyncio.open_connection(*house.url.removeprefix("http://").split(":"))
        writer.write(sent.encode())
        with closing(writer):
            return await asyncio.wait_for(reader.read(), 20)

    monkeypatch.setattr("bridge.http.request_timeout.ARRIVE_WITHIN", 1)
    rest = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {house.token}\r\nContent-Type: application/json\r\n"
    bodies = [f"POST {path} {rest}Content-Length: 9\r\n\r\n{{" for path in ("/mcp", "/api/tools/get_overview")]
    async with signed_in(house) as http, live(http) as messages:
        assert await asyncio.gather(*map(stall, ["", "POST /mcp HT", *bodies])) == [b""] * 4
        await house.set("Porch Light", on=True)
        assert await anext(message async for message in messages if "states" in message)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
