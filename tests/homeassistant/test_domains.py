"""The table of domains and the settings, which need no Home Assistant."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.homeassistant.domain_profile import DESCRIBING, HassState
from adapters.homeassistant.domains import DOMAINS, profile_of
from adapters.homeassistant.settings import socket_url
from adapters.homeassistant.units import Temperatures, degrees
from hub.errors import Refused

CELSIUS = Temperatures("°C", "°C")
READ = [
    "brightness",
    "rgb_color",
    "color_mode",
    "current_position",
    "temperature",
    "percentage",
    "volume_level",
    "effect",
]
WORDS = st.sampled_from(["on", "off", "unknown", "unavailable", "hs", "heat", "°F", "temperature", "inf", "12.5", ""])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS
ANY = SCALARS | st.lists(SCALARS, max_size=3) | st.just({"a": 1})
ATTRIBUTES = st.dictionaries(st.sampled_from([*sorted(DESCRIBING), *READ]), ANY, max_size=12)


@settings(max_examples=300)
@given(WORDS, ATTRIBUTES)
def test_any_attributes_give_readings_that_fit_their_fields(state, attributes):
    now = HassState(state, {"supported_features": 2**20 - 1} | attributes)
    for domain in (*DOMAINS, "hoverboard"):
        for channel in profile_of(domain, now, Temperatures("°F", "°C")).channels.values():
            value = channel.read(now)
            types = {"bool": (bool,), "number": (int, float)}.get(channel.field.type, (str,))
            assert value is None or type(value) in types
            assert value not in ("unknown", "unavailable")
            if channel.write and value is not None:
                with suppress(Refused):
                    assert channel.write(value).service


@given(ATTRIBUTES, ANY)
def test_a_shared_profile_is_the_one_that_the_entity_would_get_alone(attributes, other):
    first = HassState("on", {"supported_features": 2**20 - 1} | attributes)
    second = HassState("off", first.attributes | dict.fromkeys(attributes.keys() - DESCRIBING, other))
    for domain, describe in DOMAINS.items():
        shared, own = profile_of(domain, first, CELSIUS), describe(second, CELSIUS)
        assert (shared.fields, shared.actions, shared.role) == (own.fields, own.actions, own.role)
        assert [each.read(second) for each in shared.channels.values()] == [
            each.read(second) for each in own.channels.values()
        ]


def test_every_whole_brightness_and_speed_reads_back_as_expected():
    brightness = profile_of("light", HassState("on", {"supported_color_modes": ["xy"]}), CELSIUS).channels["brightness"]
    for percent in range(1, 101):
        assert brightness.read(HassState("on", brightness.write(percent).data)) == percent
    fan = HassState("on", {"supported_features": 1, "percentage_step": 100 / 3})
    assert set(map(profile_of("fan", fan, CELSIUS).channels["speed"].nearest, range(1, 101))) == {33, 66, 100}


@given(st.integers(-500, 1500), st.sampled_from(["°C", "°F", "K"]), st.sampled_from(["°C", "°F"]), st.booleans())
def test_a_temperature_survives_the_way_there_and_back(tenths, theirs, ours, difference):
    scale = degrees(theirs, ours, difference)
    assert scale.read(scale.write(tenths / 10)) == tenths / 10


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("hass.test", "ws://hass.test:8123"),
        ("http://hass.test", "ws://hass.test"),
        ("https://hass.test/lovelace/0", "wss://hass.test"),
        ("ws://[::1]:81/api/websocket", "ws://[::1]:81"),
    ],
)
def test_the_address_is_taken_as_the_browser_shows_it(typed, address):
    assert socket_url(typed) == f"{address}/api/websocket"


@pytest.mark.parametrize("typed", ["", "ftp://hass.test", "http://me:word@hass.test", "hass.test:port"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(ValueError):
        socket_url(typed)
