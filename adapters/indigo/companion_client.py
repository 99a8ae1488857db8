"""Calls to the companion plugin."""

import asyncio
from typing import Any

from pydantic import SecretStr

from adapters.indigo.companion import ACTION, PLUGIN_ID
from adapters.indigo.incoming_redaction import scrub
from adapters.indigo.object_types import Raw
from adapters.indigo.web_client import Declined, WebClient
from hub.errors import Rejected, Unanswered

INSTALL = (
    "This needs Lintel's companion plugin. Run `lintel indigo plugin`, double-click the bundle on the Mac, and put "
    "the `companion_secret` that it prints in the config."
)
_WEB_SERVER_SAYS = {
    "invalid_plugin": INSTALL,
    "invalid_action": INSTALL,
    "plugin_disabled": "The companion plugin is disabled. In Indigo, choose Plugins > Lintel Companion > Enable.",
}
UNFINISHED = ("running", "cancelling")
_POLL = 0.25


class CompanionClient:
    """Sends the companion one request at a time, and waits for its jobs."""

    def __init__(self, web: WebClient, secret: SecretStr | None) -> None:
        self._web = web
        self._secret = secret
        self._turn = asyncio.Lock()  # A plugin answers on one thread.
        self.configured = secret is not None

    async def call(self, name: str, arguments: Raw, timeout: float = 20) -> Any:
        """Return a call's result."""
        report = await self.job(name, arguments, timeout)
        if report["status"] in UNFINISHED:
            raise Unanswered(f"The Mac has not finished after {timeout:g} s. It may still do so.")
        return report.get("result")

    async def job(self, name: str, arguments: Raw, timeout: float) -> Raw:
        """Return the report on a call, once it has ended or the time is up."""
        clock = asyncio.get_running_loop().time
        ends, report = clock() + timeout, await self._ask(name, arguments)
        while report["status"] in UNFINISHED and clock() < ends:
            await asyncio.sleep(_POLL)
            report = await self._ask("get_job", {"job": report["job"]})
        if report["status"] == "failed":
            printed = f"\nIt had printed: {report['output'][-2000:]}" if "output" in report else ""
            raise Rejected(scrub(f"{str(report.get('problem'))[:1000]}{printed}"))
        return report

    async def _ask(self, name: str, arguments: Raw) -> Raw:
        if self._secret is None:
            raise Rejected(INSTALL)
        body = {"secret": self._secret.get_secret_value(), "call": name, "arguments": arguments}
        try:
            async with self._turn:
                report = await self._web.request(f"/message/{PLUGIN_ID}/{ACTION}/", body)
        except Declined as error:
            if error.code in _WEB_SERVER_SAYS:
                raise Rejected(_WEB_SERVER_SAYS[error.code]) from None
            raise Unanswered(f"The companion plugin broke off, perhaps midway. {error}") from None
        if not isinstance(report, dict) or "status" not in report:
            raise Unanswered("The companion plugin's answer made no sense.")
        return report
