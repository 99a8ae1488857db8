"""A small house with a phone and a mailbox."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import running_house, spawned_house
from tests.support.programs import eventually

SINK, BATH, DOOR, FREEZER, LAMP, PORCH, KEY, GATE, VALVE = (f"1:{number}" for number in range(1, 10))
RECORDS = [
    record(SINK, "leak-sensor", "Sink Sensor", "Kitchen", {"state": "ok"}),
    record(BATH, "leak-sensor", "Bath Sensor", "Bathroom", {"state": "ok"}),
    record(DOOR, "door-sensor", "Garage Door", "Garage", {"state": "closed"}),
    record(FREEZER, "temperature-sensor", "Freezer", "Kitchen", {"state": -18}),
    record(LAMP, "lamp", "Kitchen Lamp", "Kitchen", {"state": "off"}),
    record(PORCH, "lamp", "Porch Lamp", "Porch", {"state": "off"}),
    record(KEY, "switch", "Wall Key", "Kitchen", {"state": "undefined"}),
    record(GATE, "gate", "Front Gate", "Porch", {"state": "closed"}),
    record(VALVE, "lamp/socket", "Water Main", "Cellar", {"state": "on"}),
]
WET, DRY, ON, OFF, OPEN, SHUT = ({"state": word} for word in ("leakage", "ok", "on", "off", "opened", "closed"))
LEAK = {"name": "Leak", "when": "leak = true", "notify": ["phone"], "message": "Water at {name} in {area}"}
SHUT_OFF = {"name": "Shut off", "when": "leak", "then": [{"targets": ["Water Main"], "state": {"on": False}}]}


@dataclass
class Home:
    folder: object
    sim: object
    mail: object
    phone: object

    def tables(self, *rules, phone=None, mail=None, **more):
        notify = {"phone": self.phone.table(**phone or {}), "mail": self.mail.table(**mail or {})}
        usual = {"larnitech": {"villa": self.sim.table()}, "notify": notify, "alerts": {"fold": 0}}
        return usual | {"rules": list(rules)} | more

    def running(self, *rules, online=True, **more):
        return running_house(self.folder, self.tables(*rules, **more), online)

    def spawned(self, *rules, **more):
        return spawned_house(self.folder, self.tables(*rules, **more))

    async def push(self, house, addr, status):
        """Change a device, and wait until the hub knows."""
        before = await house.state(entity_id(addr))
        self.sim.push(addr, status)

        async def known():
            return await house.state(entity_id(addr)) != before

        await eventually(known)

    async def outage(self, house, meanwhile=lambda: None):
        async def offline():
            return "offline" in (await house.call("get_overview"))["problems"]

        await self.sim.stop()
        await eventually(offline)
        meanwhile()
        await self.sim.start()
        await house.all_online()

    async def told(self, house):
        """Return the titles that reached the phone, once nothing more is on its way."""

        async def drained():
            return not any(each["waiting"] for each in (await house.query("hub", "delivery_health"))["channels"])

        await asyncio.sleep(0.1)
        await eventually(drained)
        return self.phone.titles


def window(opens_in, closes_in):
    now = datetime.now(ZoneInfo("Europe/Berlin"))
    return "-".join(f"{now + timedelta(seconds=seconds):%H:%M:%S}" for seconds in (opens_in, closes_in))


def entity_id(addr):
    return f"villa.{addr.replace(':', '-')}"


async def alerts(house, **filters):
    return (await house.query("hub", "list_alerts", **filters))["alerts"]


async def rule_named(house, name):
    return (await house.call("get_rules", name=name))["rules"][0]
