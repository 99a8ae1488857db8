"""Questions about state: no wording may hide an entity that would change the answer."""

import asyncio
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.indigo.simulator import objects as make
from benchmarks.search.homes import furnish
from hub.model import Device, Field, Kind, Report
from hub.search import Search
from hub.store import Store
from hub.tasks import without_pausing
from tests.indigo.homes import indigo_house, sent
from tests.support.programs import eventually
from tests.support.villa import LOCK, WINDOW, addr

FIELDS = {"lock": "locked", "window": "open", "door": "open", "light": "on"}
AT_REST = {"lock": True, "window": False, "door": False, "light": False}
# By the sorts that are asked about. In each, whatever is not at rest decides the answer.
YES_OR_NO = {
    ("lock",): """is everything locked; are all doors locked; are the doors locked; is anything unlocked;
        is the house locked; did I leave anything unlocked; is anything not locked; ist alles abgeschlossen;
        sind alle Türen verriegelt; est-ce que tout est verrouillé; ¿está todo bloqueado?; è tutto bloccato;
        is alles op slot; czy wszystko jest zablokowane; всё заперто?; всё ли заперто; чи все замкнено""",
    ("window",): """are all windows closed; are the windows closed; windows closed?; is every window shut;
        are any windows open; is any window open; have I closed all the windows; sind alle Fenster zu;
        ist irgendein Fenster offen; toutes les fenêtres sont-elles fermées; ¿están cerradas todas las ventanas?;
        ¿hay alguna ventana abierta?; tutte le finestre sono chiuse; zijn alle ramen dicht;
        czy wszystkie okna są zamknięte; все окна закрыты?; закрыты ли все окна; чи всі вікна зачинені""",
    ("window", "door"): """are any doors or windows open; are all doors and windows closed; is everything closed;
        is anything open; sind alle Türen und Fenster geschlossen; sind Türen oder Fenster offen;
        toutes les portes et fenêtres sont fermées; ¿hay puertas o ventanas abiertas?;
        tutte le porte e le finestre sono chiuse; zijn er deuren of ramen open;
        czy jakieś drzwi lub okna są otwarte; все двери и окна закрыты; чи всі двері та вікна зачинені""",
    ("window", "door", "lock"): "is everything closed and locked; is anything open or unlocked",
    ("light",): """are all lights off; are the lights off; is any light on; is everything off; sind alle Lichter aus;
        toutes les lumières sont éteintes; ¿están todas las luces apagadas?; tutte le luci sono spente;
        zijn alle lampen uit; czy wszystkie światła są wyłączone; весь свет выключен?; чи все світло вимкнено""",
}
WHICH = {
    ("lock",): "which doors are unlocked; what is unlocked; was ist entriegelt",
    ("window",): "open windows; which windows are open; welche Fenster sind offen; ventanas abiertas; открытые окна",
    ("window", "door"): "open doors or windows; which doors and windows are open; offene Türen und Fenster",
    ("light",): "lights that are on; what lights are on; all lights that are on; quelles lumières sont allumées",
}
DEVICES = st.lists(
    st.tuples(
        st.sampled_from(sorted(FIELDS)),
        st.sampled_from(["Hall", "Küche", "Спальня"]),
        st.sampled_from(["North", "Süd", "Alpha", "Левое"]),
        st.sampled_from([True, False, None]),
        st.sampled_from([True, True, True, False]),
    ),
    max_size=12,
)


def wordings(table):
    return [(sorts, each.strip()) for sorts, text in table.items() for each in text.split(";")]


def ids(ranking):
    return [each.id for each in without_pausing(ranking.first(len(ranking), anything))] if ranking else []


def anything(entity):
    return True


