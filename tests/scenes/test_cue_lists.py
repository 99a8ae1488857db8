"""Cues on GO, pause and tempo, and cues that replace each other on the real QLC+."""

import asyncio
import json
import time

import pytest

from hub.store import documents
from tests.support.house import ToolError, running_house
from tests.support.mqtt import Mosquitto
from tests.support.programs import eventually
from tests.support.qlc import rgb, running_qlc, scene
from tests.support.villa import CEILING, KEY, LOCK, SOCKET, SPOTS, tables, written

SERVICE = [
    {"at": "go", "name": name, "targets": [SPOTS], "state": {"brightness": level}}
    for name, level in (("Welcome", 100), ("Sermon", 30), ("10", 60))
]
BLUE, PINK, GREEN = ([0, 0, 255], [255, 0, 80], [0, 255, 0])


async def press(who, action, name="Service", **arguments):
    [result] = (await who.call("run_action", targets=[name], action=action, arguments=arguments))["results"]
    return result


async def level(villa, wanted):
    await eventually(lambda: villa.status("1:2") == {"state": "on", "level": wanted})


async def test_a_list_waits_for_go_and_names_its_cues(home, villa):
    await home.call("save_sequence", name="Service", steps=SERVICE)
    standing_by = (await press(home, "activate"))["state"]
    assert [standing_by[field] for field in ("waiting", "step", "cue", "next_cue")] == [True, None, None, "Welcome"]
    assert villa.writes == []

    for action, arguments, cue, following, brightness in [
        ("next", {}, "Welcome", "Sermon", 100),
        ("next", {}, "Sermon", "10", 30),
        ("previous", {}, "Welcome", "Sermon", 100),
        ("go_to", {"step": 10}, "10", None, 60),
        ("go_to", {"step": 1}, "Welcome", "Sermon", 100),
        ("go_to", {"step": "sermon"}, "Sermon", "10", 30),
    ]:
        result = await press(home, action, **arguments)
        assert (result["outcome"], result["state"]["cue"], result["state"]["next_cue"]) == ("confirmed", cue, following)
        await level(villa, brightness)
    with pytest.raises(ToolError, match="Did you mean 'Sermon'"):
        await press(home, "go_to", step="Sermom")


@pytest.mark.parametrize(("repeat", "outcome", "cue"), [("once", "failed", "10"), ("loop", "confirmed", "Welcome")])
async def test_parallel_gos_each_count_and_one_too_many_starts_again_only_in_a_loop(home, villa, repeat, outcome, cue):
    await home.call("save_sequence", name="Service", steps=SERVICE, repeat=repeat)
    await asyncio.gather(*(press(home, "next") for _ in SERVICE))
    await level(villa, 60)

    result = await press(home, "next")

    assert (result["outcome"], result["state"]["cue"]) == (outcome, cue)


async def test_a_wall_key_is_go(home, villa):
    await home.call("save_sequence", name="Service", steps=SERVICE)
    go = [{"targets": ["Service"], "action": "next"}]
    await home.call("save_rule", name="GO", targets=[KEY], when="event = press", then=go)

    for brightness in (100, 30):
        home.hub.link("villa").event("3-4", "press")
        await level(villa, brightness)


async def test_a_timed_step_counts_from_the_go_before_it_and_previous_steps_over_it(home, villa):
    follow = {"at": "100ms", "targets": [CEILING], "state": {"on": True}}
    await home.call("save_sequence", name="Service", steps=[*SERVICE[:2], follow, SERVICE[2]])
    cues = (await home.query("hub", "describe_saved", target="Service"))["cues"]
    assert [cue["at"] for cue in cues] == ["go", "go", 0.1, "go"]

    await press(home, "go_to", step="Sermon")

    assert await eventually(lambda: CEILING in written(villa))
    assert (await press(home, "previous"))["state"]["cue"] == "Welcome"


async def test_pause_holds_the_cues_and_the_tempo_scales_and_is_kept(villa, tmp_path):
    steps = [{"at": at, "targets": [each], "state": {"on": True}} for at, each in ((0, CEILING), ("20s", SOCKET))]
    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("save_sequence", name="Show", steps=steps)
        assert (await press(home, "pause", "Show"))["outcome"] == "failed"
        await press(home, "activate", "Show")
        await press(home, "pause", "Show")
        await home.set("Show", tempo=1000)
        before, after = [(await home.call("get_entity", target="Show"))["platform"]["elapsed"] for _ in range(2)]
        assert (before, written(villa)) == (after, [CEILING])

        await press(home, "resume", "Show")

        await eventually(lambda: SOCKET in written(villa), within=10)
    async with running_house(tmp_path, tables(villa)) as home:
        assert (await home.state("Show"))["tempo"] == 1000


