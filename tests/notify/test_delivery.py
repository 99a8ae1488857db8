import asyncio
import logging
import socket
import time
from datetime import datetime

import pytest

from bridge.config.loading import load_config
from bridge.notify.channels import open_channels, send_tests
from hub.errors import SetupError
from tests.rules.home import BATH, DRY, LEAK, SINK, WET, alerts
from tests.support.house import ToolError, write_config
from tests.support.mail import MailServer
from tests.support.programs import eventually
from tests.support.pushover import Receiver

PASSWORD = "a#b%c@d/e&f"


async def health(house, name):
    return next(each for each in (await house.query("hub", "delivery_health"))["channels"] if each["name"] == name)


def failure(house, name):
    async def error():
        return (await health(house, name)).get("error")

    return eventually(error)


def tried(folder, **channels):
    return send_tests(open_channels(load_config(write_config(folder, {"notify": channels})).alerting.channels))


@pytest.mark.parametrize(("security", "password"), [("starttls", PASSWORD), ("ssl", PASSWORD), ("none", "50%41off")])
async def test_an_awkward_password_logs_in_and_is_in_no_log(tmp_path, caplog, security, password):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.ERROR, "mail.log")
    caplog.handler.setLevel(logging.DEBUG)
    async with MailServer(security, ("me@example.org", password), tmp_path) as mail:
        good = mail.table(verify=False, to=["a@example.org", "Bea <b@example.org>"])
        errors = await tried(tmp_path, good=good, wrong=good | {"password": password + "!"})
    assert errors["good"] is None
    assert "535" in errors["wrong"]
    assert [each.to for each in mail.mails] == [["a@example.org"], ["b@example.org"]]
    assert password not in caplog.text + errors["wrong"]


async def test_a_mail_server_with_a_certificate_that_nobody_vouches_for_gets_no_password(tmp_path):
    async with MailServer("starttls", ("house", PASSWORD), tmp_path) as mail:
        assert "CERTIFICATE_VERIFY_FAILED" in (await tried(tmp_path, mail=mail.table()))["mail"]


async def test_any_apprise_address_is_a_channel(tmp_path):
    async with Receiver() as receiver:
        assert await tried(tmp_path, other={"url": f"json://127.0.0.1:{receiver.port}/in"}) == {"other": None}
    assert b"Lintel test" in receiver.requests[0].body


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"type": "pushovr"}, "Did you mean 'pushover'"),
        ({"url": "nothing://known"}, "apprise cannot use"),
        ({"type": "pushover", "user_key": "u", "token": "t", "retry": 5}, "retry: .*30"),
        ({"type": "email", "host": "smtp.example.org:587", "from": "a@example.org", "to": "b@example.org"}, "`port`"),
        ({"type": "email", "host": "localhost", "from": "a@example.org", "to": "b@x.org, c@x.org"}, "in a list"),
    ],
)
def test_a_channel_with_a_slip_is_refused_with_the_fix(tmp_path, table, cause):
    with pytest.raises(SetupError, match=cause):
        load_config(write_config(tmp_path, {"notify": {"one": table}}))


async def test_a_devices_name_stays_text(home):
    name = "<b>Sink</b> {area}\nBcc: x@example.org Żółć"
    rule = LEAK | {"notify": ["phone", "mail"], "title": "{name}", "message": "{name} {{is}} {state.leak}"}
    async with home.running(rule, entities={"villa.1-1": {"name": name}}) as house:
        await home.push(house, SINK, WET)
        text = name.replace("\n", " ")
        assert await home.told(house) == home.mail.subjects == [text]
    [mail], [message] = home.mail.mails, home.phone.messages
    assert mail.body == message["message"] == text + " {is} true"
    assert (mail.message.get_content_type(), mail.message["Bcc"], message.get("html")) == ("text/plain", None, None)


async def test_an_emergency_rings_until_its_own_alert_recovers(home):
    phone = {
        "priority": 2,
        "retry": "45s",
        "expire": "30m",
        "sound": "siren",
        "device": ["ann", "bob"],
        "title": "Villa",
    }
    async with home.running(LEAK, phone=phone) as house:
        for sensor in (SINK, BATH):
            await home.push(house, sensor, WET)
            await home.told(house)
        await home.push(house, SINK, DRY)
        assert await home.told(house) == ["Villa: Leak", "Villa: Leak", "Villa: All clear: Leak"]
    first, second, all_clear = home.phone.messages
    assert (
        first.items()
        >= {"priority": "2", "retry": "45", "expire": "1800", "sound": "siren", "device": "ann,bob"}.items()
    )
    assert home.phone.ringing == {second["tags"]}
    assert (all_clear["priority"], all_clear.get("sound")) == ("0", None)


async def test_pushover_gets_no_more_than_it_takes_and_the_phones_own_sound(home):
    async with home.running() as house:
        reply = await house.call("send_message", message="ä" * 5000, title="t" * 250, channels="phone")
    assert reply["results"] == [{"channel": "phone", "outcome": "sent"}]
    assert len(home.phone.messages[0]["message"]) == 1024
    assert home.phone.messages[0].keys().isdisjoint({"sound", "device"})


async def test_what_pushover_turns_down_is_not_repeated_and_shows(home):
    async with home.running(phone={"token": "not-the-token"}) as house:
        [result] = (await house.call("send_message", message="Hello", channels="phone"))["results"]
        assert result["outcome"] == "failed"
        assert "application token is invalid" in result["reason"]
        assert (await health(house, "phone"))["waiting"] == 0
        assert "notify:phone" in (await house.call("get_overview"))["problems"]["hub"]


