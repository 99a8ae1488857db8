"""The hub's counters in Prometheus's format, behind a token."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bridge.config.loading import Config
from bridge.http.api import unauthorised
from bridge.interface_base import Interface, Wiring
from hub.access import Source
from hub.metrics import BUCKETS


class Prometheus(Interface):
    """The route `/metrics`."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        self.routes = [Route("/metrics", self._scrape)]

    async def _scrape(self, request: Request) -> Response:
        from prometheus_client import CONTENT_TYPE_LATEST, generate_latest  # Most hubs are never scraped.

        caller = self.wiring.authenticator.bearer(request, Source.CLI)
        if not caller or caller.limited:
            return unauthorised()
        return Response(generate_latest(self), media_type=CONTENT_TYPE_LATEST)

    def collect(self) -> Iterator[Any]:
        from prometheus_client import PROCESS_COLLECTOR
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
        from prometheus_client.utils import floatToGoString

        metrics, registry = self.wiring.hub.metrics, self.wiring.hub.registry
        yield from PROCESS_COLLECTOR.collect()
        for name, count in metrics.counters.items():
            yield CounterMetricFamily(f"lintel_{name}", name.replace("_", " "), count)
        for name, read in metrics.gauges.items():
            yield GaugeMetricFamily(f"lintel_{name}", name.replace("_", " "), read())
        for name, timing in metrics.timings.items():
            buckets = list(zip(map(floatToGoString, BUCKETS), accumulate(timing.counts), strict=True))
            yield HistogramMetricFamily(f"lintel_{name}", name.replace("_", " "), buckets, timing.total)
        online = GaugeMetricFamily("lintel_controller_online", "1 if connected", labels=["controller"])
        for name, status in registry.controllers.items():
            online.add_metric([name], status.online)
        yield online
