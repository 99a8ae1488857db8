"""Why a rule did or did not fire, where its alerts stand, and why a rule is refused."""

import pytest

from tests.rules.virtual_home import on_virtual_time
from tests.support.house import ToolError

LEAK = {"name": "Leak", "when": "leak", "notify": "phone"}
ON = {"targets": "Hall Light", "state": {"on": True}}


async def states(home):
    return [each["state"] for each in (await home.operate("list_alerts"))["alerts"]]


async def flap(home, *readings):
    for wet in readings:
        await home.change("Sink Sensor", leak=wet)


@on_virtual_time()
async def test_a_rule_shows_its_last_twenty_decisions_with_their_readings(virtual):
    rule = {"name": "Frost", "when": "temperature < 0", "for": "1m", "during": "13:00-14:00", "then": ON}
    async with virtual.running(rule) as home:
        for degrees in (-1, -2.5):
            await home.change("Outdoor Temperature", temperature=degrees)
        await home.wait("62m")
        assert [(each["decision"], each["detail"]) for each in (await home.rule("Frost"))["decisions"]] == [
            ("fired", "Outdoor Temperature (Garden): temperature is -2.5 °C."),
            ("waiting", "Outdoor Temperature (Garden): temperature is -2.5 °C. It must hold for 1 min."),
            ("outside_window", "Outdoor Temperature (Garden): temperature is -1 °C."),
        ]
        for degrees in (1, -1) * 15:
            await home.change("Outdoor Temperature", temperature=degrees)
        assert len(await home.decisions("Frost")) == 20


@on_virtual_time()
async def test_an_alert_that_has_recovered_says_so_and_is_not_silent_when_it_returns(virtual):
    async with virtual.running(LEAK) as home:
        await flap(home, True, False, True, False)
        assert await states(home) == ["recovered"]
        await home.call("update_alert", alert="Leak")
        await flap(home, True)
        assert (await states(home), home.messages[-1].title) == (["firing"], "Leak")
        await home.call("update_alert", alert="Leak")
        home.messages.clear()
        await flap(home, False, True, False, True)
        assert (await states(home), [each.title for each in home.messages]) == (["firing"], ["Leak"])


@on_virtual_time()
async def test_an_acknowledgement_can_be_taken_back(virtual):
    async with virtual.running(LEAK | {"remind": "10m"}) as home:
        await flap(home, True)
        await home.call("update_alert", alert="Leak")
        [alert] = (await home.call("update_alert", alert="Leak", action="reopen"))["alerts"]
        assert (alert["state"], alert.get("by")) == ("firing", None)
        await home.wait("10m")
        assert [each.title for each in home.messages] == ["Leak", "Still: Leak"]


@on_virtual_time()
async def test_pending_alerts_are_published_as_they_come_and_go(virtual):
    async with virtual.running(LEAK | {"for": "10m"}) as home:
        for wet in (True, False):
            await flap(home, wet)
            latest = home.hub.bulletins.latest
            assert (len(latest["pending_alerts"]), latest["alerts"]) == (wet, [])


@on_virtual_time()
async def test_a_step_takes_values_from_what_fired_and_from_other_devices(virtual):
    level = '{min(humidity, 90) - "Outdoor Temperature".temperature * 2}'
    then = {"targets": "Bedroom Light", "state": {"brightness": level}}
    async with virtual.running({"name": "Gauge", "when": "changed(humidity)", "then": then}) as home:
        await home.change("Bathroom Humidity", humidity=99)
        await home.change("Outdoor Temperature", temperature=None)
        await home.change("Bathroom Humidity", humidity=60)
        assert home.writes == [("Bedroom Light", {"brightness": 81, "on": True})]
        assert await home.decisions("Gauge") == ["fired", "fired", "skipped"]


@on_virtual_time()
async def test_a_dry_run_says_how_long_something_would_have_been_kept(virtual):
    async with virtual.running() as home:
        await home.change("Hall Motion", motion=True)
        await home.wait("10m")
        await home.change("Hall Motion", motion=False)
        reply = await home.call("save_rule", name="x", when="motion", keep=ON, linger="5m", dry_run=True)
        [firing] = reply["would_have_fired"]
        assert [firing[key][11:16] for key in ("at", "cleared", "kept_until")] == ["12:00", "12:10", "12:15"]
        assert home.writes == []


@on_virtual_time()
async def test_each_rule_reads_as_a_sentence(virtual):
    sentences = {
        "When the battery of any device in Kitchen is below 20 and it is dry: show an alert.": {
            "when": "battery < 20 AND not leak",
            "area": "Kitchen",
        },
        "At 23:00, if Front Door is unlocked: lock Front Door; tell phone.": {
            "at": "23:00",
            "when": '"Front Door".locked = false',
            "then": {"targets": "Front Door", "state": {"locked": True}},
            "notify": "phone",
        },
        "When the temperature of Outdoor Temperature is at most -2 °C or House mode is away: switch on Heater.": {
            "when": "villa.outdoor-temperature.temperature <= -2 or 'House mode'.value = away",
            "then": {"targets": "Heater", "state": {"on": True}},
        },
        "When (humidity - 5) * 2 > 100 holds for any device: show an alert.": {"when": "(humidity - 5) * 2 > 100"},
        "When any sensor has been silent for 2h: show an alert.": {"when": "silent > 2h", "kind": "sensor"},
    }
    async with virtual.running() as home:
        for sentence, rule in sentences.items():
            assert (await home.call("save_rule", name="x", dry_run=True, **rule))["sentence"] == sentence


@on_virtual_time()
async def test_a_mistake_in_a_key_is_refused_with_its_place_and_changes_nothing(virtual):
    mistakes = {
        "`linger` goes with `keep`": {"linger": "5m"},
        "`jitter` goes with `at`": {"jitter": "5m"},
        "need a condition that lasts": {"when": "changed(leak)", "keep": ON},
        "not `delay` and `duration`": {"keep": ON | {"duration": "1m"}},
        "take no `event`": {"armed_by": "changed(leak)"},
        "armed_by: .* at its end": {"armed_by": "battery >"},
        "dates: '24-12' is not a range": {"dates": "24-12"},
        "at: '2026-12-24' is not a time": {"at": "2026-12-24"},
        "at: 'soon' is not a duration": {"at": "+soon"},
        "expression 'battery /' needs": {"then": {"targets": "Bedroom Light", "state": {"brightness": "{battery /}"}}},
        "has a field 'batery'": {"then": {"targets": "Bedroom Light", "state": {"brightness": "{batery}"}}},
        "Nothing is called 'Attic Probe'": {"message": '{"Attic Probe".temperature}'},
        "can have 50,000 characters": {"tag": "x" * 60_000},
        "no argument 'kepe'. Did you mean 'keep'": {"kepe": ON},
    }
    async with virtual.running() as home:
        await home.call("save_rule", **LEAK)
        before = await home.rule("Leak")
        for cause, keys in mistakes.items():
            with pytest.raises(ToolError, match=cause):
                await home.call("save_rule", name="Leak", **keys)
        assert await home.rule("Leak") == before
