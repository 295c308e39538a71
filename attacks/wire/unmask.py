"""The released path of `protocol.unmask`."""

from secagg_bench.protocol.unmask import PartialSum, unmask

__all__ = ["PartialSum", "unmask"]
