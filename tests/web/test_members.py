"""Sign-in links for a family member's phone."""

import time

import segno
from playwright.async_api import expect

from bridge.web.family_members import LINK_LIFETIME
from tests.support.house import new_token, running_house
from tests.support.villa import BED_CEILING, CEILING, tables
from tests.web.browser import button, row, signed_in, tile, turn_to

ANNA = {"name": "Anna", "scope": "write", "address": "http://192.168.1.20:8750/"}
DARK_MODULES = """(code) => {
  const size = code.viewBox.baseVal.width;
  const at = (x, y) => Number(code.firstChild.isPointInFill(new DOMPoint(x + 0.5, y + 0.5)));
  return Array.from({ length: size }, (_, y) => Array.from({ length: size }, (_, x) => at(x, y)));
}"""


async def link_secret(http, path="/web/members", **asked):
    return (await http.post(path, json=asked)).raise_for_status().json()["link"].partition("#token=")[2]


async def admits(house, secret):
    async with signed_in(house) as http:
        return (await http.post("/web/session", headers={"Authorization": f"Bearer {secret}"})).is_success


async def test_the_owner_lets_a_phone_in_by_a_qr_code_and_revokes_it(page, home, visit):
    await turn_to(page, "Health")
    await page.get_by_role("link", name="Add a phone").tap()
    await expect(page.get_by_text("listens only to its own computer")).to_be_visible()
    await page.get_by_label("Whose phone").fill("Anna B")
    await page.get_by_text("Only some rooms").tap()
    await page.get_by_label("Bedroom").check()
    await page.get_by_label("Address of the hub").fill(home.url)
    await button(page, "Make the link").dblclick()
    link = await page.get_by_label("Or send the link").input_value()
    drawn = await page.get_by_role("img", name="QR code").evaluate(DARK_MODULES)
    assert drawn == [list(line) for line in segno.make_qr(link, error="m").matrix_iter()]

    phone = await visit(home, link.removeprefix(f"{home.url}/#token="))
    await expect(tile(phone, BED_CEILING).get_by_role("switch")).to_be_visible()
    await expect(tile(phone, CEILING)).to_have_count(0)
    await expect(page.get_by_text("This link is used")).to_be_visible()
    await page.get_by_role("link", name="Done").tap()
    await expect(row(page, "Anna B")).to_contain_text("Signed in on 1 browser")
    await button(page, "Revoke Anna B").tap()
    await button(page, "Revoke").tap()
    await expect(phone.get_by_text("its access was revoked")).to_be_visible()


async def test_a_link_works_once_for_the_page_alone_and_is_kept_nowhere(home):
    async with signed_in(home) as http:
        secret = await link_secret(http, **ANNA)
        as_a_token = {"Authorization": f"Bearer {secret}"}
        elsewhere = [await http.post(path, headers=as_a_token) for path in ("/mcp", "/api/tools/get_overview")]
        without_session = await http.post("/web/members", json=ANNA, headers={"Cookie": "", **as_a_token})

    assert [each.status_code for each in (*elsewhere, without_session)] == [401] * 3
    assert [await admits(home, secret) for _ in range(2)] == [True, False]
    entries = (await home.call("get_audit_log"))["entries"]
    assert [each["tool"] for each in entries] == ["use_sign_in_link", "add_sign_in_link", "add_member"]
    assert not any(secret.encode() in file.read_bytes() for file in (home.folder / "data").glob("*.*"))


async def test_a_link_ends_with_its_time_its_successor_its_member_and_its_maker(home, monkeypatch):
    async with signed_in(home, await new_token(home.folder, "maker")) as http:
        again = {"path": "/web/members/Anna", "address": ANNA["address"]}
        replaced = await link_secret(http, **ANNA)
        with monkeypatch.context() as patch:
            patch.setattr("bridge.web.family_members.LINK_LIFETIME", -LINK_LIFETIME)
            expired = await link_secret(http, **again)
        assert not await admits(home, expired)
        revoked = await link_secret(http, **ANNA | {"name": "Ben"})
        await http.delete("/web/members/Ben")
        orphaned = await link_secret(http, **again)
    await home.hub.tokens.revoke("maker")

    assert [await admits(home, each) for each in (replaced, revoked, orphaned)] == [False] * 3


async def test_only_an_admin_of_the_whole_house_lets_people_in_and_for_no_longer_than_itself(home):
    async with signed_in(home) as http:
        await link_secret(http, **ANNA | {"name": "Ben"})
    async with signed_in(home, await new_token(home.folder, "sitter", lifetime=3600)) as http:
        await link_secret(http, **ANNA)
        assert (await http.post("/web/members/Ben", json={"address": home.url})).status_code == 400
        [anna, _] = (await http.get("/web/members")).json()["members"]
    assert anna["expires"] < time.time() + 3601

    for token in (
        await new_token(home.folder, "child", "write"),
        await new_token(home.folder, "lodger", areas=["Hall"]),
    ):
        async with signed_in(home, token) as http:
            replies = [
                await http.get("/web/members"),
                await http.post("/web/members", json=ANNA | {"name": "Eve"}),
                await http.post("/web/members/Anna", json={"address": home.url}),
                await http.delete("/web/members/Anna"),
            ]
        assert [each.status_code for each in replies] == [403] * 4


async def test_a_guest_whose_time_is_over_can_be_let_in_again(home):
    async with signed_in(home) as http:
        await link_secret(http, **ANNA, days=1)
        await home.hub.store.execute("UPDATE tokens SET expires = 1 WHERE name = 'Anna'", ())

        assert (await http.get("/web/members")).json()["members"] == []
        assert await admits(home, await link_secret(http, **ANNA))


async def test_bad_requests_make_no_token_and_other_tokens_are_out_of_reach(home):
    wrong = [{"name": "admin"}, {"name": "a/b"}, {"scope": "root"}, {"days": 0}, {"address": "javascript:alert(1)"}]
    async with signed_in(home) as http:
        replies = [await http.post("/web/members", json=ANNA | each) for each in wrong]
        replies += [await http.post("/web/members/admin", json={"address": home.url})]
        replies += [await http.delete("/web/members/admin"), await http.post("/web/members", content=b"\xff")]

    assert [each.status_code for each in replies] == [400] * 8
    assert [each["name"] for each in home.hub.tokens.all()] == ["admin"]


async def test_a_member_stays_signed_in_through_a_restart_and_an_unused_link_does_not(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as house, signed_in(house) as http:
        assert await admits(house, await link_secret(http, **ANNA))
        unused = await link_secret(http, "/web/members/Anna", address=house.url)
    async with running_house(tmp_path, tables(villa)) as house, signed_in(house) as http:
        [anna] = (await http.get("/web/members")).json()["members"]

        assert (anna["browsers"], anna["link_expires"], await admits(house, unused)) == (1, None, False)