@settings(max_examples=30)
@given(DEVICES)
def test_no_wording_hides_what_would_change_the_answer(devices):
    devices = [*devices, *((sort, "Hall", "Calm", AT_REST[sort], True) for sort in FIELDS)]
    rooms = {}
    for number, (sort, area, name, _, _) in enumerate(devices):
        rooms.setdefault(area, {})[str(number)] = f"{sort}: {name} {number}"
    registry = furnish(rooms)
    for number, (sort, _, _, value, available) in enumerate(devices):
        registry.update(f"home.{number}", {FIELDS[sort]: value}, available)

    def having(sorts, test):
        return {
            f"home.{n}" for n, (sort, *_, value, up) in enumerate(devices) if sort in sorts and test(sort, value, up)
        }

    with closing(Store(None)) as store, asyncio.Runner() as runner:
        search = Search(registry, store)
        for sorts, question in wordings(YES_OR_NO) + wordings(WHICH):
            calm = having(sorts, lambda sort, value, available: available and value is AT_REST[sort])
            telling = having(sorts, lambda *_: True) - calm
            answer = runner.run(search.answer(question, anything))
            found = ids(answer.found)
            assert telling <= {*found, *ids(answer.unknown)}, question
            if (sorts, question) in wordings(WHICH):
                assert calm.isdisjoint(found) and answer.left_out >= len(calm), question
            else:
                asked = [each for each in found if each in telling | calm]
                assert set(asked[: len(telling)]) == telling and answer.counts, question


async def test_a_reply_counts_what_it_tested_and_what_it_left_out(home, villa):
    villa.push(addr(LOCK), {"state": "on"})
    await eventually(lambda: home.hub.registry.entities[LOCK].state["locked"] is False)

    everything = await home.call("find_entities", query="is everything locked")
    assert everything["entities"][0]["id"] == LOCK
    assert everything["counts"] == {"test": "locked", "yes": 0, "no": 1, "unknown": 0}
    assert (await home.call("find_entities", query="open windows"))["filtered"] == {"by": "open", "left_out": 1}
    lights = await home.call("find_entities", kind="light", where="on = true")
    assert (lights["total"], lights["filtered"]) == (0, {"by": "on = true", "left_out": 4})

    villa.push(addr(WINDOW), {"state": "undefined"})
    await eventually(lambda: home.hub.registry.entities[WINDOW].state["open"] is None)
    unknown = (await home.call("find_entities", query="open windows"))["filtered"]["unknown_entities"]
    assert [each["id"] for each in unknown] == [WINDOW]


def add(home, name, kind, state, fields=None, **more):
    fields = fields or {field: Field("bool", writable=True) for field in state}
    device = Device(key=name.lower().replace(" ", "-"), name=name, kind=kind, fields=fields, **more)
    home.registry.report("home", Report(device, state))


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("which batteries are low", ["Hall/Flat"]),
        ("welche Batterien sind leer", ["Hall/Flat"]),
        ("faulty devices", ["Boiler"]),
        ("low beam", ["Hall/Low Beam"]),
        ("lights that are on", ["Hall/Desk Lamp"]),
        ("who is home", ["Ada"]),
        ("is anyone home", ["Ada", "Bo"]),
        ("is everyone home", ["Bo", "Ada"]),
        ("desk lamp temperature 3000 k", ["Hall/Desk Lamp"]),
    ],
)
async def test_everyday_questions(rooms, query, names):
    home = await rooms({"Hall": ["motion flat: Flat", "light on: Desk Lamp", "light: Low Beam"]})
    add(home, "Full", Kind.SENSOR, {"battery": 90})
    add(home, "Boiler", Kind.SWITCH, {"on": False, "fault": "no flame"})
    add(home, "Lights On At Dusk", Kind.AUTOMATION, {"enabled": True})
    add(home, "Ada", Kind.PERSON, {"home": True})
    add(home, "Bo", Kind.PERSON, {"home": False})

    assert home.found(query) == names


async def test_a_word_of_the_name_counts_for_more_than_the_same_word_in_the_area(rooms):
    home = await rooms({"Sauna": ["switch: Aux"], "Cellar": ["switch: Big Sauna Stove"]})

    assert home.found("sauna") == ["Cellar/Big Sauna Stove", "Sauna/Aux"]


