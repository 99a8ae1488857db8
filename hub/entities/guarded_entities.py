"""Whether an entity is guarded, and why: by the owner's mark, by what it is, or by its name."""

from collections.abc import Callable

from hub.model import Device, Kind, Protection, Role
from hub.settings import EntitySettings

NameGuard = Callable[[str, Device, tuple[str, ...]], tuple[str, bool] | None]

WAYS_IN = {Role.GATE: "a gate", Role.GARAGE: "a garage door", Role.DOOR: "a door"}
_DECLARED: dict[Kind | Role | None, str] = {
    Role.SMOKE_MACHINE: "a smoke machine",
    Role.LASER: "a laser",
    Role.SIREN: "a siren",
    Kind.LOCK: "a lock",
    Kind.ALARM: "an alarm panel",
}
_DECLARED.update(WAYS_IN.items())


def protection_of(entity_id: str, device: Device, own: EntitySettings, by_name: NameGuard | None) -> Protection | None:
    """Return the guard that applies unless the owner has lifted it with `guarded = false`."""
    said = [each for each in (own.role, own.kind, device.role, device.kind) if each in _DECLARED]
    named = None
    if by_name and own.kind is not Kind.LIGHT and (own.role in (None, Role.SOCKET)):
        named = by_name(entity_id, device, (device.name, own.name or "", *(own.aliases or device.aliases)))
    if own.guarded == "always":
        return Protection("the config guards it", always=True, by_name=bool(named))
    if not (said or named or own.guarded or device.guarded):
        return None
    if not (device.actions or any(field.writable for field in device.fields.values())):
        return None
    # Either edge of a bare relay may open a door.
    always = device.kind not in (Kind.LOCK, Kind.COVER) and any(each in WAYS_IN or each is Kind.LOCK for each in said)
    always = always or device.guarded == "always"
    if named:
        return Protection(named[0], always=always or named[1], by_name=True)
    if said:
        return Protection(f"it is {_DECLARED[said[0]]}", always=always)
    return Protection("the config guards it" if own.guarded else "its controller guards it", always=always)
