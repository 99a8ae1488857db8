"""Double taps, slow answers and two browsers: nothing moves that was not meant, and nothing is said that is not so."""

from playwright.async_api import expect

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import new_token, running_house
from tests.support.programs import eventually
from tests.support.villa import BLIND, CEILING, GATE, LOCK, RECORDS, SPOTS, tables, written
from tests.web.browser import (
    button,
    in_an_instant,
    open_sheet,
    row,
    signed_in,
    slow_network,
    tap_now,
    tile,
    toast,
    turn_to,
)


async def test_a_question_that_has_just_appeared_takes_no_tap(page, home, villa):
    question = page.get_by_role("alertdialog")
    await tile(page, LOCK).evaluate("(tile) => tile.scrollIntoView({ block: 'center' })")  # Clear of the banner.
    async with slow_network(page, "set_state") as calls:
        await button(page, "Unlock Front Door").tap()
        await tap_now(button(page, "Unlock Front Door"))
        await page.evaluate("stopClock()")
    await expect(question).to_be_visible()
    await tap_now(button(question, "Confirm"))
    await page.touchscreen.tap(5, 5)
    await page.evaluate("startClock()")

    await expect(question).to_be_visible()
    waiting = (await home.query("hub", "list_confirmations"))["confirmations"]
    assert (len(calls), len(waiting), villa.writes) == (1, 1, [])
    await button(question, "Confirm").tap()
    await expect(tile(page, LOCK)).to_contain_text("Unlocked")


async def test_a_double_tap_approves_one_of_two_requests(page, home, villa):
    await home.call("set_state", targets=[LOCK], state={"locked": False})
    await home.call("set_state", targets=[GATE], state={"open": True})
    await turn_to(page, "Alerts")
    await expect(button(page, "Approve")).to_have_count(2)
    await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    async with in_an_instant(page):
        await tap_now(button(page, "Approve").first)
        await expect(button(page, "Approve")).to_have_count(1)
        await tap_now(button(page, "Approve"))
    await toast(page, "Front Door: done.")
    await button(page, "Decline").tap()

    await toast(page, "Nothing was done.")
    assert written(villa) == [LOCK]


async def test_a_double_tap_acknowledges_one_alert_and_that_can_be_taken_back(tmp_path, visit):
    sensors = [record(f"1:{n}", "leak-sensor", f"Probe {n}", "Cellar", {"state": "leakage"}) for n in (1, 2)]
    rules = [{"name": "Leak", "when": "leak = true", "message": "Water at {name}"}]
    async with LarnitechSimulator(sensors) as sim, running_house(tmp_path, tables(sim, rules=rules)) as house:
        page = await visit(house)
        await turn_to(page, "Alerts")
        await expect(button(page, "Acknowledge")).to_have_count(2)
        await button(page, "Acknowledge").first.hover()
        async with in_an_instant(page):
            await tap_now(button(page, "Acknowledge").first)
            await expect(button(page, "Acknowledge")).to_have_count(1)
            await tap_now(button(page, "Acknowledge"))
        await button(page, "Reopen").tap()

        await expect(button(page, "Acknowledge")).to_have_count(2)
        entries = (await house.call("get_audit_log"))["entries"]
        assert [each["arguments"]["action"] for each in entries] == ["reopen", "acknowledge"]


async def test_a_double_tap_switches_once_undoes_once_and_does_not_reach_under_a_sheet(page, home, villa):
    switch = tile(page, CEILING).get_by_role("switch")
    await switch.hover()
    async with in_an_instant(page):
        await tap_now(switch)
        await toast(page, "Ceiling: done.")
        await expect(switch).to_be_checked()
        await tap_now(switch)
    sheet = await open_sheet(page, SPOTS)
    await button(sheet, "Close").hover()
    async with in_an_instant(page):
        await tap_now(button(sheet, "Close"))
        await expect(page.locator("dialog")).to_have_count(0)
        await tap_now(switch)
    await turn_to(page, "Activity")
    await button(page, "Undo Ceiling").dblclick()

    await expect(row(page, "Undone")).to_have_count(1)
    await expect(page.locator(".row")).to_have_count(2)
    await expect(page.locator(".row button")).to_have_count(0)
    assert written(villa) == [CEILING, CEILING]


async def test_the_question_follows_what_another_browser_answered(page, home, visit):
    other = await visit(home, await new_token(home.folder, "ben"))
    await turn_to(other, "Alerts")
    for answer, said in (("Decline", "declined by ben. Nothing was done."), ("Approve", "approved by ben")):
        await button(page, "Unlock Front Door").tap()
        await expect(page.get_by_role("alertdialog")).to_be_visible()
        await button(other, answer).tap()
        await toast(page, said)
        await expect(page.get_by_role("alertdialog")).to_have_count(0)

    await expect(page.get_by_role("log")).not_to_contain_text("Nothing was done")


async def test_a_cancel_that_is_lost_or_too_late_does_not_say_that_nothing_was_done(page, home):
    async def approve_first(route):
        async with signed_in(home, await new_token(home.folder, "ben")) as ben:
            await ben.post("/web/tools/confirm", json={"token": route.request.post_data_json["token"]})
        await route.continue_()

    for interfere, said in ((lambda route: route.abort(), "may not have got"), (approve_first, "approved by ben")):
        await page.route("**/tools/confirm", interfere, times=1)
        await button(page, "Unlock Front Door").tap()
        await button(page, "Cancel").tap()
        await toast(page, said)
        await expect(page.get_by_role("log")).not_to_contain_text("Nothing was done")


async def test_a_revoked_pages_request_no_longer_waits(page, home, visit):
    other = await visit(home, await new_token(home.folder, "ben"))
    await button(other, "Unlock Front Door").tap()
    await expect(page.get_by_text("1 command waits")).to_be_visible()
    await home.hub.tokens.revoke("ben")

    await expect(page.get_by_text("1 command waits")).to_have_count(0)


async def test_a_double_tap_on_a_slider_sets_what_was_tapped(page, home, villa):
    await home.set(SPOTS, brightness=80)
    slider = (await open_sheet(page, SPOTS)).get_by_role("slider", name="Brightness")
    await expect(slider).to_have_value("80")
    await slider.dblclick()

    await toast(page, "Spots: done.")
    assert (await home.state(SPOTS))["brightness"] == 50
    assert len(villa.writes) == 2


async def test_a_blind_shows_its_target_steps_from_it_and_warns_when_it_stops_short(tmp_path, visit):
    async with LarnitechSimulator(RECORDS, travel=600) as sim, running_house(tmp_path, tables(sim)) as house:
        page = await visit(house)
        sheet = await open_sheet(page, BLIND)
        await sheet.get_by_role("slider").fill("55")
        await toast(page, "under way")
        await expect(sheet.locator(".reading").first).to_contain_text("→ 55%")
        await button(sheet, "Lower position").tap()
        await eventually(lambda: sim.status("2:3")["target"] == 50)
        await expect(sheet.locator("header")).to_have_attribute("aria-busy", "false")
        sim.push("2:3", {"position": 80, "target": 80})

        await toast(page, "Shade stopped short at 20%.")
