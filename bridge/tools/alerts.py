"""The tools that show and answer alerts."""

from typing import Annotated, Literal

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.errors import Refused
from hub.operations import Operations, Reply
from hub.rules.alerts import ACTIVE, Phase
from hub.times import Seconds

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()
DEFAULT_SNOOZE = 3600.0
MAX_SHOWN = 25


@TOOLS.add(Scope.WRITE)
async def update_alert(
    hub: Hub,
    caller: Caller,
    alert: Annotated[str, about("Its id, or its rule's name")],
    action: Literal["acknowledge", "snooze", "reopen"] | None = None,
    duration: Annotated[Seconds | None, about("To snooze; default 1h")] = None,
) -> Reply:
    """Acknowledge an alert (the default), snooze it, or take either back."""
    if duration and action not in (None, "snooze"):
        raise Refused("An acknowledgement lasts until the alert clears. With a `duration`, the action is 'snooze'.")
    alerts, snooze = hub.rules.alerts, duration or (DEFAULT_SNOOZE if action == "snooze" else None)
    meant = alerts.find(caller, alert)
    answered = [alerts.reopen(each) if action == "reopen" else alerts.answer(each, caller, snooze) for each in meant]
    warning = {} if await hub.store.saved() else {"warning": "The store is failing, so a restart may forget this."}
    shown = [alerts.describe(each, caller) for each in answered[:MAX_SHOWN]]
    return {"total": len(answered), "alerts": shown} | warning


@OPERATIONS.add(Scope.READ)
async def list_alerts(
    hub: Hub,
    caller: Caller,
    state: Annotated[Phase | None, about("Default: all but cleared.")] = None,
    limit: Annotated[int, about("", ge=1, le=500)] = 50,
    offset: Offset = 0,
) -> Reply:
    """List alerts, most pressing first, with those that are still waiting out their `for`."""
    alerts = hub.rules.alerts
    found = alerts.listed(caller, [state] if state else [*ACTIVE, Phase.PENDING])
    return page("alerts", found, offset, limit, lambda alert: alerts.describe(alert, caller))


def overview(hub: Hub, caller: Caller) -> Reply:
    engine = hub.rules
    active, visible = engine.alerts.listed(caller), engine.repository.visible(caller)
    warned = [(name, each.warnings[0]) for name, each in engine.in_force.items() if each.warnings and name in visible]
    more = {"more_alerts": len(active[MAX_SHOWN:]), "rule_warnings": dict(warned[:MAX_SHOWN])}
    listed = [engine.alerts.describe(alert, caller) for alert in active[:MAX_SHOWN]]
    return {"alerts": listed} | {name: value for name, value in more.items() if value}
