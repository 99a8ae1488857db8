"""Rooms, the sheet, and keeping one's place."""

import re

from playwright.async_api import expect

from hub import fields
from hub.model import Device, Field, Kind, Report
from tests.support.house import new_token, running_house
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, HEATING, LOCK, SOCKET, SPOTS, STRIP, THERMOMETER, tables
from tests.web.browser import button, open_sheet, tile, toast, turn_to

DEGREES = Field("number", writable=True, unit="°C", minimum=5, maximum=35)
HEADINGS = {
    "Scenes": "No scenes yet",
    "Rules": "No rules yet",
    "Energy": "Nothing is known",
    "Activity": "No commands yet",
    "Health": "Controllers",
    "Rooms": "Bedroom",
}


def section(page, name):
    return page.locator(".rooms section", has=page.get_by_role("heading", name=name, exact=True))


async def test_a_room_sums_itself_up_and_goes_off_but_for_what_is_left_out(villa, tmp_path, visit):
    async with running_house(tmp_path, tables(villa, entities={STRIP: {"sweep": False}})) as house:
        await house.call("set_state", targets=[CEILING, SPOTS, STRIP, SOCKET, BED_CEILING], state={"on": True})
        page = await visit(house)
        await expect(section(page, "Kitchen").locator("header p")).to_have_text("3 lights on · 20 °C")
        await button(page, "All off in Kitchen").tap()

        await toast(page, "Left out: Strip, Kettle")
        await expect(section(page, "Kitchen").locator("header p")).to_contain_text("1 light on")
        assert [(await house.state(each))["on"] for each in (CEILING, STRIP, SOCKET, BED_CEILING)] == [
            False,
            *[True] * 3,
        ]
        await button(page, "Undo").tap()
        await expect(section(page, "Kitchen").locator("header p")).to_contain_text("3 lights on")
        await button(page, "Lights off in Kitchen").tap()
        await expect(section(page, "Kitchen").locator("header p")).to_contain_text("1 light on")
        await expect(page.get_by_role("log")).to_contain_text(re.compile(r"Left out: Strip(?!,)"))
        assert [(await house.state(each))["on"] for each in (STRIP, SOCKET, BED_CEILING)] == [True] * 3


async def test_a_search_by_state_says_what_it_counted_and_what_is_not_known(page, home, villa):
    field, tally = page.get_by_role("searchbox"), page.locator(".tally")
    await field.fill("is everything locked")
    await expect(tally).to_contain_text("“locked”: 1 yes, 0 no, 0 unknown.")
    await field.fill("are all attic windows closed")
    await expect(tally).to_contain_text("neither yes nor no")

    await villa.stop()
    await eventually(lambda: not home.hub.registry.entities[LOCK].available)
    await field.fill("which locks are unlocked")

    await expect(tally).to_have_text("Nothing matches. Only “unlocked”: 1 left out. Not known for 1: Front Door.")


async def test_favourites_follow_a_token_to_another_browser_and_no_further(page, home, visit):
    sheet = await open_sheet(page, SPOTS)
    await button(sheet, "Favourite").tap()
    await expect(button(sheet, "Favourite")).to_have_attribute("aria-pressed", "true")
    again, stranger = await visit(home), await visit(home, await new_token(home.folder, "ben"))
    await expect(section(again, "Favourites").locator(".name")).to_have_text(["Spots"])
    await expect(tile(stranger, SPOTS)).to_have_count(1)
    await home.set(SPOTS, brightness=70)
    await expect(tile(again, SPOTS).locator(".status")).to_have_text(["On · 70%"] * 2)
    await button(sheet, "Favourite").tap()

    await expect(section(again, "Favourites")).to_have_count(0)


async def test_the_house_mode_is_added_and_set(page, home):
    await button(page, "Add a house mode").tap()
    away = button(page.get_by_role("group", name="House mode"), "Away")
    await away.tap()

    await expect(away).to_have_attribute("aria-pressed", "true")
    assert await home.state("House mode") == {"value": "away"}


async def test_a_tile_shows_its_lease_and_ends_it(page, home):
    await home.call("set_state", targets=[CEILING], state={"on": True}, duration="1h")
    await expect(tile(page, CEILING).locator(".timer")).to_contain_text("Until")
    await expect(tile(page, CEILING).locator(".timer")).to_contain_text("admin")
    await button(page, "End the timer on Ceiling").tap()

    await expect(tile(page, CEILING).locator(".timer")).to_have_count(0)
    await expect(tile(page, CEILING).get_by_role("switch")).not_to_be_checked()


async def test_back_and_reload_keep_the_room_and_the_sheet(page):
    chooser = page.get_by_label("Room", exact=True)
    await chooser.select_option("Hall")
    sheet = await open_sheet(page, LOCK)
    await expect(sheet).to_contain_text("Guarded.")
    await page.reload()
    await expect(sheet.get_by_role("heading")).to_have_text("Front Door")
    await page.go_back()
    await expect(sheet).to_have_count(0)
    await turn_to(page, "Health")
    await page.go_back()

    await expect(chooser).to_have_value("Hall")
    await expect(tile(page, LOCK)).to_be_visible()
    await expect(tile(page, CEILING)).to_have_count(0)


