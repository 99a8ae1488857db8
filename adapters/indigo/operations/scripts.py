"""Scripts and Python on the Mac. Both the config and the companion's own settings have to allow them."""

from typing import Annotated, Any

from adapters.indigo.object_types import Raw
from adapters.indigo.operations.table import OPERATIONS, Offset, Plugin, anything, passed_on
from adapters.indigo.reply_redaction import HIDDEN
from adapters.indigo.server_context import ServerState
from hub.access import Scope
from hub.arguments import about
from hub.errors import Forbidden, Refused
from hub.model import Outcome
from hub.secrets import BLANK
from hub.times import Seconds

PAGE_OF_TEXT = 12_000
Script = Annotated[str, about("A path within Indigo's script folders, such as lights.py.", max_length=300)]
Code = Annotated[str, about("Python, with `indigo` at hand.", max_length=500_000)]
Wait = Annotated[Seconds, about("How long to wait before answering with a job to poll.", le=25)]
_OUTCOMES = {"running": Outcome.IN_PROGRESS, "cancelling": Outcome.IN_PROGRESS}
_RUNS: Raw = {"switch": "allow_code", "reach": anything, "warning": "it can do anything that the Mac's user can"}


def _require_switch(server: ServerState) -> None:
    if not server.settings.allow_code:
        raise Forbidden(f"Scripts are off until the owner sets `allow_code = true` for {server.link.name}.")


async def _report(server: ServerState, call: str, wait: float, **arguments: Any) -> Raw:
    report = await server.redacted(server.companion.job(call, arguments, wait))
    return report | {"outcome": _OUTCOMES.get(report["status"], report["status"])}


@passed_on(Scope.ADMIN, changes=False)
def list_scripts(server: ServerState, copies: Annotated[bool, about("List backups and archives.")] = False) -> None:
    """List the script files."""
    _require_switch(server)


@OPERATIONS.add(Scope.ADMIN, changes=False)
async def read_script(server: ServerState, script: Script, offset: Offset = 0) -> Raw:
    """Read a script, with secrets blanked."""
    _require_switch(server)
    code = server.redactor().text(await server.companion.call("read_script", {"script": script}))
    end = offset + PAGE_OF_TEXT
    return {"code": code[offset:end]} | ({"more": f"Ask again with offset={end}."} if len(code) > end else {})


@passed_on(Scope.ADMIN, switch="allow_code", reach=anything, warning="automations may run this script")
def write_script(server: ServerState, script: Script, code: Code) -> None:
    """Create a script, or replace one and keep a backup."""
    if BLANK in code or HIDDEN in code:
        raise Refused(f"The code holds {BLANK} or {HIDDEN}, which would overwrite the real text. Edit it on the Mac.")


@passed_on(Scope.ADMIN, switch="allow_code", warning="automations that run this script will fail")
def archive_script(server: ServerState, script: Script) -> None:
    """Move a script to the archive."""


@OPERATIONS.add(Scope.ADMIN, **_RUNS)
async def run_script(server: ServerState, script: Script, wait: Wait = 10) -> Raw:
    """Run a script file. Returns what it prints and its variable `result`."""
    return await _report(server, "run_script", wait, script=script)


@OPERATIONS.add(Scope.ADMIN, **_RUNS)
async def run_python(server: ServerState, code: Code, wait: Wait = 10) -> Raw:
    """Run Python inside Indigo. Returns what it prints and its variable `result`."""
    return await _report(server, "run_python", wait, code=code)


@passed_on(Scope.ADMIN, changes=False)
def list_jobs(server: ServerState) -> None:
    """List recent runs of scripts and Python."""


@OPERATIONS.add(Scope.ADMIN, changes=False)
async def get_job(server: ServerState, job: str, wait: Wait = 0) -> Raw:
    """Show how a run is going, or how it ended."""
    return await _report(server, "get_job", wait, job=job)


@OPERATIONS.add(Scope.ADMIN)
async def cancel_job(server: ServerState, job: str) -> Raw:
    """Stop a run. One that is blocked, as in a sleep, stops when that returns."""
    return await _report(server, "cancel_job", 2, job=job)


@passed_on(Scope.ADMIN, switch="allow_code", warning="Indigo will download and install packages")
def reinstall_plugin_packages(server: ServerState, plugin: Plugin) -> None:
    """Have Indigo install a plugin's Python packages again at its next start."""


@passed_on(Scope.ADMIN, switch="allow_code", warning="the request is undocumented")
def raw_server_request(
    server: ServerState, request: Annotated[str, about("Such as GetControlPage.")], given: dict[str, Any] | None = None
) -> None:
    """Send one of Indigo's undocumented Get requests."""
