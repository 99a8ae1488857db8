import asyncio
import copy
import errno
import hashlib
import json
import ssl
import subprocess
from types import SimpleNamespace

import dictdiffer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from websockets.asyncio.server import serve

from adapters.indigo.adapter import IndigoAdapter
from adapters.indigo.feed_patches import apply_patch
from adapters.indigo.feeds import open_feed
from adapters.indigo.object_types import TRIGGER
from adapters.indigo.settings import METERED, IndigoSettings
from adapters.indigo.simulator import IndigoSimulator, demo, generate_home
from adapters.indigo.simulator import objects as make
from adapters.indigo.web_client import WebClient
from benchmarks.indigo import traffic
from hub.errors import ControllerError
from tests.indigo.homes import do, indigo_house, shows
from tests.support.house import running_house
from tests.support.programs import eventually, free_port, need


def status(house):
    return house.hub.registry.controllers["mac"]


def names(house):
    return {entity.name for entity in house.hub.registry.entities.values()}


_KEYS = st.sampled_from(["a", "b", "a.ui", "states", "0"])
_DATA = st.recursive(st.integers(2, 5), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner))


@given(st.dictionaries(_KEYS, _DATA), st.dictionaries(_KEYS, _DATA))
def test_any_patch_that_indigo_can_make_applies(old, new):
    patched = copy.deepcopy(old)
    apply_patch(patched, json.loads(json.dumps(list(dictdiffer.diff(old, new)))))
    assert patched == new


@pytest.mark.parametrize(
    "frame",
    [
        {"objectId": 101, "patch": [["change", "brightness", [1, 2]]]},
        {"objectId": 101, "patch": [["change", "brightness", [80, 2]], ["change", "no.such.path", [1, 2]]]},
        {"objectId": 101, "patch": "rubbish"},
        {"patch": [["change", "brightness", [80, 2]]]},
    ],
)
async def test_a_patch_that_does_not_fit_brings_a_refresh_and_never_a_wrong_state(tmp_path, frame):
    async with indigo_house(tmp_path) as (sim, house):
        seen = []
        house.hub.registry.changed.subscribe(lambda change: seen.append(change.changed))
        sim.objects[101]["brightness"] = 33
        sim.frames.emit(("device-feed", json.dumps({"message": "patch", "objectType": "indigo.Device"} | frame)))
        await shows(house, "mac.101", brightness=33)
        assert seen == [{"brightness": 33}]


async def test_objects_come_go_and_move_between_areas(tmp_path):
    async with indigo_house(tmp_path, poll_interval=0.1) as (sim, house):
        sim.add(make.dimmer(7, "New Lamp", "Conservatory"))
        sim.delete(401)
        sim.push(301, name="Night Light", folderId=make.folder("Hall")["id"])
        entities = house.hub.registry.entities
        await eventually(lambda: "mac.401" not in entities and "mac.7" in entities and entities["mac.7"].area)
        assert (entities["mac.7"].area, entities["mac.301"].brief()["area"]) == ("Conservatory", "Hall")
        next(iter(sim.folders.values()))[make.folder("Hall")["id"]]["name"] = "Lobby"
        await eventually(lambda: entities["mac.301"].area == "Lobby")


async def test_remote_display_off_hides_a_device_and_keeps_its_guard(tmp_path):
    objects = [make.lock(1, "Deadbolt"), make.action_group(2, "Mystery")]
    async with indigo_house(tmp_path, objects) as (sim, house):
        sim.push(1, remoteDisplay=False)
        await eventually(lambda: "Deadbolt" not in names(house))
        assert "confirm_token" in await house.call("run_action", targets=["Mystery"], action="activate")


async def test_a_device_that_no_feed_reports_is_polled_when_shown(tmp_path):
    objects = [make.dimmer(1, "Cupboard", remoteDisplay=False)]
    async with indigo_house(tmp_path, objects, show_undisplayed=True, poll_interval=0.1) as (sim, house):
        assert (await house.set("Cupboard", brightness=20))["outcome"] == "confirmed"
        sim.push(1, brightness=70)
        await shows(house, "Cupboard", brightness=70)


