import asyncio
import base64
import hashlib
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from playwright.async_api import async_playwright, expect

from bridge.mcp.oauth.provider import MAX_WAITING
from hub.access import Source
from tests.mcp.cottage import cottage, greeting, http_client
from tests.support.house import Assistant, ToolError, new_token
from tests.support.programs import free_port, need

PUBLIC, CALLBACK, VERIFIER = "https://house.example.org", "https://assistant.example/callback", "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


class Visitor:
    """An OAuth client and the owner's browser, as the hub sees them from behind a proxy. It follows no redirect."""

    def __init__(self, house, http):
        self.house, self.http, self.client_id = house, http, None

    async def register(self, **metadata):
        usual = {"client_name": "Chat Bot", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        reply = await self.http.post("/register", json=usual | metadata)
        self.client_id = reply.json().get("client_id")
        return reply

    async def ask(self, **more):
        query = {"client_id": self.client_id, "response_type": "code", "code_challenge": CHALLENGE, "state": "mine"}
        reply = await self.http.get("/authorize", params=query | more)
        return reply.headers.get("location", "").removeprefix(PUBLIC)

    async def decide(self, page, **form):
        usual = {"decision": "approve", "scope": "write", "token": self.house.token}
        return await self.http.post(page, data=usual | form)

    async def redeem(self, code, **more):
        return await self.post_token(grant_type="authorization_code", code=code, **{"code_verifier": VERIFIER} | more)

    async def refresh(self, secret):
        return await self.post_token(grant_type="refresh_token", refresh_token=secret)

    async def post_token(self, **form):
        return (await self.http.post("/token", data={"client_id": self.client_id} | form)).json()

    async def sign_in(self, scope="write"):
        await self.register()
        return await self.redeem(verdict(await self.decide(await self.ask(), scope=scope))["code"])

    async def status_with(self, secret, path="/mcp"):
        return (await self.http.post(path, json=greeting(), headers={"Authorization": f"Bearer {secret}"})).status_code


def verdict(reply):
    return dict(parse_qsl(urlsplit(reply.headers["location"]).query))


def grants(house):
    return {token["name"]: token["scope"] for token in house.hub.tokens.all() if token["name"] != "admin"}


@asynccontextmanager
async def visiting(folder):
    async with cottage(folder, public_url=PUBLIC) as house, http_client(house.url) as http:
        http.headers["Host"] = "house.example.org"
        yield Visitor(house, http)


@pytest.fixture
async def visitor(tmp_path):
    async with visiting(tmp_path) as visitor:
        yield visitor


async def test_the_sdks_client_signs_in_through_a_real_browser_and_gets_the_owners_choice(tmp_path):
    listen, name, chromium = f"127.0.0.1:{free_port()}", "<script>alert(1)</script> $place", need("chromium")
    async with cottage(tmp_path, listen=listen, public_url=f"http://{listen}") as house, async_playwright() as driver:
        page, complaints = await (await driver.chromium.launch(executable_path=chromium)).new_page(), []
        page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))

        async def approve(url):
            await page.goto(url)
            await expect(page.get_by_role("heading")).to_contain_text(name)
            await page.get_by_label("Write:").check()
            await page.get_by_label("An admin token").fill("lintel_wrong")
            await page.get_by_role("button", name="Approve").click()
            await expect(page.get_by_role("alert")).to_contain_text("not an admin token")
            await expect(page.get_by_label("Write:")).to_be_checked()
            await page.get_by_label("Read:").check()
            await page.get_by_label("An admin token").fill(house.token)
            await page.get_by_role("button", name="Approve").dblclick()

        async with Client(f"{house.url}/mcp", auth=BrowserAuth(name, open_url=approve)) as client:
            assistant = Assistant(client, None)
            assert await assistant.state("Porch Light") == {"on": False}
            with pytest.raises(ToolError, match="has read"):
                await assistant.set("Porch Light", on=True)
        assert list(grants(house).values()) == ["read"]
        assert complaints == []


