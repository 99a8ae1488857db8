from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.rules.calendar import parse_schedule, parse_window
from hub.settings import HubSettings

BERLIN = HubSettings(timezone=ZoneInfo("Europe/Berlin"), latitude=52.5, longitude=13.4)
TROMSO = HubSettings(timezone=ZoneInfo("Europe/Oslo"), latitude=69.6, longitude=19.0)
REYKJAVIK = HubSettings(timezone=ZoneInfo("Atlantic/Reykjavik"), latitude=64.1, longitude=-21.9)


def at(text, home=BERLIN):
    return datetime.fromisoformat(text).replace(tzinfo=home.timezone).timestamp()


@pytest.mark.parametrize("schedule", ["02:30", "30 2 * * *", "sunset-15m"])
@pytest.mark.parametrize("eve", ["2026-03-28", "2026-10-24"])
def test_a_change_of_clocks_neither_skips_nor_doubles_a_run(schedule, eve):
    start = at(eve)
    runs = {parse_schedule([schedule]).next_run(start + step * 600, BERLIN) for step in range(6 * 48)}
    days = sorted(datetime.fromtimestamp(run, BERLIN.timezone).day for run in runs)
    assert days == [int(eve[-2:]) + step for step in range(3)]


@pytest.mark.parametrize(
    ("during", "days", "home", "moment", "inside"),
    [
        ("22:00-06:00", ["fri"], BERLIN, "2026-05-02 05:59", True),
        ("22:00-06:00", ["fri"], BERLIN, "2026-05-01 05:59", False),
        (None, ["weekend"], BERLIN, "2026-05-03 23:59", True),
        (None, ["sat-mon"], BERLIN, "2026-05-05 00:00", False),
        ("02:30 to 03:00", [], BERLIN, "2026-03-29 12:00", False),
        ("dark", [], BERLIN, "2026-06-21 21:20", False),
        ("dark", [], BERLIN, "2026-06-21 21:45", True),
        ("sunset-30m to 23:00", [], BERLIN, "2026-06-21 21:20", True),
        ("sunset-21:00", [], BERLIN, "2026-06-22 12:00", False),
        ("sunrise to 24:00", [], BERLIN, "2026-06-22 23:00", True),
        ("sunrise to 01:00", [], BERLIN, "2026-06-22 02:00", False),
        ("dark", [], TROMSO, "2026-12-21 12:30", True),
        ("dark", [], TROMSO, "2026-06-21 00:30", False),
        ("dark", [], REYKJAVIK, "2026-06-21 01:30", True),
        ("dark", [], REYKJAVIK, "2026-06-21 23:30", False),
    ],
)
def test_a_window_holds_when_people_would_say_so(during, days, home, moment, inside):
    assert parse_window(during, days).holds(at(moment, home), home) is inside


@given(st.integers(0, 366 * 86400), st.sampled_from(["dark", "22:00-02:30", "06:00 to sunrise"]), st.floats(0, 0.999))
def test_a_window_does_not_change_before_its_next_edge(seconds, during, share):
    window, now = parse_window(during, ["weekdays"]), at("2026-01-01") + seconds
    later = now + (window.next_edge(now, BERLIN) - now) * share
    assert window.holds(later, BERLIN) is window.holds(now, BERLIN)


@pytest.mark.parametrize("text", ["25:00", "7pm", "every day", "* * *"])
def test_what_is_no_time_is_refused_with_examples(text):
    with pytest.raises(ValueError, match="Write '07:30'"):
        parse_schedule([text])


@given(st.dates(date(2024, 1, 1), date(2030, 1, 1)), st.integers(0, 300), st.booleans())
def test_a_range_of_dates_holds_both_its_ends_and_nothing_beside_them(first, days, yearly):
    last = first + timedelta(days)
    layout = "%m-%d" if yearly else "%Y-%m-%d"
    window = parse_window(None, (), [f"{first:{layout}} to {last:{layout}}"])
    around = (first - timedelta(1), first, last, last + timedelta(1))
    assert [window.holds(at(f"{day} 12:00"), BERLIN) for day in around] == [False, True, True, False]


@given(st.integers(1, 6 * 3600), st.lists(st.integers(0, 86399), min_size=2, max_size=2))
def test_a_jittered_run_is_the_same_whenever_it_is_asked_for(jitter, asked):
    schedule, planned = parse_schedule(["23:00"], jitter, "Lamp"), at("2026-05-01 23:00")
    run = schedule.next_run(planned - 1, BERLIN)
    assert planned <= run <= planned + jitter
    assert {schedule.next_run(run - 1 - seconds % (86400 - jitter), BERLIN) for seconds in asked} == {run}
