"""Rules across platforms, and their alerts on a real broker."""

from adapters.indigo.simulator import IndigoSimulator, objects
from tests.rules.home import DRY, KEY, LEAK, OFF, SHUT_OFF, SINK, VALVE, WET
from tests.support import qlc
from tests.support.mqtt import Mosquitto, retained, subscriber
from tests.support.programs import eventually

ALERTS = "lintel/hub/alerts"


async def test_a_larnitech_wall_key_starts_a_scene_in_qlc(home):
    rule = {"name": "Key", "when": '"Wall Key".event = press', "then": {"targets": "Party", "action": "activate"}}
    async with (
        qlc.running_qlc(home.folder, qlc.rgb(0, "Wash", 1) + qlc.scene(0, "Party", {0: [255, 0, 128]})) as stage,
        home.running(rule, qlc={"stage": stage.table(writes="on")}),
    ):
        await stage.shows(1, [0, 0, 0])
        home.sim.push(KEY, {"hex": "0xFF00"})
        await stage.shows(1, [255, 0, 128])


async def test_an_indigo_leak_shuts_a_larnitech_valve(home):
    async with (
        IndigoSimulator([objects.detector(7, "Boiler Probe", "Cellar", "Water Leak")]) as mac,
        home.running(SHUT_OFF | {"notify": "phone"}, indigo={"mac": mac.table()}) as house,
    ):
        mac.push(7, onState=True)
        await eventually(lambda: home.sim.writes == [(VALVE, OFF)])
        assert await home.told(house) == ["Shut off"]
        assert home.phone.messages[0]["message"] == "Boiler Probe (Cellar) detects a leak."


async def test_an_alert_is_retained_on_the_broker_until_it_clears(home):
    async with Mosquitto(home.folder) as broker, subscriber(broker.port) as bus:

        def shows(*states):
            return eventually(lambda: [each["state"] for each in bus.latest.get(ALERTS, ())] == [*states])

        async with home.running(LEAK, mqtt=broker.table()) as house:
            await home.push(house, SINK, WET)
            await shows("firing")
            await house.call("update_alert", alert="Leak")
            await shows("acknowledged")
            assert (await retained(broker.port))[ALERTS] == (await house.call("get_overview"))["alerts"]
        heard = len(bus.on(ALERTS))
        async with home.running(LEAK, mqtt=broker.table()) as house:
            await eventually(lambda: bus.on(ALERTS)[heard:])
            assert all(bus.on(ALERTS)[heard:]), "A restart looked like an all-clear."
            await home.push(house, SINK, DRY)
            await shows()
