"""A hub on the real Home Assistant, with its entities named as Home Assistant names them."""

from contextlib import asynccontextmanager

import pytest

from tests.support.house import running_house
from tests.support.programs import eventually

real = [pytest.mark.xdist_group("home_assistant"), pytest.mark.timeout(400)]
"""The marks of a test that uses `hass`. They keep it to one process, and allow for its start on a busy machine."""


class Home:
    def __init__(self, house):
        self.house, self.call = house, house.call

    def find(self, entity_id):
        """Return the hub's id, or None."""
        return next((each.id for each in self.house.hub.registry.of("ha") if each.device.address == entity_id), None)

    async def id(self, entity_id):
        return await eventually(lambda: self.find(entity_id))

    async def get(self, entity_id, **more):
        return await self.call("get_entity", target=await self.id(entity_id), **more)

    async def shows(self, entity_id, **expected):
        """Wait for an entity to have these fields, or these parts of its description."""
        found = {}

        async def there():
            entity = await self.get(entity_id)
            found.update(
                {"available": True} | dict.fromkeys(expected.keys() - {"available"}) | entity | entity["state"]
            )
            return expected.items() <= found.items()

        try:
            await eventually(there)
        except AssertionError:
            raise AssertionError(f"{entity_id} is {found}, not {expected}") from None

    async def set(self, entity_id, **state):
        return await self.house.set(await self.id(entity_id), **state)

    async def ask(self, entity_id, action=None, **state):
        """Return the whole reply, which may ask for a confirmation."""
        tool, asked = ("run_action", {"action": action}) if action else ("set_state", {"state": state})
        return await self.call(tool, targets=[await self.id(entity_id)], **asked)

    async def confirmed(self, entity_id, action=None, **state):
        asked = await self.ask(entity_id, action, **state)
        return (await self.call("confirm", token=asked["confirm_token"]))["results"][0]


@asynccontextmanager
async def running_home(folder, hass, tables=None, **settings):
    async with running_house(folder, {"homeassistant": {"ha": hass.table(**settings)}} | (tables or {})) as house:
        yield Home(house)
