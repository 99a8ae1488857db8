"""Signing in, looking, and losing the hub."""

from playwright.async_api import expect

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import new_token, running_house
from tests.support.programs import free_port
from tests.support.villa import CEILING, KEY, LEAK, SPOTS, THERMOMETER, WINDOW, tables
from tests.web.browser import button, open_sheet, tile, turn_to

MARKUP = "<script>alert(1)</script><img src=x>"


async def test_a_typed_token_signs_in_and_out(home, visit):
    page = await visit(home, link=False)
    for typed in ("wröng", f" {home.token} "):
        await page.get_by_label("Token").fill(typed)
        await button(page, "Sign in").click()
        await expect(page.get_by_text("That token is not valid" if typed == "wröng" else "Skylight")).to_be_visible()
    await turn_to(page, "Health")
    await button(page, "Sign out").click()

    await expect(page.get_by_label("Token")).to_be_visible()
    assert await page.context.cookies() == []


async def test_a_link_leaves_no_token_behind_and_revoking_it_closes_the_page(home, visit):
    page = await visit(home, await new_token(home.folder, "phone"))
    await expect(tile(page, CEILING)).to_be_visible()
    assert page.url == f"{home.url}/"
    assert await page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]

    await home.hub.tokens.revoke("phone")
    await expect(page.get_by_text("its access was revoked")).to_be_visible()
    await expect(page.locator(".tile")).to_have_count(0)


async def test_the_page_says_it_has_lost_the_hub_and_finds_it_again_signed_in(villa, tmp_path, visit):
    config = tables(villa, hub={"listen": f"127.0.0.1:{free_port()}"})
    async with running_house(tmp_path, config) as house:
        page = await visit(house)
        await expect(tile(page, WINDOW)).to_be_visible()
    await expect(page.get_by_text("Lost the hub")).to_be_visible()
    await tile(page, SPOTS).get_by_role("switch").click()
    await expect(page.get_by_role("log")).to_contain_text("not known whether that happened")
    villa.push("1:1", {"state": "on"})

    async with running_house(tmp_path, config | {"entities": {WINDOW: {"hidden": True}}}):
        await expect(tile(page, CEILING).get_by_role("switch")).to_be_checked()
        await expect(page.get_by_text("Lost the hub")).to_have_count(0)
        await expect(tile(page, WINDOW)).to_have_count(0)
    assert villa.writes == []


async def test_markup_in_a_name_is_text_in_every_view(tmp_path, visit):
    lamp = record("1:1", "lamp", MARKUP, "<b>Den</b>", {"state": "off"})
    rules = [{"name": "Lit", "when": "on = true", "message": "{name} is on"}]
    async with LarnitechSimulator([lamp]) as sim, running_house(tmp_path, tables(sim, rules=rules)) as house:
        page = await visit(house)
        await expect(page.get_by_role("heading", name="<b>Den</b>")).to_be_visible()
        await page.get_by_role("switch", name=MARKUP).click()
        await expect(page.get_by_role("log")).to_contain_text(MARKUP)
        await expect((await open_sheet(page, CEILING)).get_by_role("heading")).to_have_text(MARKUP)
        await page.keyboard.press("Escape")
        for view in ("Alerts", "Activity"):
            await turn_to(page, view)
            await expect(page.get_by_role("heading", name=view)).to_be_visible()
            await expect(page.locator(".row h3")).to_contain_text(MARKUP)


async def test_labels_are_edited_and_search_finds_them(page, home):
    sheet = await open_sheet(page, SPOTS, "Names")
    await sheet.get_by_label("Name", exact=True).fill("Kettle")
    await button(sheet, "Save").click()
    await expect(sheet.get_by_role("alert")).to_contain_text("already means something else")
    await sheet.get_by_label("Name", exact=True).fill("Downlights")
    await sheet.get_by_label("Room").fill("Pantry")
    await sheet.get_by_label("Other names").fill("starry sky\n\nlittle ones")
    await button(sheet, "Save").click()
    await expect(sheet.get_by_role("heading")).to_have_text("Downlights")
    await button(sheet, "Close").click()
    await expect(page.locator("section", has=tile(page, SPOTS)).get_by_role("heading")).to_have_text("Pantry")
    await page.get_by_role("searchbox").fill("starry")

    await expect(page.locator(".tile .name")).to_have_text(["Downlights"])
    assert (await home.call("get_entity", target=SPOTS))["aliases"] == ["starry sky", "little ones"]