async def test_oauth_follows_public_url_while_the_hub_runs(house):
    async with http_client(house.url) as http:
        for path in ("/register", "/authorize", "/approve", "/token", "/.well-known/oauth-authorization-server"):
            assert (await http.post(path)).status_code == 404

        await house.reconfigure({"hub": {"public_url": "House.Example.org/"}})
        challenge = (await http.post("/mcp")).headers["www-authenticate"]
        resource = (await http.get(challenge.split('"')[1].removeprefix(PUBLIC))).json()
        server = (await http.get("/.well-known/oauth-authorization-server")).json()

    assert (resource["resource"], resource["authorization_servers"]) == (f"{PUBLIC}/mcp", [PUBLIC])
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (PUBLIC, ["S256"])


async def test_only_an_admin_of_the_whole_house_can_approve(visitor):
    folder, granted = visitor.house.folder, await visitor.sign_in("admin")
    writer, lodger = await new_token(folder, "writer", "write"), await new_token(folder, "lodger", areas=["Study"])
    page = await visitor.ask(scope="admin")

    for token in ("", "lintel_wrong", writer, lodger, granted["access_token"]):
        assert (await visitor.decide(page, token=token)).status_code == 403
    assert (await visitor.decide(page, scope="root")).status_code == 400
    approved = verdict(await visitor.decide(page, token=f" {visitor.house.token}\n", scope="read"))
    assert (await visitor.decide(page)).status_code == 410

    assert (approved["state"], approved["iss"]) == ("mine", PUBLIC)
    assert (await visitor.redeem(approved["code"]))["scope"] == "read"
    assert grants(visitor.house).items() >= {"oauth-chat-bot": "admin", "oauth-chat-bot-2": "read"}.items()


async def test_a_denied_client_is_told_so_and_gets_nothing(visitor):
    await visitor.register()
    page = await visitor.ask()
    assert "frame-ancestors 'none'" in (await visitor.http.get(page)).headers["content-security-policy"]
    assert verdict(await visitor.decide(page, decision="deny")) == {
        "error": "access_denied",
        "state": "mine",
        "iss": PUBLIC,
    }
    assert (await visitor.decide(page)).status_code == 410
    assert grants(visitor.house) == {}


async def test_a_code_works_once_for_its_own_client_and_verifier(visitor):
    stranger = (await visitor.register()).json()["client_id"]
    await visitor.register()
    code = verdict(await visitor.decide(await visitor.ask()))["code"]

    assert (await visitor.redeem(code, code_verifier="w" * 50))["error"] == "invalid_grant"
    assert (await visitor.redeem(code, client_id=stranger))["error"] == "invalid_grant"
    assert await visitor.status_with((await visitor.redeem(code))["access_token"]) == 200
    assert (await visitor.redeem(code))["error"] == "invalid_grant"


async def test_codes_go_only_to_safe_registered_addresses_and_for_this_hub(visitor):
    for unsafe in ("http://assistant.example/", "javascript:alert(1)", f"{CALLBACK}#x", "https://a@assistant.example/"):
        assert (await visitor.register(redirect_uris=[unsafe])).json()["error"] == "invalid_redirect_uri"
    await visitor.register(redirect_uris=[CALLBACK, "http://127.0.0.1:5000/back", "editor://assistant/back"])

    for fitting in (CALLBACK, "http://127.0.0.1:6000/back", "editor://assistant/back"):
        assert (await visitor.ask(redirect_uri=fitting, resource=f"{PUBLIC}/mcp")).startswith("/approve?")
    for other in ("https://other.example/callback", "http://127.0.0.1:6000/elsewhere"):
        assert await visitor.ask(redirect_uri=other) == ""
    assert "error=invalid_target" in await visitor.ask(redirect_uri=CALLBACK, resource="https://other.example/mcp")


