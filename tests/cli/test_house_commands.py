"""Looking and acting, against one hub that runs as a process."""

import asyncio
import json
import subprocess

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from tests.cli.terminal import HOME, ODD_NAME, Terminal
from tests.support.house import spawned_house
from tests.support.programs import eventually, free_port


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("house")
    async with (
        LarnitechSimulator(HOME, travel=0.05) as sim,
        spawned_house(folder, {"larnitech": {"villa": sim.table()}}),
    ):
        yield sim, Terminal(folder)


@pytest.fixture
def lintel(running):
    return running[1]


@pytest.fixture
async def sim(running):
    sim, lintel = running
    await eventually(lambda: not len(sim.tasks))  # A gate that is still on its way would open again.
    for each in HOME:
        sim.push(each["addr"], each["status"])

    async def at_rest():
        return not (await lintel.json("find", "--where", "on = true or open = true or leak = true"))["total"]

    await eventually(at_rest)
    sim.writes.clear()
    return sim


async def test_find_prints_a_table_for_people_and_json_for_scripts(lintel, sim):
    header, row = (await lintel("find", "desk", "lamp", "--limit", 1)).stdout.splitlines()
    assert header.split() == ["ID", "NAME", "KIND", "AREA", "STATE"]
    assert row.split() == ["villa.101-3", "Desk", "Lamp", "light", "Office", "on=false"]
    found = await lintel.json("find", "--area", "Kitchen", "--kind", "light")
    assert {each["id"] for each in found["entities"]} == {"villa.101-1", "villa.101-2"}


async def test_a_name_stays_text_in_the_terminal(lintel):
    for words in (["find", "--area", "Attic"], ["get", "villa.101-6"], ["set", "villa.101-6", "on", "--preview"]):
        shown = (await lintel(*words)).stdout
        assert "[bold red]Lamp[/]" in shown and ":smile:" in shown
        assert not {"\x1b", "\x07"} & set(shown) and "\nnext" not in shown
    assert (await lintel.json("get", "villa.101-6"))["platform"]["name"] == ODD_NAME


async def test_set_moves_what_the_phrase_means_and_undo_puts_it_back(lintel, sim):
    assert "confirmed" in (await lintel("set", "kitchen", "lights", "on", "brightness=40")).stdout
    assert {addr for addr, _ in sim.writes} == {"101:1", "101:2"}
    assert sim.status("101:2")["level"] == 40
    await lintel("undo")
    assert [sim.status(addr)["state"] for addr in ("101:1", "101:2")] == ["off", "off"]


async def test_run_starts_a_scene(lintel, sim):
    await lintel("run", "Evening", "--yes")
    assert [addr for addr, _ in sim.writes] == ["101:8"]


@pytest.mark.parametrize(
    ("words", "status", "told"),
    [
        (["lamp", "on"], 3, "Reading Lamp"),
        (["on"], 3, "No selector never means everything"),
        (["Spots", "brightness=400"], 3, "0 to 100"),
        (["Spots"], 2, "Say what to set"),
        (["--kind", "light", "--area", "", "on"], 2, "--area"),
        (["", "lights", "on"], 2, "is empty"),
        (["", "--area", "Office", "on"], 2, "is empty"),
        (["Spots", "on", "--delay", ""], 2, "--delay"),
        (["Spots", "on", "--for", " "], 2, "--for"),
        (["--kind", "light", "--area=", "on"], 2, "--area"),
        (["Front Gate", "open"], 6, "--yes"),
        (["Spots", "on", "--preview"], 0, "on=true"),
    ],
)
async def test_a_command_that_is_not_carried_out_says_why_and_moves_nothing(lintel, sim, words, status, told):
    assert told in (await lintel("set", *words, status=status)).output
    assert not sim.writes


async def test_the_exit_status_tells_unconfirmed_and_failed_from_done(lintel, sim):
    async def online():
        return (await lintel.json("controller", "list"))["controllers"][0]["online"]

    async def offline():
        return not await online()

    sim.ignore("101:4")
    assert "unconfirmed" in (await lintel("set", "Reading Lamp", "on", status=5)).stdout
    await sim.stop()
    await eventually(offline)
    assert "failed" in (await lintel("set", "Desk Lamp", "on", status=4)).stdout
    await sim.start()
    await eventually(online)


