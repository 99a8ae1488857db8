"""Answers questions about many entities at once: energy, time on, counts, and lowest, mean and highest."""

import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Literal

from hub.errors import Refused, suggest
from hub.history.aggregates import METER, WATT_SECONDS_PER_KWH, Figures, Span, edges_within, merge, remainder, share
from hub.history.meter_selection import Meters, meters_of
from hub.history.range_sums import add_up, counts_from
from hub.history.recorder import Recorder
from hub.history.removed_entities import Removal
from hub.history.series_queries import Series
from hub.history.tariff import Tariff
from hub.model import Entity, Kind
from hub.operations import Reply
from hub.times import end_of, stamp
from hub.units import tidy

By = Literal["entity", "area", "hour", "day", "month"]
_During = dict[Span, list[Entity]]

USUAL_FIELDS = METER, "on", "open", "temperature", "motion", "event"
MAX_SPANS = 10_000
NO_AREA, UNMETERED = "No area", "Unmetered"
_ABOVE_MAIN_METER = (
    "The devices add up to more than the main meter: solar power, an unmarked sub-meter, or readings at other moments."
)
_WITHOUT_MAIN_METER = "For the time without a main meter, the total adds up devices, and is not the whole home's use."
_NAME_LENGTH = {"hour": len("2026-03-14T18:00"), "day": len("2026-03-14"), "month": len("2026-03")}


@dataclass(frozen=True, kw_only=True)
class Question:
    """`entities` are selected from `visible`, which is None for a caller who may see only a part of the house."""

    entities: Sequence[Entity]
    visible: Sequence[Entity] | None
    removed: Mapping[Entity, Removal]
    """Those among them that have gone since the span began."""
    meters_above: Mapping[str, str]
    """By an entity's id, the meter that its platform says counts it too."""
    temperature_unit: str
    field: str | None
    span: Span
    by: By
    page: slice
    """The rows that are wanted."""


