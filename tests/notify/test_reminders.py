import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bridge.notify.scheduled_messages import due_time
from hub.errors import Refused
from tests.support.house import ToolError
from tests.support.programs import eventually

EVE_OF_SUMMER_TIME = datetime(2027, 3, 27, 20, 0, tzinfo=ZoneInfo("Europe/Berlin"))


async def reminders(assistant):
    return (await assistant.query("hub", "list_reminders"))["reminders"]


@pytest.mark.parametrize(
    ("at", "due"),
    [
        ("21:30", "2027-03-27T21:30+01:00"),
        ("7:30", "2027-03-28T07:30+02:00"),
        ("Tomorrow 21:30", "2027-03-28T21:30+02:00"),
        ("+20m", "2027-03-27T20:20+01:00"),
        ("2027-04-01T08:00", "2027-04-01T08:00+02:00"),
    ],
)
def test_a_time_means_the_next_one_on_the_houses_clock(at, due):
    assert due_time(EVE_OF_SUMMER_TIME, None, at) == datetime.fromisoformat(due).timestamp()


@pytest.mark.parametrize("at", ["20m", "18", "today 07:00", "2020-01-01T00:00", "25:00", "soon", "now"])
def test_a_time_that_is_past_or_unclear_is_refused(at):
    with pytest.raises(Refused, match="not a time to come"):
        due_time(EVE_OF_SUMMER_TIME, None, at)


async def test_a_reminder_survives_a_kill_is_sent_once_and_leaves_nothing(home):
    async with home.spawned() as house:
        reply = await house.call("send_message", message="Bins", title="Reminder", channels="phone", delay="2s")
        assert reply["outcome"] == "scheduled"
        await house.kill()
    assert home.phone.titles == []
    async with home.running() as house:
        await eventually(lambda: home.phone.titles)
        assert await home.told(house) == ["Reminder"]
        assert await reminders(house) == []
    async with home.running() as house:
        assert await home.told(house) == ["Reminder"]
        assert not house.hub.store.read("SELECT * FROM documents WHERE body LIKE '%Bins%'")


async def test_only_its_sender_and_the_owner_see_and_cancel_a_reminder(home):
    async with home.running() as house, house.assistant("ann") as ann, house.assistant("bob") as bob:
        key = (await ann.call("send_message", message="Cake", at="+1h"))["reminder"]

        assert await reminders(bob) == []
        with pytest.raises(ToolError, match="no reminder"):
            await bob.manage("hub", "cancel_reminder", reminder=key)
        assert [each["message"] for each in await reminders(house)] == ["Cake"]
        await ann.manage("hub", "cancel_reminder", reminder=key)
        assert await reminders(house) == []


async def test_queued_messages_survive_a_kill(home):
    await home.mail.stop()
    async with home.spawned() as house:
        sending = (house.call("send_message", message="x", title=f"No. {n}", channels="mail") for n in range(8))
        assert {reply["outcome"] for reply in await asyncio.gather(*sending)} == {"queued"}
        await house.kill()
    await home.mail.start()
    async with home.running():
        await eventually(lambda: {f"No. {n}" for n in range(8)} == set(home.mail.subjects))


async def test_queued_mail_waits_for_a_channel_that_left_the_config_for_a_moment(home):
    await home.mail.stop()
    async with home.running() as house:
        await house.call("send_message", message="x", title="Kept", channels="mail")
        await house.reconfigure(home.tables(notify={}))
        await home.mail.start()
        await house.reconfigure(home.tables())
        await eventually(lambda: "Kept" in home.mail.subjects)


async def test_an_emergency_rings_for_as_long_as_it_should_within_pushovers_fifty_rings(home):
    rule = {"name": "Leak", "when": "leak", "notify": ["phone"]}
    async with home.running(rule, phone={"priority": 2, "retry": "30s", "expire": "3h"}):
        home.sim.push("1:1", {"state": "leakage"})
        [sent] = await eventually(lambda: home.phone.messages)
    assert (sent["retry"], sent["expire"]) == ("216", "10800")
