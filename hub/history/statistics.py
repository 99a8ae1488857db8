"""Answers questions about many entities at once: energy, time on, counts, and lowest, mean and highest."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from hub.errors import Refused, suggest
from hub.history.aggregates import METER, WATT_SECONDS_PER_KWH, Figures, Span, share
from hub.history.range_sums import add_up
from hub.history.recorder import Recorder
from hub.history.rollups import ENERGY_FIELDS
from hub.history.series_queries import Series
from hub.history.tariff import Tariff
from hub.model import Entity, Kind, Role
from hub.operations import Reply
from hub.times import end_of, stamp
from hub.units import tidy

By = Literal["entity", "area", "hour", "day", "month"]

USUAL_FIELDS = METER, "on", "open", "temperature", "motion", "event"
MAX_SPANS = 10_000
NO_AREA, UNMETERED = "No area", "Unmetered"
_NAME_LENGTH = {"hour": len("2026-03-14T18:00"), "day": len("2026-03-14"), "month": len("2026-03")}
_UNITS = {METER: "kWh", "power": "W"}


@dataclass(frozen=True, kw_only=True)
class Question:
    """`entities` are selected from `visible`, which is None for a caller who may see only a part of the house."""

    entities: Sequence[Entity]
    visible: Sequence[Entity] | None
    field: str | None
    span: Span
    by: By
    page: slice
    """The rows that are wanted."""


class _Source(Struct, frozen=True, gc=False):
    entity: Entity
    series: Series


class Statistics:
    """Sums only the entities that it is given, each once, and says what share of the time is known."""

    def __init__(self, connection: sqlite3.Connection, recorder: Recorder, tariff: Tariff, question: Question) -> None:
        self._connection = connection
        self._recorder = recorder
        self._question = question
        self._energy = energy = tariff.settings
        self._tariff = tariff
        self._seconds = question.span[1] - question.span[0]
        self._entities = _without_groups(question.entities) or question.entities
        self._field = question.field or next((f for f in USUAL_FIELDS if self._sources(self._entities, f)), METER)
        self._all = self._sources(self._entities, self._field)
        self._heat = [each for each in self._all if self._field == METER and each.entity.role is Role.HEAT_METER]
        if self._field == METER:
            self._all = _each_device_once([each for each in self._all if each not in self._heat]) or self._all
        self._only_heat = bool(self._heat) and self._heat == self._all
        self._price = None if self._only_heat else energy.price
        self._type, self._unit = self._measure()

    def reply(self) -> Reply:
        """Return `field`, `total`, the `rows`, largest first or in order of time, and how many `more` there are."""
        reply: Reply = {"field": self._field} | ({"unit": self._unit} if self._unit else {})
        if self._field == METER and self._price is not None and self._energy.currency:
            reply["currency"] = self._energy.currency
        if self._heat and not self._only_heat:
            reply["note"] = (
                f"{len(self._heat)} heat meter(s) left out, since heat is no electricity. Ask for them alone."
            )
        mains, behind, others = self._split()
        if left_out := len(self._all) - len(mains) - len(behind) - len(others):
            reply["note"] = f"{left_out} main meter(s) left out, since they also count the other entities."
        if self._field == METER and (visible := self._question.visible) and (marked := self._energy.main_meter):
            meters = {each.entity.id for each in self._sources((each for each in visible if each.id in marked), METER)}
            if not meters.issuperset(marked):
                reply["note"] = "`main_meter` under [energy] names an entity that is unknown, hidden or no meter."
        if not self._all:
            reply["note"] = f"Nothing in this selection has a record of `{self._field}`."
        if self._question.by in _NAME_LENGTH:
            return reply | self._by_time([*mains, *others])
        return reply | self._by_place(mains, behind, others)

    def _sources(self, entities: Iterable[Entity], field: str) -> list[_Source]:
        chosen = ((entity, self._energy_field(entity) if field == METER else field) for entity in entities)
        return [
            _Source(entity, Series(number, entity.id, name))
            for entity, name in chosen
            if (number := self._recorder.series_of(entity.id).get(name))
        ]

    def _energy_field(self, entity: Entity) -> str:
        """Its meter, or else its power: never both. A meter that has no reading gives way."""
        recorded, fields = self._recorder.series_of(entity.id), entity.device.fields
        usable = [
            name
            for name in ENERGY_FIELDS
            if name in recorded and (name not in fields or fields[name].unit in (None, _UNITS[name]))
        ]
        return next((name for name in usable if entity.state.get(name) is not None), usable[0] if usable else "")

    def _measure(self) -> tuple[str, str | None]:
        """Return the field's type and unit, which all the entities must share."""
        field = self._field
        if field == METER:
            return METER, None
        if not self._all:
            known = {name for entity in self._entities for name in list(self._recorder.series_of(entity.id))}
            if known and field not in known and field not in (*USUAL_FIELDS, "power", "available"):
                raise Refused(f"Nothing in this selection has the field '{field[:100]}'. {suggest(field, known)}")
        measures = {_measure_of(source.entity, field) for source in self._all} - {("", None)}
        if len(measures) > 1:
            found = ", ".join(sorted(unit or kind for kind, unit in measures))
            raise Refused(f"`{field}` means different things in this selection ({found}). Select fewer entities.")
        return measures.pop() if measures else ("number", None)

    def _split(self) -> tuple[list[_Source], list[_Source], list[_Source]]:
        """Return the main meters that stand for their site, the entities behind those, and all the others.

        In a selection of only a part of a site, its main meter would count too much, unless it is alone.
        """
        marked = set(self._energy.main_meter) if self._field == METER else set()
        mains = [each for each in self._all if each.entity.id in marked]
        rest = [each for each in self._all if each.entity.id not in marked]
        if not mains:
            return [], [], rest
        shared, whole = _sites(rest), set[str | None]()
        if self._question.visible is not None:
            unselected = set(self._question.visible).difference(self._question.entities)
            whole = (shared & _sites(mains)) - _sites(self._sources(filter(_may_use_electricity, unselected), METER))
        alone = [each for each in mains if each.entity.site not in shared]
        return (
            [each for each in mains if each.entity.site in whole],
            [each for each in rest if each.entity.site in whole],
            alone + [each for each in rest if each.entity.site not in whole],
        )

    def _by_time(self, sources: list[_Source]) -> Reply:
        question, zone = self._question, self._tariff.zone
        bounds, end = [question.span[0]], question.span[1]
        while bounds[-1] < end:
            if len(bounds) > MAX_SPANS:
                raise Refused(f"That makes more than {MAX_SPANS:,} rows. Choose a longer `by` or a shorter time.")
            bounds.append(min(end, end_of(question.by, bounds[-1], zone)))
        shown = bounds[question.page.start : question.page.stop + 1]
        found = self._add_up(sources, shown, by_series=False) if shown[1:] else defaultdict(Figures)
        # Whole days and months are added up far sooner than their hours.
        whole = found if shown == bounds else self._add_up(sources, question.span, by_series=False)
        rows = [
            {"name": (at := stamp(start, zone))[: _NAME_LENGTH[question.by]].replace("T", " "), "from": at}
            | self._show(found[index], len(sources) * (stop - start))
            for index, (start, stop) in enumerate(pairwise(shown))
        ]
        return self._page(self._show(_sum(whole.values()), len(sources) * self._seconds), rows, len(bounds) - 1)

    def _page(self, total: Reply, rows: list[Reply], count: int) -> Reply:
        more = count - self._question.page.stop
        return {"total": total, "rows": rows} | ({"more": more} if more > 0 else {})

    def _by_place(self, mains: list[_Source], behind: list[_Source], others: list[_Source]) -> Reply:
        found = self._add_up([*mains, *behind, *others], self._question.span, by_series=True)

        def total(sources: Iterable[_Source]) -> Figures:
            return _sum(found[each.series.number] for each in sources)

        def show(sources: Collection[_Source]) -> Reply:
            return self._show(total(sources), len(sources) * self._seconds)

        if self._question.by == "entity":
            rows = [
                {"name": s.entity.name, "id": s.entity.id, "area": s.entity.area} | show([s]) for s in behind + others
            ]
        else:
            areas: defaultdict[str | None, list[_Source]] = defaultdict(list)
            for each in behind + others:
                areas[each.entity.area_key].append(each)
            rows = [{"name": members[0].entity.area or NO_AREA} | show(members) for members in areas.values()]
        if mains and (rest := total(mains)).covered:
            metered = total(behind)
            rest.total, rest.cost = rest.total - metered.total, rest.cost - metered.cost
            if rest.total < 0:  # Meters are read at different moments, so for a short time parts can exceed the whole.
                rest.total = rest.cost = 0
            rows.append({"name": UNMETERED, "unmetered": True} | self._show(rest, len(mains) * self._seconds))
        return self._page(show(mains + others), sorted(rows, key=_size, reverse=True)[self._question.page], len(rows))

    def _add_up(self, sources: list[_Source], bounds: Sequence[float], by_series: bool) -> defaultdict[int, Figures]:
        sums: defaultdict[int, Figures] = defaultdict(Figures)
        for field in {each.series.field for each in sources}:
            series = [each.series for each in sources if each.series.field == field]
            scale = 1 if field == self._field else 1 / WATT_SECONDS_PER_KWH
            for key, figures in add_up(
                self._connection, self._recorder, series, bounds, self._tariff, by_series
            ).items():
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