async def test_an_old_reading_of_a_polled_lock_settles_nothing(tmp_path):
    objects = [make.lock(1, "Deadbolt", remoteDisplay=False)]
    async with indigo_house(tmp_path, objects, show_undisplayed=True) as (sim, house):
        sim.push(1, onState=False)
        assert (await house.set("Deadbolt", locked=True))["outcome"] == "confirmed"
        assert sim.objects[1]["onState"] is True


async def test_a_jammed_polled_device_is_not_confirmed_by_its_old_reading(tmp_path):
    objects = [make.relay(1, "Heater", remoteDisplay=False)]
    async with indigo_house(tmp_path, objects, show_undisplayed=True) as (sim, house):
        sim.push(1, onState=True)
        sim.deaf.add(1)
        assert (await house.set("Heater", on=False))["outcome"] == "unconfirmed"


async def test_one_undecodable_device_loses_no_other(tmp_path):
    broken = make.thermostat(1, "Broken", temperatures=7)
    odd = make.device("", 2, "Odd \ud800", states={"level": float("nan")})
    async with indigo_house(tmp_path, [broken, odd, make.relay(3, "Fine")]) as (_, house):
        assert (await house.call("get_entity", target="Broken"))["kind"] == "other"
        assert names(house) == {"Broken", "Odd ?", "Fine"}


