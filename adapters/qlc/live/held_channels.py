"""What must outlast a restart: the channels that the hub holds in QLC+, and each light's last look."""

from msgspec import Struct

from adapters.qlc.files.workspace import UNIVERSE
from adapters.qlc.fixtures.channel_levels import Values
from adapters.qlc.fixtures.lights import Look
from adapters.qlc.protocol.simple_desk import Changes
from hub.adapter import Link
from hub.scheduler import Scheduler

_SAVE_INTERVAL = 1.0


class _Saved(Struct):
    held: dict[int, int] = {}
    looks: dict[str, Look] = {}
    settled: bool = True
    """False if it was saved amid writes, so that the held values may have moved on."""


class HeldChannels:
    """The overrides that are the hub's own, so that it never releases an operator's."""

    def __init__(self, link: Link) -> None:
        self._documents = link.documents("qlc", _Saved)
        self._controller = link.name
        saved = self._documents.get(link.name, _Saved())
        self.held, self.looks, self._settled = saved.held, saved.looks, saved.settled
        self._scheduler = Scheduler()
        self._changing = False
        self.verified: set[int] = set()
        """Universes whose held values were seen in the output. A reload would show, by making those values vanish."""

    def hold(self, changes: Changes) -> None:
        for address, value in changes.items():
            if value is None:
                self.held.pop(address, None)
            else:
                self.held[address] = value
        self._changed()

    def verify(self, universe: int) -> None:
        if any(value and address // UNIVERSE == universe for address, value in self.held.items()):
            self.verified.add(universe)

    def reconcile(self, values: Values, free: set[int]) -> None:
        """Let go of channels that read otherwise now: QLC+ dropped its overrides, or its operator took them."""
        if not self._settled:
            self.held |= {address: values[address] for address in self.held if address in values}
            self._settled = True
        for address in [at for at, value in self.held.items() if values.get(at) != value or at in free]:
            del self.held[address]
            self.verified.clear()
            self._changed()
        self.verified &= {address // UNIVERSE for address, value in self.held.items() if value}

    def save_now(self) -> None:
        if self in self._scheduler:
            self._scheduler.cancel(self)
            self._changing = False
            self._save()

    def _changed(self) -> None:
        """Save at once, then no more than once a second, so that a fade costs the disk little."""
        self._changing = True
        if self not in self._scheduler:
            self._save()

    def _save(self) -> None:
        self._documents[self._controller] = _Saved(self.held, self.looks, settled=not self._changing)
        if self._changing:
            self._changing = False
            self._scheduler.after(self, _SAVE_INTERVAL, self._save)
