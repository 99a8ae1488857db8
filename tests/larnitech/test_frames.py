"""The frame parser, on whole and on damaged input."""

import json

from hypothesis import given
from hypothesis import strategies as st

from adapters.larnitech.frames import entries, error_text, parse
from adapters.larnitech.project_file import read_project

LEVELS = st.lists(st.integers(0, 99999), min_size=2, max_size=6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["devices", "addr", "error", "result", "success", "xml"]), inner, max_size=3)
    ),
    max_leaves=8,
)


def pieces(levels):
    return [f'{{"addr":"1:{index}","status":{{"level":{level}}}}}'.encode() for index, level in enumerate(levels)]


def event(parts):
    return b'{"event":"statuses","devices":[' + b",".join(parts) + b"]}"


def statuses(frame):
    return {entry["addr"]: entry.get("status") for entry in entries(parse(frame) or {})}


@given(st.binary() | JSON.map(lambda data: json.dumps(data).encode()))
def test_anything_at_all_is_a_message_or_nothing(data):
    if (message := parse(data)) is not None:
        assert isinstance(message, dict)
        assert isinstance(error_text(message), str | None)
        assert all(isinstance(entry["addr"], str) for entry in entries(message))
        assert read_project(message) in (None, {})


@given(LEVELS, st.data())
def test_frame_cut_anywhere_never_yields_a_wrong_value(levels, data):
    whole = event(pieces(levels))
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    assert statuses(cut).items() <= statuses(whole).items()
    assert parse(cut) is None or parse(cut)["damaged"]


@given(LEVELS, st.data(), st.sampled_from([b'"', b"{", b"}", b"[", b"]", b"\\", b":", b",", b"\0", b"\xff", b"nan"]))
def test_stray_bytes_in_one_device_change_no_value_and_lose_no_other(levels, data, stray):
    parts, victim = pieces(levels), data.draw(st.integers(0, len(levels) - 1))
    at = data.draw(st.integers(0, len(parts[victim]) - 1))
    parts[victim] = parts[victim][:at] + stray + parts[victim][at:]
    found = statuses(event(parts))
    for index, level in enumerate(levels):
        read = (found.get(f"1:{index}") or {}).get("level")
        assert read == level or (index == victim and read is None)


@given(st.text(st.characters(codec="utf-8") | st.sampled_from('{}":\\\0\n')) | st.just('"status":{{'))
def test_repairs_leave_text_as_it_was(text):
    raw = text.replace("\\", "\\\\").replace('"', '\\"')
    meter = b'{"addr":"1:2","status":{{"0":1.5}}}'
    found = statuses(event([f'{{"addr":"1:1","status":{{"state":"{raw}"}}}}'.encode(), meter]))
    assert found == {"1:1": {"state": text}, "1:2": {"0": 1.5}}


def test_values_that_json_cannot_hold_are_made_harmless():
    found = statuses(event([rb'{"addr":"1:1","status":{"a":NaN,"b":"\ud83d","c":"\ud83d\ude00","d":"\\ud83d"}}']))
    assert found == {"1:1": {"a": None, "b": "\ufffd", "c": "😀", "d": "\\ud83d"}}


def test_project_comes_in_three_forms_and_expands_no_entities():
    xml = '<?xml version="1.0" encoding="UTF-8"?><house><item addr="1:1" dim="W"/></house>'
    for frame in xml, json.dumps({"xml": xml}), json.dumps({"logic": xml}):
        assert read_project(parse(frame.encode())) == {"1:1": {"dim": "W"}}
    assert read_project({"xml": '<!DOCTYPE h [<!ENTITY a "W">]><h><item addr="1:1" dim="&a;"/></h>'}) is None
