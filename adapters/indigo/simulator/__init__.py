"""An Indigo server on loopback, for the demo, the tests and the benchmarks."""

from adapters.indigo.simulator.sample_homes import family_house, generate_home
from adapters.indigo.simulator.server import IndigoSimulator

__all__ = ["IndigoSimulator", "family_house", "generate_home"]
