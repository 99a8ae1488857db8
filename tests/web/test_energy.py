"""The Energy view, on a meter with a known past."""

from datetime import datetime, timedelta

from playwright.async_api import expect

from hub import fields
from hub.model import Device, Kind, Report
from tests.history.records import BERLIN, clock_at, go_offline, replay
from tests.support.house import running_house
from tests.support.villa import tables
from tests.web.browser import button, turn_to


async def test_a_day_shows_its_total_cost_largest_users_and_gaps(villa, tmp_path, visit):
    day = datetime.now(BERLIN).date() - timedelta(days=1)
    async with running_house(tmp_path, tables(villa, energy={"price": 0.5, "currency": "EUR"})) as house:
        with clock_at(house, f"{day} 10:00"):
            for name, watts in (("Oven", 2000), ("Fridge", 100)):
                device = Device(key=name.lower(), name=name, kind=Kind.SENSOR, fields={"power": fields.POWER})
                house.hub.link("villa").report(Report(device, {"power": watts}))
        replay(house, "villa.oven", "power", [(f"{day} 12:00", 0)])
        go_offline(house, f"{day} 20:00")
        page = await visit(house)
        await turn_to(page, "Energy")
        await expect(button(page, "Later")).to_be_disabled()
        await button(page, "Earlier").tap()

        await expect(page.locator(".board strong")).to_have_text(["5 kWh", "€2.50"])
        await expect(page.locator(".users li")).to_have_text(["Oven4 kWh · €2.00", "Fridge1 kWh · €0.50"])
        await expect(page.locator(".plot .shade-0")).to_have_count(10)
        await expect(page.locator("dl div", has_text="21:00")).to_contain_text("Unknown")
        await page.reload()
        await expect(page.locator(".board strong").first).to_have_text("5 kWh")
        await button(page, "Earlier").tap()
        await expect(page.get_by_text("Nothing is known")).to_be_visible()


async def test_periods_follow_the_calendar(page):
    cases = [
        ["day", "2027-01-01", 1, "2026-12-31", "2027-01-01"],
        ["week", "2027-01-03", 0, "2026-12-28", "2027-01-04"],
        ["week", "2027-01-04", 1, "2026-12-28", "2027-01-04"],
        ["month", "2028-03-31", 1, "2028-02-01", "2028-03-01"],
        ["year", "2028-02-29", 1, "2027-01-01", "2028-01-01"],
    ]
    script = """async (cases) => {
      const { bounds, PERIODS } = await import("/static/energy/periods.js");
      const days = (...given) => bounds(...given).map((each) => each.toISOString().slice(0, 10));
      return cases.map(([name, today, back]) => days(PERIODS[name], new Date(today), back));
    }"""

    assert await page.evaluate(script, cases) == [case[3:] for case in cases]