async def test_no_tempo_makes_a_chase_faster_than_its_steps_may_be(home):
    steps = [{"targets": [CEILING], "state": {"on": on}, "hold": "50ms"} for on in (True, False)]
    await home.call("save_sequence", name="Blink", steps=steps, repeat="loop")

    with pytest.raises(ToolError, match="takes 10 to 250"):
        await home.set("Blink", tempo=300)


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        ([{"at": 5}], "would be 5 ms. Write '5s'"),
        ([{"at": "2.5"}], "would be 2.5 ms"),
        ([{"hold": 500}], "would be 500 s. Write '500ms'"),
        ([{"transition": "2000"}], "would be 2000 s"),
        ([{"name": "One"}, {"name": "Two"}], "same moment"),
        ([{"name": "One", "at": "go"}, {"name": "one", "at": "GO"}], "Two cues are named"),
    ],
)
async def test_a_likely_slip_in_a_step_is_refused_with_what_to_write(home, timing, cause):
    with pytest.raises(ToolError, match=cause):
        await home.call(
            "save_sequence", name="Show", steps=[{"targets": CEILING, "state": {"on": True}} | t for t in timing]
        )


async def test_a_room_token_cannot_fire_a_cue_for_another_room(home, villa):
    await home.call("save_sequence", name="Service", steps=SERVICE)
    await home.manage("hub", "rename_saved", target="Service", name="Service", area="Bedroom")
    await press(home, "activate")

    async with home.assistant("guest", areas=["bedroom"]) as guest:
        with pytest.raises(ToolError, match="outside the part"):
            await press(guest, "next")
    assert villa.writes == []


async def test_a_write_token_cannot_take_the_relock_out_of_a_sequence(home, villa):
    async with home.assistant("helper") as helper:
        await helper.call("save_scene", name="Secure", steps=[{"targets": [LOCK], "state": {"locked": True}}])
        await helper.call("save_sequence", name="Soon", steps=[{"at": "1h", "name": "Lock", "targets": ["Secure"]}])
        steps = [{"targets": [LOCK], "state": {"locked": False}}, {"targets": ["Soon"], "hold": "2h"}]
        await home.call("save_sequence", name="Delivery", steps=steps)
        await home.confirmed("run_action", targets=["Delivery"])
        await eventually(lambda: written(villa))

        harmless = [{"targets": [CEILING], "state": {"on": False}}]
        for tool, name in (("save_scene", "Secure"), ("save_sequence", "Soon")):
            with pytest.raises(ToolError, match="admin scope"):
                await helper.call(tool, name=name, steps=harmless)
        for action, name in (("stop", "Soon"), ("pause", "Soon"), ("activate", "Soon"), ("pause", "Delivery")):
            assert "admin scope" in (await press(helper, action, name))["reason"]
        assert "admin scope" in (await helper.set("Soon", tempo=10))["reason"]

    assert (await home.state("Soon"))["running"]


async def test_a_write_token_cannot_stop_it_through_a_mount(villa, tmp_path):
    steps = [{"at": at, "targets": LOCK, "state": {"locked": at != "0s"}} for at in ("0s", "1h")]
    for name in ("barn", "home"):
        (tmp_path / name).mkdir()
    async with Mosquitto(tmp_path) as broker:
        far = tables(villa, mqtt=broker.table(prefix="barn"), entities={LOCK: {"unattended": ["mqtt"]}})
        near = {"mount": {"barn": {"url": broker.url, "prefix": "barn", "writes": "on"}}}
        async with running_house(tmp_path / "barn", far) as barn:
            await barn.call("save_sequence", name="Visit", steps=steps)
            async with running_house(tmp_path / "home", near) as home, home.assistant("helper") as helper:
                [visit] = await eventually(lambda: [e for e in home.hub.registry.of("barn") if e.name == "Visit"])
                await home.confirmed("run_action", targets=[visit.id])

                for action in ("stop", "pause"):
                    with pytest.raises(ToolError, match="admin scope"):
                        await press(helper, action, visit.id)
                with pytest.raises(ToolError, match="admin scope"):
                    await helper.set(visit.id, tempo=10)
                assert (await barn.state("Visit"))["running"]


async def test_its_author_cannot_delete_a_locking_sequence_that_an_admin_is_playing(home):
    async with home.assistant("helper") as helper:
        await helper.call(
            "save_sequence", name="Soon", steps=[{"at": "1h", "targets": LOCK, "state": {"locked": True}}]
        )
        await press(home, "activate", "Soon")

        with pytest.raises(ToolError, match="admin scope"):
            await helper.manage("hub", "delete_saved", target="Soon")


async def visit(home, villa, locks_at):
    await home.call("save_scene", name="Shut", steps=[{"targets": LOCK, "state": {"locked": True}}])
    steps = [
        {"targets": LOCK, "state": {"locked": False}},
        {"at": locks_at, "targets": ["Shut"]},
        {"targets": CEILING, "state": {"on": True}},
    ]
    await home.call("save_sequence", name="Visit", steps=steps)
    await home.confirmed("run_action", targets=["Visit"])
    await eventually(lambda: home.hub.registry.entities[LOCK].state["locked"] is False)


