"""Where the house is, as a householder says it."""

import tomllib
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer import Typer
from typer.testing import CliRunner

from bridge.cli.setup.location import ask_location, find_place
from tests.support.house import write_config


@pytest.mark.parametrize(
    ("answer", "latitude", "longitude"),
    [
        ("berlin", 52.5, 13.4),
        ("São Paulo", -23.5, -46.6),
        ("Denver", 39.7, -105),
        ("Manchester", 53.5, -2.2),
        ("52.520008, 13.404954", 52.5, 13.4),
        ("52,52 13,40", 52.5, 13.4),
        ("(-33.87,151.21)", -33.9, 151.2),
        ("33.87° S, 70.65° W", -33.9, -70.6),
        ("40.7 −74", 40.7, -74),
    ],
)
def test_a_city_or_coordinates_from_a_map_are_understood(answer, latitude, longitude):
    assert find_place(answer, ZoneInfo("Europe/London"))[1:3] == pytest.approx((latitude, longitude), abs=0.11)


def test_of_two_cities_with_one_name_the_one_in_this_time_zone_is_meant():
    assert find_place("Birmingham", ZoneInfo("Europe/London")).longitude == pytest.approx(-1.9, abs=0.2)
    assert find_place("Birmingham", ZoneInfo("America/Chicago")).longitude == pytest.approx(-86.8, abs=0.2)


@pytest.mark.parametrize(
    ("answer", "told"),
    [("Berln", "Did you mean Berlin"), ("151.2, -33.9", "latitude comes first"), ("52,52", "look like")],
)
def test_what_is_no_place_is_refused_with_the_fix(answer, told):
    with pytest.raises(ValueError, match=told):
        find_place(answer, ZoneInfo("UTC"))


@given(st.floats(-90, 90), st.floats(-180, 180), st.sampled_from([", ", ",", " ", "; "]))
def test_any_point_that_a_map_shows_is_read_back(latitude, longitude, gap):
    place = find_place(f"{latitude:.6f}{gap}{longitude:.6f}", ZoneInfo("UTC"))
    assert place[1:3] == pytest.approx((latitude, longitude), abs=0.006)


@pytest.mark.parametrize(
    ("zone", "typed", "saved"),
    [("Europe/Berlin", "\n", (52.5, "Europe/Berlin")), ("UTC", "Atlantis\nTokyo\n\n", (35.68, "Asia/Tokyo"))],
)
def test_the_time_zone_suggests_a_city_and_a_city_corrects_the_time_zone(tmp_path, zone, typed, saved):
    config, app = write_config(tmp_path, {"hub": {"timezone": zone}}), Typer()
    app.command()(lambda: ask_location(config))
    assert "the sun sets there at" in CliRunner().invoke(app, input=typed, catch_exceptions=False).stdout
    home = tomllib.loads(config.read_text())["hub"]
    assert (home["latitude"], home["timezone"]) == saved