async def test_pushover_is_tried_again_no_sooner_than_it_asks(home):
    home.phone.statuses = [500]
    async with home.running() as house:
        assert (await house.call("send_message", message="Hello", channels="phone"))["outcome"] == "queued"
        next_try = datetime.fromisoformat((await health(house, "phone"))["next_try"])
        assert next_try.timestamp() >= int(home.phone.requests[0].at + 5)


async def test_mail_waits_for_its_server_and_arrives_once(home):
    await home.mail.stop()
    async with home.running(LEAK | {"notify": ["mail"]}) as house:
        await home.push(house, SINK, WET)
        assert "refused" in await failure(house, "mail")
        await home.mail.start()
        await home.told(house)
        assert home.mail.subjects == ["Leak"]
        assert (await health(house, "mail"))["ok"]


async def test_a_server_that_hangs_holds_up_no_other_channel(home):
    many = [f"person{number}@example.org" for number in range(12)]
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mail = {"port": mute.getsockname()[1], "to": many}
        async with home.running(LEAK | {"notify": ["mail", "phone"]}, mail=mail) as house:
            await home.push(house, SINK, WET)
            await eventually(lambda: home.phone.messages, within=10)
            assert (await health(house, "mail"))["waiting"] == len(many)
            assert len(await alerts(house)) == 1
            mute.close()


async def test_a_mailbox_that_is_gone_neither_blocks_nor_repeats_the_others(home):
    home.mail.unknown = {"gone@example.org"}
    async with home.running(mail={"to": ["gone@example.org", "me@example.org"]}) as house:
        reply = await house.call("send_message", message="Hello", channels="mail")
        assert [each["outcome"] for each in reply["results"]] == ["failed", "sent"]
        await home.told(house)
        assert len(home.mail.mails) == 1


async def test_mail_to_a_stranger_needs_admin(home):
    async with home.running() as house, house.assistant("guest") as guest:
        assert (await guest.call("send_message", message="Dinner"))["outcome"] == "sent"
        with pytest.raises(ToolError, match="needs the admin scope"):
            await guest.call("send_message", message="Hello", to="plumber@example.org")
        await house.call("send_message", message="Hello", to="plumber@example.org")
        assert [each.to for each in home.mail.mails] == [["me@example.org"], ["plumber@example.org"]]
        assert len(home.phone.messages) == 1


async def test_alerts_that_follow_each_other_closely_are_folded(home):
    async with home.running(LEAK, alerts={"fold": 600}) as house:
        await home.push(house, SINK, WET)
        await home.told(house)
        await home.push(house, BATH, WET)
        await home.push(house, SINK, DRY)
        await asyncio.sleep(0.1)
        await house.reconfigure(home.tables(LEAK))
        assert await home.told(house) == ["Leak", "Leak (2)"]
    lines = ["Water at Bath Sensor in Bathroom", "All clear: Sink Sensor (Kitchen) is dry."]
    assert home.phone.messages[1]["message"].splitlines() == lines


async def test_each_channel_can_be_tried(home):
    await home.mail.stop()
    async with home.running() as house:
        reply = await house.manage("hub", "test_channels")
    assert {each["name"]: each["ok"] for each in reply["channels"]} == {"phone": True, "mail": False}


@pytest.mark.parametrize("restart", [False, True])
async def test_a_leak_is_reported_once_a_wrong_key_and_a_wrong_address_are_corrected(home, restart):
    home.mail.unknown = {"typo@example.org"}
    rule = LEAK | {"notify": ["phone", "mail"]}
    right = {"mail": {"to": ["you@example.org", "me@example.org"]}}
    async with home.running(
        rule, phone={"token": "wrong"}, mail={"to": ["you@example.org", "typo@example.org"]}
    ) as house:
        await home.push(house, SINK, WET)
        assert "token is invalid" in await failure(house, "phone")
        assert "550" in await failure(house, "mail")
        assert "next_try" not in await health(house, "phone")
        if not restart:
            await house.reconfigure(home.tables(rule, **right))
            await home.told(house)
            assert "hub" not in (await house.call("get_overview"))["problems"]
    async with home.running(rule, **right) as house:
        assert await home.told(house) == ["Leak"]
    assert len(home.phone.requests) == 2
    assert [each.to for each in home.mail.mails] == [["you@example.org"], ["me@example.org"]]


async def test_an_open_alert_waits_however_long_and_follows_a_test_that_works(home):
    home.mail.unknown = {"me@example.org"}
    async with home.running(LEAK | {"notify": "mail"}) as house:
        await home.push(house, SINK, WET)
        await failure(house, "mail")
        house.hub.registry.clock = lambda: time.time() + 7 * 86400
        home.mail.unknown = set()
        await house.manage("hub", "test_channels", channels="mail")
        await home.told(house)
        assert home.mail.subjects == ["Lintel test", "Leak"]


async def test_a_strangers_wrong_address_leaves_the_channel_healthy(home):
    home.mail.unknown = {"typo@example.org"}
    async with home.running() as house:
        assert (await house.call("send_message", message="Hello", to="typo@example.org"))["outcome"] == "failed"
        assert (await health(house, "mail"))["ok"]
