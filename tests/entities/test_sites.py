import re
import tomllib
from pathlib import Path

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.cli.terminal import Terminal
from tests.support.house import ToolError, running_house
from tests.support.mqtt import Embedded
from tests.support.programs import eventually


def rooms(*more):
    return [
        record("1:1", "lamp", "Ceiling", "Kitchen", {"state": "off"}),
        record("1:2", "lamp", "Orb", "Hall", {"state": "off"}),
        *more,
    ]


@pytest.fixture
async def homes(tmp_path):
    async with (
        LarnitechSimulator(rooms()) as town,
        LarnitechSimulator(rooms(record("1:3", "lamp", "Ember", "Sauna", {"state": "off"}))) as lake,
    ):

        def config(**site):
            return {"larnitech": {"town": town.table(writes="on"), "lake": lake.table(writes="on") | site}}

        async with running_house(tmp_path, config(site="Cottage")) as house:
            house.config = config
            yield house


async def moved(house, **selector):
    return sorted(
        each["id"] for each in (await house.call("set_state", state={"on": True}, preview=True, **selector))["preview"]
    )


async def test_a_command_stays_in_this_home_unless_it_names_another(homes):
    here, there = ["town.1-1"], ["lake.1-1"]
    for selector, expected in [
        ({"targets": "kitchen lights"}, here),
        ({"targets": "Ceiling"}, here),
        ({"area": "Kitchen"}, here),
        ({"targets": "everything"}, ["town.1-1", "town.1-2"]),
        ({"kind": "light"}, ["town.1-1", "town.1-2"]),
        ({"targets": "cottage kitchen lights"}, there),
        ({"targets": "kitchen lights at the cottage"}, there),
        ({"targets": "cottage ceiling"}, there),
        ({"area": "cottage kitchen"}, there),
        ({"area": "Kitchen", "controller": "cottage"}, there),
        ({"targets": "kitchen lights", "controller": "lake"}, there),
        ({"targets": "everything in the cottage"}, ["lake.1-1", "lake.1-2", "lake.1-3"]),
        ({"targets": "Ember"}, ["lake.1-3"]),
    ]:
        assert await moved(homes, **selector) == expected, selector
    for selector in ({"targets": "sauna lights"}, {"area": "Sauna"}):
        with pytest.raises(ToolError, match=r"another home.*Cottage"):
            await moved(homes, **selector)
    async with homes.assistant("tenant", controllers=["lake"]) as tenant:
        assert await moved(tenant, targets="kitchen lights") == there


async def test_a_token_for_an_area_reaches_another_home_only_through_its_controller(homes):
    async def seen(assistant):
        return sorted(each["id"] for each in (await assistant.call("find_entities", query="ceiling"))["entities"])

    async with homes.assistant("cook", areas=["Kitchen"]) as cook:
        assert await seen(cook) == await moved(cook, targets="kitchen lights") == ["town.1-1"]
        overview = await cook.call("get_overview")
        assert [each["name"] for each in overview["controllers"]] == ["town"] and overview["areas"] == {"Kitchen": 1}
        for selector in ({"targets": "lake.1-1"}, {"targets": "cottage kitchen lights"}, {"controller": "lake"}):
            with pytest.raises(ToolError):
                await moved(cook, **selector)
        for controller in ("lake", "cottage"):
            with pytest.raises(ToolError):
                await cook.call("get_overview", controller=controller)
    async with homes.assistant("tenant", areas=["Kitchen"], controllers=["lake"]) as tenant:
        assert await seen(tenant) == await moved(tenant, targets="kitchen lights") == ["lake.1-1"]
    async with homes.assistant("both", areas=["Kitchen"], controllers=["lake", "town"]) as both:
        assert await seen(both) == ["lake.1-1", "town.1-1"]


async def test_a_token_for_an_area_cannot_reach_another_home_through_its_rule(homes):
    steps = [{"kind": "light", "state": {"on": True}}]
    async with homes.assistant("tenant", areas=["Kitchen"], controllers=["lake"]) as tenant:
        await tenant.call("save_rule", name="Theirs", at="03:00", then=steps)
    async with homes.assistant("cook", areas=["Kitchen"]) as cook:
        assert (await cook.call("get_rules"))["rules"] == []
        with pytest.raises(ToolError):
            await cook.call("save_rule", name="Theirs", at="04:00")