async def test_a_thermostat_is_heating_while_it_is_set_to_heat(rooms):
    home = await rooms({"Hall": ["climate: Radiator"]})
    mode = {"mode": Field("choice", writable=True, choices=("heat", "cool"))}
    add(home, "Upper", Kind.CLIMATE, {"mode": "heat"}, mode)
    add(home, "Lower Unit", Kind.CLIMATE, {"mode": "cool"}, mode)

    assert home.moved("all heating") == ["Hall/Radiator", "Upper"]


async def test_a_platforms_floors_and_aliases_hold_for_the_whole_area(rooms):
    home = await rooms({"Studio": ["light: Spots"], "Hall": ["light: Orb"]})
    place = {"area": "Studio", "floor": "Upstairs", "area_aliases": ("Atelier",)}
    add(home, "Easel", Kind.LIGHT, {"on": False}, aliases=("painting light",), **place)

    both = ["Studio/Easel", "Studio/Spots"]
    assert home.moved("all lights upstairs") == home.moved("atelier lights") == home.found("upstairs") == both
    assert home.moved("painting light") == ["Studio/Easel"]

    add(home, "Easel", Kind.LIGHT, {"on": False}, area="Studio")
    assert home.moved("all lights upstairs") == home.found("upstairs") == []


async def test_a_secondary_entity_is_no_rival_and_is_reached_only_by_name(rooms):
    home = await rooms({"Hall": ["light: Orb"]})
    add(home, "Status Ring", Kind.LIGHT, {"on": False}, area="Hall", secondary=True)

    assert home.moved("hall light") == home.moved("all lights") == home.moved("everything") == ["Hall/Orb"]
    assert home.moved("status ring") == home.moved("hall status ring") == ["Hall/Status Ring"]
    assert home.found("hall lights") == ["Hall/Orb"]
    assert home.found("ring") == ["Hall/Status Ring"]


@pytest.mark.parametrize(
    "query",
    ["are both doors locked", "are all the exits locked", "is the house secure", "are all outside doors locked"],
)
async def test_a_word_that_the_house_does_not_use_hides_no_exception(rooms, query):
    home = await rooms({"Hall": ["light: Orb"]})
    add(home, "Terrace Door", Kind.LOCK, {"locked": True})
    add(home, "Wicket Door", Kind.LOCK, {"locked": False})

    assert [name.rpartition("/")[2] for name in home.found(query)] == ["Wicket Door", "Terrace Door"]


async def test_a_sensor_that_has_gone_off_comes_first(rooms):
    home = await rooms({"Hall": ["light: Orb"]})
    add(home, "Leak", Kind.SENSOR, {"leak": False})
    add(home, "Under the Sink", Kind.SENSOR, {"leak": True})

    assert home.found("is there a leak anywhere")[0].endswith("Sink")
    assert home.found("any leaks")[0].endswith("Sink")


async def test_a_question_that_tests_nothing_is_not_answered_with_no_exceptions(home):
    reply = await home.call("find_entities", query="are all attic windows closed")

    assert "counts" not in reply
    assert "neither yes nor no" in reply["note"]


async def test_an_answer_names_the_word_that_it_passed_over(home):
    assert "without 'aquarium'" in (await home.call("find_entities", query="are all aquarium lights off"))["note"]
    assert "note" not in await home.call("find_entities", query="are all kitchen lights off")


async def test_all_heating_sets_an_indigo_thermostat_that_can_also_cool_while_it_heats(tmp_path):
    both = {"supportsCoolSetpoint": True, "heatSetpoint": 21.0, "coolSetpoint": 26.0}
    modes = enumerate(("Heat", "Cool"), 1)
    objects = [make.thermostat(key, f"Zone {key}", hvacMode=f"indigo.kHvacMode.{mode}", **both) for key, mode in modes]
    async with indigo_house(tmp_path, objects) as (sim, house):
        await house.call("set_state", targets=["all heating"], state={"target": 18})

        assert sent(sim) == [("thermostat.setHeatSetpoint", {"value": 18})]
