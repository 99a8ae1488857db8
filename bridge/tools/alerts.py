"""The tools that show and answer alerts."""

from typing import Annotated, Literal

from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.errors import Refused
from hub.operations import Operations, Reply
from hub.rules.alerts import ACTIVE, Phase
from hub.text import fold
from hub.times import Seconds

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()
USUAL_SNOOZE = 3600.0
MAX_SHOWN = 25


@TOOLS.add(Scope.WRITE)
async def update_alert(
    hub: Hub,
    caller: Caller,
    alert: Annotated[str, about("An id from get_overview, or a rule's name for all its alerts.")],
    action: Literal["acknowledge", "snooze"] | None = None,
    duration: Annotated[Seconds | None, about("For snooze. Default: '1h'.")] = None,
) -> Reply:
    """Acknowledge an alert (the default), which ends its reminders, or snooze it."""
    if action == "acknowledge" and duration:
        raise Refused("An acknowledgement lasts until the alert clears. With a `duration`, the action is 'snooze'.")
    alerts, snooze = hub.rules.alerts, duration or (USUAL_SNOOZE if action == "snooze" else None)
    active = alerts.listed(caller)
    if not (meant := [each for each in active if fold(alert) in (each.id, fold(each.rule))]):
        raise Refused(f"There is no active alert '{alert[:100]}'.", [alerts.describe(each) for each in active[:10]])
    answered = [alerts.answer(each, caller, snooze) for each in meant]
    warning = {} if await hub.store.saved() else {"warning": "The store is failing, so a restart may forget this."}
    return {"total": len(answered), "alerts": [alerts.describe(each) for each in answered[:MAX_SHOWN]]} | warning


@OPERATIONS.add(Scope.READ)
async def list_alerts(
    hub: Hub,
    caller: Caller,
    state: Annotated[Phase | None, about("Default: all but cleared.")] = None,
    limit: Annotated[int, about("", ge=1, le=500)] = 50,
    offset: Annotated[int, about("", ge=0)] = 0,
) -> Reply:
    """List alerts, most pressing first, with those that are still waiting out their `for`."""
    alerts = hub.rules.alerts
    found = alerts.listed(caller, [state] if state else [*ACTIVE, Phase.PENDING])
    more = {"next_offset": offset + limit} if offset + limit < len(found) else {}
    return {"total": len(found), "alerts": [alerts.describe(each) for each in found[offset : offset + limit]]} | more


def overview(hub: Hub, caller: Caller) -> Reply:
    engine = hub.rules
    active, visible = engine.alerts.listed(caller), engine.repository.visible(caller)
    doubtful = [(name, watch.doubts[0]) for name, watch in engine.watches.items() if watch.doubts and name in visible]
    more = {"more_alerts": len(active[MAX_SHOWN:]), "rule_warnings": dict(doubtful[:MAX_SHOWN])}
    listed = [engine.alerts.describe(alert) for alert in active[:MAX_SHOWN]]
    return {"alerts": listed} | {name: value for name, value in more.items() if value}
