"""What automations contain, as the companion reads it: for guards, for references, and for likely causes."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from adapters.indigo.companion_client import CompanionClient
from adapters.indigo.devices.catalogue import VIRTUAL_DEVICES
from adapters.indigo.devices.profile import number, owner_props
from adapters.indigo.mirror import IndigoObject, Mirror
from adapters.indigo.object_types import ACTION_GROUP, AUTOMATIONS, FAMILIES, SCHEDULE, TRIGGER, Raw
from hub.adapter import Link
from hub.controller_log import Line
from hub.errors import ControllerError
from hub.model import Intent, Move, State
from hub.writes import Reach

CAUSE_BEFORE, CAUSE_AFTER = 5.0, 1.0
"""How long before a change its cause is sought in the log, and after it, as two clocks are involved."""
RELOAD_TIMEOUT = 2.0
LOG_SOURCES = {"Action Group": ACTION_GROUP, "Trigger": TRIGGER, "Schedule": SCHEDULE}
_MEANS: dict[str, tuple[State, ...]] = {
    "turn_on": ({"on": True},),
    "turn_off": ({"on": False},),
    "lock": ({"locked": True}, {"open": False}),
    "close": ({"open": False},),
}
"""Any other step, or one that does not fit its device, is judged as the worst."""
_LEVELS = ("brightness", "position", "speed")
_UNSEEN = ("script", "plugin", "unknown")


def key_of(part: Raw) -> str | None:
    return FAMILIES[part["kind"]].key(part["id"]) if "kind" in part else None


def _tests(conditions: Iterable[Raw]) -> Iterator[Raw]:
    for condition in conditions:
        yield condition
        yield from _tests(condition.get("of", ()))


def parts_of(automation: Raw) -> Iterator[tuple[str, Raw]]:
    yield from (("watches", part) for part in automation["when"])
    yield from (("tests", part) for part in _tests(automation["conditions"]))
    yield from (("acts_on", part) for part in automation["steps"])


class Automations:
    """The steps and conditions of automations. Whatever is unknown or may be out of date counts as opaque."""

    def __init__(self, link: Link, mirror: Mirror, companion: CompanionClient) -> None:
        self._link = link
        self._mirror = mirror
        self._companion = companion
        self._version: str | None = None
        """None while the contents may be out of date. They are kept even then, so that no guard is lost."""
        self.contents: dict[str, Raw] = {}
        self.outdated: set[str] = set()
        """The keys of those whose contents the server did not give."""
        self._last_given: dict[str, Raw] = {}
        """What the server last gave for those. Its guards still hold, since the file may be older."""
        self._users: dict[str, list[tuple[str, str]]] = {}
        self._asked_at = -math.inf
        self._loading = asyncio.Lock()

    async def load(self, max_age: float = 0) -> None:
        async with self._loading:
            if time.monotonic() - self._asked_at < max_age:
                return
            self._asked_at = time.monotonic()
            try:
                found = await self._companion.call("read_automations", {"known": self._version})
            except ControllerError:
                self._version = None
                raise
            if "automations" in found:
                self._take(found["version"], found["automations"])

    def _take(self, version: str, automations: list[Raw]) -> None:
        given = {key: each for key, each in self.contents.items() if key not in self.outdated} | self._last_given
        self._version, self.contents = version, {str(key_of(each)): each for each in automations}
        self.outdated = {key for key, each in self.contents.items() if "may_be_outdated" in each}
        self._last_given = {key: each for key, each in given.items() if key in self.outdated}
        users = self._users = defaultdict[str, list[tuple[str, str]]](list)
        for key, automation in (*self.contents.items(), *self._last_given.items()):
            for role, part in parts_of(automation):
                users[key_of(part) or ""].append((role, key))
                for object_id in part.get("mentions", ()):
                    for family in FAMILIES.values():
                        # A plugin's trigger names what it watches only in its props.
                        users[family.key(object_id)].append((role if role == "watches" else "mentions", key))

    def users_of(self, key: str) -> list[tuple[str, str]]:
        """Return the role and key of each automation that refers to an object, also through action groups."""
        found = dict.fromkeys(self._users.get(key, ()))
        acting = [user for role, user in found if role == "acts_on"]
        for group in acting:
            runners = [user for role, user in self._users.get(group, ()) if role == "acts_on" and user not in acting]
            found |= dict.fromkeys(("acts_through_a_group", user) for user in runners)
            acting += runners
        return list(found)

    def reach(self, obj: IndigoObject) -> Reach:
        """Return all that using an object can move: through groups, virtual devices and the triggers set off."""
        return self._follow(run_by(obj), certain=obj.family is ACTION_GROUP and self._version is not None)

    def guarded_by_triggers(self, obj: IndigoObject, intent: Intent) -> tuple[Move, ...]:
        """Return the guarded moves that known triggers may make when an object is written to."""
        if self._link.is_vouched_for(obj.key):
            return ()
        on = intent.state.get("on", intent.state.get("locked"))
        ruled_out = {"state": "onOffState", "change": "becomes_false" if on else "becomes_true"}.items()
        triggers = [
            key
            for key in dict.fromkeys(self._watchers(obj))
            if on is None or key in self.outdated or not ruled_out <= self.contents[key]["when"][0].items()
        ]
        # Only these, or a token for one room could not switch a lamp whose trigger sets a variable.
        return tuple(filter(self._link.is_guarded, self._follow(triggers, certain=False).moves))

    async def reload_if_old(self, max_age: float) -> None:
        """Read the contents before a write, if they are too old and anything is guarded."""
        if time.monotonic() - self._asked_at < max_age and not self._loading.locked():
            return
        if any(each.protection for each in self._link.entities()):
            with suppress(ControllerError, TimeoutError):
                await asyncio.wait_for(self.load(max_age), RELOAD_TIMEOUT)

    def _follow(self, keys: list[str], certain: bool) -> Reach:
        moves, opaque, queue = [], bool(keys) and not (self._version and self._triggers_known()), list(keys)
        for each in queue:
            automation = self.contents.get(each)
            if automation is None:
                opaque = True
                continue
            certain &= each not in self.outdated
            opaque |= each in self.outdated or any(
                test["test"] == "unknown" for test in _tests(automation["conditions"])
            )
            steps, given = automation["steps"], self._last_given.get(each, {}).get("steps", ())
            for step in (*steps, *(step for step in given if step not in steps)):
                moved = self._mirror.objects.get(key_of(step) or "")
                opaque |= moved is None or moved.unreadable or step["does"] in _UNSEEN
                if moved and step["does"] != "status_request":
                    moves.append(Move(self._link.entity_id(moved.key), _intent(moved, step)))
                    set_off = [*run_by(moved), *self._watchers(moved)]
                    queue += [further for further in set_off if further not in queue]
                    # Triggers have conditions, and a virtual device runs only one of its groups.
                    certain &= "delay" not in step and (moved.family is ACTION_GROUP or not set_off)
        return Reach(tuple(moves), opaque, certain)

    def _triggers_known(self) -> bool:
        """A trigger whose contents are not known could be watching anything."""
        unread = [each.key for each in self._mirror.of(TRIGGER) if each.key not in self.contents]
        outdated = [key for key in self.outdated if self.contents[key]["kind"] == TRIGGER.name]
        return not any(map(self._enabled, unread + outdated))

    def _enabled(self, key: str) -> bool:
        return key not in self._mirror.objects or bool(self._mirror.objects[key].raw.get("enabled"))

    def _watchers(self, obj: IndigoObject) -> list[str]:
        return [user for role, user in self._users.get(obj.key, ()) if role == "watches" and self._enabled(user)]

    def likely_causes(self, key: str, moments: Sequence[float], lines: Sequence[Line]) -> Mapping[float, str]:
        """Match changes with the automations that the log shows running just before. `lines` are newest first."""
        named = {(obj.family, obj.raw.get("name")): obj.key for obj in self._mirror.of(*AUTOMATIONS)}
        users = {user for role, user in self.users_of(key) if role not in ("watches", "tests")}
        suspects = []
        for line in lines:
            ran = self._link.entity(named.get((LOG_SOURCES[line.source], line.text), ""))
            if ran and not ran.hidden and (ran.device.key in users or self._unseen(ran.device.key)):
                why = "which acts on it" if ran.device.key in users else "which ran just then"
                suspects.append((ran.device.key not in users, line.at, f"{line.source.lower()} '{ran.name}', {why}"))
        suspects.sort(key=lambda suspect: suspect[0])
        causes = {
            moment: next((words for _, at, words in suspects if -CAUSE_AFTER <= moment - at <= CAUSE_BEFORE), "")
            for moment in moments
        }
        return {moment: words for moment, words in causes.items() if words}

    def _unseen(self, key: str) -> bool:
        return key not in self.contents or any(step["does"] in _UNSEEN for step in self.contents[key]["steps"])


def _intent(obj: IndigoObject, step: Raw) -> Intent | None:
    levels = [{name: step.get("value")} for name in _LEVELS if step["does"] == "set_brightness"]
    fitting = (state for state in _MEANS.get(step["does"], levels) if state.keys() <= obj.profile.channels.keys())
    return None if "reversed_after" in step else next(map(Intent, fitting), None)


def run_by(obj: IndigoObject) -> list[str]:
    """Return the keys of the automations that using an object runs. An empty key stands for what cannot be seen."""
    if obj.family in AUTOMATIONS:
        return [obj.key]
    if obj.raw.get("pluginId") != VIRTUAL_DEVICES:
        return []
    props = owner_props(obj.raw)
    groups = [number(value) for name, value in props.items() if name.endswith("ActionGroup") and value]
    if props.get("executionType") != "actionGroup" or not groups:
        return [""]
    return [ACTION_GROUP.key(int(group)) if group else "" for group in groups]
