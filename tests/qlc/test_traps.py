"""One test for each quirk in adapters/qlc/docs/bugs.md, named after it."""

import psutil
import pytest

from adapters.qlc.protocol.websocket import API, WebSocket
from tests.qlc.rigs import act, button, own, reads, staged
from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.qlc import dimmer, rgb, scene, version

WASH = rgb(0, "Wash", 1) + scene(0, "Red", {0: [255, 0, 0]})


async def entity(house, id):
    found = (await house.call("find_entities", controller="stage"))["entities"]
    return next((each for each in found if each["id"] == id), None)


async def test_missing_universe_freezes(tmp_path):
    engine = WASH + rgb(1, "Far", 1, universe=2)
    nowhere = [{"name": "Nowhere", "universe": 3, "address": 1, "channels": ["dimmer"]}]
    async with staged(tmp_path, engine, universes=2, fixtures=nowhere) as (qlc, house):
        assert (await house.state("Nowhere"))["fault"] == "QLC+ has no universe 3."
        assert (await house.set("Nowhere", on=True))["outcome"] == "failed"
        with pytest.raises(ToolError, match="no universe 5; it has 2"):
            await house.query("stage", "get_channel_values", universe=5)
        with pytest.raises(ToolError, match="no universe 3; it has 2"):
            await house.manage("stage", "set_channels", universe=3, values={"1": 0})
        await house.set("Far", on=True)

        # Between two polls, and with the same functions: only QLC+'s own flag gives it away.
        async with house.hub.controllers["stage"].adapter._session.lock:
            await qlc.load(qlc.xml(WASH, universes=1))
        # QLC+ 5 does not freeze, so there the write is sent before the reload is noticed.
        outcomes = ("failed",) if version() < (5,) else ("failed", "unconfirmed")
        assert (await house.set("Far", color="red"))["outcome"] in outcomes
        await reads(house, "Far", fault="QLC+ has no universe 2.")
        await house.set("Wash", color="blue")
        await qlc.shows(1, [0, 0, 255])


async def test_unknown_command_presses_widget_0_and_system_commands(tmp_path):
    name = "0|255|QLC+CMD|opMode"
    async with staged(tmp_path, WASH + dimmer(1, name, 4), button(0, "First", 0)) as (qlc, house):
        if version() < (4, 13):
            with pytest.raises(ToolError):
                await house.set("stage.grand-master", value=50)
        with pytest.raises(ToolError, match="A channel is a number"):
            await house.manage("stage", "set_channels", values={"GM_VALUE|128": 1})
        await house.set(name, on=True)
        await qlc.shows(1, [0, 0, 0, 255])
        assert qlc.seen(1) == [[0]]

        await qlc.tell("GM_VALUE|128" if version() < (4, 13) else "UNKNOWN|128")
        await qlc.shows(1, [255, 0, 0])


async def test_override_sticks(tmp_path):
    engine = WASH + own(1, "Rgbw", 11) + scene(1, "Tint", {1: {1: 255}}) + dimmer(2, "Lamp", 4)
    async with staged(tmp_path, engine) as (qlc, house):
        await house.call("set_state", targets=["Wash", "Rgbw", "Lamp"], state={"brightness": 100})
        await house.set("Wash", on=False)
        await act(house, "Red")
        await qlc.shows(1, [255, 0, 0, 255])

        await qlc.tell(f"{API}setFunctionStatus|1|1")
        await qlc.shows(11, [255, 255, 0, 0, 0])


async def test_reset_zeroes(tmp_path):
    async with staged(tmp_path, own(0, "Spot", 1)) as (qlc, house):
        await qlc.tell("CH|3|25", "CH|4|100")
        await reads(house, "Spot", on=True)
        await act(house, "Spot", "identify")
        await qlc.shows(3, [20, 255])
        await qlc.shows(3, [25, 100])

        await act(house, "Spot", "release")
        await qlc.shows(3, [0, 0])
        await house.set("Spot", on=True)
        await qlc.shows(3, [20, 255])


async def test_readback_is_not_output(tmp_path):
    async with staged(tmp_path, WASH, button(0, "Dark", action="Blackout")) as (qlc, house):
        await house.set("Wash", color="red")
        await qlc.shows(1, [255, 0, 0])
        await qlc.tell("0|255")
        await qlc.shows(1, [0, 0, 0])
        await reads(house, "Dark", on=True)
        await reads(house, "Wash", on=True, fault="QLC+ is in blackout, so nothing that is set leaves it.")
        assert (await house.set("Wash", color="blue"))["outcome"] == "unconfirmed"
        assert (await house.manage("stage", "set_channels", values={"9": 1}))["outcome"] == "unconfirmed"

        assert (await house.set("Dark", on=False))["outcome"] == "confirmed"
        await qlc.shows(1, [0, 0, 255])
        assert "fault" not in await house.state("Wash")


