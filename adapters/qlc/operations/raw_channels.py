"""Operations on raw channels, and on the whole rig at once."""

from collections.abc import Mapping
from typing import Annotated, Any

from adapters.qlc.files.workspace import UNIVERSE
from adapters.qlc.files.xml import whole
from adapters.qlc.fixtures.entities import Unit, place
from adapters.qlc.fixtures.lights import DARK
from adapters.qlc.operations.context import Context
from adapters.qlc.operations.queries import UniverseNumber
from adapters.qlc.protocol.simple_desk import Changes
from hub.access import Scope
from hub.arguments import about
from hub.errors import Refused, suggest
from hub.model import Outcome
from hub.operations import Operations
from hub.text import fold
from hub.writes import Reach

OPERATIONS = Operations[Context]()
Dmx = Annotated[int, about("", ge=0, le=255)]


def address_in(unit: Unit, channel: str) -> int:
    """Return the address of a fixture's channel, given its number within the fixture or its name."""
    span, names = unit.fixture.span, {fold(each.name): at for at, each in unit.fixture.channels.items()}
    if 1 <= whole(channel) <= len(span):
        return span[whole(channel) - 1]
    if fold(channel) not in names:
        choices = suggest(fold(channel), names) if names else ""
        raise Refused(f"{unit.fixture.name} has channels 1 to {len(span)}, and no '{channel[:100]}'. {choices}".strip())
    return names[fold(channel)]


def _changes(context: Context, values: Mapping[str, int], universe: int, target: str | None) -> Changes:
    if target:
        if fault := context.rig.faults.get(target):
            raise Refused(fault)
        changes = {address_in(context.unit(target), channel): value for channel, value in values.items()}
    elif wrong := [name for name in values if not 1 <= whole(name) <= UNIVERSE]:
        raise Refused(f"A channel is a number from 1 to {UNIVERSE}, not '{wrong[0][:100]}'. For names, give `target`.")
    else:
        changes = {(universe - 1) * UNIVERSE + whole(channel) - 1: value for channel, value in values.items()}
    if barred := changes.keys() & context.hidden_addresses():
        raise Refused(f"Channel {place(min(barred))} cannot be set through the hub.")
    return changes


def _raw_reach(context: Context, changes: Changes) -> Reach:
    rig, types = context.rig, context.session.desk.types
    # A channel that QLC+ reports as unpatched has no device on it that anyone declared.
    unknown = (at for at, value in changes.items() if value != 0 and (at in rig.units_at or types.get(at) != ""))
    return context.affected.channels(changes, opaque=not all(map(rig.understands, unknown)))


async def _hold(context: Context, changes: Changes, doubt: str | None) -> dict[str, Any]:
    desk = context.session.desk
    await context.sender.output.write(changes)
    if lagging := [place(address) for address, value in changes.items() if desk.values.get(address) != value]:
        doubt = f"These did not follow: {', '.join(lagging[:20])}."
    written = {address: value or 0 for address, value in changes.items()}
    fixtures = (unit.fixture for unit in context.rig.touched(changes))
    if doubt := doubt or next(filter(None, (each.interference(written) for each in fixtures)), None):
        return {"outcome": Outcome.UNCONFIRMED, "reason": doubt}
    return {"outcome": Outcome.CONFIRMED, "channels": len(changes)}


@OPERATIONS.add(Scope.WRITE, reach=lambda context, given: _raw_reach(context, _changes(context, **given)))
async def set_channels(
    context: Context,
    values: Annotated[dict[str, Dmx], about('0-255 by channel, such as {"1": 255}.', min_length=1)],
    universe: UniverseNumber = 1,
    target: Annotated[str | None, about("A fixture. Channels then count within it, or go by name.")] = None,
) -> dict[str, Any]:
    """Hold raw DMX channels at values, over whatever QLC+ plays, until they are released."""
    changes = _changes(context, values, universe, target)
    return await _hold(context, changes, context.session.reporter.blackout_reason if any(values.values()) else None)


def _held(context: Context, target: str | None) -> Changes:
    held = context.session.memory.held
    chosen = context.rig.held_by(context.unit(target), held) if target else set(held)
    return dict.fromkeys(chosen - context.hidden_addresses())


@OPERATIONS.add(Scope.WRITE, reach=lambda context, given: context.affected.releasing(_held(context, **given)))
async def release_channels(
    context: Context, target: Annotated[str | None, about("A fixture. Leave out for all.")] = None
) -> dict[str, Any]:
    """Hand the channels that the hub holds back to QLC+. They fall to what its functions give, or else to 0."""
    await context.session.desk.send(changes := _held(context, target))
    return {"outcome": Outcome.SENT if changes else Outcome.UNCHANGED, "channels": len(changes)}


def _blackout_reach(context: Context, _: object) -> Reach:
    return context.affected.darkening(address for unit in context.shown_units() for address in unit.addresses)


@OPERATIONS.add(Scope.WRITE, reach=_blackout_reach)
async def blackout(context: Context) -> dict[str, Any]:
    """Hold every fixture dark and stop smoke and lasers. Functions run on unseen until release_channels."""
    session, changes = context.session, dict[int, int]()
    everything = range(session.program.universes * UNIVERSE)
    for start in everything[::UNIVERSE]:
        await session.desk.send({}, read=range(start, start + UNIVERSE))
    hidden, rig = context.hidden_addresses(), session.rig
    changes |= session.desk.dark(at for at in everything if not rig.understands(at) and at not in hidden)
    units = [unit for unit in context.shown_units() if unit.device.key not in rig.faults]
    for unit in units:
        changes |= context.sender.channels_for(unit, DARK)
    doubts = [unit.unstoppable for unit in context.shown_units()]
    after = session.desk.expected | changes
    doubts += [unit.overridden(DARK, after) for unit in units]
    return await _hold(context, changes, " ".join(filter(None, doubts)))
