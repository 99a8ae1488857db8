"""A short pass in WebKit, the engine of every iPhone browser, at a person's own pace."""

import asyncio
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import WebKitGTK, WebKitGTKOptions, WebKitGTKService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.programs import free_port, need
from tests.support.villa import CEILING, LOCK, SPOTS, written

QUIET = 0.6
"""Longer than a control ignores taps after it has appeared."""
HEADINGS = {
    "scenes": "From the controllers",
    "scenes/edit": "Devices",
    "rules/new": "Recipes",
    "rules/edit": "Whom to tell",
    "energy": "Nothing is known",
    "alerts": "Nothing is waiting",
    "activity": "Recent commands",
    "health": "Controllers",
}


@contextmanager
def webkit(folder):
    driver, xvfb = need("WebKitWebDriver", "webkit2gtk-driver"), need("Xvfb", "xvfb")
    with ExitStack() as stack:
        screen = stack.enter_context(subprocess.Popen([xvfb, "-displayfd", "1"], stdout=subprocess.PIPE, text=True))
        stack.callback(screen.terminate)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "DISPLAY": f":{screen.stdout.readline().strip()}",
        }
        environment |= {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1", "LANG": "C.UTF-8"}
        service = WebKitGTKService(driver, port=free_port(), env=environment)
        yield stack.enter_context(WebKitGTK(WebKitGTKOptions(), service))


def use_the_page(house):
    with webkit(house.folder) as browser:
        wait = WebDriverWait(browser, 30, 0.05, [WebDriverException]).until

        def shows(text):
            wait(lambda _: text in browser.execute_script("return document.body.textContent"), f"no {text!r}")

        def tap(selector):
            def tapped(_):
                element = browser.find_element(By.CSS_SELECTOR, selector)
                browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
                time.sleep(QUIET)
                element.click()
                return True

            # Rooms take their real height as they come near, which can push it out of sight again.
            wait(tapped, f"cannot tap {selector}")

        browser.get(f"{house.url}/#token={house.token}")
        tap(f'[data-id="{CEILING}"] [role=switch]')
        shows("Ceiling: done.")
        tap('[aria-label="Unlock Front Door"]')
        tap(".question .primary")
        shows("Front Door: done.")
        tap(f'[data-id="{SPOTS}"] .opener')
        tap('[aria-label="Raise brightness"]')
        shows("On · 45%")
        tap('[aria-label="Close"]')
        # Closing goes back in the history, which would undo a visit made meanwhile. The dialog keeps a person from one.
        wait(lambda _: not browser.find_elements(By.CSS_SELECTOR, "dialog[open]"), "the details stay open")
        for path, heading in HEADINGS.items():
            browser.get(f"{house.url}/#{path}")
            shows(heading)


async def test_the_page_works_in_webkit(home, villa):
    await asyncio.to_thread(use_the_page, home)

    assert written(villa) == [CEILING, LOCK, SPOTS]
