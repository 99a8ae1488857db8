"""QLC+'s web pages: the only place that tells its version and its universes, and the way in for a workspace."""

import re
from base64 import b64encode
from typing import Any

import httpx2
from msgspec import Struct

from adapters.qlc.settings import QlcSettings
from hub.errors import KeyRefused, Offline, Rejected, Unanswered

REQUEST_TIMEOUT = 5
LOAD_TIMEOUT = 60
_VERSION = re.compile(r'class="swInfo">[^<]*?(\d+)\.(\d+)\.(\d+)')
_UNIVERSE = re.compile(r'^<option value="(\d+)">', re.MULTILINE)
_GRAND_MASTER = re.compile(r'id="vcGMSlider"[^>]* value="(\d+)"')


class Program(Struct, frozen=True):
    version: tuple[int, ...]
    universes: int

    @property
    def has_grand_master(self) -> bool:
        return self.version >= (4, 13)

    @property
    def has_old_websocket(self) -> bool:
        """Before 4.14 QLC+ had a WebSocket server of its own, with faults of its own."""
        return self.version < (4, 14)


def login(settings: QlcSettings) -> dict[str, str]:
    if not settings.password:
        return {}
    pair = f"{settings.username}:{settings.password.get_secret_value()}"
    return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}


class Pages:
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
        return Program(tuple(map(int, version.groups())), len(set(_UNIVERSE.findall(page))))

    async def shown_universe(self) -> int | None:
        """Return the universe that the Simple Desk shows, counted from 0."""
        found = re.search(r"var currentUniverse = (\d+)", await self._get("/simpleDesk"))
        return int(found[1]) - 1 if found else None

    async def grand_master(self) -> int | None:
        """Return its value, if shown. Serving this page is also what makes QLC+ 4 begin to push its changes."""
        found = _GRAND_MASTER.search(await self._get("/"))
        return int(found[1]) if found else None

    async def upload(self, workspace: bytes) -> None:
        files: Any = {"qlcprj": ("workspace.qxw", workspace, "application/octet-stream")}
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
