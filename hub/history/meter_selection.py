"""Which meters make up an energy total, so that no kWh counts twice and none that was produced counts as used."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from hub.history.aggregates import METER
from hub.history.recorder import Recorder
from hub.history.removed_entities import Removal
from hub.history.series_queries import Series
from hub.history.tariff import EnergySettings
from hub.model import Entity, Kind, Role
from hub.text import fold

_UNITS = {METER: "kWh", "power": "W"}
_NOT_CONSUMPTION = {
    Role.HEAT_METER: "heat meter(s) left out, since heat is no electricity. Ask for them alone.",
    Role.PRODUCTION_METER: "production meter(s) left out. What the home used of that is in no main meter's count.",
}
_MEASURE_WORDS = {"power", "energy", "meter", "consumption", "w", "kwh", "leistung", "energie", "verbrauch"}


class Meters:
    """Sorts the meters of a selection. `notes` say what the total is made of, and what was left out."""

    def __init__(
        self,
        recorder: Recorder,
        settings: EnergySettings,
        entities: Sequence[Entity],
        visible: Sequence[Entity] | None,
        removed: Mapping[Entity, Removal],
        meters_above: Mapping[str, str],
    ) -> None:
        """`visible` is the whole house, or None for a caller who may see only a part of it."""
        self._recorder = recorder
        self._settings = settings
        self._removed = removed
        self._named_mains = {*settings.main_meter, *(each.id for each in removed if removed[each].main_meter)}
        self.notes: list[str] = []
        self.series = dict(meters_of(recorder, entities))
        """All that are not left out."""
        unread = [each for each in entities if each not in self.series and not each.state.keys().isdisjoint(_UNITS)]
        self._leave_out(unread, "meter(s) left out, since they have no record in kWh or W.")
        self._leave_out(self._second_readings(), "power reading(s) left out, since the same device has a meter.")
        for role, why in _NOT_CONSUMPTION.items():
            if len(apart := [entity for entity in self.series if entity.role is role]) < len(self.series):
                self._leave_out(apart, why)
        self.priced = not any(entity.role in _NOT_CONSUMPTION for entity in self.series)
        self.mains = self._main_meters(entities, visible)
        """The main meters that stand for all the others of their site."""
        self.included = self._included(meters_above)
        """Devices that other meters of the selection count too, with those meters, the nearest first."""
        sites = _sites(self.mains)
        self.total = self.mains + [each for each in self.series if each.site not in sites and each not in self.included]
        """The meters that add up to the total."""
        self._explain(visible, several=len(entities) > 1)

    def _leave_out(self, entities: Collection[Entity], why: str) -> None:
        if entities:
            self.notes.append(f"{len(entities)} {why}")
        for entity in entities:
            self.series.pop(entity, None)

    def _is_main(self, entity: Entity) -> bool:
        return entity.id in self._named_mains or entity.role is Role.MAIN_METER

    def _second_readings(self) -> list[Entity]:
        """Return the power readings of devices whose meter is another entity."""
        powers = [each for each, series in self.series.items() if series.field != METER and not self._is_main(each)]
        meters = (each for each, series in self.series.items() if series.field == METER and "power" not in each.state)
        metered: defaultdict[str, list[Entity]] = defaultdict(list)
        for meter in meters if powers else ():
            for key in _device_keys(meter):
                metered[key].append(meter)
        return [each for each in powers if any(self._beside(each, metered[key]) for key in _device_keys(each))]

    def _beside(self, entity: Entity, others: Iterable[Entity]) -> bool:
        """Whether it was ever recorded together with one of the others. A replacement repeats nothing."""

        def follows(later: Entity, earlier: Entity) -> bool:
            return earlier in self._removed and self.series[later].number > self._removed[earlier].last_series

        return any(not (follows(entity, other) or follows(other, entity)) for other in others)

    def _main_meters(self, entities: Sequence[Entity], visible: Sequence[Entity] | None) -> list[Entity]:
        """In a selection of only a part of a site, its main meter would count too much, unless it is alone."""
        mains = list(filter(self._is_main, self.series))
        named = [each for each in mains if each.id in self._named_mains]
        unnamed = (each for each in mains if each not in named)
        overruled = [each for each in unnamed if self._beside(each, (one for one in named if one.site == each.site))]
        self._leave_out(overruled, "main meter(s) left out, since the config names another.")
        shared = _sites(mains) & _sites(each for each in self.series if not self._is_main(each))
        partial = shared
        if shared and visible is not None:
            unselected = filter(_may_use_electricity, set(visible).difference(entities))
            partial = shared & _sites(entity for entity, _ in meters_of(self._recorder, unselected))
        too_wide = [each for each in mains if each.site in partial and each in self.series]
        self._leave_out(too_wide, "main meter(s) left out, since they also count the other entities.")
        return [each for each in mains if each.site in shared and each in self.series]

    def _included(self, meters_above: Mapping[str, str]) -> dict[Entity, list[Entity]]:
        meters = {each.id: each for each in self.series if not self._is_main(each)}
        former = [pair for each in self._removed.values() for pair in each.included.items()]
        above: defaultdict[str, list[str]] = defaultdict(list)
        for device, meter in (*self._settings.included.items(), *former, *meters_above.items()):
            above[device].append(meter)

        def counted_by(entity_id: str) -> list[Entity]:
            """Past a sub-meter that is gone or not selected, the next one up still counts the device."""
            found = [entity_id]
            for each in found:
                found += [meter for meter in dict.fromkeys(above.get(each, ())) if meter not in found]
            return [meters[each] for each in found[1:] if each in meters]

        return {each: found for each in meters.values() if each.id in above and (found := counted_by(each.id))}

    def _explain(self, visible: Sequence[Entity] | None, several: bool) -> None:
        if several and self.priced and (devices := sum(not self._is_main(each) for each in self.total)):
            main = " and the main meter" if devices < len(self.total) else ""
            self.notes.insert(
                0,
                f"The total adds up {devices} metered device(s){main}, and is not the whole home's use. "
                "Solar production and sub-meters count like any device, unless the config marks them.",
            )
        if self.included:
            self.notes.append(f"{len(self.included)} device(s) are not added, since a sub-meter counts them too.")
        if visible and (named := {*self._settings.main_meter, *self._settings.sub_meters}):
            found = meters_of(self._recorder, (each for each in visible if each.id in named))
            if unknown := named - {entity.id for entity, _ in found}:
                self.notes.append(f"[energy] names {len(unknown)} meter(s) that are unknown, hidden or no meters.")


def meters_of(recorder: Recorder, entities: Iterable[Entity]) -> Iterator[tuple[Entity, Series]]:
    """Yield each entity's meter, or else its power: never both. A meter that has no reading gives way."""
    for entity in entities:
        recorded = recorder.series_of(entity.id)
        if usable := [name for name in _UNITS if name in recorded and gives_kwh(entity, name)]:
            name = next((name for name in usable if entity.state.get(name) is not None), usable[0])
            yield entity, Series(recorded[name], entity.id, name)


def gives_kwh(entity: Entity, name: str) -> bool:
    """Whether a field is a meter in kWh or power in W."""
    declared = entity.device.fields.get(name)
    return name in _UNITS and (not declared or (declared.type == "number" and declared.unit in (None, _UNITS[name])))


def _device_keys(entity: Entity) -> Iterator[str]:
    """A device is known by its hardware, or by its area and its name: "Washer power" goes with "Washer energy"."""
    words = (word for word in re.findall(r"[^\W_]+", fold(entity.name)) if word not in _MEASURE_WORDS)
    yield f"{entity.controller}/{entity.area_key}/{' '.join(words)}"
    if entity.device.hardware:
        yield f"{entity.controller}.{entity.device.hardware}"


def _may_use_electricity(entity: Entity) -> bool:
    return entity.device.kind is not Kind.GROUP and entity.role not in _NOT_CONSUMPTION


def _sites(entities: Iterable[Entity]) -> set[str | None]:
    return {entity.site for entity in entities}
