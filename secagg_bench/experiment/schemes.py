"""The schemes, under the names that the command line uses."""

from secagg_bench.aggregators import SCHEMES, load_scheme

__all__ = ["SCHEMES", "load_scheme"]
