"""One hub mounts another, and neither's rules give way."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from tests.mqtt.home import house_on, tables
from tests.support.house import ToolError, running_house
from tests.support.mqtt import Mosquitto, subscriber
from tests.support.programs import eventually

LAMP, DIMMER, PROBE, GATE, KEY, HEATER = (f"barn.villa_1-{number}" for number in range(1, 7))


def mounting(broker, name="barn", writes="on"):
    return {"mount": {name: broker.table(prefix=name, writes=writes)}}


@asynccontextmanager
async def two_sites(folder, sim, broker, **main_tables):
    (folder / "main").mkdir()
    async with (
        subscriber(broker.port, "barn/+/status") as bus,
        running_house(folder, tables(sim, broker, prefix="barn")) as barn,
    ):
        await bus.sees("barn/villa/status", "online")
        async with running_house(folder / "main", mounting(broker) | main_tables) as main:
            yield barn, main


async def shows(house, target, **state):
    async def there():
        return state.items() <= (await house.state(target)).items()

    await eventually(there)


async def reason_offline(house):
    async def reason():
        [controller] = (await house.call("get_overview"))["controllers"]
        return controller.get("reason", "connecting") != "connecting" and controller["reason"]

    return await eventually(reason)


async def test_one_endpoint_finds_follows_and_commands_another_site(tmp_path, sim, broker):
    async with two_sites(tmp_path, sim, broker) as (barn, main):
        found = await main.call("find_entities", area="Yard")
        assert [(each["id"], each["kind"]) for each in found["entities"]] == [(GATE, "cover")]
        result = await main.set("Lamp", on=True)
        assert (result["outcome"], result["state"], sim.status("1:1")["state"]) == ("confirmed", {"on": True}, "on")
        sim.push("1:3", {"state": 3})
        await shows(main, PROBE, temperature=3)
        presses = []
        main.hub.registry.events.subscribe(presses.append)
        barn.hub.link("villa").event("1-5", "press")
        await eventually(lambda: [(press.entity.id, press.name) for press in presses] == [(KEY, "press")])
        [fading] = (await main.call("set_state", targets=[DIMMER], state={"brightness": 90}, transition=0.6))["results"]
        assert fading["outcome"] == "in_progress"
        await shows(main, DIMMER, brightness=90)
        await barn.reconfigure(tables(sim, broker, prefix="barn") | {"entities": {"villa.1-1": {"hidden": True}}})
        await eventually(lambda: LAMP not in main.hub.registry.everything)
        assert LAMP not in str(await main.call("get_statistics", field="on", since="1h"))


async def test_each_sites_writes_and_guards_stay_in_force(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto) as (barn, main):
        [result] = (await main.confirmed("set_state", targets=[GATE], state={"open": True}))["results"]
        assert result["outcome"] == "failed" and "guarded" in result["reason"]
        await barn.reconfigure(tables(sim, mosquitto, writes="off", prefix="barn"))
        await eventually(lambda: main.hub.controllers["barn"].adapter.details("villa_1-1")["writes"] == "off")
        with pytest.raises(ToolError, match="Writes to villa are off at the hub at 'barn'"):
            await main.set(LAMP, on=True)
        await barn.reconfigure(tables(sim, mosquitto, prefix="barn"))
        await main.reconfigure(mounting(mosquitto, writes="off"))
        with pytest.raises(ToolError, match="Writes to barn are off"):
            await main.set(LAMP, on=True)
    assert not sim.writes


async def test_what_the_other_site_guards_needs_a_confirmation_here(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto) as (barn, main):
        await barn.call("save_scene", name="Leave", steps=[{"targets": ["villa.1-4"], "state": {"open": True}}])
        marks = {"villa.1-4": {"unattended": ["mqtt"]}, "villa.1-1": {"unattended": ["mqtt"], "guarded": True}}
        await barn.reconfigure(tables(sim, mosquitto, prefix="barn") | {"entities": marks})
        await eventually(lambda: main.hub.controllers["barn"].adapter.details("villa_1-1")["guarded"])
        await eventually(lambda: len(main.hub.registry.of("barn")) == 8)
        assert "confirm_token" in await main.call("run_action", targets=["Leave"], action="activate")
        assert "confirm_token" in await main.call("set_state", targets=[LAMP], state={"on": True})
    assert not sim.writes


async def test_what_the_other_site_guards_both_ways_is_guarded_both_ways_here(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto) as (barn, main):
        await main.call("set_state", targets=[LAMP], state={"on": True})
        marks = {"villa.1-1": {"unattended": ["mqtt"], "guarded": "always"}}
        await barn.reconfigure(tables(sim, mosquitto, prefix="barn") | {"entities": marks})
        await eventually(lambda: main.hub.registry.entities[LAMP].protection)
        assert "confirm_token" in await main.call("set_state", targets=[LAMP], state={"on": False})
    assert len(sim.writes) == 1


async def test_a_site_whose_writes_are_off_is_not_offered_as_controllable(tmp_path, sim, mosquitto):
    mqtt = mosquitto.table(discovery=True)
    async with two_sites(tmp_path, sim, mosquitto, mqtt=mqtt) as (barn, _), subscriber(mosquitto.port) as bus:
        for writes in ("on", "off", "on"):
            await barn.reconfigure(tables(sim, mosquitto, writes, prefix="barn"))
            await eventually(lambda wanted=writes == "on": ("~/set" in str(dict(bus.latest))) == wanted)


async def test_trouble_over_there_is_never_reported_as_done(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto) as (_, main):
        await sim.stop()
        await eventually(lambda: not main.hub.registry.entities[LAMP].available)
        result = await main.set(LAMP, on=True)
        assert result["outcome"] == "failed" and "villa is offline" in result["reason"]
        await sim.start()
        await eventually(lambda: main.hub.registry.entities[LAMP].available)
        sim.replies["status-set"] = b"{}"
        setting = asyncio.create_task(main.set(LAMP, on=True))
        await eventually(lambda: "status-set" in sim.requests)
        await mosquitto.kill()
        sim.drop_clients()
        assert (await setting)["outcome"] == "unconfirmed"
        await mosquitto.start()
        await main.all_online()
    assert sim.requests.count("status-set") == 1


async def test_a_site_that_stops_is_offline_and_keeps_its_entities(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto) as (barn, main):
        await barn.reconfigure({"larnitech": {"villa": sim.table()}})
        assert "'barn' is offline" in await reason_offline(main)
        assert (await main.call("get_entity", target=PROBE))["available"] is False


async def test_temperatures_are_in_each_hubs_own_unit(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto, hub={"temperature_unit": "F"}) as (_, main):
        assert (await main.state(PROBE))["temperature"] == 68.9
        assert (await main.set(HEATER, target=77))["state"]["target"] == 77
    assert sim.status("1:6")["target"] == 25


async def test_a_hub_cannot_mount_itself(tmp_path, mosquitto):
    async with running_house(tmp_path, mounting(mosquitto) | {"mqtt": mosquitto.table(prefix="barn")}, False) as house:
        assert "cannot mount itself" in await reason_offline(house)


async def test_hubs_that_mount_each_other_loop_neither_entities_nor_commands(tmp_path, sim, mosquitto):
    async with two_sites(tmp_path, sim, mosquitto, mqtt=mosquitto.table(prefix="main")) as (barn, main):
        await barn.reconfigure(tables(sim, mosquitto, prefix="barn") | mounting(mosquitto, "main"))
        await barn.call("save_group", name="There", members=["villa.1-1"])
        await eventually(lambda: len(main.hub.registry.of("barn")) == 8)
        await main.call("save_group", name="Here", members=["There"])
        await eventually(lambda: barn.hub.registry.of("main"))
        await barn.call("save_group", name="There", add=["Here"])
        result = await main.set("There", on=True)
        assert result["outcome"] == "failed" and "would loop" in result["reason"]
        assert [len(hub.registry.of(name)) for hub, name in ((main.hub, "barn"), (barn.hub, "main"))] == [8, 1]


async def test_rubbish_on_the_bus_loses_no_other_entity(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto, prefix="barn")):
        await bus.publish("barn/villa/1-1/info", "{oops", retain=True)
        await bus.publish("barn/villa/1-2/state", {"on": [[]]}, retain=True)
        await bus.publish("barn/Odd One/1/info", bus.latest["barn/villa/1-3/info"] | {"id": "Odd One.1"}, retain=True)
        (tmp_path / "main").mkdir()
        async with running_house(tmp_path / "main", mounting(mosquitto)) as main:
            assert (await main.call("find_entities", controller="barn"))["total"] == 5


async def test_what_a_broker_drops_from_a_long_answer_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr("adapters.mqtt_shared.connection._SUBSCRIBED_WITHIN", 0.5)
    records = [record | {"name": record["name"].ljust(9000, "x")} for record in generate_home(900)]
    async with (
        LarnitechSimulator(records) as sim,
        Mosquitto(tmp_path, "allow_anonymous true\nmax_queued_messages 410") as broker,
        two_sites(tmp_path, sim, broker) as (_, main),
    ):
        assert (await main.call("find_entities", controller="barn", limit=1))["total"] == 900