async def test_making_a_token_for_an_area_that_only_another_home_has_says_what_it_lacks(homes, tmp_path):
    lintel = Terminal(tmp_path)
    assert "--controller lake" in (await lintel("token", "add", "a", "--area", "Sauna")).stderr
    assert not (await lintel("token", "add", "b", "--area", "Sauna", "--controller", "lake")).stderr
    assert not (await lintel("token", "add", "c", "--area", "Kitchen")).stderr


async def test_the_manuals_config_and_phrases_mean_what_it_says(tmp_path):
    page = (Path(__file__).parents[2] / "docs/sites.md").read_text(encoding="utf-8")
    config = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    rows = re.findall(r"^\| (`.*`) \| (This home|The cottage)", page, re.MULTILINE)
    phrases = [(phrase, home) for said, home in rows for phrase in re.findall(r"`(.*?)`", said)]
    assert len(phrases) > 8
    async with LarnitechSimulator(rooms()) as villa, LarnitechSimulator(rooms()) as lake:
        for name, sim in {"villa": villa, "lake": lake}.items():
            table = config["larnitech"][name]
            config["larnitech"][name] = {key: table[key] for key in table.keys() - {"host", "serial"}} | sim.table()
        async with running_house(tmp_path, config) as house:
            for phrase, home in phrases:
                ids = await moved(house, **tomllib.loads(phrase) if "=" in phrase else {"targets": phrase})
                assert {each.partition(".")[0] for each in ids} == {"villa" if home == "This home" else "lake"}, phrase


async def test_reads_tell_the_homes_apart(homes):
    found = (await homes.call("find_entities", query="kitchen lights"))["entities"]
    assert [(each["id"], each.get("site")) for each in found] == [("town.1-1", None), ("lake.1-1", "Cottage")]
    assert (await homes.call("find_entities", query="cottage kitchen lights"))["total"] == 1

    whole, cottage = await homes.call("get_overview"), await homes.call("get_overview", controller="cottage")
    assert whole["areas"]["Kitchen"] == 1 and "duplicate_names" not in whole["problems"]
    assert [(each["name"], each["site"]) for each in cottage["controllers"]] == [("lake", "Cottage")]
    assert cottage["areas"] == {"Cottage Kitchen": 1, "Cottage Hall": 1, "Cottage Sauna": 1}


async def test_a_room_on_two_controllers_of_one_platform_is_refused_until_one_has_a_site(homes):
    await homes.reconfigure(homes.config())
    for selector in ({"targets": "kitchen lights"}, {"area": "Kitchen"}, {"targets": "everything"}):
        with pytest.raises(ToolError, match='site = "cottage"'):
            await moved(homes, **selector)
    assert await moved(homes, targets="sauna lights") == ["lake.1-3"]

    await homes.reconfigure(homes.config(site="home"))
    assert await moved(homes, targets="kitchen lights") == ["lake.1-1", "town.1-1"]


async def test_a_mount_is_another_home_unless_it_is_said_to_be_this_one(tmp_path):
    (tmp_path / "barn").mkdir()
    async with LarnitechSimulator(rooms()) as town, LarnitechSimulator(rooms()) as lake, Embedded() as broker:

        def config(**site):
            mount = broker.table(prefix="barn", writes="on", **site)
            return {"larnitech": {"town": town.table(writes="on")}, "mount": {"barn": mount}}

        far = {"larnitech": {"lake": lake.table(writes="on")}, "mqtt": broker.table(prefix="barn")}
        async with running_house(tmp_path / "barn", far), running_house(tmp_path, config()) as house:
            await eventually(lambda: "barn.lake_1-2" in house.hub.registry.entities)
            assert await moved(house, targets="kitchen lights") == ["town.1-1"]
            assert await moved(house, targets="all lights") == ["town.1-1", "town.1-2"]
            assert await moved(house, targets="barn kitchen lights") == ["barn.lake_1-1"]
            assert await moved(house, controller="barn", exclude="Hall") == ["barn.lake_1-1"]

            await house.reconfigure(config(site="home"))
            assert await moved(house, targets="kitchen lights") == ["barn.lake_1-1", "town.1-1"]