async def test_the_sheet_keeps_typed_names_rewords_refusals_and_keeps_close_in_reach(page):
    sheet = await open_sheet(page, STRIP, "Names")
    await sheet.get_by_label("Other names").fill("x" * 101)
    await button(sheet, "Controls").tap()
    await sheet.get_by_label("Colour", exact=True).fill("#000000")
    await toast(page, "Strip cannot shine black. Switch it off.")
    await button(sheet, "Names").tap()
    await button(sheet, "Save").tap()

    await expect(sheet.get_by_role("alert")).to_contain_text("Other names: give 1 to 100 characters")
    closer, said = await button(sheet, "Close").bounding_box(), await page.locator(".toast").bounding_box()
    assert closer["y"] + closer["height"] < said["y"]


async def test_a_thermostat_offers_each_setpoint_that_it_has_once(page, home):
    await home.set(HEATING, preset="manual")
    sheet = await open_sheet(page, HEATING)
    await expect(sheet).to_contain_text("no target in this mode or preset")
    await expect(sheet.get_by_role("slider")).to_have_count(0)
    await button(sheet, "Close").tap()

    described = dict.fromkeys(("target", "target_heat", "target_cool"), DEGREES) | {"fan": fields.choice("auto", "on")}
    state = {"mode": "heat", "target": 21, "target_heat": 21, "target_cool": 25, "fan": "auto"}
    home.hub.link("villa").report(Report(Device(key="t", name="Stat", kind=Kind.CLIMATE, fields=described), state))
    sheet = await open_sheet(page, "villa.t")
    await expect(sheet.locator(".label")).to_have_text(["Target", "Fan"])
    await expect(sheet.get_by_role("group", name="Fan").get_by_role("button")).to_have_text(["Auto", "On"])
    home.hub.registry.update("villa.t", state | {"mode": "auto", "target": None})
    await expect(sheet.locator(".label")).to_have_text(["Heat to", "Cool to", "Fan"])


async def test_moving_heads_and_alarm_panels_get_their_controls_from_their_fields(page, home):
    head = {"on": fields.SWITCHABLE, "pan": fields.LEVEL, "gobo": fields.choice(*(f"gobo {n}" for n in range(12)))}
    panel = {"mode": fields.choice("disarmed", "home", "away"), "alarm": fields.FLAG}
    report = home.hub.link("villa").report
    report(
        Report(Device(key="h", name="Head", kind=Kind.LIGHT, fields=head), {"on": True, "pan": 30, "gobo": "gobo 3"})
    )
    report(Report(Device(key="p", name="Panel", kind=Kind.ALARM, fields=panel), {"mode": "away", "alarm": False}))

    await expect(tile(page, "villa.p").locator(".status")).to_have_text("Away")
    sheet = await open_sheet(page, "villa.h")
    await expect(sheet.get_by_role("slider", name="Pan")).to_have_value("30")
    await expect(sheet.get_by_role("combobox", name="Gobo")).to_have_value("gobo 3")


async def test_a_group_is_partly_on_and_a_lock_out_of_reach_is_not_locked(page, home, villa):
    group = await home.call("save_group", name="Pair", members=[CEILING, SPOTS])
    await home.set(CEILING, on=True)
    await expect(tile(page, group["id"]).locator(".status")).to_have_text("Some on")

    sheet = await open_sheet(page, LOCK)
    await expect(button(sheet, "Locked")).to_have_attribute("aria-pressed", "true")
    await villa.stop()
    await expect(button(sheet, "Locked")).to_have_attribute("aria-pressed", "false")
    await expect(sheet.locator(".reading")).to_have_text("Unknown")


async def test_a_new_sensors_chart_fills_its_width_and_a_little_energy_has_a_scale(page, home):
    meter = Device(key="m", name="Meter", kind=Kind.SENSOR, fields={"energy": fields.ENERGY})
    home.hub.link("villa").report(Report(meter, {"energy": 5.0}))
    home.hub.registry.update("villa.m", {"energy": 5.002})
    sheet = await open_sheet(page, "villa.m")
    await expect(sheet.locator(".scale span")).to_have_text(["2 Wh", "0"])
    await button(sheet, "Close").tap()

    sheet = await open_sheet(page, THERMOMETER)
    line, plot = await sheet.locator(".line").bounding_box(), await sheet.locator(".plot").bounding_box()
    assert line["width"] > 0.95 * plot["width"]


async def test_no_view_is_wider_than_a_small_phone(page):
    await page.set_viewport_size({"width": 320, "height": 568})
    for view in ("Scenes", "Rules", "Energy", "Alerts", "Activity", "Health", "Rooms"):
        await turn_to(page, view)
        await expect(page.get_by_role("heading", level=1)).to_have_text(view)
        await expect(page.locator(".view h2").first).to_be_visible()
        assert await page.evaluate("document.documentElement.scrollWidth") <= 320, view


async def test_every_view_opens_for_a_wall_display_of_one_room_and_offers_no_change(home, visit):
    page = await visit(home, await new_token(home.folder, "wall", "read", areas=["Bedroom"]))
    refused = []
    page.on("response", lambda response: response.status >= 400 and refused.append(response.request.post_data))
    for view, heading in HEADINGS.items():
        await turn_to(page, view)
        await expect(page.get_by_role("heading", name=heading)).to_be_visible()
        await expect(page.locator(".view :is(.primary, .quick button, header button)")).to_have_count(0)

    assert refused == []