async def test_blackout_is_not_reported(tmp_path):
    console = button(0, "Dark", action="Blackout") + button(1, "Elsewhere", action="Blackout")
    async with staged(tmp_path, WASH) as (qlc, house):
        advice = (await house.query("hub", "list_questions"))["questions"]
        assert ["Toggle Blackout" in each["text"] for each in advice] == [True] * (version() < (5,))

        qlc.workspace.write_text(qlc.xml(WASH, console))
        await qlc.stop()
        await qlc.start()
        await reads(house, "Dark", on=False)
        assert (await house.query("hub", "list_questions"))["questions"] == []
        await house.set("Elsewhere", on=True)
        await reads(house, "Dark", on=version() < (5,))
        assert (await house.set("Wash", color="blue"))["outcome"] == "unconfirmed"


async def test_value_wraps(tmp_path):
    async with staged(tmp_path, WASH) as (qlc, house):
        for values in ({"1": 300}, {"1": -1}, {"1": 1.5}, {"513": 1}, {"0": 1}, {"2": 9, "1": 256}):
            with pytest.raises(ToolError):
                await house.manage("stage", "set_channels", values=values)
        await house.manage("stage", "set_channels", values={"3": 255})
        await qlc.shows(1, [0, 0, 255])


@pytest.mark.parametrize("file", [{}, {"workspace": None}], ids=["with the file", "without"])
async def test_pipe_in_name(tmp_path, file):
    names = {2: "Blue|7|Wash", 3: 'Он сказал "да" & <ушёл>', 7: "青|", 9: "40"}
    engine = dimmer(0, "Lamp", 1) + "".join(scene(id, name, {0: [id]}) for id, name in names.items())
    async with staged(tmp_path, engine, button(4, "Go|1|Now", 2) + button(0, "B", 3), **file) as (qlc, house):
        rig = await house.query("stage", "get_workspace")
        assert [each["name"] for each in rig["functions"]] == list(names.values())
        assert {each["name"] for each in rig["widgets"]} == {"Go|1|Now", "B"}
        await act(house, "Blue|7|Wash")
        await qlc.shows(1, [2])
        await house.set("B", on=True)
        await qlc.shows(1, [3])


async def test_no_pong(tmp_path, monkeypatch):
    async with staged(tmp_path, WASH) as (qlc, house):
        await house.set("Wash", on=True)
        monkeypatch.setattr(WebSocket.exchange, "__defaults__", (0.5,))
        psutil.Process(qlc.process.pid).suspend()

        async def offline():
            return (await entity(house, "stage.fixture-0")).get("available") is False

        await eventually(offline)
        assert (await house.set("Wash", color="blue"))["outcome"] == "failed"
        monkeypatch.undo()
        await qlc.stop()
        await qlc.start()
        await house.all_online()
        await reads(house, "Wash", on=False)
        await house.set("Wash", color="red", brightness=100)
        await qlc.shows(1, [255, 0, 0])
        assert [0, 0, 255] not in qlc.seen(1, 3)


async def test_no_workspace_download(tmp_path):
    declared = [
        {"name": "Wash", "address": 1, "area": "Stage", "channels": ["red", "green", "blue"]},
        {"name": "Par", "address": 11, "manufacturer": "Testing", "model": "Rgbw"},
    ]
    engine = WASH + own(1, "Rgbw", 11) + dimmer(2, "Undeclared", 30)
    async with staged(tmp_path, engine, workspace=None, fixtures=declared) as (qlc, house):
        await house.call("set_state", kind="light", state={"color": "blue"})
        await qlc.shows(1, [0, 0, 255, *[0] * 7, 255, 0, 0, 255])
        await house.set("Wash", on=False)
        assert "release_channels" in (await act(house, "Red"))["reason"]
        await qlc.shows(1, [255, 0, 0, *[0] * 7, 255, 0, 0, 255])
        await qlc.tell("CH|30|9")
        await house.manage("stage", "blackout")
        await qlc.shows(1, [0] * 30)
        with pytest.raises(ToolError, match="Editing needs the workspace file"):
            await house.manage("stage", "rename_function", target="Red", name="Rot")