def _without_groups(entities: Iterable[Entity]) -> list[Entity]:
    """A group's state is its members', so it would count them twice."""
    return [entity for entity in entities if entity.device.kind is not Kind.GROUP]


def _may_use_electricity(entity: Entity) -> bool:
    return entity.device.kind is not Kind.GROUP and entity.role is not Role.HEAT_METER


def _each_device_once(sources: list[_Source]) -> list[_Source]:
    """Where a device's meter and its power are two entities, leave out the power."""
    metered = {
        (each.entity.controller, each.entity.device.hardware)
        for each in sources
        if each.entity.device.hardware and each.series.field == METER and "power" not in each.entity.state
    }
    return [
        each
        for each in sources
        if each.series.field == METER or (each.entity.controller, each.entity.device.hardware) not in metered
    ]


def _sites(sources: Iterable[_Source]) -> set[str | None]:
    return {source.entity.site for source in sources}


def _sum(parts: Iterable[Figures]) -> Figures:
    total = Figures()
    for part in parts:
        total.add(part)
    return total


def _size(row: Reply) -> tuple[bool, float]:
    sizes = row.get("kwh"), row.get("mean"), row.get("seconds", {}).get("true"), row.get("count")
    return next(((True, size) for size in sizes if size is not None), (False, 0))
