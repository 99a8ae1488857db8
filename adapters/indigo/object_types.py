"""Indigo's six families of objects, and what each of its interfaces calls them."""

from typing import Any, NamedTuple

Raw = dict[str, Any]
"""An object as Indigo sends it, secrets and all."""


class Family(NamedTuple):
    """One kind of object, such as devices or variables."""

    name: str
    """As in command names and Indigo's Python API."""
    prefix: str
    """Of entity keys."""
    feed: str
    basic: bool
    """Every version since 2022.2 has its feed, its folders and a list over HTTP."""

    @property
    def object_type(self) -> str:
        return f"indigo.{self.name[0].upper()}{self.name[1:]}"

    @property
    def path(self) -> str:
        return f"/v2/api/indigo.{self.name}s"

    def key(self, object_id: int) -> str:
        return f"{self.prefix}{object_id}"


DEVICE = Family("device", "", "device-feed", True)
VARIABLE = Family("variable", "variable-", "variable-feed", True)
ACTION_GROUP = Family("actionGroup", "action-", "action-feed", True)
TRIGGER = Family("trigger", "trigger-", "trigger-feed", False)
SCHEDULE = Family("schedule", "schedule-", "schedule-feed", False)
PAGE = Family("controlPage", "page-", "page-feed", False)

FAMILIES = {family.name: family for family in (DEVICE, VARIABLE, ACTION_GROUP, TRIGGER, SCHEDULE, PAGE)}
AUTOMATIONS = (ACTION_GROUP, TRIGGER, SCHEDULE)
LOG_FEED = "log-feed"
