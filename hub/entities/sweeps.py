"""What a sweep includes: "everything", or an area or a controller with no kind."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from hub.entities.guarded_moves import is_guarded
from hub.errors import Refused
from hub.intent_normalising import fit, settle, translate
from hub.model import Entity, Intent, Kind, Role
from hub.search.tokenizer import wording

MAX_LISTED = 20
_SWEPT = {Kind.LIGHT, Kind.FAN, Kind.MEDIA, Kind.COVER, Kind.LOCK, Kind.SWITCH}
"""A switch only if the owner has made it another kind."""
_SPARED_ROLES = (Role.PUMP, Role.HEATER, Role.SPRINKLER, Role.SIREN)
_SETPOINTS = {"target", "target_heat", "target_cool"}
_NOT_DEVICES = {Kind.SCENE, Kind.SEQUENCE, Kind.AUTOMATION, Kind.GROUP, Kind.VARIABLE}


def is_spared_by_label(entity: Entity, phrase: str, tag: str | None) -> bool:
    """`sweep = false` keeps an entity out of every selection of many, unless that names one of its tags."""
    if entity.sweep is not False or tag:
        return False
    return not any(f" {wording(each)} " in f" {wording(phrase)} " for each in entity.tags if wording(each))


def reason_to_spare(entity: Entity, intent: Intent) -> str | None:
    """Return why a sweep passes over an entity. No `sweep` label can bring a guarded move into one."""
    if entity.protection and _meets_guard(entity, intent):
        return "guarded"
    if entity.device.kind in _NOT_DEVICES or Role.SCRIPT in (entity.role, entity.device.role):
        return "a script or the like"  # What it reaches may be guarded.
    if entity.sweep:
        return None
    if entity.kind is Kind.CLIMATE:
        return None if intent.state and intent.state.keys() <= _SETPOINTS else "heating or cooling"
    if role := next((each for each in _SPARED_ROLES if each in (entity.role, entity.device.role)), None):
        return f"a {role}"
    if entity.kind is Kind.SWITCH:
        return "a switch or socket without sweep = true"
    return next((f"of the kind {kind}" for kind in (entity.kind, entity.device.kind) if kind not in _SWEPT), None)


def can_do(entity: Entity, intent: Intent) -> bool:
    """Say whether an entity has any of the fields, or the action, that an intent asks for."""
    try:
        return fit(entity, translate(entity, intent))[0] is not None
    except Refused:
        return True  # The field is there, and planning will say what is wrong with the value.


def is_worth_listing(entity: Entity, intent: Intent) -> bool:
    """Nobody expects "everything off" to reach a thermometer or a scene."""
    return entity.kind not in _NOT_DEVICES and can_do(entity, intent)


def left_out_reply(left_out: Mapping[Entity, str]) -> dict[str, Any]:
    """Return the `left_out` part of a command's reply, if there is any."""
    listed: list[dict[str, Any]] = [
        {"id": entity.id, "name": entity.name, "reason": reason}
        for entity, reason in islice(left_out.items(), MAX_LISTED)
    ]
    if len(left_out) > MAX_LISTED:
        listed.append({"more": len(left_out) - MAX_LISTED})
    return {"left_out": listed} if listed else {}


def _meets_guard(entity: Entity, intent: Intent) -> bool:
    fitted, _ = fit(entity, translate(entity, intent))
    return not fitted or is_guarded(entity, settle(entity, fitted, entity.state))
