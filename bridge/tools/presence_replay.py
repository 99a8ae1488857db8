"""The operations that make an empty house look lived in."""

from datetime import date
from typing import Annotated

from hub.access import Caller, Scope
from hub.arguments import about
from hub.entities.selection import Selector
from hub.operations import Operations, Reply
from hub.rules.presence_replay import Presence
from hub.times import Seconds

OPERATIONS = Operations[Presence]()


@OPERATIONS.add(Scope.WRITE)
async def replay_presence(
    presence: Presence,
    caller: Caller,
    targets: Annotated[tuple[str, ...], about("Lights and blinds.")] = (),
    area: str | None = None,
    since: Annotated[date | None, about("The first evening. Default: today.")] = None,
    until: Annotated[date | None, about("The last evening.")] = None,
    when: Annotated[str | None, about("Only while this holds, e.g. '\"House mode\".value = away'.")] = None,
    weeks_ago: Annotated[int, about("", ge=1, le=52)] = 1,
    jitter: Seconds = 900,
) -> Reply:
    """While you are away on holiday, replay an earlier week's evenings from history on lights and blinds."""
    return await presence.begin(caller, Selector(targets=targets, area=area), (since, until), when, weeks_ago, jitter)


@OPERATIONS.add(Scope.READ)
async def describe_presence(presence: Presence, caller: Caller) -> Reply:
    """Whether presence is being replayed, and what it will do next."""
    return await presence.describe(caller)


@OPERATIONS.add(Scope.WRITE)
async def stop_presence(presence: Presence, caller: Caller) -> Reply:
    """Stop replaying presence. What it has switched on still goes off at its time."""
    await presence.end(caller)
    return {"planned": False}
