"""The built-in rules, for n means x_i of which f may be poisoned."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.rules.base import Groups, ServerRule
from secagg_bench.base.arrays import Floats, blocks


@dataclass(frozen=True)
class Mean(ServerRule):
    """Σ w_i·x_i / Σ w_i. It bears no poisoner."""

    averages: ClassVar[bool] = True

    def combine(self, groups: Groups) -> Floats:
        if len(groups.means) == 1:
            return np.asarray(np.require(groups.means[0], requirements="W"))
        shares = groups.weights / groups.weights.sum()
        return np.asarray(np.einsum("m,md->d", shares, groups.means))  # float64, without a copy

    def fewest(self, poisoners: int) -> int:
        return 1


@dataclass(frozen=True)
class Median(ServerRule):
    """Each entry's middle value, or the mean of the middle two; n > 2f.

    It ignores the weights, which a poisoner could choose.
    """

    def combine(self, groups: Groups) -> Floats:
        count, dimension = groups.means.shape
        median = np.empty(dimension)
        for part in blocks(dimension):
            ordered = np.sort(groups.means[:, part], axis=0)
            median[part] = ordered[(count - 1) // 2 : count // 2 + 1].mean(axis=0, dtype=float)
        return median


RULES: dict[str, type[ServerRule]] = {"mean": Mean, "median": Median}
