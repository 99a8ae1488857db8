"""What the manual promises for one device with one value, in the plainest terms. It shares no code with the hub."""

from dataclasses import dataclass, field
from math import inf


@dataclass
class Lease:
    owner: str
    value: object
    end: float
    confirmed: bool


@dataclass
class Delay:
    owner: str
    value: object
    end: float
    duration: float | None
    confirmed: bool


@dataclass
class Promise:
    key: str
    base: object
    """What it returns to when every lease has ended."""
    leases: list[Lease] = field(default_factory=list)
    delays: list[Delay] = field(default_factory=list)
    known: bool = True
    """False once a reply or a fault has left more than one outcome open."""
    left_to_person: bool = False
    may_be_problem: bool = False
    must_be_problem: bool = False

    @property
    def value(self):
        return self.leases[-1].value if self.leases else self.base

    @property
    def next_end(self):
        return min((each.end for each in (*self.leases, *self.delays)), default=inf)

    @property
    def relocks(self):
        return [lease for lease in self.leases if self.key == "lock" and lease.value is False]

    def is_guarded(self, value):
        return self.key == "relay" or (self.key, value) == ("lock", False)

    def is_safe(self, value):
        return value is True if self.key == "lock" else self.key != "relay" and not value

    def set(self, value):
        self.base, self.leases, self.left_to_person = value, [], False

    def lease(self, owner, value, end, by_rule=False, confirmed=False):
        self.left_to_person = False
        others = [lease for lease in self.leases if lease.owner != owner]
        if not others and value == self.base:
            begins = value is (self.key != "lock")
            if by_rule or not begins:
                self.leases = []
                return
            self.base = not value  # "On for ten minutes" ends in off.
        self.leases = [*others, Lease(owner, value, end, confirmed)]

    def change_by_hand(self, value):
        if self.relocks and value is False:
            self.known = False
        self.set(value)
        self.left_to_person = self.known and not self.delays

    def pass_time(self, until, away_until=-inf, restarted=False):
        """End what is due. Before `away_until`, the hub could not reach the device."""
        while (due := self.next_end) <= until:
            late, before = away_until - due, self.value
            if delay := next((each for each in self.delays if each.end == due), None):
                self.delays.remove(delay)
                self._run(delay, late, restarted)
                continue
            first, last = self.leases[0], self.leases[-1]
            self.leases = [lease for lease in self.leases if lease.end != due]
            if first.end == due and self.relocks:
                self.base = True
            if (late > 0 or not last.confirmed) and self.is_guarded(self.value):
                self.may_be_problem = True
            if late > 3600 and self.key != "lock" and self.value and not before:
                self.may_be_problem = self.must_be_problem = True

    def _run(self, delay, late, restarted):
        self.may_be_problem |= late > 0 and bool(delay.duration or not self.is_safe(delay.value))
        if late > 0 and not self.is_safe(delay.value) and (restarted or late > 70):
            self.must_be_problem = True
        elif delay.duration:
            self.lease(delay.owner, delay.value, delay.end + delay.duration, confirmed=delay.confirmed)
        else:
            self.set(delay.value)
