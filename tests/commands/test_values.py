import json
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub import fields
from hub.colors import kelvin_to_rgb, parse_color, to_hex, to_rgb
from hub.secrets import blank_json, names_a_secret, remember_secret
from hub.times import parse_duration, parse_moment
from hub.units import convert_temperature
from hub.values import read_value

NOW = datetime(2026, 3, 29, 12, tzinfo=ZoneInfo("Europe/Berlin"))  # The clocks went forward at two.
anything = st.one_of(
    st.text(), st.floats(), st.integers(), st.booleans(), st.from_regex(r"[+-]?\d{1,3}%?", fullmatch=True)
)


@given(anything, st.one_of(st.none(), st.integers(0, 100)))
def test_a_level_is_in_range_or_refused(given_value, current):
    with suppress(ValueError):
        assert 0 <= read_value(fields.LEVEL, given_value, current) <= 100


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1h 30m", 5400), (90, 90), ("250ms", 0.25), ("10 minutes", 600)],
)
def test_durations_as_people_write_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["-5", "nan", "inf", "5 parsecs", "1h30", "", True, "1:75"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("12h", "2026-03-28T23:00:00+01:00"),
        ("yesterday", "2026-03-28T00:00:00+01:00"),
        ("Yesterday 18:30", "2026-03-28T18:30:00+01:00"),
        ("7:30", "2026-03-29T07:30:00+02:00"),
        ("2026-01-05", "2026-01-05T00:00:00+01:00"),
        ("2026-01-05T10:00Z", "2026-01-05T10:00:00+00:00"),
    ],
)
def test_moments_are_in_the_homes_zone(text, moment):
    assert parse_moment(text, NOW).isoformat() == moment


@given(st.one_of(st.text(), st.from_regex(r"(today |\d{4}-)?[\d:.hm-]{1,30}", fullmatch=True)))
def test_any_text_is_a_moment_or_is_refused(text):
    with suppress(ValueError):
        assert parse_moment(text, NOW).tzinfo


@given(st.binary(min_size=3, max_size=3))
def test_a_colour_survives_the_round_trip(color):
    assert to_hex(to_rgb(parse_color(color.hex().upper()))) == f"#{color.hex()}"


@given(st.integers(1000, 14000))
def test_a_higher_kelvin_is_never_less_blue(kelvin):
    assert kelvin_to_rgb(kelvin + 500)[2] >= kelvin_to_rgb(kelvin)[2]


@given(st.integers(-40, 120))
def test_a_whole_fahrenheit_degree_survives_celsius(degrees):
    assert round(convert_temperature(convert_temperature(degrees, "F", "C"), "C", "F")) == degrees


def test_secrets_are_told_by_their_words():
    assert all(map(names_a_secret, ["apiKey", "MQTT_PASSWORD", "alarm_pin", "accesstoken", "webhookId"]))
    assert not any(map(names_a_secret, ["keypad", "spin", "passage", "monkey", "author"]))


def test_blanking_a_secret_leaves_json_whole():
    for secret in ("918273", 'qu"ö\\te-7'):
        remember_secret(secret)
    data = {"energy": 918273.5, "note": 'pin 918273, qu"ö\\te-7'}

    for text in (json.dumps(data), json.dumps(data, ensure_ascii=False)):
        assert json.loads(blank_json(text)) == {"energy": 918273.5, "note": "pin [secret], [secret]"}


def test_a_time_of_day_is_never_taken_for_minutes():
    with pytest.raises(ValueError, match="could be a length or a time of day"):
        parse_duration("23:00")
