"""Between the other hub's terms and this one's. Only keys and the unit of temperature differ. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from adapters.mqtt_shared.payloads import Command, Info
from adapters.mqtt_shared.topics import join_ids
from hub.model import Device, Field, Intent, Kind, State
from hub.units import TemperatureUnit, convert_temperature


def local_key(entity_id: str) -> str:
    return join_ids(*entity_id.split("."))


@dataclass(frozen=True)
class Translation:
    """For one pair of temperature units."""

    theirs: TemperatureUnit
    ours: TemperatureUnit

    def device(self, info: Info) -> Device:
        return Device(
            key=local_key(info.id),
            name=info.name,
            kind=info.kind,
            area=info.area,
            role=info.role,
            fields={name: self._field(field) for name, field in info.fields.items()},
            actions={
                name: replace(
                    action,
                    arguments={key: self._field(each) for key, each in action.arguments.items()},
                    # A guarded sequence may be about to lock again, and over there every caller is `mqtt`.
                    harmless=action.harmless and not (info.guarded and info.kind is Kind.SEQUENCE),
                )
                for name, action in info.actions.items()
            },
            events=info.events,
            model=info.model,
            address=info.id,
            guarded="always" if info.guarded_always else info.guarded,
            polled=True,  # Only the other hub knows whether its state is fresh, and what it owes.
            aliases=info.aliases,
            secondary=info.secondary,
        )

    def state(self, info: Info, state: State) -> State:
        return state if self.theirs == self.ours else _converted(state, info.fields, self.theirs, self.ours)

    def command(self, device: Device, intent: Intent) -> Command:
        arguments = device.actions[intent.action].arguments if intent.action else {}
        return Command(
            state=_converted(intent.state, device.fields, self.ours, self.theirs),
            action=intent.action,
            arguments=_converted(intent.arguments, arguments, self.ours, self.theirs),
            transition=intent.transition,
        )

    def _field(self, field: Field) -> Field:
        if self.theirs == self.ours or field.unit != f"°{self.theirs}":
            return field
        low, high = (
            None if limit is None else convert_temperature(limit, self.theirs, self.ours)
            for limit in (field.minimum, field.maximum)
        )
        # Each conversion rounds to a tenth.
        tolerance = field.tolerance * (1.8 if self.ours == "F" else 1 / 1.8) + 0.1
        return replace(field, unit=f"°{self.ours}", minimum=low, maximum=high, step=None, tolerance=tolerance)


def _converted(
    values: Mapping[str, Any], fields: Mapping[str, Field], source: TemperatureUnit, target: TemperatureUnit
) -> dict[str, Any]:
    def in_degrees(name: str) -> bool:
        return fields[name].unit == f"°{source}" if name in fields else name == "temperature"

    return {
        name: convert_temperature(value, source, target) if type(value) in (int, float) and in_degrees(name) else value
        for name, value in values.items()
    }
