"""Moving the house from the page."""

from playwright.async_api import expect

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import new_token, running_house
from tests.support.programs import eventually
from tests.support.villa import BLIND, CEILING, HEATING, LOCK, SCHEME, SPOTS, STRIP, tables, written
from tests.web.browser import button, open_sheet, tile, turn_to


async def test_tiles_follow_the_house_and_their_controls_move_it(page, villa):
    switch = tile(page, CEILING).get_by_role("switch")
    await expect(switch).not_to_be_checked()
    villa.push("1:1", {"state": "on"})
    await expect(switch).to_be_checked()

    await switch.click()
    await expect(page.get_by_role("log")).to_contain_text("Ceiling: done.")
    await expect(switch).not_to_be_checked()
    await button(page, "Open Shade").click()
    await expect(tile(page, BLIND)).to_contain_text("Open · 100%")
    await button(page, "Run Welcome").click()
    await button(page, "Confirm").click()
    await eventually(lambda: SCHEME in written(villa))

    assert written(villa) == [CEILING, BLIND, SCHEME]


async def test_the_keyboard_alone_dims_a_light_and_keeps_its_place(page, home):
    opener = button(page, "Spots")
    await opener.press("Enter")
    await page.get_by_role("slider", name="Brightness").press("End")
    await expect(page.get_by_role("dialog")).to_contain_text("On · 100%")
    await page.keyboard.press("Escape")

    await expect(opener).to_be_focused()
    assert await home.state(SPOTS) == {"on": True, "brightness": 100}


async def test_colours_and_setpoints_are_set_from_the_sheet(page, home):
    sheet = await open_sheet(page, STRIP)
    await button(sheet, "Blue").click()
    await expect(page.get_by_role("log")).to_contain_text("Strip: done.")
    await button(sheet, "Close").click()
    sheet = await open_sheet(page, HEATING)
    await button(sheet, "Raise target").click()
    await expect(page.get_by_role("log")).to_contain_text("Radiator: done.")

    assert (await home.state(STRIP))["color"].endswith("ff")
    assert (await home.state(HEATING))["target"] == 21.5


async def test_text_choices_and_actions_with_arguments_work_for_any_kind(tmp_path, visit):
    radio = record("1:1", "speaker", "Radio", "Den", {"state": "playing", "volume": 20, "url": "http://a.example/"})
    cooler = record("1:2", "AC", "Cooler", "Den", {"state": "on", "mode": "cool", "target": 22, "fan": "auto"})
    async with LarnitechSimulator([radio, cooler]) as sim, running_house(tmp_path, tables(sim)) as house:
        page = await visit(house)
        sheet = await open_sheet(page, "villa.1-2")
        await button(sheet, "Heat").click()
        await expect(button(sheet, "Heat")).to_have_attribute("aria-pressed", "true")
        await button(sheet, "Close").click()
        sheet = await open_sheet(page, "villa.1-1")
        await sheet.get_by_role("textbox", name="URL").fill("http://b.example/")
        await button(sheet, "Set").click()
        await eventually(lambda: sim.status("1:1")["url"] == "http://b.example/")
        await sheet.locator("summary", has_text="Seek").click()
        await sheet.get_by_label("Seconds").fill("30")
        async with page.expect_response("**/run_action"):
            await button(sheet, "Seek").click()

        [last] = (await house.call("get_audit_log", limit=1))["entries"]
        assert (last["door"], last["arguments"][0]["arguments"]) == ("web", {"seconds": 30})
        assert len(sim.writes) == 3


async def test_a_write_that_is_ignored_is_said_and_the_controls_show_the_real_state(page, villa):
    villa.ignore("1:2")
    sheet = await open_sheet(page, SPOTS)
    slider = sheet.get_by_role("slider", name="Brightness")
    before = await slider.input_value()
    await slider.press("End")

    await expect(page.get_by_role("log")).to_contain_text("Spots: not confirmed.")
    await expect(slider).to_have_value(before)
    await button(sheet, "Close").click()
    await expect(tile(page, SPOTS)).to_contain_text("Not confirmed")
    await expect(tile(page, SPOTS).get_by_role("switch")).not_to_be_checked()
    assert len(villa.writes) == 1


async def test_unknown_and_unavailable_are_never_shown_as_off(page, villa):
    await expect(tile(page, CEILING)).to_contain_text("Off")
    villa.push("1:1", {"state": "neither"})
    await expect(tile(page, CEILING)).to_contain_text("Unknown")
    await expect(tile(page, CEILING).get_by_role("switch")).to_have_count(0)
    await expect(button(page, "Turn on Ceiling")).to_be_visible()

    await villa.stop()
    await expect(tile(page, SPOTS)).to_contain_text("Unavailable")
    await page.get_by_role("link", name="Offline: villa").click()
    await expect(page.locator(".row", has_text="villa")).to_contain_text("Offline")


async def test_a_guarded_move_shows_its_preview_and_waits_for_a_yes(page, home, villa):
    question = page.get_by_role("alertdialog")
    await button(page, "Unlock Front Door").click()
    await expect(question).to_contain_text("Locked → Unlocked")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("log")).to_contain_text("Nothing was done.")
    assert villa.writes == []
    assert await home.query("hub", "list_confirmations") == {"confirmations": []}

    await button(page, "Unlock Front Door").click()
    await button(question, "Confirm").click()
    await expect(tile(page, LOCK)).to_contain_text("Unlocked")


async def test_the_owner_approves_what_an_assistant_asked_for(page, home, villa):
    async with home.assistant("claude", "admin") as claude:
        await claude.call("set_state", targets=[LOCK], state={"locked": False}, duration="10m")
    await page.get_by_role("link", name="1 command waits for your approval").click()
    asked = page.locator(".row", has_text="Asked by claude")
    await expect(asked.locator(".plan p")).to_have_text(["Locked → Unlocked", "Duration: 10 min", "Then: Locked"])
    await button(asked, "Approve").click()

    await expect(page.get_by_role("log")).to_contain_text("Front Door: done.")
    await expect(asked).to_have_count(0)
    assert written(villa) == [LOCK]


async def test_scopes_hold_on_the_page(home, villa, visit):
    page = await visit(home, await new_token(home.folder, "child", "write"))
    await button(page, "Unlock Front Door").click()
    await expect(page.get_by_role("log")).to_contain_text("admin")
    await expect(tile(page, LOCK)).to_contain_text("Refused")

    page = await visit(home, await new_token(home.folder, "wall", "read"))
    sheet = await open_sheet(page, SPOTS)
    await expect(sheet).to_contain_text("Brightness")
    await expect(page.locator(".quick button, [type=range]")).to_have_count(0)
    assert villa.writes == []


async def test_a_recent_command_is_listed_and_undone(page, home):
    await home.set(CEILING, on=True)
    await turn_to(page, "Activity")
    await expect(page.locator(".row")).to_contain_text("admin through an assistant")
    await button(page, "Undo Ceiling").click()

    await expect(page.locator(".row")).to_have_count(2)
    assert await home.state(CEILING) == {"on": False}
