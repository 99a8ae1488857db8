"""QLC+'s web pages: the only place that tells its version and its universes, and the way in for a workspace."""

import re
from base64 import b64encode

import httpx2
from msgspec import DecodeError, Struct, field, json

from adapters.qlc.settings import QlcSettings
from hub.errors import KeyRefused, Offline, Rejected, Unanswered

REQUEST_TIMEOUT = 5
LOAD_TIMEOUT = 60
_VERSION = re.compile(r'class="(?:swInfo|brand-sub)">[^<]*?(\d+)\.(\d+)\.(\d+)')
_UNIVERSE = re.compile(r'<option value="(\d+)"')
_GRAND_MASTER = re.compile(r'id="vcGMSlider"[^>]* value="(\d+)"')


class Program(Struct, frozen=True):
    """The QLC+ that is running, and what its version can do."""

    version: tuple[int, ...]
    universes: int

    @property
    def has_grand_master(self) -> bool:
        return self.version >= (4, 13)

    @property
    def has_cross_universe(self) -> bool:
        return self.version >= (4, 14)

    @property
    def plays_selected_cue(self) -> bool:
        """Later versions take a cue list's `STEP` only to move the selection."""
        return self.version < (4, 13)

    @property
    def is_qml(self) -> bool:
        """QLC+ 5 has another virtual console: with no design mode, and with speed dials and XY pads in the API."""
        return self.version >= (5,)

    @property
    def has_old_websocket(self) -> bool:
        """Before 4.14 QLC+ had a WebSocket server of its own, with faults of its own."""
        return self.version < (4, 14)


class _Widget(Struct):
    id: int = 0
    pages: list["_Widget"] = []
    children: list["_Widget"] = []
    position: dict[str, float] = {}
    time: float | None = field(default=None, name="currentTime")


def login(settings: QlcSettings) -> dict[str, str]:
    if not settings.password:
        return {}
    pair = f"{settings.username}:{settings.password.get_secret_value()}"
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}


class WebPages:
    """The HTTP side of one QLC+. Each request leaks memory there, so none is made by the poll."""

    def __init__(self, settings: QlcSettings) -> None:
        # Loading the certificates is slow, and plain HTTP needs none.
        secure = settings.url.startswith("https")
        self.http = httpx2.AsyncClient(
            base_url=settings.url, headers=login(settings), timeout=REQUEST_TIMEOUT, trust_env=False, verify=secure
        )

    async def program(self) -> Program:
        page = await self._get("/simpleDesk")
        if not (version := _VERSION.search(page)):
            raise Offline("what answers there is not QLC+. Check `url`, and that QLC+ was started with --web")
        first_list = page.partition("</select>")[0]
        return Program(tuple(map(int, version.groups())), len(set(_UNIVERSE.findall(first_list))))

    async def shown_universe(self) -> int | None:
        """Return the universe that the Simple Desk shows, counted from 0."""
        found = re.search(r"var currentUniverse = (\d+)", await self._get("/simpleDesk"))
        return int(found[1]) - 1 if found else None

    async def console(self, program: Program) -> list[str]:
        """Return what only the console's page tells, as the messages that push it later.

        Serving the page is also what makes QLC+ begin to push changes of the widgets that it has now.
        """
        if not program.is_qml:
            found = _GRAND_MASTER.search(await self._get("/"))
            return [f"GM_VALUE|{found[1]}"] if found and program.has_grand_master else []
        try:
            waiting = json.decode(await self._get("/vc.json"), type=_Widget).pages
        except DecodeError as error:
            raise Offline(f"its list of widgets cannot be read ({error})") from None
        messages = []
        while waiting:
            waiting += (widget := waiting.pop()).children
            if widget.position:
                messages.append(f"{widget.id}|XYPAD|{widget.position.get('x')}|{widget.position.get('y')}")
            elif widget.time is not None:
                messages.append(f"{widget.id}|SPEED_STATE|{widget.time:.0f}")
        return messages

    async def upload(self, workspace: bytes) -> None:
        files = {"qlcprj": ("workspace.qxw", workspace, "application/octet-stream")}
        try:
            response = await self.http.post("/loadProject", files=files, timeout=LOAD_TIMEOUT)
        except httpx2.ConnectError as error:
            raise Rejected(f"QLC+ cannot be reached ({error}).") from None
        except httpx2.HTTPError as error:
            raise Unanswered(f"QLC+ did not acknowledge the workspace ({type(error).__name__}).") from None
        if not response.is_success:
            fix = " Only a user with access to everything may load one." if response.status_code == 401 else ""
            raise Rejected(f"QLC+ refused the workspace (HTTP {response.status_code}).{fix}")

    async def _get(self, path: str) -> str:
        try:
            response = await self.http.get(path)
        except httpx2.HTTPError as error:
            reason = str(error) or "it did not answer in time"
            raise Offline(f"cannot reach it ({reason}). Check `url`, and that QLC+ was started with --web") from None
        if response.status_code == 401:
            raise KeyRefused(
                "it refused the login. Set `username` and `password` to a user with access to the Simple Desk"
            )
        return response.text
