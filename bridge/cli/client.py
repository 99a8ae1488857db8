"""The running hub, as the command line reaches it: plain HTTP with the owner's token, and never through a proxy."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote, urlsplit

import typer

from bridge.cli.exit_codes import Status
from bridge.cli.output import progress, say, show_details, show_json, show_table, warn, words
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.single_instance import Running, find_running, is_claimed, wait_until
from hub.errors import ControllerError, Refused, SetupError, Unanswered

Reply = dict[str, Any]
REQUEST_TIMEOUT = 300
_BAD_OUTCOMES = {"failed": Status.FAILED, "unconfirmed": Status.UNCONFIRMED}


class Client:
    """Calls the tools of a running hub as its owner, and raises the hub's refusals as errors."""

    def __init__(self, running: Running) -> None:
        self.running = running

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        return self.post(f"/api/tools/{quote(tool, safe='')}", _given(arguments))

    def query(self, operation: str, /, **arguments: Any) -> Reply:
        return self.call("query_platform", operation=operation, arguments=_given(arguments))

    def manage(self, operation: str, /, **arguments: Any) -> Reply:
        return self.call("manage_platform", operation=operation, arguments=_given(arguments))

    def stop_writes(self, controller: str) -> None:
        self.post(f"/api/stop-writes?controller={quote(controller, safe='')}", {})

    def all_pages(self, name: str, key: str, /, operation: bool = False, **arguments: Any) -> list[Reply]:
        """Gather all the pages of a tool's or an operation's list."""
        found: list[Reply] = []
        while True:
            reply = (self.query if operation else self.call)(name, offset=len(found), **arguments)
            found += reply[key]
            if not reply[key] or len(found) >= reply["total"]:
                return found

    def change(self, tool: str, arguments: Mapping[str, Any], yes: bool) -> Reply:
        """Call a tool, and get the confirmation if it asks for one. With nobody to ask, the question is the reply."""
        with progress("Waiting for the house"):
            reply = self.call(tool, **arguments)
        if "confirm_token" not in reply:
            return reply
        if not yes:
            warn(words(f"Nothing was done yet, because {'; '.join(reply['reasons'])}."))
            if not sys.stdin.isatty():
                warn("Run it again with --yes, or at a terminal.")
                return reply
            _show_preview(reply["preview"], err=True)
            yes = typer.confirm("Go ahead?", err=True)
        with progress("Waiting for the house"):
            return self.call("confirm", token=reply["confirm_token"], decline=not yes)

    def post(self, path: str, body: Mapping[str, Any]) -> Reply:
        headers = {"Authorization": f"Bearer {self.running.owner_token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(urlsplit(self.running.url).netloc, timeout=REQUEST_TIMEOUT)) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise SetupError(f"Cannot reach the hub at {self.running.url}: {error.strerror or error}.") from None
            try:
                connection.request("POST", path, json.dumps(body), headers)
                response = connection.getresponse()
                text = response.read()
            except (OSError, HTTPException):
                raise Unanswered("The hub did not answer. If this was a change, see `lintel audit`.") from None
        if response.getheader("Content-Type") != "application/json":
            raise Refused(f"The hub answered {response.status} {response.reason}.")
        reply: Reply = json.loads(text)
        if response.status >= 500:
            raise ControllerError(reply["error"])
        if response.status >= 400:
            raise Refused(reply["error"], reply.get("candidates", ()))
        return reply


def hub_in(data_dir: Path) -> Client | None:
    """Return the hub that runs on this folder. One that is just starting is waited for."""
    if not wait_until(lambda: find_running(data_dir) or not is_claimed(data_dir)):
        raise SetupError(f"A Lintel holds {data_dir} but does not serve. Check its log, and that the disk has room.")
    return Client(running) if (running := find_running(data_dir)) else None


def hub_if_running(config: Path) -> Client | None:
    return hub_in(data_dir_in_use(config))


def hub_of(config: Path) -> Client:
    if not (hub := hub_if_running(config)):
        raise SetupError("The hub is not running. Start it with `lintel serve`, or with `lintel service install`.")
    return hub


def exit_with(reply: Reply, as_json: bool) -> NoReturn:
    """Show how a command went, and exit with the status that says the same."""
    (show_json if as_json else _show_reply)(reply)
    if "confirm_token" in reply or reply.get("declined"):
        raise typer.Exit(Status.NOT_APPROVED)
    outcomes = [each.get("outcome") for each in (reply, *reply.get("results", ())) if isinstance(each, dict)]
    raise typer.Exit(next((status for word, status in _BAD_OUTCOMES.items() if word in outcomes), Status.DONE))


def _show_reply(reply: Reply) -> None:
    if "confirm_token" in reply:
        return
    if reply.get("declined"):
        warn("Nothing was done.")
        return
    if "results" in reply:
        show_table(reply["results"], ("id", "name", "outcome", "state", "side_effects", "reason"), "Nothing changed.")
    elif "preview" in reply:
        _show_preview(reply["preview"])
    if len(reply.get("results", ())) > 1:
        say(", ".join(f"{count} {outcome}" for outcome, count in reply.get("summary", {}).items()))
    for each in reply.get("left_out", ()):
        what = f"{each['more']} more" if "more" in each else f"{each['name']}: {each['reason']}"
        say(words(f"Left out: {what}"))
    shown = "results", "preview", "command", "summary", "left_out"
    show_details({name: value for name, value in reply.items() if name not in shown})


def _show_preview(preview: list[Reply], err: bool = False) -> None:
    show_table([{name: value for name, value in each.items() if name != "steps"} for each in preview], err=err)


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
