"""What "everything" includes."""

from hub.entities.guards import Guards
from hub.intents import fit, settle, translate
from hub.model import Entity, Intent, Kind, Role

_SWEPT = {Kind.LIGHT, Kind.SWITCH, Kind.FAN, Kind.MEDIA, Kind.COVER, Kind.LOCK}
_SPARED = {Role.PUMP, Role.HEATER, Role.SPRINKLER, Role.SCRIPT}
_SETPOINTS = {"target", "target_heat", "target_cool"}


def is_swept(entity: Entity, intent: Intent, guards: Guards) -> bool:
    """Never valves, automations or what is guarded, and of heating only its setpoints."""
    if entity.kind is Kind.CLIMATE:
        included = bool(intent.state) and intent.state.keys() <= _SETPOINTS
    else:
        included = {entity.kind, entity.device.kind} <= _SWEPT and not {entity.role, entity.device.role} & _SPARED
    if not included or not guards.level(entity):
        return included
    fitted, _ = fit(entity, translate(entity, intent))
    return bool(fitted and not any(guards.on_move(entity, settle(entity, fitted, entity.state))))
