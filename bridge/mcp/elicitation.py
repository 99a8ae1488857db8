"""Puts a confirmation to the person, where the client can, so that the assistant cannot say yes in their place."""

from collections.abc import Mapping
from typing import Any

import mcp_types as types

from bridge.tools.toolbox import encode
from hub.commands.confirmations import Pending
from hub.secrets import blank_text

KEY = "confirm"
MAX_LINES = 15
MAX_LINE_LENGTH = 2000
# Some clients accept a form with no fields without showing it.
_FORM = {
    "type": "object",
    "properties": {KEY: {"type": "boolean", "title": "Go ahead", "default": True}},
    "required": [KEY],
}
_SUBJECT = ("id", "name", "area", "operation", "controller")


def shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    """A client that names no mode means forms."""
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def question(pending: Pending) -> types.ElicitRequestFormParams:
    # What needs the yes comes first, so that a long command cannot push it out of sight.
    steps = sorted(pending.prepared.preview, key=lambda step: step.get("id") not in pending.prepared.asks)
    lines = ["Lintel asks you first, because:", *_listed(pending.reasons), "It would do this:"]
    lines += _listed([_describe(step) for step in steps])
    return types.ElicitRequestFormParams(message=blank_text("\n".join(lines)), requested_schema=_FORM)


def is_yes(response: object) -> bool:
    if not isinstance(response, types.ElicitResult):
        return False
    return response.action == "accept" and (response.content or {}).get(KEY, True) is True


def _describe(step: Mapping[str, Any]) -> str:
    subject, place = step.get("name") or step.get("operation"), step.get("area") or step.get("controller")
    details = (f"{name} {encode(value)}" for name, value in step.items() if name not in (*_SUBJECT, "from", "steps"))
    return f"{subject}{f' ({place})' if place else ''}: {', '.join(details)}"


def _listed(items: list[str]) -> list[str]:
    """One line each, so that a name with a line break in it cannot pose as another item."""
    texts = (" ".join(blank_text(item).split()) for item in items[:MAX_LINES])
    lines = [f"- {text[:MAX_LINE_LENGTH]}{'…' if len(text) > MAX_LINE_LENGTH else ''}" for text in texts]
    return lines + ([f"- and {len(items) - MAX_LINES} more"] if len(items) > MAX_LINES else [])