async def test_a_refresh_survives_a_restart_and_keeps_the_grant_but_not_its_secrets(tmp_path):
    async with visiting(tmp_path) as visitor:
        first, client_id = await visitor.sign_in(), visitor.client_id
        before = visitor.house.hub.tokens.authenticate(first["access_token"], Source.MCP)
    async with visiting(tmp_path) as visitor:
        visitor.client_id = client_id
        assert (await visitor.refresh(first["access_token"]))["error"] == "invalid_grant"
        second = await visitor.refresh(first["refresh_token"])

        assert visitor.house.hub.tokens.authenticate(second["access_token"], Source.MCP) == before
        assert await visitor.status_with(first["access_token"]) == 401
        assert await visitor.status_with(second["refresh_token"]) == 401
        assert await visitor.status_with(second["access_token"], "/api/tools/get_overview") == 401
        assert (await visitor.refresh(first["refresh_token"]))["error"] == "invalid_grant"


async def test_an_expired_access_secret_is_refused_while_the_grants_timers_go_on(visitor, monkeypatch):
    tokens, first = visitor.house.hub.tokens, await visitor.sign_in()
    caller = tokens.authenticate(first["access_token"], Source.MCP)
    with monkeypatch.context() as patch:
        patch.setattr("hub.tokens.ACCESS_LIFETIME", -1)
        expired = await visitor.refresh(first["refresh_token"])

    assert await visitor.status_with(expired["access_token"]) == 401
    assert tokens.renew(caller) == caller
    assert await visitor.status_with((await visitor.refresh(expired["refresh_token"]))["access_token"]) == 200


@pytest.mark.parametrize("by", ["owner", "access_token", "refresh_token"])
async def test_revoking_ends_both_secrets(visitor, by):
    granted = await visitor.sign_in()
    if by == "owner":
        await visitor.house.hub.tokens.revoke("oauth-chat-bot")
    else:
        await visitor.http.post("/revoke", data={"client_id": visitor.client_id, "token": granted[by]})

    assert await visitor.status_with(granted["access_token"]) == 401
    assert (await visitor.refresh(granted["refresh_token"]))["error"] == "invalid_grant"
    assert grants(visitor.house) == {}


async def test_strangers_can_make_the_hub_keep_only_a_little_and_nothing_on_disk(visitor):
    granted, approved = await visitor.sign_in(), visitor.client_id
    early = (await visitor.register()).json()["client_id"]
    early_page = await visitor.ask()
    for _ in range(MAX_WAITING):
        await visitor.register()
        await visitor.ask()

    assert "error=invalid_request" in await visitor.ask(code_challenge="x" * 9000)
    assert (await visitor.http.post("/register", json={"client_name": "x" * 9000})).status_code == 413
    assert await visitor.ask(client_id=early) == ""
    assert (await visitor.http.get(early_page)).status_code == 410
    assert visitor.house.hub.store.read("SELECT key FROM documents WHERE collection = 'oauth_clients'") == [(approved,)]
    visitor.client_id = approved
    assert "access_token" in await visitor.refresh(granted["refresh_token"])


async def test_an_approval_is_in_the_audit_log(visitor):
    await visitor.sign_in("read")

    [entry] = (await visitor.house.call("get_audit_log", tool="approve_client"))["entries"]
    assert (entry["by"], entry["outcome"]) == ("token:admin", "done")
    assert entry["arguments"] == {"client": "Chat Bot", "sent_to": "assistant.example", "scope": "read"}


async def test_a_form_that_is_sent_twice_keeps_its_one_grant(visitor):
    await visitor.register()
    page = await visitor.ask()
    first, second = map(verdict, await asyncio.gather(visitor.decide(page), visitor.decide(page)))
    stranger = await visitor.decide(page, token="lintel_wrong")

    assert first == second
    assert stranger.status_code == 410
    assert (await visitor.redeem(second["code"]))["scope"] == "write"
    assert len((await visitor.house.call("get_audit_log", tool="approve_client"))["entries"]) == 1
