import asyncio
import json
import sys
from pathlib import Path

import httpx2
import pytest

from bridge.notify import webhooks
from bridge.notify.webhook_policy import WebhookSettings, check_addresses, check_url
from hub.errors import Refused
from tests.rules.home import DRY, LEAK, SINK, WET
from tests.support.house import ToolError
from tests.support.mail import self_signed
from tests.support.programs import eventually, free_port
from tests.support.pushover import Receiver

LOCAL = {"enabled": True, "allow_http": ["127.0.0.0/8"], "allow": ["127.0.0.0/8", "::1"]}
EXAMPLE = Path(__file__).parents[2] / "examples" / "webhook_receiver.py"
PUBLIC, HOST = "93.184.216.34", "https://hooks.example.org/in"


def passes(url, addresses, **lists):
    """Only the pure policy: nothing is looked up or connected to."""
    settings = WebhookSettings(enabled=True, **lists)
    try:
        check_addresses(check_url(url, settings), addresses, settings)
    except Refused:
        return False
    return True


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_an_allowed_name_may_not_lead_into_the_house(address):
    assert not passes(HOST, [PUBLIC, address], allow=["hooks.example.org", "0.0.0.0/0", "::/0", "169.0.0.0/8"])


@pytest.mark.parametrize(
    ("url", "address", "lists", "allowed"),
    [
        (HOST, PUBLIC, {}, False),
        (HOST, PUBLIC, {"allow": "Hooks.Example.org."}, True),
        (HOST, PUBLIC, {"allow": "*.example.org"}, True),
        (HOST, PUBLIC, {"allow": "192.168.1.0/24"}, False),
        (HOST, "192.168.1.7", {"allow": "192.168.1.0/24"}, True),
        (HOST, "192.168.2.7", {"allow": ["hooks.example.org", "192.168.1.0/24"]}, False),
        ("https://notexample.org", PUBLIC, {"allow": "*.example.org"}, False),
        ("http://hooks.example.org", PUBLIC, {"allow": "hooks.example.org"}, False),
        ("http://nas.local:8080", "192.168.1.7", {"allow_http": "192.168.1.7"}, True),
        ("https://other.example@hooks.example.org", PUBLIC, {"allow": "hooks.example.org"}, False),
        ("https://other.example\\.example.org", PUBLIC, {"allow": "*.example.org"}, False),
        ("ftp://hooks.example.org", PUBLIC, {"allow": "hooks.example.org", "allow_http": "hooks.example.org"}, False),
    ],
)
def test_only_what_is_listed_passes(url, address, lists, allowed):
    assert passes(url, [address], **lists) is allowed


async def test_webhooks_are_off_by_default_and_for_an_admin(home):
    async with Receiver() as receiver, home.running() as house, house.assistant("guest") as guest:
        for caller, cause in ((house, "Webhooks are off"), (guest, "admin scope")):
            with pytest.raises(ToolError, match=cause):
                await caller.manage("hub", "create_webhook", name="relay", url=receiver.url)


async def test_the_example_receiver_takes_a_signed_alert_and_nothing_else(home):
    url = f"http://127.0.0.1:{(port := free_port())}/in"
    async with home.running(LEAK | {"notify": "relay"}, webhooks=LOCAL) as house:
        key = (await house.manage("hub", "create_webhook", name="relay", url=url))["signing_key"]
        options = {"env": {"LINTEL_SIGNING_KEY": key}, "stdout": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(sys.executable, EXAMPLE, "127.0.0.1", str(port), **options)
        try:
            await home.push(house, SINK, WET)
            assert await process.stdout.readline() == b"alert: Leak: Water at Sink Sensor in Kitchen\n"
            async with httpx2.AsyncClient(trust_env=False) as http:
                assert (await http.post(url, json={})).status_code == 401
            await home.told(house)
        finally:
            process.kill()
            await process.wait()
        listed = await house.query("hub", "list_webhooks")
        assert listed["webhooks"][0]["ok"]
        assert key not in json.dumps([listed, await house.call("get_audit_log")])
        await house.manage("hub", "delete_webhook", name="relay")
        assert (await house.query("hub", "list_webhooks"))["webhooks"] == []


async def test_a_redirect_is_not_followed_and_the_policy_is_checked_again_at_each_send(home):
    async with Receiver() as receiver, home.running(webhooks=LOCAL) as house:
        await house.manage("hub", "create_webhook", name="relay", url=receiver.url)
        receiver.statuses = [307]
        assert (await house.call("send_message", message="One", channels="relay"))["outcome"] == "failed"
        await house.reconfigure(home.tables(webhooks={"enabled": True, "allow_http": "192.168.1.0/24"}))
        [result] = (await house.call("send_message", message="Two", channels="relay"))["results"]
        assert "not a public address" in result["reason"]
        assert len(receiver.requests) == 1


async def test_https_goes_to_the_checked_address_under_the_hosts_own_name(home, monkeypatch):
    async with Receiver(self_signed(home.folder)) as receiver, home.running(webhooks=LOCAL) as house:
        monkeypatch.setenv("SSL_CERT_FILE", str(home.folder / "localhost.pem"))
        monkeypatch.setattr(webhooks, "_trust", webhooks._trust.__wrapped__)
        await house.manage("hub", "create_webhook", name="relay", url=f"https://localhost:{receiver.port}/in?a=1")
        await house.call("send_message", message="One", channels="relay")
        [request] = await eventually(lambda: receiver.requests)
        assert (request.path, request.headers["Host"]) == ("/in?a=1", f"localhost:{receiver.port}")


async def test_the_path_of_a_webhook_is_in_no_record(home):
    async with Receiver() as receiver, home.spawned(webhooks=LOCAL) as house:
        url = f"{receiver.url}/s3cret-path"
        await house.manage("hub", "create_webhook", name="relay", url=url)
        for name in ("relay", "two words"):
            with pytest.raises(ToolError):
                await house.manage("hub", "create_webhook", name=name, url=url)
        assert (await house.call("send_message", message="One", channels="relay"))["outcome"] == "sent"
        records = json.dumps([await house.call("get_audit_log"), await house.query("hub", "list_webhooks")])
    assert "create_webhook" in records
    assert "s3cret" not in records + (home.folder / "log").read_text()


async def test_a_webhook_that_is_made_anew_hears_of_the_open_alert(home):
    async with Receiver() as receiver, home.running(LEAK | {"notify": "relay"}, webhooks=LOCAL) as house:
        await house.manage("hub", "create_webhook", name="relay", url=f"{receiver.url}/typo")
        receiver.statuses = [404]
        await home.push(house, SINK, WET)
        await eventually(lambda: receiver.requests)
        await house.manage("hub", "delete_webhook", name="relay")
        await house.manage("hub", "create_webhook", name="relay", url=f"{receiver.url}/in")
        await home.told(house)
    assert [each.path for each in receiver.requests] == ["/typo", "/in"]


@pytest.mark.parametrize("statuses", [[404], [404, 404]])
async def test_an_alert_that_was_turned_down_never_comes_after_its_all_clear(home, statuses):
    async with Receiver() as receiver, home.running(LEAK | {"notify": "relay"}, webhooks=LOCAL) as house:
        await house.manage("hub", "create_webhook", name="relay", url=receiver.url)
        receiver.statuses = list(statuses)
        await home.push(house, SINK, WET)
        await eventually(lambda: house.hub.problems.standing())
        await home.push(house, SINK, DRY)
        await home.told(house)
    assert [json.loads(each.body)["occasion"] for each in receiver.requests] == ["alert", "alert", "all_clear"]
