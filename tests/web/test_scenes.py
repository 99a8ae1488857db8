"""Capturing, changing and running scenes, and running a cue list."""

from playwright.async_api import expect

from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, SPOTS, STRIP, written
from tests.web.browser import button, row, slow_network, toast, turn_to


async def test_a_room_is_captured_edited_run_undone_and_deleted(page, home):
    await home.set(SPOTS, brightness=30)
    await turn_to(page, "Scenes")
    await page.get_by_role("link", name="New scene").tap()
    await page.get_by_label("Room").select_option("Kitchen")
    await expect(page.locator(".steps strong")).to_have_text(["Ceiling", "Spots", "Strip"])
    await button(page, "Remove Strip").tap()
    await page.get_by_label("Name").fill("Supper")
    await button(page, "Save").dblclick()
    await page.get_by_role("link", name="Edit Supper").tap()
    await page.locator("summary", has_text="On, Brightness: 30%").tap()
    await page.get_by_role("slider").fill("60")
    await page.get_by_label("Name").fill("Dinner")
    await button(page, "Save").tap()
    await toast(page, "Saved “Dinner”.")
    assert (await home.state(SPOTS))["brightness"] == 30

    await button(page, "Run Dinner").tap()
    await toast(page, "Dinner: done.")
    assert (await home.state(SPOTS))["brightness"] == 60
    await button(page, "Undo").tap()
    await toast(page, "Spots: done.")
    assert (await home.state(SPOTS))["brightness"] == 30

    await page.get_by_role("link", name="Edit Dinner").tap()
    await button(page, "Delete").tap()
    await button(page.get_by_role("alertdialog"), "Delete").tap()
    await toast(page, "Deleted “Dinner”.")
    await expect(row(page, "Dinner")).to_have_count(0)


async def test_a_new_scene_does_not_replace_its_namesake(page, home):
    await home.call("save_scene", name="Café", capture_targets=[STRIP])
    await turn_to(page, "Scenes")
    await page.get_by_role("link", name="New scene").tap()
    await page.get_by_label("Room").select_option("Bedroom")
    await page.get_by_label("Name").fill("cafe ")
    await button(page, "Save").tap()

    await expect(page.get_by_text("“Café” exists already")).to_be_visible()
    assert [each["id"] for each in (await home.query("hub", "describe_saved", target="Café"))["moves"]] == [STRIP]


async def test_a_cue_list_runs_by_go_and_the_space_bar_one_cue_at_a_time(page, home, villa):
    cues = {"Preset": CEILING, "Act one": SPOTS, "Curtain": BED_CEILING}
    steps = [{"at": "go", "name": name, "targets": [light], "state": {"on": True}} for name, light in cues.items()]
    await home.call("save_sequence", name="Play", steps=steps)
    await turn_to(page, "Scenes")
    await page.get_by_role("link", name="Open Play").tap()
    board, go = page.locator(".board strong"), button(page, "GO")
    await expect(board).to_have_text(["Not running", "Preset"])
    async with slow_network(page, "run_action") as calls:
        await go.dblclick()
        await page.keyboard.press("Space")
        await expect(board).to_have_text(["Preset", "Act one"])
    await expect(go).to_be_enabled()
    await button(page, "Stop").focus()
    await page.keyboard.press("Space")
    await expect(board).to_have_text(["Act one", "Curtain"])
    await go.tap()

    await expect(board).to_have_text(["Curtain", "End of the list"])
    await expect(go).to_be_disabled()
    await eventually(lambda: written(villa) == [*cues.values()])
    assert [each["action"] for each in calls] == ["next"] * 3
