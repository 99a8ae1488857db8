"""OAuth for clients that cannot be handed a token. The rest of this package loads only once it is on and asked for."""

from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bridge.interface_base import Wiring

MAX_BODY_SIZE = 2**13
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
APPROVAL = "/approve"
_PATHS = (
    *(RESOURCE_METADATA, f"{RESOURCE_METADATA}/mcp", "/.well-known/oauth-authorization-server"),
    *("/register", "/authorize", APPROVAL, "/token", "/revoke"),
)


class OAuthSwitch:
    """Follows `public_url`, also while the hub runs."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._served: dict[str, ASGIApp] = {}
        self.routes = [Route(path, self, max_body_size=MAX_BODY_SIZE) for path in _PATHS]

    @property
    def challenge(self) -> str:
        url = self._wiring.hub.home.public_url
        return f'Bearer resource_metadata="{url}{RESOURCE_METADATA}/mcp"' if url else "Bearer"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (url := self._wiring.hub.home.public_url):
            raise HTTPException(404, "OAuth is off until the owner sets `public_url` under [hub].")
        if url not in self._served:
            from bridge.mcp.oauth.routes import authorization_server

            self._served = {url: authorization_server(self._wiring, url)}
        await self._served[url](scope, receive, send)
