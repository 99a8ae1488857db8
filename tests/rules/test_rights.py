"""Who may see, change and switch a rule, and answer its alerts."""

import asyncio
import json

import pytest

from tests.rules.virtual_home import on_virtual_time
from tests.support.house import ToolError

LIGHTS = [{"kind": "light", "state": {"on": True}}]
WAKE = {"name": "Wake", "at": "12:30", "then": [{"targets": ["Hall Light"], "state": {"on": True}}]}


@on_virtual_time()
async def test_the_owners_edit_keeps_a_rule_within_its_room(virtual):
    async with virtual.running() as home:
        child = await home.token("child", areas=["Bedroom"])
        await home.call("save_rule", child, name="Mine", when="open", then=LIGHTS)
        assert (await home.call("save_rule", name="Mine", title="Renamed"))["scope"] == "write"
        await home.change("Garage Door", open=True)
        await home.change("Bedroom Window", open=True)
        assert [name for name, _ in home.writes] == ["Bedroom Light"]


@on_virtual_time()
async def test_unattended_takes_an_admins_rule(virtual):
    rule = {"name": "Open", "when": "motion", "then": {"targets": "Front Door", "state": {"locked": False}}}
    async with virtual.running(entities={"villa.front-door": {"unattended": "rules"}}) as home:
        guest = await home.token("guest")
        with pytest.raises(ToolError, match="admin"):
            await home.call("save_rule", guest, **rule)
        await home.call("save_rule", guest, name="Mine", when="leak", then=LIGHTS)
        with pytest.raises(ToolError, match="admin"):
            await home.call("save_rule", **rule | {"name": "Mine"})
        await home.call("save_rule", await home.token("parent", "admin"), **rule)
        with pytest.raises(ToolError, match="admin"):
            await home.call("save_rule", guest, name="Open", when="not motion")
        await home.change("Hall Motion", motion=True)
        assert home.states["Front Door"] == {"locked": False}


@pytest.mark.parametrize("limits", [{"areas": ["Bedroom"]}, {"controllers": ["villa", "hub"]}])
@on_virtual_time()
async def test_a_limited_token_learns_of_no_other_rule_or_controller(virtual, limits):
    down = {"name": "Zebra Down", "when": "controller_offline", "notify": "phone"}
    digest = {"name": "Zebra Digest", "when": '"Bedroom Window".open', "notify": "phone", "message": "{summary}"}
    async with virtual.running(down, digest) as home, home.outage(1, "annex"):
        child = await home.token("child", **limits)
        await home.change("Bedroom Window", open=True)
        alerts = (await home.call("get_overview"))["alerts"]
        assert len(alerts) == 2
        replies = [await home.call(tool, child) for tool in ("get_rules", "find_entities")]
        replies += [await home.operate("list_alerts", child), (await home.call("get_overview", child))["alerts"]]
        assert [(each["name"], each.get("message")) for each in replies[-1]] == [("Bedroom Window", None)]
        for attempt in (
            *(home.call("update_alert", child, alert=each["id"]) for each in alerts if "entity" not in each),
            home.call("get_rules", child, name="zebra down"),
            home.call("save_rule", child, name="zebra down", enabled=False),
            home.operate("delete_rule", child, name="zebra down"),
        ):
            with pytest.raises(ToolError, match="There is no") as refusal:
                await attempt
            replies += [str(refusal.value), refusal.value.candidates]
        assert not {"Zebra", "annex"} & set(json.dumps(replies).replace('"', " ").replace("'", " ").split())


@on_virtual_time()
async def test_a_rule_is_an_entity_that_can_be_paused_across_a_restart(virtual):
    async with virtual.running(WAKE) as home:
        entity = (await home.rule("Wake"))["entity"]
        assert [each["id"] for each in (await home.call("find_entities", kind="automation"))["entities"]] == [entity]
        reply = await home.call("set_state", targets=["Rule: Wake"], state={"enabled": False}, duration="12h")
        assert reply["results"][0]["outcome"] == "confirmed"
    async with virtual.running(WAKE) as home:
        await home.wait("24h")
        assert home.writes == []
        await home.wait("1h")
        assert home.writes == [("Hall Light", {"on": True})]
        home.configure()
        await home.wait(1)
        assert (await home.call("find_entities", kind="automation"))["entities"] == []


