"""What QLC+ 4.13, 4.14 and 5 do differently. Debian has none of them, so the replies here follow their source."""

import pytest

from adapters.qlc.adapter import QlcAdapter
from adapters.qlc.files.workspace import Widget
from adapters.qlc.live.controls import state_of
from adapters.qlc.protocol.simple_desk import SimpleDesk
from tests.support.house import ToolError, running_house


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