async def test_upload_is_not_save(tmp_path):
    async with staged(tmp_path, WASH) as (qlc, house):
        other = own(0, "Spot", 1) + scene(0, "Aim", {0: [50]})
        await qlc.load(qlc.xml(other))
        await reads(house, "Aim", running=False)
        assert "something else patched at 1.1" in (await house.state("Wash"))["fault"]
        assert (await house.set("Wash", on=True))["outcome"] == "failed"
        assert not (await house.call("get_entity", target="Aim"))["platform"]["contents_known"]
        with pytest.raises(ToolError, match="other fixtures or functions than show"):
            await house.manage("stage", "rename_function", target="Aim", name="Point")

        qlc.workspace.write_text(qlc.xml(other))
        await reads(house, "Spot", on=False)
        await house.set("Spot", on=True)
        await qlc.shows(1, [0, 0, 20, 255])


async def test_reload_cuts_the_desk_off(tmp_path):
    engine = WASH + rgb(1, "Far", 1, universe=2)
    async with staged(tmp_path, engine, universes=2) as (qlc, house):
        await house.call("set_state", kind="light", state={"color": "red"})
        arguments = {"target": "Red", "name": "Rot"}
        await house.confirmed("manage_platform", controller="stage", operation="rename_function", arguments=arguments)
        assert (await house.set("Far", color="lime"))["outcome"] == "confirmed"
        await qlc.shows(1, [0, 255, 0], universe=2)

        # With every light off and the same workspace, nothing shows that it was loaded again.
        await house.call("set_state", kind="light", state={"on": False})
        await qlc.load(qlc.workspace.read_text())
        assert (await house.set("Wash", color="blue"))["outcome"] == "confirmed"
        await qlc.shows(1, [0, 0, 255])
        result = await house.set("Far", color="blue")
        if version() >= (4, 14):
            assert result["outcome"] == "confirmed"
            await qlc.shows(1, [0, 0, 255], universe=2)
            return
        assert result["outcome"] == "failed"
        assert "does not reach universe 2" in result["reason"]
        assert qlc.dmx(1, 3, universe=2) == [0, 0, 0]
        await reads(house, "Far", on=False)


async def test_the_desk_is_not_reset_where_that_would_swing_a_head(tmp_path):
    async with staged(tmp_path, WASH + own(1, "Spot", 11) + scene(1, "Aim", {1: [70, 90]})) as (qlc, house):
        await house.set("Wash", on=True)
        await house.set("Wash", on=False)
        await qlc.load(qlc.workspace.read_text())
        await act(house, "Aim")
        await qlc.shows(11, [70, 90])
        await act(house, "Aim", "stop")
        assert (await house.set("Wash", color="blue"))["outcome"] == "failed"
        assert qlc.dmx(11, 2) == [70, 90]


async def test_pages_leak(tmp_path):
    async with staged(tmp_path, WASH + rgb(1, "Far", 1, universe=2), universes=2) as (qlc, house):
        requests = []

        async def note(request):
            requests.append(request)

        house.hub.controllers["stage"].adapter._session.pages.http.event_hooks["request"].append(note)
        await house.call("set_state", targets=["Far"], state={"color": "red"}, transition=0.5)
        await qlc.shows(1, [255, 0, 0], universe=2)
        assert requests == []


async def test_zero_between_ticks(tmp_path):
    async with staged(tmp_path, WASH) as (_, house):
        await act(house, "Red")
        await reads(house, "Wash", on=True)
        changes, socket = [], house.hub.controllers["stage"].adapter._session._socket
        house.hub.registry.changed.subscribe(changes.append)
        exchange = socket.exchange

        async def unlucky(messages):
            """QLC+ does this about once in 50,000 reads."""
            socket.exchange = exchange
            return [reply.replace("1|255|", "1|0|") for reply in await exchange(messages)]

        socket.exchange = unlucky
        await eventually(lambda: socket.exchange is not unlucky)
        await house.query("stage", "get_channel_values")
        assert changes == []


async def test_wrong_frame_length(tmp_path):
    name = "x" * (511 - len(f"{API}getFunctionsList|0|"))
    async with staged(tmp_path, dimmer(0, "Lamp", 1) + scene(0, name, {0: [7]})) as (qlc, house):
        await act(house, "stage.function-0")
        await qlc.shows(1, [7])


async def test_split_frames(tmp_path):
    async with staged(tmp_path, dimmer(0, "Pack", 1, 512)) as (qlc, house):
        transport = house.hub.controllers["stage"].adapter._session._socket._writer
        sizes, write = [], transport.write
        transport.write = lambda data: sizes.append(len(data)) or write(data)
        values = [number % 256 for number in range(512)]
        await house.manage("stage", "set_channels", values={str(n + 1): value for n, value in enumerate(values)})
        await qlc.shows(1, values)
        assert max(sizes) < 1220 or version() >= (4, 14), "what is in flight must fit the smallest usual TCP segment"
