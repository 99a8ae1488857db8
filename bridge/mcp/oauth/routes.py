"""The SDK's OAuth endpoints, with the owner's page among them."""

from mcp.server.auth.routes import create_auth_routes, create_protected_resource_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl
from starlette.routing import Route, Router

from bridge.interface_base import Wiring
from bridge.mcp.oauth import APPROVAL, RESOURCE_METADATA
from bridge.mcp.oauth.approval import ApprovalPage
from bridge.mcp.oauth.provider import Provider


def authorization_server(wiring: Wiring, url: str) -> Router:
    provider = Provider(wiring.hub.tokens, wiring.hub.store, url)
    page = ApprovalPage(provider, wiring.authenticator, wiring.hub.audit)
    # Unlike a bare `AnyHttpUrl`, this adds no slash, and clients compare issuers as text.
    issuer = AuthSettings.model_validate({"issuer_url": url, "resource_server_url": None}).issuer_url
    [metadata] = create_protected_resource_routes(AnyHttpUrl(f"{url}/mcp"), [issuer], resource_name="Lintel")
    endpoints = create_auth_routes(
        provider,
        issuer,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    return Router(
        [
            *endpoints,
            metadata,
            Route(RESOURCE_METADATA, metadata.endpoint),
            Route(APPROVAL, page.show),
            Route(APPROVAL, page.decide, methods=["POST"]),
        ]
    )
