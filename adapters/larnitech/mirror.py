"""A controller's widgets, kept current from its messages. No I/O: what needs asking is noted for the adapter."""

import asyncio
from collections.abc import Mapping
from typing import Any

from adapters.larnitech.device import ADDRESS, Site, Status, Widget
from adapters.larnitech.device_types import row_for
from adapters.larnitech.device_types.wall_keys import gestures
from adapters.larnitech.frames import Message, entries
from hub.adapter import Link
from hub.model import Report

MAX_UNKNOWN = 1000


class Mirror:
    """Holds the widgets, and tells the link of each change."""

    def __init__(self, link: Link, site: Site) -> None:
        self._link = link
        self._site = site
        self.widgets: dict[str, Widget] = {}
        self.live = False
        """A snapshot has been applied on this connection."""
        self.to_reread: set[str] = set()
        """Addresses to read again."""
        self.incomplete = False
        """Something was missed that only a snapshot can tell."""
        self.needs_reading = asyncio.Event()
        self._project = site.project
        """The one that the widgets were last read with. While it stands, a widget that is the same is not read anew."""
        self._unknown: set[str] = set()
        self._early_events: dict[str, Status] | None = None

    def on_event(self, message: Message) -> None:
        for entry in entries(message):
            addr, news = entry["addr"], entry.get("status")
            widget = self.widgets.get(addr)
            if self._early_events is not None and type(news) is dict:
                self._early_events.setdefault(addr, {}).update(news)
            if not self.live:
                continue
            if widget is None:
                self._note_unknown(addr)
            elif entry.get("type", widget.heard_as) != widget.heard_as:
                self._rewired(widget, entry)
            elif widget.row.events:
                self._gesture(widget, news if type(news) is dict else {"hex": news})
            elif type(news) is not dict:
                self._reread(widget)  # hex-events
            else:
                self._merge(widget, news)

    def on_damage(self) -> None:
        self._link.count("larnitech_frames_dropped_total")
        if self._early_events is None:  # Or a snapshot that is always damaged would be asked for without end.
            self._want_snapshot()

    def on_status(self, reply: Message) -> None:
        """thin-status-get: the status is whole, but the record is not there."""
        for entry in entries(reply):
            if widget := self.widgets.get(entry["addr"]):
                if entry.get("type", widget.heard_as) != widget.heard_as:
                    self._rewired(widget, entry)
                elif type(status := entry.get("status")) is dict:
                    widget.status = status
                    self._link.report(widget.report())

    def expect_snapshot(self) -> None:
        """A snapshot takes a while to put together, so events that come before it may be newer than it is."""
        self._early_events, self.incomplete = {}, False

    def on_snapshot(self, reply: Message) -> None:
        newer, self._early_events = self._early_events or {}, None
        records = [record for record in entries(reply) if ADDRESS.fullmatch(record["addr"])]
        if not records:  # empty-snapshot
            return
        found = reply.get("found")
        whole = "damaged" not in reply and (type(found) is not int or found <= len(reply["devices"]))
        settled, self._project = self.live and self._project is self._site.project, self._site.project
        reports = {record["addr"]: self._take(record, newer.get(record["addr"]), settled) for record in records}
        if whole:
            self.widgets = {addr: self.widgets[addr] for addr in reports}
        self._link.snapshot([*reports.values(), *(() if whole else self._missing(reports))])
        self._unknown -= reports.keys()
        self.live = True

    def _missing(self, present: Mapping[str, Report]) -> list[Report]:
        """Keep what a damaged snapshot left out, as unavailable."""
        keys = {report.device.key for report in present.values()}
        known = self._link.entities()
        return [Report(each.device, each.state, available=False) for each in known if each.device.key not in keys]

    def _take(self, record: dict[str, Any], newer: Status | None, settled: bool) -> Report:
        status, widget = record.pop("status", None), self.widgets.get(record["addr"])
        if settled and widget and not newer and (record, status) == (widget.record, widget.status):
            entity = self._link.entity(widget.key)
            if entity and entity.available:
                return Report(entity.device, entity.state)
        row = row_for(record)
        if widget is None or widget.row is not row:
            widget = self.widgets[record["addr"]] = Widget(record, row, self._site)
        widget.record = record
        widget.status = status if type(status) is dict else {"hex": status} if type(status) is str else {}
        if newer and (merged := widget.status | newer) != widget.status:
            widget.status = merged
            self._reread(widget)
        return widget.report()

    def _merge(self, widget: Widget, news: Status) -> None:
        """partial-events: only the keys that changed are there."""
        row, status = widget.row, widget.status
        was_faulty, size = widget.faulty, len(status)
        if was_faulty and status.get("state") == "undefined":
            del status["state"]
        status.update(news)
        if was_faulty or widget.faulty or row.shifting or len(status) != size:
            described, report = widget.device, widget.report()
            if report.device == described:
                self._link.update(widget.key, report.state, report.available)
            else:
                self._link.report(report)
            if was_faulty and "malfunction" not in news and news.get("state") != "undefined":
                self._reread(widget)  # No event says that a malfunction is over.
        else:
            self._link.update(widget.key, row.read(widget))
        if row.reread_after and not row.reread_after.isdisjoint(news):
            self._reread(widget)

    def _gesture(self, widget: Widget, news: Status) -> None:
        before, widget.status = widget.status, news
        for name, data in gestures(before, news):
            self._link.event(widget.key, name, data)

    def _reread(self, widget: Widget) -> None:
        if not (widget.row.hidden or widget.row.events):
            self.to_reread.add(widget.addr)
            self.needs_reading.set()

    def _rewired(self, widget: Widget, entry: Message) -> None:
        """Let a snapshot say what it is now. If that is no different, the type is only spelt another way here."""
        widget.heard_as = entry["type"]
        self._want_snapshot()

    def _note_unknown(self, addr: str) -> None:
        """Ask for a snapshot, but only once for an address that snapshots never explain."""
        if addr not in self._unknown and len(self._unknown) < MAX_UNKNOWN:
            self._unknown.add(addr)
            self._want_snapshot()

    def _want_snapshot(self) -> None:
        self.incomplete = True
        self.needs_reading.set()
