"""Real Chromium, and the page's own requests without one."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
from playwright.async_api import async_playwright, expect

from tests.support.programs import need

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PHONE = {"width": 390, "height": 844}
PACE = """
// A script taps faster than anyone. So a second passes on the page's clock before each press, unless it is stopped.
const realNow = performance.now.bind(performance);
let ahead = 0;
let stoppedAt = null;
performance.now = () => stoppedAt ?? realNow() + ahead;
const pass = () => (ahead += 1000);
for (const type of ["pointerdown", "click", "keydown"]) addEventListener(type, pass, { capture: true });
window.stopClock = () => (stoppedAt = realNow() + pass());
window.startClock = () => (stoppedAt = null);
"""


@asynccontextmanager
async def chromium():
    path = need("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *OFFLINE])
        try:
            yield browser
        finally:
            await browser.close()


def tile(page, entity_id):
    return page.locator(f'.tile[data-id="{entity_id}"]')


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(page, text):
    return page.locator(".row", has_text=text)


async def toast(page, text):
    await expect(page.get_by_role("log")).to_contain_text(text)


@asynccontextmanager
async def in_an_instant(page):
    """All that happens inside takes no time for the page, however slow the machine is."""
    await page.evaluate("stopClock()")
    yield
    await page.evaluate("startClock()")


async def tap_now(locator):
    """Tap where it is, whether or not it is ready for that."""
    box = await locator.bounding_box()
    await locator.page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


@asynccontextmanager
async def slow_network(page, tool):
    """The hub gets a tool's calls at once, and the page its answers only afterwards. Yield the calls."""
    calls, over = [], asyncio.Event()

    async def hold(route):
        calls.append(route.request.post_data_json)
        response = await route.fetch()
        await over.wait()
        await route.fulfill(response=response)

    await page.route(f"**/tools/{tool}", hold)
    yield calls
    over.set()


async def open_sheet(page, entity_id, section=None):
    await tile(page, entity_id).locator(".opener").click()
    sheet = page.get_by_role("dialog")
    if section:
        await button(sheet, section).click()
    return sheet


async def turn_to(page, view):
    await page.get_by_role("navigation").get_by_role("link", name=view).click()


@asynccontextmanager
async def signed_in(house, token=None):
    """Yield an HTTP client that asks as the page does."""
    async with httpx2.AsyncClient(
        base_url=house.url, headers={"X-Lintel-Page": "1"}, timeout=30, trust_env=False, verify=False
    ) as http:
        response = await http.post("/web/session", headers={"Authorization": f"Bearer {token or house.token}"})
        response.raise_for_status()
        yield http


@asynccontextmanager
async def live(http):
    """Yield the stream's messages."""
    async with http.stream("GET", "/web/live") as response:
        response.raise_for_status()
        yield (json.loads(line.removeprefix("data: ")) async for line in response.aiter_lines() if line)
