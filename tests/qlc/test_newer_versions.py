"""What QLC+ 4.14 and 5 do differently. Set `LINTEL_QLCPLUS` to run these, and all the others, on one of them."""

import pytest

from adapters.qlc.adapter import QlcAdapter
from adapters.qlc.commands.planning import plan_control
from adapters.qlc.files.workspace import Widget
from adapters.qlc.live.control_entities import state_of
from adapters.qlc.protocol.simple_desk import SimpleDesk
from hub.errors import Refused
from hub.model import Intent
from tests.qlc.rigs import act, reads, staged
from tests.support.house import ToolError, running_house
from tests.support.qlc import dimmer, fixture, scene, version


@pytest.mark.parametrize(
    ("type", "replies", "state"),
    [
        ("Button", ["255", "7|255"], {"on": True}),
        ("Button", ["127", "255|0"], {"on": False}),
        ("Slider", ["40", "7|40"], {"value": 40}),
        ("CueList", ["PLAY|2|", "7|PLAY|2|", "7|PLAY|2"], {"running": True, "step": 3}),
        ("CueList", ["STOP", "7|STOP"], {"running": False, "step": None}),
    ],
)
def test_a_widget_reads_alike_with_or_without_its_id_in_the_reply(type, replies, state):
    for reply in replies:
        assert state_of(Widget(id=7, name="", type=type), reply) == state


def test_an_xy_pad_is_not_sent_to_zero_on_an_axis_that_is_unknown():
    pad = Widget(id=7, name="Pad", type="XYPad")
    with pytest.raises(Refused, match="Give `pan` and `tilt`"):
        plan_control(pad, Intent({"pan": 40}), state_of(pad, ""), (), affected=None)


def test_channels_read_alike_with_or_without_the_override_flag():
    old, new = SimpleDesk(), SimpleDesk()
    old.absorb([range(2)], ["1|9|0.#FF0000|2|0|"])
    new.absorb([range(2)], ["1|9|0.#FF0000|1|2|0||0"])
    assert old.values == new.values == {0: 9, 1: 0}
    assert old.types == new.types == {0: "0.#FF0000", 1: ""}
    assert new.overridden == {0: True, 1: False}


async def test_the_grand_master_dims_and_cannot_be_raised_over_smoke_without_the_guard(tmp_path):
    async with (
        QlcAdapter.simulate(tmp_path) as table,
        running_house(tmp_path, {"qlc": {"stage": table}}) as house,
        house.assistant("guest") as guest,
    ):
        assert await guest.state("Grand master") == {"value": 100}
        assert (await guest.set("Grand master", value=30))["outcome"] == "confirmed"
        await house.confirmed("set_state", targets=["Smoke Machine"], state={"on": True})
        assert (await guest.set("Grand master", value=0))["outcome"] == "confirmed"
        assert "grand master" in (await guest.state("Tree Uplight"))["fault"]
        with pytest.raises(ToolError, match="guarded move on Smoke Machine"):
            await guest.set("Grand master", value=100)


async def test_the_grand_master_scales_the_output(tmp_path):
    async with staged(tmp_path, dimmer(0, "Lamp", 1)) as (qlc, house):
        await house.set("Lamp", on=True)
        if version() < (4, 13):
            assert (await house.call("find_entities", kind="variable"))["entities"] == []
            return
        for percent, value in ((100, 255), (20, 51), (0, 0)):
            assert (await house.set("Grand master", value=percent))["outcome"] in ("confirmed", "unchanged")
            await qlc.shows(1, [value])
        assert (await house.set("Lamp", brightness=50))["outcome"] == "unconfirmed"
        await qlc.tell("GM_VALUE|255")
        await reads(house, "Grand master", value=100)


async def test_a_panel_runs_on_into_the_next_universe_where_qlc_lets_it(tmp_path):
    panel = fixture(0, "Row", 510, 6, "RGBPanel", "RGB").replace(
        "<Address>", "<CrossUniverse>True</CrossUniverse><Address>"
    )
    async with staged(tmp_path, "", universes=2) as (qlc, house):
        # At launch it makes QLC+ 4.12 wait for a click; an upload does not.
        qlc.workspace.write_text(qlc.xml(panel, universes=2))
        await qlc.load(qlc.workspace.read_text())
        await reads(house, "Row", on=False)
        assert (await house.set("Row", color="#ff0040"))["outcome"] == "confirmed"
        if version() < (4, 14):
            await qlc.shows(1, [255, 0, 64] * 2)
            return
        await qlc.shows(510, [255, 0, 64])
        await qlc.shows(1, [255, 0, 64], universe=2)
        assert qlc.dmx(1, 6) == [0] * 6
        await house.set("Row", on=False)
        await qlc.shows(1, [0, 0, 0], universe=2)


async def test_a_list_that_comes_in_fragments_is_joined(tmp_path):
    if version() < (4, 14):
        pytest.skip("before 4.14 QLC+ cannot send a list longer than 64 KB")
    scenes = "".join(scene(id, f"{id} {'x' * 6000}", {0: [id]}) for id in range(100))
    async with staged(tmp_path, dimmer(0, "Lamp", 1) + scenes) as (qlc, house):
        await act(house, "stage.function-99")
        await qlc.shows(1, [99])
