import pytest

from bridge.notify.messages import QueuedMessage
from hub.notifications import Notice, Occasion
from hub.problems import Problem
from tests.support.house import ToolError

TOLD = "Lintel has a problem"


async def problems(assistant):
    return {each["problem"]: each["text"] for each in (await assistant.query("hub", "list_problems"))["problems"]}


async def test_a_problem_is_shown_until_dismissed_and_told_once_across_restarts(home):
    async with home.running() as house:
        for text in ("The valve did not shut.", "The valve still did not shut."):
            house.hub.problems.report("owed", text, lasting=True)
            assert await home.told(house) == [TOLD]
    async with home.running() as house:
        assert (await house.call("get_overview"))["problems"]["hub"] == {"owed": "The valve still did not shut."}
        await house.manage("hub", "dismiss_problem", problem="owed")
        assert await problems(house) == {}
        assert (await home.told(house), home.mail.subjects) == ([TOLD], [TOLD])


async def test_a_problem_that_is_found_again_at_each_start_is_not_told_again(home):
    for _ in range(2):
        async with home.running() as house:
            assert await problems(house) == {}
            house.hub.problems.report("rule:Leak", "It has lost its sensor.")
            assert await home.told(house) == [TOLD]


async def test_one_that_passes_is_not_told_and_the_config_chooses_the_channels(home):
    async with home.running(alerts={"problems": ["phone"]}) as house:
        house.hub.problems.update("mqtt", "The broker is away.")
        house.hub.problems.update("mqtt", None)
        house.hub.problems.report("owed", "The pump is still off.")
        await home.told(house)
    assert ([each["message"] for each in home.phone.messages], home.mail.subjects) == (["The pump is still off."], [])


async def test_a_limited_token_sees_only_the_problems_of_its_rooms_and_a_write_token_dismisses_none(home):
    async with home.running() as house, house.assistant("cook", areas=["Kitchen"]) as cook:
        for key, entities in {"kitchen": ["villa.1-5"], "porch": ["villa.1-6"], "house": []}.items():
            house.hub.problems.report(key, "Wrong.", entities=entities)

        assert list(await problems(cook)) == ["kitchen"]
        with pytest.raises(ToolError, match="admin"):
            await cook.manage("hub", "dismiss_problem", problem="kitchen")


async def test_a_problem_that_comes_back_long_after_a_restart_is_shown_and_told_again(home, monkeypatch):
    monkeypatch.setattr("hub.problems.FOUND_AGAIN_WITHIN", 0)
    for times in (1, 2):
        async with home.running() as house:
            house.hub.problems.report("disk", "It is full.")
            assert await home.told(house) == [TOLD] * times
            await house.manage("hub", "dismiss_problem", problem="disk")


async def test_one_that_becomes_urgent_is_told_again_and_outlasts_a_flood_of_others(home, monkeypatch):
    monkeypatch.setattr("hub.problems.MAX_PROBLEMS", 2)
    async with home.running() as house:
        for times, urgent in enumerate((False, True), 1):
            house.hub.problems.report("door", f"It is unlocked ({times}).", urgent=urgent)
            assert await home.told(house) == [TOLD] * times
        for number in range(3):
            house.hub.problems.update(f"other {number}", "Wrong.")
        assert set(await problems(house)) == {"door", "other 2"}


async def test_a_problem_that_has_stood_for_days_is_still_told(home):
    async with home.running() as house:
        house.hub.store.documents("problems", Problem)["old"] = Problem(id="old", text="Wrong.", since=1, lasting=True)
    async with home.running() as house:
        assert await home.told(house) == [TOLD]


async def test_a_queued_message_with_a_damaged_id_does_not_stop_the_start(home):
    notice = Notice(occasion=Occasion.MESSAGE, title="Hello", body="", at=1)
    async with home.running() as house:
        house.hub.store.documents("outbox", QueuedMessage)["1z"] = QueuedMessage(id="1f", channel="mail", notice=notice)
    async with home.running() as house:
        assert list(await problems(house)) == ["store:outbox/1z"]
