import pytest

from hub.model import Kind
from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, SPOTS, STRIP, WINDOW, addr

NAMES = [
    "Łazienka", "Straße", "Køkken", "Küche", "Tuerklingel", "Тёплый", "ＴＶ Ｂａｃｋ", "GardenGnome", "pond_aerator2",
    "E-Bike", "Kid's Tent", "A/C", "客厅吊灯", "リビング照明", "ไฟห้องนอน", "रसोई", "Aquariumbeleuchtung", "Xmas Tree",
    "Zone Two", "Wrkbnch", "Sculptures", "Мастерская", "Dehumidifier", "Bell 🔔", "Pergola Ceil",
]  # fmt: skip


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("lazienka", "Łazienka"),
        ("strasse", "Straße"),
        ("kokken", "Køkken"),
        ("kueche", "Küche"),
        ("kuche", "Küche"),
        ("Türklingel", "Tuerklingel"),
        ("теплый", "Тёплый"),
        ("tv", "ＴＶ Ｂａｃｋ"),
        ("gnome", "GardenGnome"),
        ("aerator 2", "pond_aerator2"),
        ("ebike", "E-Bike"),
        ("e-bike charger please", "E-Bike"),
        ("kids tent", "Kid's Tent"),
        ("air conditioning", "A/C"),
        ("吊灯", "客厅吊灯"),
        ("请打开客厅的吊灯", "客厅吊灯"),
        ("照明", "リビング照明"),
        ("ห้องนอน", "ไฟห้องนอน"),
        ("रसोई", "रसोई"),
        ("aquarium", "Aquariumbeleuchtung"),
        ("christmas", "Xmas Tree"),
        ("zone 2", "Zone Two"),
        ("workbench", "Wrkbnch"),
        ("sculpture", "Sculptures"),
        ("в мастерской", "Мастерская"),
        ("masterskaya", "Мастерская"),
        ("dehum", "Dehumidifier"),
        ("dehumidifeir", "Dehumidifier"),
        ("🔔", "Bell 🔔"),
        ("pergola ceiling", "Pergola Ceil"),
    ],
)
async def test_a_name_is_found_as_people_type_it(rooms, query, name):
    home = await rooms({"": [f"switch: {each}" for each in NAMES]})

    assert home.found(query)[0] == name


async def test_an_exact_name_comes_first_then_name_with_area_then_the_rest(rooms):
    home = await rooms(
        {"Hall": ["light: Lamp by the Stairs", "light: Lamp", "light: Spots"], "Attic": ["switch: Hall Lamp"]}
    )

    assert home.found("turn on the hall lamp") == home.found("hall lamp")
    assert home.found("hall lamp") == ["Attic/Hall Lamp", "Hall/Lamp", "Hall/Lamp by the Stairs", "Hall/Spots"]


async def test_english_finds_the_lights_of_a_russian_home(rooms):
    home = await rooms({"Кухня": ["light: Люстра", "socket: Чайник"], "Спальня": ["light: Бра"]})

    assert home.found("turn on the kitchen lights") == ["Кухня/Люстра"]


async def test_a_typo_is_only_considered_when_nothing_is_spelled_so(rooms):
    home = await rooms({"": ["switch: Marta", "switch: Marla"]})

    assert home.found("marla please") == ["Marla"]


async def test_lights_include_a_relay_named_so_but_no_sensor(rooms):
    home = await rooms({"Hall": ["light: Spots", "switch: Wall Light", "motion: Light Trigger"]})

    assert home.found("hall lights") == ["Hall/Spots", "Hall/Wall Light"]


async def test_a_window_blind_is_no_window(rooms):
    home = await rooms({"Hall": ["blind open: Bay Window Blind", "light: Window Lamp"]})

    assert home.found("open windows") == home.found("windows in the hall") == []
    assert home.found("bay window") == home.found("open window blinds") == ["Hall/Bay Window Blind"]


async def test_a_number_stays_with_its_word(rooms):
    home = await rooms({"Bedroom 1": ["light: Floor Lamp 2"], "Bedroom 2": ["light: Floor Lamp 1"]})

    assert home.found("bedroom 2 floor lamp")[0] == "Bedroom 2/Floor Lamp 1"


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("open windows", ["Left"]),
        ("offene Fenster im Flur", ["Left"]),
        ("windows that are not open", ["Right"]),
        ("which window is closed", ["Right"]),
        ("is the right window open", ["Right"]),
        ("lights that are on", ["Spots"]),
        ("lights on in the hall", ["Spots"]),
        ("turn on the hall lights", ["Spots", "Open Plan"]),
        ("lights on the ground floor", ["Spots", "Open Plan"]),
        ("open plan lights", ["Open Plan"]),
        ("open the blinds", ["Shade"]),
        ("open blinds", []),
        ("everything that is on", ["Spots"]),
        ("everything", ["Left", "Motion", "Right", "Shade", "Spots", "Open Plan"]),
        ("low battery", ["Motion"]),
        ("set the hall lights to warm white at 50%", ["Spots", "Open Plan"]),
    ],
)
async def test_state_words_filter_a_question_but_not_a_command(rooms, query, names):
    devices = ["window open: Left", "window: Right", "light on: Spots", "light: Open Plan", "blind: Shade"]
    home = await rooms({"Hall": [*devices, "motion flat: Motion"]}, {"Hall": "Ground floor"})

    assert home.found(query) == [f"Hall/{name}" for name in names]


async def ids(home, query):
    return [each["id"] for each in (await home.call("find_entities", query=query))["entities"]]


async def test_state_is_joined_when_asked(home, villa):
    assert await ids(home, "lights that are on") == []

    villa.push(addr(SPOTS), {"state": "on", "level": 40})

    assert await eventually(lambda: ids(home, "lights that are on")) == [SPOTS]


async def test_address_id_controller_model_and_measure_are_found(home):
    assert await ids(home, "1:4") == await ids(home, BED_CEILING) == [BED_CEILING]
    assert await ids(home, "rgb") == [STRIP]
    assert set(await ids(home, "villa ceiling")) == {CEILING, BED_CEILING}
    assert await ids(home, "bedroom contact") == [WINDOW]


async def test_no_hits_say_what_is_near_and_what_there_is(home):
    reply = await home.call("find_entities", query="attic kettel")

    assert (reply["total"], reply["near"][0]["name"]) == (0, "Kettle")
    assert "Kitchen" in reply["areas"] and Kind.LIGHT in reply["kinds"]


@pytest.mark.parametrize(
    "query", ["e-bike", "kid's", "a/c", "NOT", '"', "*", "💡", "", "name:x OR (", "NEAR(a b)", "\0"]
)
async def test_awkward_queries_are_no_error(home, query):
    assert "total" in await home.call("find_entities", query=query)
    assert not home.hub.problems.text_of("store")


async def test_a_query_past_the_limit_is_refused(home):
    with pytest.raises(ToolError, match="300 characters"):
        await home.call("find_entities", query="lamp " * 61)
