"""Reading, pausing and making rules."""

from playwright.async_api import expect

from tests.support.programs import eventually
from tests.support.villa import CEILING, HEATING, LEAK, SPOTS, VALVE, WINDOW, written
from tests.web.browser import button, row, toast, turn_to


async def rules(home):
    return (await home.call("get_rules"))["rules"]


async def test_a_rule_is_made_from_a_recipe_after_its_dry_run(page, home):
    await turn_to(page, "Rules")
    await page.get_by_role("link", name="New rule").tap()
    await page.get_by_role("link", name="Heating and window").tap()
    await page.get_by_label("Window").select_option(WINDOW)
    await page.get_by_label("Heating").select_option(HEATING)
    await button(page, "Continue").tap()
    await button(page, "Try it").tap()
    await expect(page.locator(".dry-run")).to_contain_text("While Skylight is open")
    assert await rules(home) == []
    await page.get_by_label("For at least").select_option(label="5 min")
    await expect(page.locator(".dry-run")).to_have_count(0)
    await button(page, "Try it").tap()
    await button(page, "Save").tap()

    await toast(page, "Saved “Heating and window”.")
    [rule] = await rules(home)
    assert (rule["targets"], rule["for"], rule["keep"][0]["targets"]) == ([WINDOW], 300, [HEATING])


async def test_a_rule_from_the_form_fires_and_shows_why(page, home, villa):
    await page.goto(f"{home.url}/#rules/edit")
    await page.get_by_label("Name").fill("Flood")
    await page.get_by_role("combobox", name="Device", exact=True).select_option(LEAK)
    await page.get_by_label("Watch for").select_option(label="Leak")
    await page.get_by_label("Device to add to: Do once").select_option(VALVE)
    await button(page, "Add to: Do once").tap()
    await page.locator("summary", has_text="Water Main").tap()
    await button(page, "Closed").tap()
    await button(page, "Try it").tap()
    await button(page, "Save").tap()
    await expect(row(page, "Flood")).to_contain_text("close Water Main")
    villa.push("3:2", {"state": "leakage"})

    await eventually(lambda: written(villa) == [VALVE])
    await expect(page.get_by_role("heading", name="Fired")).to_be_visible()


async def test_a_rule_is_paused_edited_without_losing_its_other_keys_and_deleted(page, home):
    then = [{"targets": [SPOTS], "state": {"brightness": "+10"}, "transition": "2s"}]
    await home.call(
        "save_rule", name="Follow", targets=[CEILING], when="on", clear="not on", then=then, **{"for": "7s"}
    )
    [before] = await rules(home)
    await turn_to(page, "Rules")
    await button(page, "Pause Follow").tap()
    await expect(row(page, "Follow")).to_contain_text("Paused")
    await button(page, "Resume Follow").tap()
    await page.get_by_role("link", name="Follow").tap()
    await button(page, "Pause for an hour").tap()
    await button(page, "End the timer on Rule: Follow").tap()
    await expect(button(page, "Pause Follow")).to_be_visible()

    await page.get_by_role("link", name="Edit").tap()
    await page.get_by_label("Days").select_option("weekends")
    await page.get_by_label("For at least").select_option("")
    await button(page, "Try it").tap()
    await button(page, "Save").tap()
    await toast(page, "Saved “Follow”.")
    [after] = await rules(home)
    assert (after["days"], after.get("for")) == (["weekends"], None)
    assert [after[key] for key in ("targets", "clear", "then")] == [before[key] for key in ("targets", "clear", "then")]

    await button(page, "Delete").tap()
    await button(page.get_by_role("alertdialog"), "Delete").tap()
    await expect(page.get_by_text("No rules yet")).to_be_visible()


async def test_a_new_rule_does_not_change_its_namesake(page, home):
    await home.call("save_rule", name="Flood", when="leak")
    await page.goto(f"{home.url}/#rules/edit")
    await page.get_by_label("Name").fill("flood")
    await page.get_by_label("Condition").fill("open")
    await button(page, "Try it").tap()

    await expect(page.get_by_text("“Flood” exists already")).to_be_visible()