async def test_history_draws_a_chart_and_names_each_cause(page, home, villa):
    await home.set(CEILING, on=True)
    villa.push("1:1", {"state": "off"})
    villa.push("3:1", {"state": 23})
    await expect(tile(page, THERMOMETER)).to_contain_text("23")
    sheet = await open_sheet(page, CEILING, "History")
    await expect(sheet.locator(".changes span")).to_have_text(["outside the hub", "admin", "found on connecting"])
    await expect(sheet.locator(".chart .mark")).to_have_count(1)
    await button(sheet, "Close").click()

    sheet = await open_sheet(page, THERMOMETER)
    await expect(sheet.locator("figcaption")).to_have_text("From 19.5 °C to 23 °C")


async def test_a_buttons_presses_show_on_its_tile_and_in_its_history(page, home):
    sheet = await open_sheet(page, KEY)
    await expect(sheet).to_contain_text("No changes in this period.")
    home.hub.registry.announce(KEY, "press", {})

    await expect(tile(page, KEY)).to_contain_text("Press at")
    await expect(sheet.locator(".changes strong")).to_have_text(["press"])


async def test_an_alert_arrives_and_is_snoozed_and_acknowledged(villa, tmp_path, visit):
    rules = [{"name": "Leak", "when": "leak = true", "message": "Water at {name}"}]
    async with running_house(tmp_path, tables(villa, rules=rules)) as house:
        page = await visit(house)
        await expect(tile(page, LEAK)).to_contain_text("Dry")
        villa.push("3:2", {"state": "leakage"})
        await expect(page.get_by_role("navigation").locator(".count:visible")).to_have_text("1")
        await turn_to(page, "Alerts")
        alert = page.locator(".row", has_text="Water at Under Sink")
        await button(alert, "Snooze 8 h").click()
        await expect(alert).to_contain_text("Snoozed until")
        await button(alert, "Acknowledge").click()
        await expect(alert).to_contain_text("Acknowledged")

        [listed] = (await house.query("hub", "list_alerts"))["alerts"]
        assert (listed["state"], listed["by"]) == ("acknowledged", "token:admin")


async def test_a_jump_to_the_end_of_a_large_house_draws_a_little_more_and_stops(tmp_path, visit):
    async with LarnitechSimulator(generate_home(2000)) as sim, running_house(tmp_path, tables(sim)) as house:
        page = await visit(house)
        await expect(page.get_by_role("option")).to_have_count(101)
        # A fast scroll reaches rooms that are not laid out yet, and the browser cannot hold those in view.
        await page.evaluate("""() => {
          const sheet = document.styleSheets[0];
          sheet.insertRule(".rooms section { overflow-anchor: none }");
          scrollTo(0, document.body.scrollHeight);
        }""")
        await expect(page.locator(".tile").nth(200)).to_be_attached()
        await page.wait_for_timeout(1500)

        assert await page.locator(".tile").count() < 600


async def test_a_large_house_draws_only_what_is_near_and_all_of_it_can_be_reached(tmp_path, visit):
    async with LarnitechSimulator(generate_home(2000)) as sim, running_house(tmp_path, tables(sim)) as house:
        page = await visit(house)
        await expect(page.get_by_role("option")).to_have_count(101)
        drawn = await page.locator(".tile").count()
        await button(page, "Show more").focus()
        await expect(page.locator(".tile").nth(drawn)).to_be_attached()
        await page.get_by_label("Room", exact=True).select_option("Office 10")

        await expect(page.locator(".tile")).to_have_count(20)
        assert drawn < 300
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
