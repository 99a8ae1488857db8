"""From an intent to service calls, and what else they start. Pure."""

from typing import Any

from msgspec import Struct

from adapters.homeassistant.entity_record import Record
from adapters.homeassistant.mirror import Mirror
from hub.adapter import Link
from hub.model import Entity, Intent, Kind, Move, State
from hub.writes import Reach, Step, Write

ASSUMED = "Home Assistant only assumes its state, so nothing shows that it followed."


class ServiceCall(Struct, frozen=True):
    """A frame. The entity id and any code are added as it is sent, so a rename cannot send it astray."""

    key: str
    service: str
    data: dict[str, Any] = {}


def plan_write(record: Record, entity: Entity, intent: Intent, mirror: Mirror, link: Link) -> Write:
    profile = record.profile
    if intent.action:
        command = profile.commands[intent.action]
        calls: dict[str, dict[str, Any]] = {command.service: {}}
        expect, opaque = command.expect or {}, command.opaque
    else:
        calls, expect = _setting(record, entity, intent.state)
        opaque = profile.kind is Kind.AUTOMATION and bool(intent.state["enabled"])
    harmless = intent.action and profile.commands[intent.action].action.harmless
    return Write(
        steps=tuple(Step(ServiceCall(record.key, service, data)) for service, data in calls.items()),
        expect={} if record.assumed or record.is_secret else expect,
        timeout=profile.timeout,
        reach=Reach() if harmless else _reach(record, intent, opaque, mirror, link),
        note=ASSUMED if record.assumed else None,
    )


def _setting(record: Record, entity: Entity, asked: State) -> tuple[dict[str, dict[str, Any]], State]:
    """Return the data by service, and the state that shows success."""
    channels, adjust, current = record.profile.channels, record.profile.adjust, entity.state
    # Repeating one field can undo another: a preset resets the setpoint, and an effect the colour.
    changing = {name: value for name, value in asked.items() if value != current.get(name)}
    if not changing or entity.device.polled or current.get("moving"):
        changing = dict(asked)
    elif current.get("on") is False or changing.keys() & {"preset", "mode"}:
        changing |= {name: value for name, value in asked.items() if channels[name].field.type in ("number", "color")}
    written = adjust(changing, current) if adjust else changing
    calls: dict[str, dict[str, Any]] = {}
    expect = {}
    for name, channel in channels.items():
        if name in written and channel.write:
            call = channel.write(written[name])
            calls.setdefault(call.service, {}).update(call.data)
            expect[name] = channel.nearest(written[name]) if channel.nearest else written[name]
    return calls, expect


def _reach(record: Record, intent: Intent, opaque: bool, mirror: Mirror, link: Link) -> Reach:
    """A scene says which entities it sets but not how, so each of them is judged as moved in the worst way."""
    reached, waiting = {record: None}, [record]
    while waiting:
        each = waiting.pop()
        inside = [mirror.find(entity_id) for entity_id in each.contents]
        names = each.entity_id, each.entry.id if each.entry else ""
        wrappers = [wrapper for name in names for wrapper in mirror.wrappers.get(name, ())]
        opaque = opaque or any(
            not one or one.profile.kind in (Kind.SCENE, Kind.AUTOMATION, Kind.BUTTON) for one in inside
        )
        waiting += (new := [one for one in (*inside, *wrappers) if one and one not in reached])
        reached |= dict.fromkeys(new)
    moves = (
        Move(link.entity_id(each.key), intent if record.is_group and each.domain == record.domain else None)
        for each in reached
        if each is not record
    )
    return Reach(tuple(moves), opaque, certain=record.profile.kind is not Kind.AUTOMATION)
