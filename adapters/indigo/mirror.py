"""A copy of Indigo's objects and folders, which keeps the hub current."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from adapters.indigo.devices.catalogue import profile_of, read
from adapters.indigo.devices.profile import Locale, Profile
from adapters.indigo.feed_patches import PatchMismatch, apply_patch
from adapters.indigo.incoming_redaction import clean, is_secret, learn_secrets_of, scrub
from adapters.indigo.object_types import AUTOMATIONS, DEVICE, FAMILIES, PAGE, VARIABLE, Family, Raw
from hub.adapter import Link
from hub.model import Action, Device, Field, Kind, Report
from hub.tasks import paced
from hub.text import fold

log = logging.getLogger(__name__)

MAX_SHAPES = 500
_ENTITY_FAMILIES = (DEVICE, VARIABLE, *AUTOMATIONS)
_Shape = tuple[Profile, dict[str, Field], dict[str, Action]]
_UNREADABLE = Profile(Kind.OTHER, {})
ODD_DATA = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(eq=False, slots=True)
class IndigoObject:
    """One of Indigo's objects, with the profile by which it is read."""

    family: Family
    key: str
    raw: Raw
    live: bool
    """Its feed reports it. The feeds leave out what has Remote Display off, which has to be polled."""
    profile: Profile = _UNREADABLE

    @property
    def reference(self) -> Raw:
        """How the companion names it."""
        return {"kind": self.family.name, "id": self.raw["id"]}

    @property
    def unreadable(self) -> bool:
        return self.profile is _UNREADABLE

    @property
    def secret(self) -> bool:
        return self.family is VARIABLE and is_secret(str(self.raw.get("name")))


def is_object(raw: Any) -> bool:
    return isinstance(raw, dict) and type(raw.get("id")) is int


