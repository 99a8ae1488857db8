"""Operations that read the rig. What is hidden appears in none of them."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from adapters.qlc.files.function_xml import read_timing
from adapters.qlc.files.workspace import UNIVERSE, Function
from adapters.qlc.files.xml import parse_xml
from adapters.qlc.fixtures.entities import Unit, place
from adapters.qlc.fixtures.rig import Rig
from adapters.qlc.operations.context import Context
from hub.access import Scope
from hub.arguments import about
from hub.errors import Refused
from hub.operations import Operations

OPERATIONS = Operations[Context]()
FixtureName = Annotated[str, about("A fixture.")]
FunctionName = Annotated[str, about("A scene, a chaser or another function.")]
UniverseNumber = Annotated[int, about("Counted from 1.", ge=1, le=10_000)]
_MAX_LISTED = 200
_MAX_RANGES = 400


@OPERATIONS.add(Scope.READ)
async def get_workspace(context: Context, offset: Annotated[int, about("To page on.", ge=0)] = 0) -> dict[str, Any]:
    """The whole rig at a glance: QLC+'s version and universes, and its fixtures, functions and widgets with state."""
    session, rig = context.session, context.rig
    functions, widgets = ([each.key for each in some.values()] for some in (rig.functions, rig.widgets))
    reply: dict[str, Any] = {
        "online": not context.link.offline_reason,
        "version": ".".join(map(str, session.program.version)) or None,
        "universes": session.program.universes,
        "file": context.settings.workspace and context.settings.workspace.name,
    }
    for section, keys in {"fixtures": list(rig.units), "functions": functions, "widgets": widgets}.items():
        entities = [entity for entity in map(context.link.entity, keys) if entity and not entity.hidden]
        reply[section] = [
            each.brief()
            | {"model": each.device.model, "state": each.state}
            | ({"address": each.device.address} if each.device.address else {})
            for each in entities[offset : offset + _MAX_LISTED]
        ]
        if len(entities) > offset + _MAX_LISTED:
            reply["next_offset"] = offset + _MAX_LISTED
    return reply


@OPERATIONS.add(Scope.READ)
async def get_fixture_channels(context: Context, target: FixtureName) -> dict[str, Any]:
    """A fixture's channels: name, role, present value, and what each range of values does."""
    unit, hidden = context.unit(target), context.hidden_addresses()
    channels = [_channel(context, unit, address) for address in unit.fixture.span if address not in hidden]
    if sum(len(each.get("ranges", ())) for each in channels) > _MAX_RANGES:
        for each in channels:
            each["ranges"] = each.get("ranges", [])[: max(1, _MAX_RANGES // len(channels))]
    return {**context.brief([target])[0], **details(context, target), "channels": channels}


def _channel(context: Context, unit: Unit, address: int) -> dict[str, Any]:
    entry: dict[str, Any] = {"channel": address - unit.fixture.span.start + 1, "address": place(address)}
    if channel := unit.fixture.channels.get(address):
        ranges = [f"{each.low}-{each.high} {each.name}" for each in channel.ranges]
        described = {"name": channel.name, "role": channel.role, "fine": channel.fine, "preset": channel.preset}
        described["modifier"] = modifier.name if (modifier := unit.fixture.modifiers.get(address)) else ""
        entry |= {name: value for name, value in (described | {"ranges": ranges}).items() if value}
    return entry | {"value": context.session.desk.values.get(address), "held": address in context.session.memory.held}


@OPERATIONS.add(Scope.READ)
async def get_channel_values(
    context: Context,
    universe: UniverseNumber = 1,
    first: Annotated[int, about("Counted from 1.", ge=1, le=UNIVERSE)] = 1,
    count: Annotated[int, about("", ge=1, le=UNIVERSE)] = UNIVERSE,
) -> dict[str, Any]:
    """A live snapshot of a universe, before the grand master and QLC+'s blackout, with what the hub holds."""
    base, hidden = (universe - 1) * UNIVERSE, context.hidden_addresses()
    span = range(base + first - 1, base + min(UNIVERSE, first - 1 + count))
    await context.session.desk.send({}, read=span)
    return {
        "universe": universe,
        "first": first,
        "values": [None if address in hidden else context.session.desk.values.get(address) for address in span],
        "held": [at - base + 1 for at in span if at in context.session.memory.held and at not in hidden],
    }


@OPERATIONS.add(Scope.READ)
async def describe_function(context: Context, target: FunctionName) -> dict[str, Any]:
    """A scene's values for each fixture and channel, or a chaser's steps, timing and run order."""
    function, rig, source = context.function(target), context.rig, context.session.files
    if not (function.in_file and source):
        raise Refused(f"{function.name} is not in the workspace file. Set `workspace`, and save the workspace in QLC+.")
    reply = {**context.brief([target])[0], **details(context, target)}
    if function.type == "Scene":
        return reply | {"fixtures": _scene_values(context, function)}
    timing, steps = await asyncio.to_thread(lambda: read_timing(parse_xml(source.data, "", "Workspace"), function.id))
    listed = [
        {**named, **times}
        for id, times in steps
        for named in (context.brief([rig.functions[id].key]) if id in rig.functions else [{}])
    ]
    return reply | timing | {"steps": listed, "drives": context.brief(relations(rig, target)["drives"])}


def _scene_values(context: Context, scene: Function) -> list[dict[str, Any]]:
    rig, hidden = context.rig, context.hidden_addresses()
    values = {at: value for at, value in rig.outputs_of(scene).highest.items() if at not in hidden}

    def channels(unit: Unit) -> list[dict[str, Any]]:
        own = {at: _channel(context, unit, at) for at in unit.fixture.span if at in values and unit in rig.units_at[at]}
        return [{key: own[at].get(key) for key in ("channel", "name", "role")} | {"value": values[at]} for at in own]

    units = rig.touched(values)
    return [named | {"channels": channels(unit)} for unit in units for named in context.brief([unit.device.key])]


def details(context: Context, key: str) -> dict[str, Any]:
    rig = context.rig
    if unit := rig.units.get(key):
        fixture = unit.fixture
        described = {"model": fixture.model, "type": fixture.mode and fixture.mode.type, "missing": fixture.missing}
        held = bool(context.rig.held_by(unit, context.session.memory.held))
        return {"address": place(fixture.span.start), "held": held} | {k: v for k, v in described.items() if v}
    if control := rig.controls.get(key):
        folder = {"folder": control.folder} if isinstance(control, Function) and control.folder else {}
        chaser = rig.chaser_of(control)
        cues = {"cues": context.session.reporter.cue_names(chaser)[:_MAX_LISTED]} if chaser else {}
        return {"type": control.type, "contents_known": not rig.outputs_of(control).opaque, **folder, **cues}
    return {}


def relations(rig: Rig, key: str) -> Mapping[str, Sequence[str]]:
    if unit := rig.units.get(key):
        parts = [other for other, each in rig.units.items() if each.fixture is unit.fixture and other != key]
        drivers = [
            each for each in rig.controls.values() if not unit.addresses.isdisjoint(rig.outputs_of(each).highest)
        ]
        return {"parts": parts, "driven_by": [each.key for each in drivers]}
    if control := rig.controls.get(key):
        users = rig.controls.values() if isinstance(control, Function) else ()
        return {
            "drives": [unit.device.key for unit in rig.touched(rig.outputs_of(control).highest)],
            "starts": [rig.functions[id].key for id in dict.fromkeys(control.children) if id in rig.functions],
            "started_by": [each.key for each in users if control.id in each.children],
        }
    return {}
