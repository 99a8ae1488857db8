"""The real QLC+, on a workspace that the test writes, judged by the DMX that it sends over Art-Net on loopback.

    engine = rgb(0, "Wash", 1) + dimmer(1, "Lamp", 4) + scene(0, "Red", {0: [255, 0, 0]})
    async with running_qlc(tmp_path, engine) as qlc:
        async with running_house(tmp_path, {"qlc": {"stage": qlc.table(writes="on")}}) as house:
            await house.set("stage.fixture-0", color="blue")
            await qlc.shows(1, [0, 0, 255])

Universes and channels count from 1, as QLC+ shows them. Entities are `fixture-ID`, `function-ID` and `widget-ID`.
The environment variable `LINTEL_QLCPLUS` names another program to run than the installed `qlcplus`.
"""

import asyncio
import hashlib
import os
import re
import socket
import subprocess
import tempfile
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from functools import cache
from xml.sax.saxutils import escape, quoteattr

import httpx2
import psutil

from adapters.qlc.protocol.web_pages import WebPages
from adapters.qlc.protocol.websocket import connected
from adapters.qlc.settings import QlcSettings
from hub.errors import Offline
from tests.support.programs import eventually, free_port, need

ART_NET = 6454
FOREVER = 2**32 - 2
"""As a chaser's `hold`: until GO."""


def program():
    return os.environ.get("LINTEL_QLCPLUS") or need("qlcplus")


def _environment(home):
    folders = {name: str(home) for name in ("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME")}
    return {"PATH": os.environ["PATH"], "QT_QPA_PLATFORM": "offscreen", "LANG": "C.UTF-8"} | folders


@cache
def version():
    """Such as (4, 12, 6)."""
    with tempfile.TemporaryDirectory() as home:
        said = subprocess.run([program(), "--version"], env=_environment(home), capture_output=True, timeout=60)
    return tuple(map(int, re.search(rb"Plus\D{0,20}(\d+)\.(\d+)\.(\d+)", said.stdout + said.stderr).groups()))


def fixture(id, name, address, channels, model, mode, manufacturer="Generic", universe=1):
    return (
        f"<Fixture><Manufacturer>{escape(manufacturer)}</Manufacturer><Model>{escape(model)}</Model>"
        f"<Mode>{escape(mode)}</Mode><ID>{id}</ID><Name>{escape(name)}</Name><Universe>{universe - 1}</Universe>"
        f"<Address>{address - 1}</Address><Channels>{channels}</Channels></Fixture>\n"
    )


def dimmer(id, name, address, channels=1, universe=1):
    return fixture(id, name, address, channels, "Generic", f"{channels} Channel", universe=universe)


def rgb(id, name, address, universe=1):
    return fixture(id, name, address, 3, "Generic RGB", "RGB", universe=universe)


def smoke(id, name, address, universe=1):
    return fixture(id, name, address, 1, "Generic Smoke", "Amount", universe=universe)


def group(id, name, fixtures):
    """A fixture group, which gives its fixtures their area."""
    heads = "".join(f'<Head X="{x}" Y="0" Fixture="{each}">0</Head>' for x, each in enumerate(fixtures))
    return (
        f'<FixtureGroup ID="{id}"><Name>{escape(name)}</Name><Size X="{len(fixtures)}" Y="1"/>{heads}</FixtureGroup>\n'
    )


def function(id, name, type, body=""):
    return f'<Function ID="{id}" Type="{type}" Name={quoteattr(name)}>{body}</Function>\n'


def scene(id, name, values):
    """`values` gives each fixture id a list from its first channel on, or a dict by channel index."""
    body = ""
    for each, given in values.items():
        pairs = given.items() if isinstance(given, dict) else enumerate(given)
        body += f'<FixtureVal ID="{each}">{",".join(f"{index},{value}" for index, value in pairs)}</FixtureVal>'
    return function(id, name, "Scene", body)


def chaser(id, name, steps, hold=200):
    body = f'<Speed FadeIn="0" FadeOut="0" Duration="{hold}"/><Direction>Forward</Direction><RunOrder>Loop</RunOrder>'
    body += '<SpeedModes FadeIn="Default" FadeOut="Default" Duration="Common"/>'
    return function(id, name, "Chaser", body + _steps(steps))


def collection(id, name, members):
    return function(id, name, "Collection", _steps(members))


def _steps(ids):
    return "".join(f'<Step Number="{number}">{id}</Step>' for number, id in enumerate(ids))


def _loopback_line():
    """The Art-Net plugin numbers the machine's IPv4 addresses in text order. Any other line would broadcast polls."""
    addresses = [each for interface in psutil.net_if_addrs().values() for each in interface]
    return sorted({each.address for each in addresses if each.family == socket.AF_INET}).index("127.0.0.1")


