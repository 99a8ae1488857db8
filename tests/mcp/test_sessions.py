import asyncio
import json

import pytest
from mcp import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from adapters.larnitech.simulator import LarnitechSimulator
from bridge.mcp.sessions import MAX_KEPT
from tests.mcp.cottage import (
    DEVICES,
    MODES,
    TRANSPORTS,
    UNLOCK,
    YES,
    Person,
    cottage,
    greeting,
    http_client,
    message,
    open_session,
)
from tests.support.house import connect, new_token, spawned_house
from tests.support.programs import eventually, free_port

READ = message("tools/call", name="get_entity", arguments={"target": "Porch Light"})


@pytest.mark.parametrize("version", HANDSHAKE_PROTOCOL_VERSIONS)
async def test_each_older_protocol_version_is_served(house, version):
    async with http_client(house.url, house.token) as http:
        opened = await http.post("/mcp", json=greeting(version))
        reply = await http.post("/mcp", json=READ, headers={"Mcp-Session-Id": opened.headers["mcp-session-id"]})
    assert opened.json()["result"]["protocolVersion"] == version
    assert json.loads(reply.json()["result"]["content"][0]["text"])["state"] == {"on": False}


async def test_a_session_serves_only_its_own_token_and_only_until_it_is_ended(house):
    other_token = await new_token(house.folder, "other")
    async with http_client(house.url, house.token) as http, http_client(house.url, other_token) as other:
        session = await open_session(http)
        assert (await other.post("/mcp", json=READ, headers=session)).status_code == 404
        assert (await other.delete("/mcp", headers=session)).status_code == 404
        assert (await http.post("/mcp", json=READ, headers={"Mcp-Session-Id": "made-up"})).status_code == 404
        assert (await http.post("/mcp", json=READ, headers=session)).status_code == 200
        assert (await http.delete("/mcp", headers=session)).status_code == 200
        assert (await http.post("/mcp", json=READ, headers=session)).status_code == 404


@pytest.mark.parametrize("mode", MODES)
async def test_a_revoked_token_fails_on_its_next_request(house, mode):
    async with house.assistant("former", options={"mode": mode}) as former:
        await former.call("get_overview")
        await house.hub.tokens.revoke("former")
        with pytest.raises(MCPError, match="lintel token add"):
            await former.set("Porch Light", on=True)
    assert house.controller.writes == []


async def test_clients_that_vanish_leak_nothing_and_disturb_nobody(house):
    async def crowd_in_and_agree():
        for _ in range(2 * MAX_KEPT):
            await open_session(http)
        return YES

    person = Person(crowd_in_and_agree)
    async with (
        http_client(house.url, house.token) as http,
        connect(house.url, house.token, mode="legacy", elicitation_callback=person) as asking,
    ):
        quiet = await open_session(http)
        assert (await asking.call("set_state", **UNLOCK))["results"][0]["outcome"] == "confirmed"
        assert "result" in (await http.post("/mcp", json=READ, headers=quiet)).json()
        assert (await http.get("/mcp", headers=quiet)).status_code == 405
    await eventually(lambda: house.hub.metrics.gauges["mcp_sessions"]() <= MAX_KEPT)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_a_client_carries_on_after_the_hub_restarts(tmp_path, transport, mode):
    listen, token, person = f"127.0.0.1:{free_port()}", await new_token(tmp_path, "admin"), Person(YES)
    started, restart, restarted, finish = (asyncio.Event() for _ in range(4))

    async def run_twice():
        for ready, stop in ((started, restart), (restarted, finish)):
            async with cottage(tmp_path, listen=listen):
                ready.set()
                await stop.wait()

    async with asyncio.TaskGroup() as group:
        group.create_task(run_twice())
        await started.wait()
        async with TRANSPORTS[transport](f"http://{listen}", token, mode=mode, elicitation_callback=person) as client:
            await client.call("get_overview")
            restart.set()
            await restarted.wait()
            assert (await client.call("set_state", **UNLOCK))["results"][0]["outcome"] == "confirmed"
        finish.set()
    assert len(person.questions) == 1


async def test_a_hub_of_its_own_serves_everything_on_the_lean_import(tmp_path):
    """In this process the SDK's client has imported all of the SDK, the plain way."""
    async with (
        LarnitechSimulator(DEVICES) as controller,
        spawned_house(tmp_path, {"larnitech": {"cottage": controller.table()}}) as house,
    ):
        for mode in MODES:
            async with connect(house.url, house.token, mode=mode, elicitation_callback=Person(YES)) as assistant:
                assert (await assistant.set("Front Door", locked=False))["outcome"] == "confirmed"
                assert (await assistant.call("undo"))["results"][0]["state"] == {"locked": True}
                client = assistant.client
                assert (await client.list_tools()).tools
                assert (await client.read_resource((await client.list_resources()).resources[0].uri)).contents
                assert (await client.get_prompt((await client.list_prompts()).prompts[1].name)).messages
