import pytest
from playwright.async_api import expect

from tests.web.browser import PACE, PHONE, chromium

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as running:
        yield running


@pytest.fixture
async def visit(browser):
    """Open a hub's page in a new browser. A script error, a breach of the policy or a request elsewhere fails."""
    contexts, faults = [], []

    async def open_page(house, token=None, link=True):
        context = await browser.new_context(viewport=PHONE, locale="en-GB", reduced_motion="reduce", has_touch=True)
        contexts.append(context)
        await context.add_init_script(PACE)
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(house.url) or faults.append(request.url))
        await page.goto(f"{house.url}/#token={token or house.token}" if link else house.url)
        return page

    yield open_page
    for context in contexts:
        await context.close()
    assert faults == []


@pytest.fixture
async def page(home, visit):
    return await visit(home)
