"""The former way to build `Presence`."""

from typing import Any

from hub.rules import presence
from hub.rules.context import RuleContext


def Presence(registry: Any, selection: Any, commands: Any, **parts: Any) -> presence.Presence:
    parts |= dict.fromkeys(("guards", "notifier", "bulletins", "metrics"))
    return presence.Presence(RuleContext(registry=registry, selection=selection, commands=commands, **parts))