@pytest.mark.parametrize(("locks_at", "then", "owed"), [("1h", "", 1), ("1h", "pause", 0), ("go", "", 0)])
async def test_a_restart_between_unlock_and_lock_is_a_problem_and_keeps_the_time(villa, tmp_path, locks_at, then, owed):
    async with running_house(tmp_path, tables(villa)) as home:
        await visit(home, villa, locks_at)
        if then:
            await press(home, then, "Visit")

    async with running_house(tmp_path, tables(villa)) as home:
        assert "stopped while Visit was playing" in json.dumps(await home.call("get_overview"))
        timers = home.hub.commands.timers.all()
        assert [(each.entity_id, round((each.due - time.time()) / 600)) for each in timers] == [(LOCK, 6)] * owed
    assert written(villa) == [LOCK]


async def test_a_lock_that_fell_due_during_a_restart_is_made_and_no_other_cue(villa, tmp_path, monkeypatch):
    async with running_house(tmp_path, tables(villa)) as home:
        await visit(home, villa, "1h")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7200)

    async with running_house(tmp_path, tables(villa)) as home:
        await eventually(lambda: home.hub.registry.entities[LOCK].state["locked"])
    assert written(villa) == [LOCK, LOCK]


async def test_the_lock_that_is_owed_is_on_disk_before_the_unlock_is_sent(villa, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "SAVED_WITHIN", 3600)
    async with running_house(tmp_path, tables(villa)) as home:
        await visit(home, villa, "1h")

        [(run,)] = home.hub.store.read("SELECT body FROM documents WHERE collection LIKE '%guarded_runs%'")
        assert [each["intent"] for each in json.loads(run)["owed"]] == [{"state": {"locked": True}}]


async def test_a_cue_that_cannot_lock_is_tried_until_it_does(home, villa):
    await visit(home, villa, "go")
    await eventually(lambda: not home.hub.scenes.playback.players.copy().popitem()[1].firing)
    home.hub.registry.disconnect("villa", "unplugged")
    await press(home, "next", "Visit")
    await eventually(home.hub.commands.timers.all)

    villa.drop_clients()

    await eventually(lambda: home.hub.registry.entities[LOCK].state["locked"])
    assert written(villa) == [LOCK, LOCK]


async def test_a_cue_replaces_the_functions_of_the_last_unless_it_adds(tmp_path):
    colors = {"Blue": BLUE, "Pink": PINK, "Green": GREEN}
    engine = rgb(0, "Wash", 1) + "".join(scene(id, name, {0: colors[name]}) for id, name in enumerate(colors))
    async with (
        running_qlc(tmp_path, engine) as qlc,
        running_house(tmp_path, {"qlc": {"stage": qlc.table(writes="on")}}) as home,
    ):
        await home.call("save_scene", name="Warm Look", steps=[{"targets": ["Pink"]}])
        steps = [{"at": "go", "targets": [name], "add": name == "Green"} for name in ("Blue", "Green", "Warm Look")]
        await home.call("save_sequence", name="Service", steps=steps)
        for action, values in [("next", BLUE), ("next", [0, 255, 255]), ("next", PINK), ("previous", [0, 255, 255])]:
            await press(home, action)
            await qlc.shows(1, values)
        await press(home, "stop")
        await press(home, "next")
        await qlc.shows(1, BLUE)

        chase = [{"targets": [name], "hold": "300ms"} for name in ("Blue", "Pink")]
        await home.call("save_sequence", name="Swap", steps=chase, repeat="loop")
        await press(home, "activate", "Swap")
        for values in (PINK, BLUE, PINK):
            await qlc.shows(1, values)

        await home.call("save_sequence", name="Gig", steps=[{"at": "go", "targets": [n]} for n in ("Swap", "Green")])
        for values in (BLUE, GREEN):
            await press(home, "next", "Gig")
            await qlc.shows(1, values)


async def test_a_sequence_of_the_first_store_format_still_plays(villa, tmp_path):
    def cue(at, entity_id):
        return {"at": at, "moves": [{"entity_id": entity_id, "intent": {"state": {"on": True}}}]}

    async with running_house(tmp_path, tables(villa)) as home:
        old = {"kind": "sequence", "name": "Old", "cues": [cue(0.0, CEILING), cue(0.005, SOCKET)], "length": 0.005}
        await home.hub.store.documents("shows", dict).put("sequence-0a1b2c3d", old)

    async with running_house(tmp_path, tables(villa)) as home:
        await press(home, "activate", "Old")

        await eventually(lambda: written(villa) == [CEILING, SOCKET])
