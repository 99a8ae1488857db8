import asyncio

import pytest
from mcp import MCPError
from mcp_types import ElicitationCapability, ElicitResult, ErrorData

from adapters.larnitech.simulator.sample_homes import record
from tests.mcp.cottage import DEVICES, LOCK, MODES, TRANSPORTS, UNLOCK, YES, Person, cottage
from tests.support.house import ToolError, connect, new_token
from tests.support.programs import eventually

NOES = [
    ElicitResult(action="decline"),
    ElicitResult(action="cancel"),
    ElicitResult(action="accept", content={"confirm": False}),
    ElicitResult(action="accept", content={"confirm": "false"}),
]


async def waiting(house):
    return (await house.query("hub", "list_confirmations"))["confirmations"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_the_person_is_asked_and_only_a_yes_unlocks(house, transport, mode):
    person = Person(*NOES, YES)
    async with TRANSPORTS[transport](house.url, house.token, mode=mode, elicitation_callback=person) as assistant:
        assert assistant.client.protocol_version.startswith("2026" if mode == "auto" else "2025")
        for _ in NOES:
            reply = await assistant.call("set_state", **UNLOCK)
            assert reply["declined"]
            assert "confirm_token" not in reply
            assert (house.controller.writes, await waiting(house)) == ([], [])

        [result] = (await assistant.call("set_state", **UNLOCK))["results"]
        assert (await assistant.set("Porch Light", on=True))["outcome"] == "confirmed"

    assert (result["outcome"], result["state"]["locked"]) == ("confirmed", False)
    assert [addr for addr, _ in house.controller.writes] == [LOCK, "101:1"]
    assert len(person.questions) == len(NOES) + 1
    assert '- Front Door (Porch): to {"locked":false}' in person.questions[0]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("links_only", [False, True])
async def test_a_client_that_cannot_show_a_form_gets_a_token(house, mode, links_only):
    links = {"elicitation_callback": Person(), "elicitation_capabilities": ElicitationCapability(url={})}
    async with connect(house.url, house.token, mode=mode, **links if links_only else {}) as assistant:
        token = (await assistant.call("set_state", **UNLOCK))["confirm_token"]
        assert house.controller.writes == []
        assert (await assistant.call("confirm", token=token))["results"][0]["outcome"] == "confirmed"


async def test_a_client_that_fails_to_ask_has_declined(house):
    person = Person(ErrorData(code=-32603, message="no window"))
    async with connect(house.url, house.token, mode="legacy", elicitation_callback=person) as assistant:
        assert (await assistant.call("set_state", **UNLOCK))["declined"]
    assert house.controller.writes == []


async def test_silence_unlocks_nothing(tmp_path):
    person = Person(asyncio.Event().wait)
    async with (
        cottage(tmp_path, confirm_within=1) as house,
        connect(house.url, house.token, mode="legacy", elicitation_callback=person) as assistant,
    ):
        text = (await assistant.client.call_tool("set_state", UNLOCK)).content[0].text
        assert "declined" in text or "expired" in text
        assert house.controller.writes == []


async def test_a_call_that_is_cancelled_leaves_nothing_to_confirm(house):
    person = Person(asyncio.Event().wait)
    async with connect(house.url, house.token, mode="legacy", elicitation_callback=person) as assistant:
        call = asyncio.create_task(assistant.call("set_state", **UNLOCK))
        await eventually(lambda: person.questions)
        assert await waiting(house)
        call.cancel()

        async def withdrawn():
            return not await waiting(house)

        await eventually(withdrawn)
    assert house.controller.writes == []


async def test_a_yes_after_the_token_was_revoked_unlocks_nothing(house):
    async def revoke_and_agree():
        await house.hub.tokens.revoke("former")
        return YES

    token = await new_token(house.folder, "former")
    async with connect(house.url, token, elicitation_callback=Person(revoke_and_agree)) as assistant:
        with pytest.raises(MCPError, match="valid token"):
            await assistant.call("set_state", **UNLOCK)
    assert house.controller.writes == []


async def test_an_answer_counts_once_and_only_from_the_token_that_was_asked(house):
    async def answer(assistant, state):
        reply = {"input_responses": {"confirm": YES}, "request_state": state}
        return await assistant.client.session.call_tool("set_state", UNLOCK, **reply)

    options = {"elicitation_callback": Person()}
    async with house.assistant("one", "admin", options) as one, house.assistant("two", "admin", options) as two:
        asked = await one.client.session.call_tool("set_state", UNLOCK, allow_input_required=True)
        errors = [(await answer(each, asked.request_state)).is_error for each in (two, one, one)]
    assert errors == [True, False, True]
    assert len(house.controller.writes) == 1


async def test_a_writer_is_refused_a_guarded_move_without_being_asked(house):
    async with house.assistant("helper", "write", {"elicitation_callback": (person := Person(YES))}) as writer:
        with pytest.raises(ToolError, match="needs the admin scope"):
            await writer.call("set_state", **UNLOCK)
    assert (person.questions, house.controller.writes) == ([], [])


async def test_the_guarded_step_of_a_long_batch_is_shown_first(tmp_path):
    lamps = [record(f"102:{n}", "lamp", f"Bulb {n}", "Yard\n- Shed", {"state": "off"}) for n in range(1, 31)]
    steps = [{"targets": [f"cottage.102-{n}" for n in range(1, 31)], "state": {"on": True}}, UNLOCK]
    async with (
        cottage(tmp_path, lamps + DEVICES) as house,
        connect(house.url, house.token, elicitation_callback=(person := Person(NOES[0]))) as assistant,
    ):
        await assistant.call("run_batch", steps=steps)

    lines = person.questions[0].partition("It would do this:\n")[2].splitlines()
    assert lines[0].startswith("- Front Door")
    assert (len(lines), lines[-1]) == (16, "- and 16 more")