@pytest.mark.parametrize(("answer", "status", "writes"), [("y", 0, 1), ("", 6, 0)])
async def test_a_guarded_move_is_asked_about_at_the_terminal(lintel, sim, answer, status, writes):
    ended, screen = await lintel.dialogue(["set", "Front Gate", "open"], {"Go ahead?": answer})
    assert (ended, len(sim.writes)) == (status, writes)
    assert "guarded move on Front Gate" in screen


async def test_an_unset_variable_neither_widens_a_rule_nor_passes_for_done(lintel):
    await lintel("rule", "add", "Lit", "--when", "on = true", "--area", "", status=2)
    await lintel("timers", "--cancel", "", status=2)
    await lintel("alerts", "--ack", "", status=2)
    await lintel("rule", "show", "Lit", status=3)


async def test_a_token_for_a_misspelt_area_comes_with_a_warning(lintel):
    assert "'Office'" in (await lintel("token", "add", "typo", "--area", "Ofice")).stderr
    assert not (await lintel("token", "add", "right", "--area", "Office")).stderr


async def test_yes_confirms_for_a_script(lintel, sim):
    order = json.dumps({"targets": ["Front Gate"], "state": {"open": True}})
    reply = json.loads((await lintel("call", "set_state", "-", "--yes", typed=order)).stdout)
    assert [each["id"] for each in reply["results"]] == ["villa.101-5"]
    assert len(sim.writes) == 1


async def test_call_names_the_nearest_tool_and_refuses_broken_json(lintel):
    assert "get_overview" in (await lintel("call", "get_overveiw", status=3)).stderr
    assert "not JSON" in (await lintel("call", "get_overview", "{limit: 1}", status=2)).stderr


async def test_history_and_audit_show_who_moved_it(lintel, sim):
    command = (await lintel.json("set", "Desk Lamp", "on"))["command"]
    assert (await lintel("history", "Desk Lamp")).stdout.splitlines()[-1].split()[2:6] == [
        "on",
        "false",
        "true",
        "owner",
    ]
    assert (await lintel("audit", "--limit", 1)).stdout.splitlines()[1].split()[3:6] == [
        "owner",
        "set_state",
        "confirmed",
    ]
    assert "villa.101-3" in (await lintel("audit", command)).stdout


async def test_a_delayed_move_is_listed_and_can_be_cancelled(lintel, sim):
    await lintel("set", "Desk Lamp", "on", "--delay", "1h")
    [timer] = (await lintel.json("timers"))["timers"]
    assert "Desk Lamp" in (await lintel("timers")).stdout
    assert not (await lintel.json("timers", "--cancel", timer["timer"]))["timers"]


