"""An integration that goes on loading for as long as the file `loading` exists."""

import asyncio
from pathlib import Path


async def async_setup(hass, config):
    while await hass.async_add_executor_job(Path(hass.config.path("loading")).exists):
        await asyncio.sleep(0.1)
    return True
