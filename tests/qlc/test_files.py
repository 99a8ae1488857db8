"""Workspaces, definitions and the config, as they really come."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from adapters.qlc.files import function_xml
from adapters.qlc.files.fixture_definitions import Library, read_definition
from adapters.qlc.files.in_place_edit import rewrite
from adapters.qlc.files.workspace import Control
from adapters.qlc.files.xml import MAX_FILE_SIZE, BadFile
from adapters.qlc.fixtures.entities import declared, units_of
from adapters.qlc.fixtures.lights import Light
from adapters.qlc.fixtures.loaded_files import LoadedFiles
from adapters.qlc.protocol.inventory import split_names
from adapters.qlc.settings import DeclaredFixture, QlcSettings
from tests.qlc.rigs import DEFINITIONS, act, own, reads, staged, tables
from tests.support.house import running_house
from tests.support.programs import eventually, need
from tests.support.qlc import fixture, rgb, running_qlc, scene

INSTALLED = Path("/usr/share/qlcplus")
WORKSPACE = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE Workspace>\n'
    '<Workspace xmlns="http://www.qlcplus.org/Workspace">\n<Engine>\n'
    f"{own(4, 'Spot', 9, 'Bühne')}{scene(2, 'Aim', {4: [70, 90]})}</Engine>\n</Workspace>\n"
)
SAVINGS = {
    "windows": lambda xml: b"\xef\xbb\xbf" + xml.replace("\n", "\r\n").encode(),
    "utf-16": lambda xml: xml.replace("UTF-8", "UTF-16").encode("utf-16"),
    "latin-1": lambda xml: xml.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "no namespace or declaration": lambda xml: re.sub(r' xmlns=".*?"|<\?.*\n', "", xml).encode(),
    "reformatted": lambda xml: re.sub(r">([^<>\n]+)<", r">\n  \1\n<", xml).encode(),
    "comments": lambda xml: re.sub(r"(<(Name|Model|Address|Channel Number[^>]*)>)", r"\1<!-- note -->", xml).encode(),
}


def load(folder, workspace, definition=None):
    (folder / "show.qxw").write_bytes(workspace)
    (folder / "Testing-Spot.qxf").write_bytes(definition or DEFINITIONS["Spot.qxf"].encode())
    return LoadedFiles(QlcSettings(url="localhost", workspace=folder / "show.qxw"))


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_files_load_alike_however_they_were_saved(tmp_path, save):
    source = load(tmp_path, save(WORKSPACE), save(DEFINITIONS["Spot.qxf"]))
    [spot] = source.fixtures
    assert (spot.name, spot.span) == ("Bühne", range(8, 14))
    assert [each.role for each in spot.channels.values()] == ["pan", "tilt", "shutter", "master", "colour", "effect"]
    assert source.workspace.functions[2].drives == {(4, 0): 70, (4, 1): 90}


@pytest.mark.parametrize("how", SAVINGS)
def test_an_edit_leaves_the_rest_of_the_file_byte_for_byte(tmp_path, how):
    odd = "<Function Name='Odd'  ID='7' Type='Audio'/><Monitor A='1' ></Monitor></Engine>"
    before = SAVINGS[how](WORKSPACE.replace("</Engine>", odd))
    added = function_xml.new_function("Scene", "Ночь & <é>", "")
    if how == "utf-16":
        with pytest.raises(BadFile, match="UTF-16"):
            rewrite(before, "show.qxw", lambda root: function_xml.add_function(root, added))
        return
    id, after = rewrite(before, "show.qxw", lambda root: function_xml.add_function(root, added))
    assert load(tmp_path, after).workspace.functions[id].name == "Ночь & <é>"
    assert (b"\r" in before) == (after.count(b"\r\n") == after.count(b"\n"))
    assert rewrite(after, "show.qxw", lambda root: function_xml.remove_function(root, id))[1] == before

    _, renamed = rewrite(before, "show.qxw", lambda root: function_xml.find_function(root, 7).set("Name", "Even"))
    assert renamed == before.replace(b"Name='Odd'  ID='7' Type='Audio'", b'Name="Even" ID="7" Type="Audio"')


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b'<!DOCTYPE Workspace [<!ENTITY a "b">]><Workspace>&a;</Workspace>', "declares XML entities"),
        (b" " * (MAX_FILE_SIZE + 1), "larger than the limit of 16 MB"),
        (b"<Workspace>" + b"<a>" * 5000 + b"</a>" * 5000 + b"</Workspace>", "nested more than 64 deep"),
        (WORKSPACE.encode()[:-30], "not valid XML"),
        (b"", "not valid XML"),
        (b"<FixtureDefinition/>", "not a QLC. Workspace file"),
        (WORKSPACE.replace("<Address>8", "<Address>8.0").encode(), "Address of the fixture 'Bühne'"),
    ],
    ids=["entities", "size", "depth", "cut short", "empty", "wrong kind", "address"],
)
def test_a_bad_workspace_is_refused_with_the_cause(tmp_path, data, reason):
    with pytest.raises(BadFile, match=reason):
        load(tmp_path, data)


def test_a_scene_whose_values_cannot_be_read_counts_as_unknown(tmp_path):
    assert load(tmp_path, WORKSPACE.replace("70,1,90", "70;1;90").encode()).workspace.functions[2].opaque


def test_a_broken_definition_is_named_by_its_fixture(tmp_path):
    [spot] = load(tmp_path, WORKSPACE.encode(), b"<FixtureDefinition>").fixtures
    assert "Testing-Spot.qxf is not valid XML" in spot.missing


def test_the_sample_that_qlc_installs_from_version_4_0_loads():
    need("qlcplus")
    source = LoadedFiles(QlcSettings(url="localhost", workspace=INSTALLED / "Sample.qxw"))
    assert [each.missing for each in source.fixtures] == [None] * len(source.fixtures)
    assert source.workspace.functions[19].children == (18, 17)


def test_every_installed_definition_loads_and_its_lights_light_without_a_reset():
    need("qlcplus")
    library, paths = Library([INSTALLED / "fixtures"]), list(INSTALLED.glob("fixtures/*/*.qxf"))
    assert len(paths) > 1000
    for definition in map(read_definition, paths):
        for mode in definition.modes:
            entry = {"manufacturer": definition.manufacturer, "model": definition.model, "mode": mode}
            found = declared(DeclaredFixture(name="It", address=1, **entry), library)
            assert found.mode, found.missing
            for light in (unit.driver for unit in units_of(found) if isinstance(unit.driver, Light) and not unit.head):
                assert found.mode.type not in ("Smoke", "Hazer", "Laser")
                dark = dict.fromkeys(found.span, 0)
                sent, _ = light.write({"on": True}, dark, None)
                covered_by = {found.channels[each.address].role for each in light.overriding({"on": True}, dark | sent)}
                assert light.state(dark | sent, None)["on"] is (None if covered_by == {"gobo"} else True), entry
                modes = {macro.address: macro.rest for macro in light.macros if macro.address in light.addresses}
                for address in modes:
                    words = " ".join(f"{each.name} {each.preset}" for each in found.channels[address].ranges)
                    assert not re.search(r"\b(reset|lamp|laser|smoke\b|fog\b)", words, re.I), entry
                for address, value in (*sent.items(), *light.dark().items(), *modes.items()):
                    channel = found.channels[address]
                    assert channel.role not in ("pan", "tilt", "gobo", "laser", "smoke"), entry
                    assert channel.role != "maintenance" or address in modes, entry
                    assert not any(each.holds(value) and re.match("Reset|Lamp", each.preset) for each in channel.ranges)


async def test_a_missing_definition_or_mode_leaves_a_raw_fixture_that_says_so(tmp_path):
    engine = fixture(0, "Odd", 1, 2, "Zed 9", "Basic", "Nobody") + fixture(1, "Par", 3, 3, "Generic RGB", "RGBX")
    async with staged(tmp_path, "") as (qlc, house):
        # At launch such a workspace makes QLC+ wait for a click; an upload does not.
        qlc.workspace.write_text(qlc.xml(engine))
        await qlc.load(qlc.xml(engine))
        entities = house.hub.registry.entities
        await eventually(lambda: "stage.fixture-1" in entities and all(each.available for each in entities.values()))
        assert "no definition of Nobody Zed 9" in (await house.state("Odd"))["fault"]
        assert "no mode 'RGBX'. Did you mean 'RGB'?" in (await house.state("Par"))["fault"]
        await house.manage("stage", "set_channels", target="Odd", values={"2": 50})
        await qlc.shows(1, [0, 50])
        await act(house, "Odd", "blackout")
        await qlc.shows(1, [0, 0])


async def test_a_broken_file_is_shown_loses_nothing_and_is_picked_up_once_mended(tmp_path):
    async with running_qlc(tmp_path, rgb(0, "Wash", 1)) as qlc:
        good = qlc.workspace.read_text()
        qlc.workspace.unlink()
        async with running_house(tmp_path, tables(qlc), online=False) as house:

            async def says(words):
                return words in str(await house.call("get_overview"))

            await eventually(lambda: says("show.qxw cannot be read"))
            qlc.workspace.write_text(good)
            await house.all_online()
            qlc.workspace.write_text(good[:200])
            await eventually(lambda: says("The last good workspace is still in use"))
            assert (await house.set("Wash", on=True))["outcome"] == "confirmed"
            qlc.workspace.write_text(good.replace("Wash", "Cove"))
            await reads(house, "Cove", on=True)
            assert not await says("last good")


@pytest.mark.parametrize(
    "url", ["pi.local", " http://pi.local:9999/ ", "ws://pi.local:9999/qlcplusWS", "HTTP://pi.local"]
)
def test_the_address_is_taken_as_people_type_it(url):
    assert QlcSettings(url=url).url == "http://pi.local:9999"


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ({"url": "ftp://pi"}, "http://HOST:9999"),
        ({"url": "pi:port"}, "Port"),
        ({"url": "http://me:word@pi"}, "`username` and `password`"),
        ({"username": "me"}, "both"),
        ({"definitions": "no such place"}, "is not a folder"),
        ({"fixtures": [{"name": "A", "address": 1}]}, "either `channels`"),
        ({"fixtures": [{"name": "A", "address": 512, "channels": ["red", "blue"]}]}, "past 512"),
    ],
)
def test_a_config_mistake_names_the_fix(table, reason):
    with pytest.raises(ValidationError, match=reason):
        QlcSettings(**{"url": "pi"} | table)


@settings(max_examples=300)
@given(st.dictionaries(st.integers(0, 9), st.text("|0123a", max_size=6), max_size=6))
def test_a_list_splits_into_the_names_that_the_workspace_gives(names):
    listed = "|".join(f"{id}|{name}" for id, name in sorted(names.items()))
    known = {id: Control(id=id, name=name, type="") for id, name in names.items()}
    assert split_names(listed, sorted(names), known) == names
    assert split_names(listed, sorted(names), {}).keys() == names.keys()
