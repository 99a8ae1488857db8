"""Stopping writes when the config cannot say so, because it has a mistake. No tool may do this, only the terminal."""

from hub.access import Caller
from hub.core import Hub
from hub.errors import Forbidden, look_up
from hub.model import OWN


async def stop_writes(hub: Hub, caller: Caller, name: str) -> None:
    """It holds until the hub next takes up its config, or restarts."""
    if caller.token_id is not None:
        raise Forbidden("Only the owner can change writes, in a terminal: `lintel controller writes NAME off`.")
    configured = {each: controller for each, controller in hub.controllers.items() if each != OWN}
    adapter = look_up(configured, name, "controller").adapter
    adapter.settings = adapter.settings.model_copy(update={"writes": "off"})
    audit = hub.audit
    await audit.conclude(audit.begin(caller, "stop_writes", {"controller": name}), "done", {})
