"""Definitions that QLC+ installs, with the oddities that they really have."""

from tests.qlc.rigs import staged
from tests.support.qlc import fixture

FIXTURES = {
    "Par": ("American DJ", "Mega Hex Par", "8 Channel", 8),
    "Whites": ("Chauvet", "SlimPAR Pro W USB", "4 Channel", 4),
    "Spot": ("Chauvet", "Rogue R2 Spot", "18 Channel", 18),
    "Cmy": ("Martin", "MAC 700 Wash", "16-bit Basic", 16),
    "Wheel": ("Eurolite", "TC-5", "Normal", 2),
    "Batten": ("Briteq", "LDP Powerbar 6TC", "Mode 1", 4),
    "Strobe": ("American DJ", "SP-1500 MKII", "Default", 2),
    "Haze": ("Martin", "JEM K1 Hazer", "Mode 1", 2),
    "Beam": ("Laserworld", "RS400G", "Laserworld RS400G", 14),
}
ADDRESSES = {name: 1 + 20 * id for id, name in enumerate(FIXTURES)}
ENGINE = "".join(
    fixture(id, name, ADDRESSES[name], channels, model, mode, maker)
    for id, (name, (maker, model, mode, channels)) in enumerate(FIXTURES.items())
)
LOOKS = [
    ("Par", {"color": "#ff8080", "brightness": 20}, [253, 0, 0, 255, 0, 0, 51]),
    ("Whites", {"kelvin": 2700, "brightness": 40}, [102, 255, 0, 0]),
    # Its range "Closed" has the preset for open.
    ("Spot", {"color": "red"}, [0, 0, 0, 0, 0, 255, 5, 36, 0, 0]),
    ("Cmy", {"color": "blue"}, [34, 255, 255, 255, 0, 0, 0]),
    # Its wheel is closed at 0, and has only names for its colours.
    ("Wheel", {"on": True}, [15, 255]),
    ("Wheel", {"color": "red"}, [37, 255]),
    # One channel, filed as an effect, dims from 8 to 200 and strobes from 201 to 248.
    ("Batten", {"color": "blue", "brightness": 50}, [0, 0, 255, 104]),
    ("Batten", {"strobe": 20}, [0, 0, 255, 248]),
    ("Batten", {"color": "red"}, [255, 0, 0, 248]),
    ("Batten", {"strobe": 0}, [255, 0, 0, 104]),
    # It dims in fifteen steps, each a range of its own.
    ("Strobe", {"brightness": 100}, [0, 255]),
    ("Strobe", {"brightness": 1}, [0, 18]),
    ("Strobe", {"on": False}, [0, 0]),
]


async def test_real_fixtures_light_up_and_real_hazards_stay_in_their_ranges(tmp_path):
    async with staged(tmp_path, ENGINE) as (qlc, house):
        for name, state, values in LOOKS:
            assert (await house.set(name, **state))["outcome"] == "confirmed", name
            await qlc.shows(ADDRESSES[name], values)

        # It stands by below 20, and primes its pump above 219.
        for output, value in {1: 21, 100: 219}.items():
            [result] = (await house.confirmed("set_state", targets=["Haze"], state={"output": output}))["results"]
            assert (result["outcome"], result["state"]["output"]) == ("confirmed", output)
            await qlc.shows(ADDRESSES["Haze"], [value])

        # Every one of its modes shows something.
        assert (await house.state("Beam"))["on"] is None
        for result in (await house.set("Beam", on=False), await house.manage("stage", "blackout")):
            assert result["outcome"] == "unconfirmed"
            assert "Beam may still be running" in result["reason"]
        await qlc.shows(ADDRESSES["Haze"], [0])
