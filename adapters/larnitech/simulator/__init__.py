"""A controller that speaks API2 over a socket, quirks included, for tests, benchmarks and the demo."""

from adapters.larnitech.simulator.sample_homes import generate_home
from adapters.larnitech.simulator.server import LarnitechSimulator

__all__ = ["LarnitechSimulator", "generate_home"]
