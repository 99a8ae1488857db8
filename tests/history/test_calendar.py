"""Periods as people name them, and the arithmetic of hours, days and gaps."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.history.aggregates import merge, summarise
from hub.times import end_of, parse_moment, parse_period

NOW = datetime(2026, 3, 30, 9, tzinfo=ZoneInfo("Europe/Berlin"))  # A Monday, the day after the clocks went forward.


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("monday", "2026-03-30T00:00+02:00", "2026-03-31T00:00+02:00"),
        ("last Monday", "2026-03-23T00:00+01:00", "2026-03-24T00:00+01:00"),
        ("sunday", "2026-03-29T00:00+01:00", "2026-03-30T00:00+02:00"),
        ("last night", "2026-03-29T22:00+02:00", "2026-03-30T07:00+02:00"),
        ("this  week", "2026-03-30T00:00+02:00", "2026-04-06T00:00+02:00"),
        ("last week", "2026-03-23T00:00+01:00", "2026-03-30T00:00+02:00"),
        ("last month", "2026-02-01T00:00+01:00", "2026-03-01T00:00+01:00"),
        ("last year", "2025-01-01T00:00+01:00", "2026-01-01T00:00+01:00"),
        ("2025-12", "2025-12-01T00:00+01:00", "2026-01-01T00:00+01:00"),
    ],
)
def test_periods_are_in_the_homes_calendar(text, start, end):
    assert [moment.isoformat(timespec="minutes") for moment in parse_period(text, NOW)] == [start, end]
    assert parse_moment(text, NOW).isoformat(timespec="minutes") == start


def test_a_weekday_takes_a_time_of_day():
    assert parse_moment("friday 18:30", NOW).isoformat() == "2026-03-27T18:30:00+01:00"


@given(
    st.sampled_from(["Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago", "America/Havana"]),
    st.integers(1_700_000_000, 1_800_000_000),
)
def test_days_fill_a_month_and_hours_a_day(name, moment):
    zone = ZoneInfo(name)
    for part, whole in (("hour", "day"), ("day", "month")):
        edge, end = moment, end_of(whole, moment, zone)
        while edge < end:
            following = end_of(part, edge, zone)
            assert following > edge
            edge = following
        assert edge == end


moments = st.lists(st.integers(0, 60), unique=True, max_size=12).map(sorted)


@given(
    moments,
    st.lists(st.none() | st.integers(-5, 5), min_size=12) | st.lists(st.none() | st.booleans(), min_size=12),
    moments,
    moments.filter(lambda each: each[1:]),
)
def test_figures_agree_with_counting_second_by_second(times, values, edges, bounds):
    readings, gaps = list(zip(times, values, strict=False)), merge(zip(edges[::2], edges[1::2], strict=False))

    found = summarise("level", [(readings, gaps)], bounds)

    for index, (start, end) in enumerate(pairwise(bounds)):
        seconds = [second for second in range(start, end) if not any(a <= second < b for a, b in gaps)]
        last = ([None, *(value for at, value in readings if at <= second)][-1] for second in seconds)
        known, figures = [value for value in last if value is not None], found[index]
        numbers = [value for value in known if type(value) is int]
        expected = len(known), sum(known), min(numbers, default=None), max(numbers, default=None)
        assert (figures.covered, figures.total, figures.low, figures.high) == expected