class Qlc(asyncio.DatagramProtocol):
    def __init__(self, folder, users, options=None):
        self.folder, self.users, self.options = folder, users, options
        self.workspace = folder / "show.qxw"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        # Every QLC+ sends to the same port, so each gets an address of its own, as unique as its web port.
        self.output = f"127.77.{self.port // 256}.{self.port % 256}"
        self.frames = deque(maxlen=20_000)
        """What it sent: (time.perf_counter(), universe, 512 values)."""
        self.process = None
        self._latest = {}

    def table(self, **more):
        """Return its config table. A key given as None is left out."""
        table = {"url": self.url, "workspace": str(self.workspace), "definitions": str(self.folder)} | more
        return {name: value for name, value in table.items() if value is not None}

    def dmx(self, first, count=1, universe=1):
        return list(self._latest.get(universe, bytes(512))[first - 1 : first - 1 + count])

    async def shows(self, first, values, universe=1):
        """Wait until these values leave QLC+."""
        with suppress(AssertionError):
            await eventually(lambda: self.dmx(first, len(values), universe) == list(values), within=10)
        assert self.dmx(first, len(values), universe) == list(values), self.dmx(first, len(values), universe)

    def seen(self, first, count=1, universe=1):
        """Return each value that these channels have had since `frames` was cleared, in order."""
        seen = [list(data[first - 1 : first - 1 + count]) for _, where, data in self.frames if where == universe]
        return [values for before, values in zip([None, *seen], seen, strict=False) if values != before]

    def datagram_received(self, data, address):
        if data[8:10] == b"\x00\x50":
            self._latest[data[14] + 1] = data[18:]
            self.frames.append((time.perf_counter(), data[14] + 1, data[18:]))

    def xml(self, engine, console="", universes=1):
        outputs = "".join(
            f'<Universe Name="Universe {n + 1}" ID="{n}"><Output Plugin="ArtNet" UID="127.0.0.1" '
            f'Line="{_loopback_line()}"><PluginParameters outputIP="{self.output}" outputUni="{n}"/></Output>'
            "</Universe>"
            for n in range(universes)
        )
        return (
            '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE Workspace>\n'
            '<Workspace xmlns="http://www.qlcplus.org/Workspace" CurrentWindow="VirtualConsole">\n'
            f"<Engine>\n<InputOutputMap>{outputs}</InputOutputMap>\n{engine}</Engine>\n"
            f'<VirtualConsole><Frame Caption="">{console}</Frame></VirtualConsole>\n</Workspace>\n'
        )

    async def tell(self, *messages):
        """Act in QLC+ behind the hub's back, as its operator would, and return the replies."""
        login = {"username": "owner", "password": "owner-password"} if self.users else {}
        settings = QlcSettings(url=self.url, **login)
        pages = WebPages(settings)
        async with pages.http, connected(settings, await pages.program(), lambda pushed: None) as socket:
            return await socket.exchange(messages)

    async def load(self, xml):
        """Have it run another workspace. The file stays as it is."""
        async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
            (
                await http.post(f"{self.url}/loadProject", files={"qlcprj": ("other.qxw", xml.encode())})
            ).raise_for_status()

    async def start(self):
        headless, operate = (["-3", "-m"], []) if version() >= (5,) else (["-n", "-m"], ["-p"])
        options = self.options or [*operate, "-w", "-o", str(self.workspace)]
        arguments = [*headless, *options, "--web-port", str(self.port)]
        if self.users:
            users = {"owner": ("owner-password", 100)} | self.users
            lines = (
                f"{name}:{hashlib.sha256(word.encode()).hexdigest()}:{level}:sha256:\n"
                for name, (word, level) in users.items()
            )
            (self.folder / "users").write_text("".join(lines))
            arguments += ["--web-auth", "-a", str(self.folder / "users")]
        self._latest.clear()
        with (self.folder / "log").open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                program(), *arguments, cwd=self.folder, env=_environment(self.folder), stdout=log, stderr=log
            )

        async def answering():
            assert self.process.returncode is None, (self.folder / "log").read_text()
            with suppress(Offline):
                return await self.tell("QLC+API|getFunctionsNumber")

        await eventually(answering, within=60)

    async def stop(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()


@asynccontextmanager
async def running_qlc(folder, engine, console="", universes=1, definitions=None, users=None, options=None):
    """Run QLC+ in `folder / "qlc"`.

    `engine` and `console` are XML. `definitions` holds the text of `.qxf` files by file name. `users` turns on
    authentication: (password, level) by name. `options` replace those that open the workspace and the web interface.
    """
    qlc = Qlc(folder / "qlc", users, options)
    own_definitions = qlc.folder / ".qlcplus" / "fixtures"
    own_definitions.mkdir(parents=True)
    for name, definition in (definitions or {}).items():
        for place in (own_definitions, qlc.folder):
            (place / name).write_text(definition, encoding="utf-8")
    qlc.workspace.write_text(qlc.xml(engine, console, universes), encoding="utf-8")
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((qlc.output, ART_NET))
    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: qlc, sock=listener)
    try:
        await qlc.start()
        yield qlc
    finally:
        await qlc.stop()
        transport.close()
