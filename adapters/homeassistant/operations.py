"""Home Assistant's own services, for what the entity model leaves out."""

from typing import Annotated, Any

from adapters.homeassistant.service_calls import Client
from hub.arguments import about
from hub.errors import Rejected, Unanswered, look_up
from hub.model import Outcome
from hub.operations import Operations
from hub.secrets import BLANK, blank
from hub.writes import Reach

OPERATIONS: Operations[Client] = Operations()


@OPERATIONS.add(changes=False)
async def list_services(
    adapter: Client, domain: Annotated[str | None, about("Such as vacuum. Without it, the domains.")] = None
) -> dict[str, Any]:
    """List the services of a domain with their fields, for call_service."""
    services = await adapter.mirror.connection.request("get_services", dict[str, dict[str, dict[str, Any]]])
    if domain is None:
        return {"domains": sorted(services)}
    return {
        "services": {name: list(each.get("fields", ())) for name, each in look_up(services, domain, "domain").items()}
    }


@OPERATIONS.add(
    reach=lambda _, __: Reach(opaque=True), warning="a service can do anything in Home Assistant", secrets=("code",)
)
async def call_service(
    adapter: Client,
    service: Annotated[str, about("Such as vacuum.start.", pattern=r"^[a-z0-9_]+\.[a-z0-9_]+$", max_length=200)],
    data: Annotated[dict[str, Any] | None, about("Its fields. `entity_id` is an entity's `address` here.")] = None,
    response: Annotated[bool, about("For a service that returns data.")] = False,
) -> dict[str, Any]:
    """Call any service. Prefer set_state and run_action: Home Assistant reports success for what it did not do."""
    domain, _, name = service.partition(".")
    try:
        returned = await adapter.call(domain, name, data or {}, response)
    except (Rejected, Unanswered) as error:
        code = str((data or {}).get("code", ""))
        outcome = Outcome.FAILED if isinstance(error, Rejected) else Outcome.UNCONFIRMED
        return {"outcome": outcome, "reason": str(error).replace(code, BLANK) if code else str(error)}
    return {"outcome": Outcome.SENT} | ({"response": blank(returned)} if response else {})
