"""These tests run Home Assistant with its `demo` integration, in a network namespace that has only loopback.

They need Linux, with root or unprivileged user namespaces. `.ci/install-home-assistant` installs it under
`~/.cache/lintel`; `HASS` names another.
"""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.homeassistant.home import running_home
from tests.support.home_assistant import HomeAssistant


@pytest.fixture(scope="package")
def hass(tmp_path_factory):
    """One Home Assistant for all of these tests, so each sets what it depends on."""
    folder = tmp_path_factory.mktemp("hass")
    shutil.copytree(Path(__file__).with_name("config"), folder, dirs_exist_ok=True)
    hass = HomeAssistant(folder)
    try:
        hass.start()
        with ThreadPoolExecutor() as thread:  # This thread's event loop is the tests'.
            thread.submit(asyncio.run, hass.onboard()).result()
        yield hass
    finally:
        hass.close()


@pytest.fixture
async def owner(hass):
    async with hass.owner() as owner:
        yield owner


@pytest.fixture
async def home(hass, tmp_path):
    async with running_home(tmp_path, hass) as home:
        yield home
