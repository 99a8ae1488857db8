from adapters.qlc.files.channel_modifiers import read_modifiers
from tests.qlc.rigs import staged
from tests.support.qlc import dimmer, fixture


def modified(fixture, channel, name):
    return fixture.replace("</Fixture>", f'<Modifier Channel="{channel}" Name="{name}"/></Fixture>')


async def test_a_modifier_that_defeats_a_value_is_worked_around_or_said(tmp_path):
    engine = modified(fixture(0, "Par", 1, 4, "Generic RGB", "RGB Dimmer"), 3, "Always Full")
    for id, name in enumerate(("Always Full", "Threshold", "Invert", "Home made"), 1):
        engine += modified(dimmer(id, name, 4 + id), 0, name)
    async with staged(tmp_path, engine) as (qlc, house):
        assert (await house.set("Par", color="red", brightness=10))["outcome"] == "confirmed"
        await qlc.shows(1, [26, 0, 0, 255])

        result = await house.set("Always Full", brightness=10)
        assert (result["outcome"], result["state"]["brightness"]) == ("unconfirmed", 100)
        assert result["reason"] == "The modifier 'Always Full' makes QLC+ send 255 on 1.5."
        assert (await house.manage("stage", "set_channels", values={"5": 0}))["outcome"] == "unconfirmed"
        assert (await house.set("Threshold", brightness=40))["outcome"] == "unconfirmed"
        await qlc.shows(5, [255, 0])
        assert (await house.set("Threshold", brightness=100))["outcome"] == "confirmed"
        assert (await house.set("Invert", brightness=20))["outcome"] == "confirmed"
        await qlc.shows(5, [255, 255, 204])
        assert ".qxmt file is not in `definitions`" in (await house.set("Home made", on=True))["reason"]


def test_a_modifier_of_ones_own_is_read_from_its_file(tmp_path):
    for name, points in {"Gate": [(0, 0), (9, 0), (9, 200), (255, 200)], "Gentle": [(0, 0), (255, 99)]}.items():
        handlers = "".join(f'<Handler Original="{one}" Modified="{other}"/>' for one, other in points)
        (tmp_path / f"{name}.qxmt").write_text(f"<ChannelModifier><Name>{name}</Name>{handlers}</ChannelModifier>")
    [gate] = read_modifiers(["Gate", "Gentle", "Linear"], [tmp_path]).values()
    assert [gate.output(value) for value in (0, 8, 9, 255)] == [0, 0, 200, 200]