class Statistics:
    """Sums only the entities that it is given, each once, and says what share of the time is known."""

    def __init__(self, connection: sqlite3.Connection, recorder: Recorder, tariff: Tariff, question: Question) -> None:
        self._add_up_field = partial(add_up, connection, recorder, tariff)
        self._recorder = recorder
        self._question = question
        self._tariff = tariff
        self._seconds = question.span[1] - question.span[0]
        # A group's state is its members', so it would count them twice.
        self._entities = [e for e in question.entities if e.device.kind is not Kind.GROUP] or question.entities
        self._field = question.field or next((name for name in USUAL_FIELDS if any(self._recorded(name))), METER)
        meters = None
        if self._field == METER:
            meters = Meters(
                recorder, tariff.settings, self._entities, question.visible, question.removed, question.meters_above
            )
        self._meters = meters
        self._series = meters.series if meters else dict(self._recorded(self._field))
        self._total = meters.total if meters else list(self._series)
        self._price = tariff.settings.price if meters and meters.priced else None
        self._notes = meters.notes if meters else []
        self._type, self._unit = self._measure()
        self._uncovered: _During = defaultdict(list)
        """The devices that join the total before a meter began, or after it was removed."""
        self._released: _During = defaultdict(list)
        """Those that no sub-meter counts then, though a main meter may."""
        if meters:
            self._follow_meters(connection, meters)

    def reply(self) -> Reply:
        """Return `field`, `total`, the `rows`, largest first or in order of time, and how many `more` there are."""
        total, rows, count = self._by_time() if self._question.by in _NAME_LENGTH else self._by_place()
        if not self._series:
            self._notes.append(f"Nothing in this selection has a record of `{self._field}`.")
        optional = {
            "unit": self._unit,
            "currency": self._price is not None and self._tariff.settings.currency,
            "note": " ".join(self._notes),
            "more": max(0, count - self._question.page.stop),
        }
        reply = {"field": self._field, "total": self._show(total, len(self._total) * self._seconds), "rows": rows}
        return reply | {name: value for name, value in optional.items() if value}

    def _recorded(self, field: str) -> Iterator[tuple[Entity, Series]]:
        if field == METER:
            return meters_of(self._recorder, self._entities)
        # A change of the hub's unit converts only the figures of the entities that it has then.
        units = None, f"°{self._question.temperature_unit}"
        stale = {each for each in self._question.removed if each.temperature_unit([field]) not in units}
        numbers = ((each, self._recorder.series_of(each.id).get(field)) for each in self._entities if each not in stale)
        return ((entity, Series(number, entity.id, field)) for entity, number in numbers if number)

    def _follow_meters(self, connection: sqlite3.Connection, meters: Meters) -> None:
        """Find when a main meter or sub-meter was not there, and the devices that count for themselves then."""
        removed, (start, end) = self._question.removed, self._question.span

        @cache
        def presence(meter: Entity) -> Span:
            until = min(end, removed[meter].at) if meter in removed else end
            return min(until, counts_from(connection, self._series[meter], start)), until

        @cache
        def without(*some: Entity) -> list[Span]:
            present = merge((since, until) for since, until in map(presence, some) if since < until)
            return remainder([(start, end)], present)

        mains = {one.site: [each for each in meters.mains if each.site == one.site] for one in meters.mains}
        if any(without(*some) for some in mains.values()):
            self._notes.append(_WITHOUT_MAIN_METER)
        counted = set(meters.total)
        for each in self._series:
            above = meters.included.get(each, ())
            for span in without(*above) if above else ():
                self._released[span].append(each)
            for span in without(*above, *mains.get(each.site, ())) if each not in counted else ():
                self._uncovered[span].append(each)

    def _add_during(self, during: _During, bounds: Sequence[float], by_series: bool) -> defaultdict[int, Figures]:
        """As `_add_up`, but only kWh and cost: `covered` still shows the gap that the absent meter left."""
        sums: defaultdict[int, Figures] = defaultdict(Figures)
        for (since, until), entities in during.items():
            if (start := max(since, bounds[0])) < (end := min(until, bounds[-1])):
                first = bisect_right(bounds, start)
                edges = edges_within(bounds, start, end)
                for key, figures in self._add_up(entities, edges, by_series).items():
                    extra = sums[key if by_series else key + first - 1]
                    extra.total, extra.cost = extra.total + figures.total, extra.cost + figures.cost
        return sums

    def _add_up_total(self, bounds: Sequence[float]) -> dict[int, Figures]:
        sums = self._add_up(self._total, bounds, by_series=False)
        for index, figures in self._add_during(self._uncovered, bounds, by_series=False).items():
            sums[index].add(figures)
        return sums

    def _add_each_during(self, during: _During) -> dict[Entity, Figures]:
        sums = self._add_during(during, self._question.span, by_series=True)
        return {each: sums[self._series[each].number] for some in during.values() for each in some}

    def _measure(self) -> tuple[str, str | None]:
        """Return the field's type and unit, which all the entities must share."""
        field = self._field
        if field == METER:
            return METER, None
        if not self._series:
            known = {name for entity in self._entities for name in list(self._recorder.series_of(entity.id))}
            if known and field not in known and field not in (*USUAL_FIELDS, "power", "available"):
                raise Refused(f"Nothing in this selection has the field '{field[:100]}'. {suggest(field, known)}")
        measures = {_measure_of(entity, field) for entity in self._series} - {("", None)}
        if len(measures) > 1:
            found = ", ".join(sorted(unit or kind for kind, unit in measures))
            raise Refused(f"`{field}` means different things in this selection ({found}). Select fewer entities.")
        return measures.pop() if measures else ("number", None)

    def _by_time(self) -> tuple[Figures, list[Reply], int]:
        """Return the total, the rows that are wanted, and how many there are in all."""
        question, zone = self._question, self._tariff.zone
        bounds, end = [question.span[0]], question.span[1]
        while bounds[-1] < end:
            if len(bounds) > MAX_SPANS:
                raise Refused(f"That makes more than {MAX_SPANS:,} rows. Choose a longer `by` or a shorter time.")
            bounds.append(min(end, end_of(question.by, bounds[-1], zone)))
        shown = bounds[question.page.start : question.page.stop + 1]
        found = self._add_up_total(shown) if shown[1:] else {}
        # Whole days and months are added up far sooner than their hours.
        whole = found if shown == bounds else self._add_up_total(question.span)
        rows = [
            {"name": (at := stamp(start, zone))[: _NAME_LENGTH[question.by]].replace("T", " "), "from": at}
            | self._show(found[index], len(self._total) * (stop - start))
            for index, (start, stop) in enumerate(pairwise(shown))
        ]
        return _sum(whole.values()), rows, len(bounds) - 1

    def _by_place(self) -> tuple[Figures, list[Reply], int]:
        found = self._add_up(self._series, self._question.span, by_series=True)
        mains, included = (self._meters.mains, self._meters.included) if self._meters else ([], {})
        devices = [entity for entity in self._series if entity not in mains]
        uncovered, released = self._add_each_during(self._uncovered), self._add_each_during(self._released)

        def total(entities: Iterable[Entity]) -> Figures:
            return _sum(found[self._series[entity].number] for entity in entities)

        def show(entities: Collection[Entity], *more: Figures) -> Reply:
            return self._show(_sum((total(entities), *more)), len(entities) * self._seconds)

        if self._question.by == "entity":
            rows = [
                {"name": each.name, "id": each.id, "area": each.area}
                | show([each])
                | ({"included_in": included[each][0].id} if each in included else {})
                | ({"removed": True} if each in self._question.removed else {})
                for each in devices
            ]
        else:
            areas: defaultdict[str | None, list[Entity]] = defaultdict(list)
            for each in devices:
                if each not in included or each in released:
                    areas[each.area_key].append(each)
            rows = [
                {"name": members[0].area or NO_AREA}
                | show([e for e in members if e not in included], *(released[e] for e in members if e in included))
                for members in areas.values()
            ]
        if (rest := total(mains)).covered:
            sites = {each.site for each in mains}
            metered = total(each for each in devices if each.site in sites and each not in included)
            metered.add(_sum(released[each] for each in released if each.site in sites))
            rest.add(_sum(uncovered[each] for each in uncovered if each.site in sites))
            rest.total, rest.cost = rest.total - metered.total, rest.cost - metered.cost
            if rest.total < 0:
                rest.total = rest.cost = 0
                self._notes.append(_ABOVE_MAIN_METER)
            rows.append({"name": UNMETERED, "unmetered": True} | self._show(rest, len(mains) * self._seconds))
        whole = _sum((total(self._total), *uncovered.values()))
        return whole, sorted(rows, key=_size, reverse=True)[self._question.page], len(rows)

    def _add_up(self, entities: Iterable[Entity], bounds: Sequence[float], by_series: bool) -> dict[int, Figures]:
        sums: defaultdict[int, Figures] = defaultdict(Figures)
        wanted = [self._series[entity] for entity in entities]
        for field in {each.field for each in wanted}:
            series = [each for each in wanted if each.field == field]
            scale = 1 if field == self._field else 1 / WATT_SECONDS_PER_KWH
            for key, figures in self._add_up_field(series, bounds, by_series).items():
                sums[key].add(figures, scale)
        return sums

    def _show(self, figures: Figures, seconds: float) -> Reply:
        shown: Reply = {}
        if self._type == METER and (figures.covered or figures.total):
            shown["kwh"] = tidy(figures.total, 3)
            if self._price is not None:
                shown["cost"] = tidy(figures.cost if self._tariff.name else figures.total * self._price, 4)
        elif self._type == "number":
            shown = figures.as_number()
        elif figures.covered or figures.count:
            if self._type == "bool":
                shown["seconds"] = {"true": tidy(figures.total, 1), "false": tidy(figures.covered - figures.total, 1)}
            shown["count"] = figures.count
        return shown | {"covered": share(figures.covered, seconds)}


def _measure_of(entity: Entity, name: str) -> tuple[str, str | None]:
    if field := entity.device.fields.get(name):
        return (field.type, field.unit) if field.type in ("bool", "number") else ("text", None)
    value = {"available": True, "event": "", **entity.state}.get(name)
    return {bool: "bool", int: "number", float: "number", str: "text"}.get(type(value), ""), None


def _sum(parts: Iterable[Figures]) -> Figures:
    total = Figures()
    for part in parts:
        total.add(part)
    return total


def _size(row: Reply) -> tuple[bool, float]:
    sizes = row.get("kwh"), row.get("mean"), row.get("seconds", {}).get("true"), row.get("count")
    return next(((True, size) for size in sizes if size is not None), (False, 0))
