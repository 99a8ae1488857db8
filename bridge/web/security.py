"""What keeps other sites from using the page, beyond the check of Origin and Host that every request passes."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def with_policy(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, marked)

    return answer


def own_page_only(app: ASGIApp) -> ASGIApp:
    """SameSite counts another port of this host as the same site. Its forms and images cannot add a header, though."""
    refusal = JSONResponse({"error": "Only the hub's own page may call this. Programs use /api/tools or /mcp."}, 403)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await (app if "x-lintel-page" in Headers(scope=scope) else refusal)(scope, receive, send)

    return answer
