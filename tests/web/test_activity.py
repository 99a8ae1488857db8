"""Alerts, Activity and Health say how things are now, and how they really went."""

from playwright.async_api import expect

from tests.support.house import running_house
from tests.support.programs import eventually
from tests.support.villa import BLIND, CEILING, GATE, LOCK, SCHEME, SPOTS, tables
from tests.web.browser import button, row, turn_to


async def test_an_alert_shows_while_it_is_pending_and_when_it_has_recovered(villa, tmp_path, visit):
    rules = [{"name": "Leak", "when": "leak"}, {"name": "Draught", "when": "open", "kind": "sensor", "for": "1h"}]
    async with running_house(tmp_path, tables(villa, rules=rules)) as house:
        page = await visit(house)
        await turn_to(page, "Alerts")
        await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        villa.push("3:3", {"state": "opened"})
        await expect(row(page, "Draught")).to_contain_text("Not yet firing")
        leak = row(page, "Under Sink").locator(".pill")
        for state, shown in (("leakage", ["Firing"]), ("ok", []), ("leakage", ["Firing"]), ("ok", ["Recovered"])):
            villa.push("3:2", {"state": state})
            await expect(leak).to_have_text(shown)

        await expect(page.locator(".row button")).to_have_count(0)


async def test_activity_names_each_command_and_says_how_it_ended(page, home, villa):
    await home.confirmed("set_state", targets=[GATE, BLIND], state={"open": True})
    await home.call("save_scene", name="Supper", steps=[{"targets": [CEILING], "state": {"on": True}}])
    await home.call("run_action", targets=["Supper"])
    villa.ignore("1:2")
    await home.call("set_state", targets=[CEILING, SPOTS], state={"on": "toggle"})
    asked = await home.call("set_state", targets=[LOCK], state={"locked": False})
    await home.call("confirm", token=asked["confirm_token"], decline=True)
    script = await home.confirmed("run_action", targets=[SCHEME])
    await home.call("undo", command=script["command"])
    await home.manage("hub", "delete_saved", target=(await home.call("save_group", name="Pair", members=[SPOTS]))["id"])
    await turn_to(page, "Activity")

    await expect(row(page, "Drive Gate, Shade").first.locator(".pill")).to_have_text("Done")
    await expect(row(page, "Supper").first).to_contain_text("Run")
    await expect(row(page, "Partly done")).to_contain_text("1 done")
    await expect(row(page, "Declined").first).to_contain_text("declined by admin")
    await expect(row(page, "Nothing undone")).to_have_count(1)
    await expect(page.locator(".row").first).to_contain_text("PairDoneDelete")


async def test_activity_offers_no_undo_once_all_that_can_be_put_back_is(page, home):
    both = await home.call("set_state", targets=[SPOTS, "Strip"], state={"brightness": 30})
    await home.set(SPOTS, brightness=80)
    await home.call("undo", command=both["command"])
    lit = await home.call("set_state", targets=[CEILING], state={"on": True})
    await home.set(CEILING, on=False)
    await home.call("undo", command=lit["command"])
    await turn_to(page, "Activity")

    for word in ("Partly undone", "Undone"):
        marked = page.locator(".row", has=page.get_by_text(word, exact=True))
        await expect(marked).to_have_count(1)
        await expect(marked.get_by_role("button")).to_have_count(0)


async def test_advice_for_the_config_keeps_the_id_that_has_to_be_typed(page):
    reword = "async (text) => (await import('/static/hub-client/rewording.js')).forPeople(text)"
    await expect(page.locator(f'.tile[data-id="{LOCK}"]')).to_be_visible()

    said = await page.evaluate(reword, f'{LOCK} is guarded. Allow it under [entities."{LOCK}"].')

    assert said == f'Front Door is guarded. Allow it under [entities."{LOCK}"].'


async def test_health_is_live_dismisses_a_problem_and_says_why_a_device_is_guarded(page, home, villa):
    await turn_to(page, "Health")
    await expect(row(page, "villa")).to_contain_text("Online")
    villa.push("3:3", {"state": "opened"})
    home.hub.problems.report("owed", "The heater could not be switched off.", lasting=True)
    await expect(button(page, "Skylight")).to_be_visible()
    await button(row(page, "The heater"), "Dismiss").tap()
    await expect(row(page, "The heater")).to_have_count(0)
    await page.get_by_text("What is guarded").tap()

    await expect(page.locator(".guarded li", has_text="Front Door")).to_contain_text("lock")
    assert home.hub.problems.standing() == []


async def test_activity_names_a_timer_an_alert_and_a_raw_write(villa, tmp_path, visit):
    async with running_house(tmp_path, tables(villa, rules=[{"name": "Wet", "when": "leak"}])) as house:
        villa.push("3:2", {"state": "leakage"})
        await house.call("set_state", targets=[SPOTS], state={"on": True}, delay=0.1)
        raw = {"target": CEILING, "status": {"state": "on"}}
        await house.call("manage_platform", controller="villa", operation="raw_write", arguments=raw)
        await eventually(lambda: house.hub.bulletins.latest.get("alerts"))
        await house.call("update_alert", alert="Wet")
        page = await visit(house)
        await turn_to(page, "Activity")

        for asked, subject in (("Timer: Set to On", "Spots"), ("Raw write", "Ceiling"), ("Acknowledge", "Under Sink")):
            await expect(row(page, asked).first.get_by_role("heading")).to_contain_text(subject)
