"""The emergencies that still ring on someone's phone. Stored, so that they can be stopped after a restart too."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from hub.store import Store


class _Emergency(Struct, frozen=True):
    channel: str
    alerts: frozenset[str]
    until: float


class ActiveEmergencies:
    """The deliveries that still ring, each with the alerts that it rings for."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._by_delivery = store.documents("ringing", _Emergency)

    def start(self, delivery_id: str, channel: str, alerts: frozenset[str], seconds: float) -> None:
        self._forget_expired()
        self._by_delivery[delivery_id] = _Emergency(channel, alerts, self._clock() + seconds)

    def end(self, alert: str) -> dict[str, str]:
        """Return the channel of each delivery that has no other alert left to ring for."""
        self._forget_expired()
        ended = {}
        for delivery_id, ring in list(self._by_delivery.items()):
            if ring.alerts == {alert}:
                ended[delivery_id] = self._by_delivery.pop(delivery_id).channel
            elif alert in ring.alerts:
                self._by_delivery[delivery_id] = replace(ring, alerts=ring.alerts - {alert})
        return ended

    def _forget_expired(self) -> None:
        for delivery_id in [each for each, ring in self._by_delivery.items() if ring.until < self._clock()]:
            del self._by_delivery[delivery_id]