@on_virtual_time()
async def test_a_scene_and_a_rule_of_the_config_switch_a_rule_but_a_guest_cannot(virtual):
    def switch(enabled):
        return [{"targets": ["Rule: Wake"], "state": {"enabled": enabled}}]

    async with virtual.running(
        WAKE, {"name": "Away", "when": '"House mode".value = away', "keep": switch(False)}
    ) as home:
        await home.call("save_scene", name="Holiday", steps=switch(False))
        guest = await home.token("guest")
        with pytest.raises(ToolError, match="needs the admin scope"):
            await home.call("run_action", guest, targets=["Holiday"])
        with pytest.raises(ToolError, match="needs the admin scope"):
            await home.call("set_state", guest, targets=["Rule: Wake"], state={"enabled": False}, delay="1h")
        for mode, enabled in (("away", False), ("home", True)):
            await home.change("House mode", value=mode)
            assert (await home.rule("Wake"))["enabled"] is enabled
        await home.call("run_action", targets=["Holiday"])
        assert not (await home.rule("Wake"))["enabled"]


@on_virtual_time()
async def test_parallel_edits_all_count(virtual):
    async with virtual.running() as home:
        await home.call("save_rule", **WAKE)
        edits = {"title": "Up", "urgent": True, "days": ["mon"]}
        await asyncio.gather(*(home.call("save_rule", name="Wake", **{key: edits[key]}) for key in edits))
        assert edits.items() <= (await home.rule("Wake")).items()


@on_virtual_time()
async def test_switching_off_or_deleting_a_paused_rule_ends_its_pause(virtual):
    async with virtual.running() as home:
        for name in ("Off", "Gone"):
            await home.call("save_rule", **WAKE | {"name": name})
            await home.call("set_state", targets=[f"Rule: {name}"], state={"enabled": False}, duration="10m")
        await home.call("save_rule", name="Off", enabled=False)
        await home.operate("delete_rule", name="Gone")
        await home.wait("1h")
        assert (home.writes, home.problems_told) == ([], [])


@on_virtual_time()
async def test_neither_a_command_nor_the_end_of_a_pause_revives_a_revoked_tokens_rule(virtual):
    async with virtual.running() as home:
        await home.call("save_rule", await home.token("guest"), **WAKE)
        await home.call("set_state", targets=["Rule: Wake"], state={"enabled": False}, duration="10m")
        await home.hub.tokens.revoke("guest")
        await home.wait("20m")
        [result] = (await home.call("set_state", targets=["Rule: Wake"], state={"enabled": True}))["results"]
        assert "token of its author" in result["reason"]
        await home.wait("1h")
        assert (home.writes, home.problems_told) == ([], [])
        assert (await home.call("save_rule", name="Wake", enabled=True))["enabled"]


@on_virtual_time()
async def test_the_owner_is_told_once_of_the_rules_that_a_revoked_token_stops(virtual):
    async with virtual.running() as home:
        guest = await home.token("guest")
        await home.call("save_rule", guest, name="Leak", when="leak", notify="phone")
        await home.call("save_rule", guest, name="Wet", when="leak", notify="phone")
        await home.call("save_rule", guest, **WAKE, enabled=False)
        await home.wait("5m")
        await home.hub.tokens.revoke("guest")
        await home.wait("61s")
        [told] = home.problems_told
        assert "The token 'guest'" in told and "off: Leak and Wet." in told
    async with virtual.running() as home:
        await home.call("save_rule", name="Leak", enabled=True)
        await home.wait("1s")
        assert "off: Wet." in json.dumps((await home.call("get_overview"))["problems"])
        await home.operate("delete_rule", name="Wet")
        await home.wait("1s")
        assert "revoked" not in json.dumps(await home.call("get_overview"))
        assert home.problems_told == [told]


@on_virtual_time()
async def test_a_dry_run_names_no_device_that_its_caller_cannot_see(virtual):
    step = {"targets": ["villa.front-door"], "exclude": ["villa.hall-light"], "state": {"locked": True}}
    async with virtual.running() as home:
        child = await home.token("child", areas=["Bedroom"])
        reply = json.dumps(await home.call("save_rule", child, name="Mine", when="open", then=[step], dry_run=True))
        assert "Front Door" not in reply
        assert "Hall Light" not in reply