class Mirror:
    """Holds every object, hidden ones too, and reports each change to the link once it is `published`."""

    def __init__(self, link: Link, locale: Locale, show_undisplayed: bool) -> None:
        self._link = link
        self.locale = locale
        self._show_undisplayed = show_undisplayed
        self.objects: dict[str, IndigoObject] = {}
        self.folders: dict[Family, dict[int, Raw]] = {family: {} for family in FAMILIES.values()}
        self.published = False
        """False while a connection is still loading, when nothing is reported."""
        self.automations_added = 0
        self._described: dict[IndigoObject, Report] = {}
        """For the snapshot that is being made, unless they have changed since."""
        self._rooms: set[str] = set()
        self._shapes: dict[object, _Shape] = {}

    def of(self, *families: Family) -> list[IndigoObject]:
        return [obj for obj in self.objects.values() if obj.family in families]

    async def publish(self) -> None:
        """Describe nothing before all has loaded: one object's secret has to be blanked in the others."""
        self._described = {}
        async for obj in paced(self.of(*_ENTITY_FAMILIES)):
            self._described[obj] = self._describe(obj)
        described, self._described = self._described, {}
        self._link.snapshot(described.get(obj) or self._describe(obj) for obj in self.of(*_ENTITY_FAMILIES))
        self.published = True

    def put(self, family: Family, raw: Any, live: bool) -> None:
        if not is_object(raw):
            self._link.count("indigo_objects_dropped_total")
            return
        key, live = family.key(raw["id"]), live and not (family.basic and raw.get("remoteDisplay") is False)
        self.automations_added += key not in self.objects and family in AUTOMATIONS
        self.objects[key] = obj = IndigoObject(family, key, raw, live)
        self._announce(obj)

    async def put_all(self, family: Family, raws: Iterable[Any], live: bool) -> None:
        """Replace what the feed reports, or what is polled."""
        earlier = [obj for obj in self.objects.values() if obj.family is family and obj.live == live]
        async for raw in paced(raws):
            self.put(family, raw, live)
        async for obj in paced(earlier):
            if self.objects.get(obj.key) is obj and obj.live == live:  # Neither this list nor a newer one had it.
                self.remove(obj.key)

    async def put_folders(self, family: Family, raws: Iterable[Any]) -> None:
        folders = {raw["id"]: raw for raw in raws if is_object(raw)}
        if folders != self.folders[family]:
            self.folders[family] = folders
            self._rooms = {fold(str(folder.get("name"))) for folder in self.folders[DEVICE].values()}
            async for key in paced(list(self.objects)):
                if (obj := self.objects.get(key)) and family in (obj.family, DEVICE):
                    self._announce(obj)

    def remove(self, key: str) -> None:
        if self.objects.pop(key, None) and self.published:
            self._link.remove(key)

    def patch(self, obj: IndigoObject, patch: Any) -> bool:
        """Apply a patch, or return False, leaving the hub with the state from before it."""
        try:
            if apply_patch(obj.raw, patch) or obj.secret or obj.unreadable or not self.published:
                self._announce(obj)
            else:
                self._link.update(obj.key, *read(obj.family, obj.profile, obj.raw))
        except (PatchMismatch, *ODD_DATA):
            return False
        return True

    def folder_of(self, family: Family, raw: Raw) -> Raw:
        """Only objects that came over HTTP carry their folder with them."""
        folder_id, own = raw.get("folderId"), raw.get("folder")
        known = self.folders[family].get(folder_id) if isinstance(folder_id, int) else None
        return known or (own if is_object(own) and own and own["id"] == folder_id else {})

    def displayed(self, family: Family, raw: Raw) -> bool:
        return not family.basic or False not in (
            raw.get("remoteDisplay"),
            self.folder_of(family, raw).get("remoteDisplay"),
        )

    def _announce(self, obj: IndigoObject) -> None:
        learn_secrets_of(obj.family, obj.raw)
        self._described.pop(obj, None)
        if self.published and obj.family is not PAGE:
            self._link.report(self._describe(obj))

    def _describe(self, obj: IndigoObject) -> Report:
        family, raw = obj.family, obj.raw
        try:
            profile = profile_of(family, raw, self.locale)
            state, available = read(family, profile, raw)
        except ODD_DATA as error:
            log.debug("Cannot read %s: %s", self._link.entity_id(obj.key), type(error).__name__)
            profile, state, available = _UNREADABLE, {"fault": "Indigo describes it in a form not known here"}, False
        profile, fields, actions = self._shared(profile)
        obj.profile = profile
        device = Device(
            key=obj.key,
            name=clean(str(raw.get("name") or "")),
            kind=profile.kind,
            area=self._area(obj),
            role=profile.role,
            fields=fields,
            actions=actions,
            model=scrub(str(raw.get("model") or "")),
            address=scrub(str(raw.get("address") or "")),
            notes=scrub(str(raw.get("description") or "").strip()),
            polled=not obj.live,
            hidden=not (self._show_undisplayed or self.displayed(family, raw)),
        )
        return Report(device, state, available)

    def _shared(self, profile: Profile) -> _Shape:
        """Return an equal profile with its fields and actions. A house has many devices, but few shapes of them."""
        plans = ((name, each.plan) for name, each in profile.actions.items())
        key = profile.kind, profile.role, profile.timeout, profile is _UNREADABLE, *profile.channels.items(), *plans
        if not (shape := self._shapes.get(key)):
            fields = {name: channel.field for name, channel in profile.channels.items() if channel.field}
            shape = profile, fields, {name: each.action for name, each in profile.actions.items()}
            if len(self._shapes) >= MAX_SHAPES:
                self._shapes.clear()
            self._shapes[key] = shape
        return shape

    def _area(self, obj: IndigoObject) -> str | None:
        """A folder of variables or action groups is mostly a topic, and counts only where it is named like a room."""
        name = clean(str(self.folder_of(obj.family, obj.raw).get("name", "")))
        return name if name and (obj.family is DEVICE or fold(name) in self._rooms) else None