async def test_watch_shows_a_change_as_it_happens(lintel, sim):
    process = await lintel.spawn("watch", "Desk Lamp", "--count", "1", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    await process.stderr.readline()
    sim.push("101:1", {"state": "on"})
    sim.push("101:3", {"state": "on"})
    shown, _ = await asyncio.wait_for(process.communicate(), 30)
    assert shown.decode().endswith("villa.101-3  Desk Lamp: on false -> true\n")


async def test_status_shows_what_is_on_and_no_proxy_sees_the_owners_token(lintel, sim, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("no_proxy", raising=False)
    await lintel("set", "Desk Lamp", "on")
    assert "On:\n  Desk Lamp" in (await lintel("status")).stdout


async def test_a_rule_is_made_and_its_alert_answered_from_the_terminal(lintel, sim):
    async def alerts():
        return (await lintel.json("alerts"))["alerts"]

    await lintel("rule", "add", "Wet", "--when", "leak = = true", status=3)
    await lintel("rule", "add", "Wet", "--when", "leak = true", "--area", "Kitchen", "urgent=true")
    assert (await lintel.json("rule", "show", "Wet"))["sentence"] in (await lintel("rule", "list")).stdout
    assert (await lintel.json("rule", "show", "Wet"))["urgent"]
    sim.push("101:7", {"state": "leakage"})
    [alert] = await eventually(alerts)
    assert "snoozed" in (await lintel("alerts", "--snooze", alert["id"], "--for", "2h")).stdout
    assert "acknowledged" in (await lintel("alerts", "--ack", "Wet")).stdout
    assert "firing" in (await lintel("alerts", "--reopen", "Wet")).stdout
    assert "times_fired" in (await lintel("rule", "test", "Wet")).stdout
    assert "is off" in (await lintel("rule", "disable", "Wet")).stdout
    await lintel("rule", "remove", "Wet")
    assert not (await lintel.json("rule", "list"))["rules"]


async def test_an_alias_and_a_floor_given_here_are_understood_by_the_next_command(lintel, sim):
    await lintel("edit", "villa.101-3", "--alias", "green banker")
    await lintel("set", "green", "banker", "on")
    assert [addr for addr, _ in sim.writes] == ["101:3"]
    await lintel("area", "Attic", "--floor", "Top")
    assert [each["id"] for each in (await lintel.json("find", "--area", "Top"))["entities"]] == ["villa.101-6"]
    assert "Attic    Top" in (await lintel("area")).stdout
    await lintel("edit", "villa.101-3", status=3)


async def test_exclude_and_where_narrow_a_command_and_its_outcomes_are_counted(lintel, sim):
    shown = await lintel("set", "all", "lights", "on", "--exclude", "Office", "--exclude", "Attic")
    assert "2 confirmed" in shown.stdout and {addr for addr, _ in sim.writes} == {"101:1", "101:2"}
    await lintel("run", "all", "lights", "--action", "toggle", "--where", "on = true", "--exclude", "Spots")
    await lintel("set", "--kind", "light", "--where", "on = true", "off")
    assert [addr for addr, _ in sim.writes[2:]] == ["101:1", "101:2"]


async def test_everything_says_what_it_left_out_until_that_is_swept_too(lintel, sim):
    await lintel("set", "Freezer", "on")
    assert "Left out: Freezer" in (await lintel("set", "everything", "off")).stdout
    assert sim.status("101:9")["state"] == "on"
    await lintel("edit", "Freezer", "--sweep")
    await lintel("set", "everything", "off")
    assert sim.status("101:9")["state"] == "off"
    assert (await lintel.json("edit", "Freezer", "--no-sweep"))["sweep"] is False


async def test_find_counts_the_answers_to_a_question_and_what_a_filter_left_out(lintel, sim):
    await lintel("set", "Desk Lamp", "on")
    assert "4 yes, 1 no, 0 unknown" in (await lintel("find", "are all lights off")).stderr
    assert "on = true: 4 left out" in (await lintel("find", "--kind", "light", "--where", "on = true")).stderr


async def test_a_lease_is_listed_and_ending_it_puts_the_device_back(lintel, sim):
    await lintel("set", "Desk Lamp", "on", "--for", "1h")
    row = (await lintel("timers")).stdout.splitlines()[1].split()
    assert {"lease", "on=true", "on=false"} < set(row)
    assert "confirmed" in (await lintel("timers", "--end", row[0])).stdout
    assert sim.status("101:3")["state"] == "off" and not (await lintel.json("timers"))["timers"]


async def test_a_rule_keeps_a_state_and_shows_its_sentence_and_decisions(lintel, sim):
    step = json.dumps({"targets": ["Desk Lamp"], "state": {"on": True}})
    made = await lintel(
        "rule", "add", "Lit", "--when", "leak", "--keep", step, "--linger", "1h", "--dates", "01-01 to 12-31"
    )
    assert "Desk Lamp" in made.stdout
    sim.push("101:7", {"state": "leakage"})
    await eventually(lambda: sim.status("101:3")["state"] == "on")
    shown = (await lintel("rule", "show", "Lit")).stdout
    assert shown.splitlines()[0] in made.stdout and "fired" in shown.partition("DECISION")[2]
    await lintel("rule", "remove", "Lit")
    await eventually(lambda: sim.status("101:3")["state"] == "off")