async def test_errors_and_disabled_devices_show_and_can_be_enabled(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        sim.push(102, errorState="no ack")
        await shows(house, "mac.102", fault="no ack")
        assert (await house.call("get_entity", target="mac.102"))["available"] is False
        assert (await do(house, "enable_device", target="mac.301", enabled=False))["outcome"] == "confirmed"
        result = await house.set("mac.301", on=True)
        assert (result["outcome"], len(sim.commands)) == ("failed", 1)
        assert "enable_device" in result["reason"]
        await do(house, "enable_device", target="mac.301")
        assert (await house.set("mac.301", on=True))["outcome"] == "confirmed"


async def test_accepted_is_not_done_and_nothing_is_resent(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        sim.deaf.add(301)
        assert (await house.set("mac.301", on=True))["outcome"] == "unconfirmed"
        sim.forced_reply = 200, json.dumps({"error": "invalid", "validationErrors": {"value": "too bright"}})
        refused = await house.set("mac.301", brightness=5)
        assert (refused["outcome"], refused["reason"]) == ("failed", "Indigo refused it: value: too bright")
        sim.forced_reply = 504, "<html>The reflector gave up</html>"
        assert (await house.set("mac.502", on=True))["outcome"] == "confirmed"
        assert len(sim.commands) == 3


async def test_it_comes_back_unaided_after_an_outage_or_rubbish_and_moves_nothing(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        reasons = []
        house.hub.registry.connections.subscribe(lambda status: reasons.append(status.reason))
        sim.frames.emit(("variable-feed", "<html>"))
        await eventually(lambda: None in reasons)
        assert "not a message of Indigo's API" in reasons[0]
        await sim.stop()
        await eventually(lambda: not status(house).online)
        assert (await house.set("mac.301", on=True))["outcome"] == "failed"
        sim.push(101, brightness=5)
        await sim.start()
        await shows(house, "mac.101", brightness=5)
        assert sim.commands == []


async def test_a_wrong_key_is_named_and_an_older_indigo_still_works(tmp_path):
    async with IndigoSimulator() as sim:
        sim.feeds -= {"trigger-feed", "schedule-feed", "page-feed", "log-feed"}
        tables = {"indigo": {"mac": sim.table(key="not-the-key"), "old": sim.table()}}
        async with running_house(tmp_path, tables, online=False) as house:
            await eventually(lambda: "refuses the key" in status(house).reason)
            await eventually(lambda: house.hub.registry.controllers["old"].online)
            assert "Kettle" in names(house)


@pytest.mark.parametrize("refusal", [500, 503])
async def test_a_server_error_from_an_optional_feed_keeps_nothing_offline_and_may_pass(tmp_path, refusal):
    async with IndigoSimulator() as sim:
        sim.feeds -= {"trigger-feed", "log-feed"}
        sim.missing_feed_status = refusal
        async with running_house(tmp_path, {"indigo": {"mac": sim.table(poll_interval=0.05)}}) as house:
            assert ("Kettle" in names(house), "Light the hall on motion" in names(house)) == (True, False)
            since = status(house).since
            sim.feeds.add("trigger-feed")
            await eventually(lambda: "Light the hall on motion" in names(house))
            assert status(house).since == since


@pytest.mark.parametrize("scheme", ["ws", "http"])
async def test_a_redirected_feed_does_not_take_the_key_along(scheme):
    reached = []

    def redirect(connection, request):
        response = connection.respond(302, "")
        response.headers["Location"] = f"{scheme}://127.0.0.1:{other.sockets[0].getsockname()[1]}/"
        return response

    async with (
        serve(None, "127.0.0.1", 0, process_request=lambda *request: reached.append(request)) as other,
        serve(None, "127.0.0.1", 0, process_request=redirect) as server,
    ):
        web = WebClient(IndigoSettings(url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", key="k"))
        with pytest.raises(ControllerError, match="refuses its device-feed"):
            await open_feed(web, "device-feed", required=True)
    assert reached == []


async def test_a_blocked_local_network_on_a_mac_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("hub.errors.errno", SimpleNamespace(EHOSTUNREACH=errno.ECONNREFUSED))
    monkeypatch.setattr("hub.errors.platform", SimpleNamespace(system=lambda: "Darwin"))
    closed = f"127.0.0.1:{free_port()}"
    tables = {
        "indigo": {"mac": {"url": f"http://{closed}", "key": "k"}},
        "larnitech": {"v": {"url": closed, "key": "k"}},
    }
    async with running_house(tmp_path, tables, online=False) as house:
        found = house.hub.registry.controllers
        await eventually(lambda: all("Local Network" in found[name].reason for name in ("mac", "v")))


async def test_reading_a_pushed_device_again_takes_an_answer_from_indigo(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        adapter = house.hub.controllers["mac"].adapter
        sim.push(501, onState=False)
        await adapter.refresh("501")
        assert house.hub.registry.entities["mac.501"].state["locked"] is False
        await sim.stop()
        with pytest.raises(ControllerError):
            await adapter.refresh("501")


async def test_a_long_list_keeps_hidden_objects_and_takes_patches_to_what_it_left_out(tmp_path):
    objects = [*generate_home(100), make.lock(1, "Deadbolt", remoteDisplay=False)]
    async with indigo_house(tmp_path, objects) as (sim, house):
        assert (len(names(house)), house.hub.registry.everything["mac.1"].kind) == (100, "lock")
        sim.push(10_001, brightness=7, onState=True, displayStateValRaw=7)
        await shows(house, "mac.10001", brightness=7)
        assert not house.hub.metrics.counters["indigo_refreshes_total"]


async def test_a_patch_to_one_devices_settings_leaves_those_of_its_likes_alone(tmp_path):
    async with indigo_house(tmp_path, [make.relay(at, f"Relay {at}") for at in range(1, 101)]) as (sim, house):
        entities = house.hub.registry.entities
        sim.push(1, ownerProps=sim.objects[1]["ownerProps"] | {"IsLockSubType": True})
        sim.push(2, name="Renamed")
        await eventually(lambda: entities["mac.2"].name == "Renamed")
        assert (entities["mac.1"].kind, entities["mac.2"].kind) == ("lock", "switch")


async def test_a_secret_is_blanked_in_an_object_that_is_listed_before_it(tmp_path):
    objects = [
        make.relay(1, "Pump", description="Log in with LEAK-77-of-a-later-one"),
        make.relay(2, "Camera", props={"password": "LEAK-77-of-a-later-one"}),
    ]
    async with indigo_house(tmp_path, objects) as (_, house):
        assert house.hub.registry.entities["mac.1"].notes == "Log in with [secret]"


async def test_a_list_that_comes_while_an_older_one_is_worked_through_loses_nothing(tmp_path, monkeypatch):
    async with indigo_house(tmp_path, [make.trigger(id, f"Trigger {id}", 1) for id in range(1, 6)]) as (_, house):
        mirror = house.hub.controllers["mac"].adapter.mirror
        listed = [obj.raw for obj in mirror.of(TRIGGER)]
        monkeypatch.setattr("hub.tasks.MAX_TURN", -1)
        await asyncio.gather(mirror.put_all(TRIGGER, listed[:1], live=True), mirror.put_all(TRIGGER, listed, live=True))
        assert len(mirror.of(TRIGGER)) == 5


async def test_setup_is_told_what_to_ask_and_where_the_answer_goes(tmp_path):
    objects = [make.thermostat(1, "Bare", unit=""), make.thermostat(2, "Clear"), make.action_group(3, "Bedtime")]
    async with indigo_house(tmp_path, objects) as (sim, house):
        unit, companion = house.hub.controllers["mac"].adapter.questions()
        assert ("Bare" in unit.text, "lintel indigo plugin" in companion.text) == (True, True)
        table, key = unit.setting
        await house.reconfigure({"indigo": {"mac": sim.table(**{table: {key: unit.choices[0]}})}})
        await shows(house, "Bare", target=20.5)


def test_the_reflector_is_metered_unless_the_owner_says_otherwise():
    tables = [{"url": "a.indigodomo.net"}, {"url": "a.indigodomo.net", "metered": False}, {"url": "http://mac.local"}]
    assert [IndigoSettings(key="k", **table).is_metered for table in tables] == [True, False, False]


def test_an_idle_house_stays_far_below_the_reflectors_allowance():
    need("openssl")
    hour = traffic(devices=500, hours=1, metered=True)
    listings = 24 * 3600 / (METERED.poll * METERED.polls_per_listing)
    assert 1 < 24 * hour["idle_mb"] + (1 + listings) * hour["connecting_mb"] < 50
    # Twelve an hour, and a few more where the virtual clock runs ahead of a busy machine.
    assert 10 <= hour["companion_requests"] <= 40


async def test_a_self_signed_certificate_is_pinned_or_given_and_never_ignored(tmp_path):
    certificate, key, both = (tmp_path / name for name in ("cert.pem", "key.pem", "both.pem"))
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=elsewhere"
    subprocess.run(
        [need("openssl"), *request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    both.write_text(key.read_text() + certificate.read_text())
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()
    async with IndigoSimulator(certificate=both) as sim:
        tables = {
            "mac": sim.table(),
            "wrong": sim.table(fingerprint="ab" * 32),
            "pinned": sim.table(fingerprint=bytes.fromhex(fingerprint).hex(":").upper()),
            "filed": sim.table(certificate="cert.pem"),
        }
        async with running_house(tmp_path, {"indigo": tables}, online=False) as house:
            found = house.hub.registry.controllers
            await eventually(lambda: found["pinned"].online and found["filed"].online)
            await eventually(lambda: all(fingerprint in found[name].reason for name in ("mac", "wrong")))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" http://mac.local/ ", "http://mac.local:8176"),
        ("wss://192.0.2.4:8176/v2/api/ws/", "https://192.0.2.4:8176"),
        ("myhouse.indigodomo.net/", "https://myhouse.indigodomo.net"),
        ("https://example.org/indigo/index.html", "https://example.org/indigo"),
    ],
)
def test_addresses_are_taken_as_people_type_them(typed, meant):
    assert IndigoSettings(url=typed, key="k").url == meant


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ({"url": "mac.local:8176"}, "http:// or https://"),
        ({"url": "http://mac.local?api-key=1"}, "in `key`"),
        ({"url": "http://mac.local", "fingerprint": "ab" * 32}, "protects nothing"),
    ],
)
def test_an_unclear_or_unsafe_address_is_refused_with_the_cause(table, reason):
    with pytest.raises(ValidationError, match=reason):
        IndigoSettings(key="k", **table)


async def test_the_demo_house_lives_and_has_the_companion(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_TICK", 0.02)
    async with IndigoAdapter.simulate(tmp_path) as table, running_house(tmp_path, {"indigo": {"mac": table}}) as house:
        before = house.hub.registry.entities["mac.103"].state
        await eventually(lambda: house.hub.registry.entities["mac.103"].state["power"] != before["power"])
        assert len((await house.query("mac", "get_automation", target="Movie Time"))["steps"]) == 3
