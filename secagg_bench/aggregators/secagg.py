"""Pairwise-masked secure aggregation, and its variants."""

from dataclasses import dataclass, replace

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.carriers.masked import MaskedSum, Masking, SparseMasking
from secagg_bench.aggregators.composed import Composed, Parts
from secagg_bench.aggregators.privacy.guarantee import ADVERSARIES, Guarantee
from secagg_bench.aggregators.steps.compress import Compressing


@dataclass(frozen=True, kw_only=True)
class Masked(Masking, Composed):
    """What the schemes on a masked sum have in common."""

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        return Guarantee(hides_from=ADVERSARIES)

    def for_tuning(self, clients: int, dimension: int) -> Aggregator:
        return replace(self, shortcut=True)


@dataclass(frozen=True, kw_only=True)
class SecAgg(Masked):
    """Secure aggregation: clients hide their updates under masks that come off only in the sum.

    It is the double masking of Bonawitz et al. (CCS 2017), on the complete graph.
    """

    def compose(self) -> Parts:
        return Parts((), MaskedSum(self))


@dataclass(frozen=True, kw_only=True)
class SecAggSingleMask(Masked):
    """Secure aggregation with masks between pairs only, which fails a client that answers late."""

    def compose(self) -> Parts:
        return Parts((), MaskedSum(self, self_mask=False))


@dataclass(frozen=True, kw_only=True)
class SecAggPlus(SparseMasking, Masked):
    """Secure aggregation in which a client masks with a few neighbours (Bell et al., CCS 2020)."""

    def compose(self) -> Parts:
        return Parts((), MaskedSum(self, self.thin))


@dataclass(frozen=True, kw_only=True)
class SecAggCompressed(Compressing, Masked):
    """Secure aggregation of updates that are compressed as `ota_optimized` compresses them."""

    def compose(self) -> Parts:
        return Parts(self.compressing(), MaskedSum(self))
