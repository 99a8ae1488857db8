import json

import pytest
from mcp import MCPError

from adapters.qlc.adapter import QlcAdapter
from tests.mcp.cottage import MODES, cottage, http_client, message, open_session
from tests.support.house import ToolError, running_house

PROMISED = {"get_overview", "find_entities", "get_entity", "get_history", "query_platform"}
PROMISED_WRITES = {"set_state", "run_action", "confirm", "undo", "manage_platform"}


def schemas_within(schema):
    yield schema
    for part in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from schemas_within(part)


async def test_the_tool_list_is_small_flat_and_annotated(house):
    async with http_client(house.url, house.token) as http:
        reply = await http.post("/mcp", json=message("tools/list"), headers=await open_session(http))
    tools = {tool["name"]: tool for tool in reply.json()["result"]["tools"]}

    assert tools.keys() >= PROMISED | PROMISED_WRITES
    assert len(tools) <= 25
    assert len(reply.content) <= 18_000
    for name, tool in tools.items():
        assert tool["description"], name
        assert tool["annotations"]["readOnlyHint"] != tool["annotations"].get("destructiveHint", False), name
        for schema in schemas_within(tool["inputSchema"]):
            assert not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "$defs"}, name
            assert isinstance(schema.get("type"), str), (name, schema)
    assert all(tools[name]["annotations"]["destructiveHint"] for name in PROMISED_WRITES)


@pytest.mark.parametrize("mode", MODES)
async def test_a_reader_is_shown_only_reads_and_cannot_call_the_rest(house, mode):
    async with house.assistant("guest", "read", {"mode": mode}) as guest:
        tools = (await guest.client.list_tools()).tools
        with pytest.raises(ToolError, match="needs the write scope"):
            await guest.set("Porch Light", on=True)

    assert {tool.name for tool in tools} >= PROMISED
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert house.controller.writes == []


@pytest.mark.parametrize("mode", MODES)
async def test_a_reply_is_one_compact_text(house, mode):
    async with house.assistant("guest", "read", {"mode": mode}) as guest:
        result = await guest.client.call_tool("find_entities", {"area": "Study"})
        assert "confirm_token" in guest.client.instructions

    [text] = [part.text for part in result.content]
    assert text == json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)
    assert result.structured_content is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"targets": "Reading Lamp", "state": {"brightness": "80"}},
        {"targets": '["Reading Lamp"]', "state": '{"brightness": 80}', "preview": "false"},
        {"targets": ["Reading Lamp"], "state": {"brightness": 80}, "area": "", "kind": "", "delay": None},
    ],
)
async def test_arguments_are_understood_as_clients_really_send_them(house, arguments):
    [result] = (await house.call("set_state", **arguments))["results"]
    assert (result["outcome"], result["state"]["brightness"]) == ("confirmed", 80)


async def test_mistakes_come_back_as_errors_that_the_assistant_can_act_on(house):
    with pytest.raises(ToolError, match="Did you mean 'find_entities'"):
        await house.call("find_entitys")
    with pytest.raises(ToolError, match="Did you mean 'limit'"):
        await house.call("find_entities", limits=3)
    with pytest.raises(ToolError, match="the limit is 1000"):
        await house.call("set_state", targets=["Porch Light"] * 1001, state={"on": True})
    assert house.controller.writes == []


@pytest.mark.parametrize("mode", MODES)
async def test_every_listed_resource_can_be_read(house, mode):
    topics = (await house.call("get_docs"))["topics"]
    async with house.assistant("guest", "read", {"mode": mode}) as guest:
        listed = [resource.uri for resource in (await guest.client.list_resources()).resources]
        pages = {uri: (await guest.client.read_resource(uri)).contents[0].text for uri in listed}

    assert topics
    assert listed == ["lintel://home", *(f"lintel://docs/{topic}" for topic in topics)]
    assert json.loads(pages["lintel://home"])["areas"] == {"Porch": 2, "Study": 1}
    for topic in topics:
        assert pages[f"lintel://docs/{topic}"] == (await house.call("get_docs", topic=topic))["text"]


async def test_a_page_comes_with_the_households_notes_marked_as_such(house):
    await house.manage("hub", "add_note", text="Dim the study slowly.", topic="larnitech/overview")
    page, notes = (await house.client.read_resource("lintel://docs/larnitech/overview")).contents
    assert page.mime_type == "text/markdown"
    assert "Dim the study" not in page.text
    assert json.loads(notes.text)["notes"][0]["text"] == "Dim the study slowly."


async def test_the_home_resource_shows_a_limited_token_only_its_part(house):
    async with house.assistant("lodger", "read", areas=["Study"]) as lodger:
        home = (await lodger.client.read_resource("lintel://home")).contents[0].text
    assert "Study" in home
    assert "Porch" not in home


@pytest.mark.parametrize("uri", ["lintel://attic", "lintel://docs/../../config.toml", "lintel://workspace/cottage"])
async def test_an_unknown_resource_is_an_error(house, uri):
    with pytest.raises(MCPError, match="There is no"):
        await house.client.read_resource(uri)


async def test_design_scene_carries_the_description_and_names_real_tools(house):
    prompt = await house.client.get_prompt("design_scene", {"description": "a {red} sunset", "targets": ""})
    text, tools = prompt.messages[0].content.text, {tool.name for tool in (await house.client.list_tools()).tools}

    assert "a {red} sunset" in text
    assert {word.strip("().,") for word in text.split() if "_" in word} <= tools
    with pytest.raises(MCPError, match="needs the argument description"):
        await house.client.get_prompt("design_scene")


async def test_a_reader_is_offered_only_prompts_that_it_can_follow(tmp_path):
    async with cottage(tmp_path) as house, house.assistant("guest", "read") as guest:
        prompts = (await guest.client.list_prompts()).prompts
        assert [prompt.name for prompt in prompts] == ["check_house", "explain_change"]
        explain = await guest.client.get_prompt("explain_change", {"target": "Porch Light"})
        assert "Porch Light" in explain.messages[0].content.text


async def test_a_qlc_workspace_is_a_resource_for_those_who_may_see_it(tmp_path):
    async with (
        QlcAdapter.simulate(tmp_path) as table,
        running_house(tmp_path, {"qlc": {"stage": dict(table)}}) as house,
        house.assistant("lodger", "read", controllers=["cottage"]) as lodger,
    ):
        uri = "lintel://workspace/stage"
        assert uri in [resource.uri for resource in (await house.client.list_resources()).resources]
        assert json.loads((await house.client.read_resource(uri)).contents[0].text)["fixtures"]

        assert uri not in [resource.uri for resource in (await lodger.client.list_resources()).resources]
        with pytest.raises(MCPError, match="There is no controller"):
            await lodger.client.read_resource(uri)


@pytest.mark.parametrize("name", ["id", "entity", "entity_id", "name", "targets"])
async def test_the_obvious_other_names_for_target_are_taken(home, name):
    assert (await home.call("get_entity", **{name: ["Kettle"] if name == "targets" else "Kettle"}))["name"] == "Kettle"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_preferences_reach_an_assistant_unasked_but_no_limited_one(home, mode):
    await home.manage("hub", "add_note", text="We like warm light.")

    async with home.assistant("new", options={"mode": mode}) as assistant:
        assert "We like warm light." in assistant.client.instructions
        assert (await assistant.call("get_overview"))["preferences"] == ["We like warm light."]
    async with home.assistant("cook", options={"mode": mode}, areas=["Kitchen"]) as cook:
        assert "warm" not in cook.client.instructions + str(await cook.call("get_overview"))
