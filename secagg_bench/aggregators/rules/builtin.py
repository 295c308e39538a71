"""The built-in rules, for n means x_i of which f may be poisoned.

All but the mean ignore the weights, which a poisoner could choose.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.rules.base import Groups, ServerRule
from secagg_bench.base.arrays import Floats, mean_of_rows
from secagg_bench.base.options import Options, option

CACHED = 2**16  # entries of all the means that are worked on at once
SMOOTHING = 1e-6  # Weiszfeld's ν, over the median distance between means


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
    """Each entry's middle value, or the mean of the middle two."""

    def combine(self, groups: Groups) -> Floats:
        return _trimmed(groups.means, (len(groups.means) - 1) // 2)


@dataclass(frozen=True)
class TrimmedMean(ServerRule):
    """Each entry's mean without its f lowest and f highest values (arXiv 1803.01498)."""

    def combine(self, groups: Groups) -> Floats:
        return _trimmed(groups.means, groups.poisoners)


@dataclass(frozen=True)
class Krum(Options, ServerRule):
    """The x_i with the least sum of squared distances to its n − f − 2 nearest others."""

    selected: int = option(1, "Multi-Krum averages this many, and at most n − f.", at_least=1)

    def combine(self, groups: Groups) -> Floats:
        honest = len(groups.means) - groups.poisoners
        # The nearest to each is itself.
        scores = np.sort(_squared_distances(groups.means))[:, : honest - 1].sum(axis=1)
        ranks = scores.argsort(kind="stable").argsort()
        return mean_of_rows(groups.means, 1.0 * (ranks < min(self.selected, honest)))

    def fewest(self, poisoners: int) -> int:
        return 2 * poisoners + 3


@dataclass(frozen=True)
class GeometricMedian(Options, ServerRule):
    """argmin Σ‖z − x_i‖, by the smoothed Weiszfeld steps of arXiv 1912.13445.

    With z = Σ a_i·x_i and squared distances D, ‖z − x_i‖² = (Da)_i − aᵀDa/2.
    """

    steps: int = option(100, "Of Weiszfeld's method, from the mean.", at_least=1)

    def combine(self, groups: Groups) -> Floats:
        squares, shares = _squared_distances(groups.means), np.ones(len(groups.means))
        floor = SMOOTHING**2 * np.median(squares) or 1e-60
        for _ in range(self.steps):
            shares /= shares.sum()
            spread = squares @ shares
            shares = np.maximum(spread - shares @ spread / 2, floor) ** -0.5
        return mean_of_rows(groups.means, shares)


@dataclass(frozen=True)
class NormBound(Options, ServerRule):
    """The mean of x_i·min(1, M/‖x_i‖) (arXiv 1911.07963)."""

    bound: float | None = option(None, "M; null is the round's median norm.", above=0)

    def combine(self, groups: Groups) -> Floats:
        return _pulled(np.zeros(groups.means.shape[1]), groups.means, self.bound)


@dataclass(frozen=True)
class CentredClipping(Options, ServerRule):
    """v ← v + mean of (x_i − v)·min(1, τ/‖x_i − v‖), from the last round's v (arXiv 2012.10333)."""

    radius: float | None = option(None, "τ; null is the median distance from v.", above=0)
    steps: int = option(3, "In each round.", at_least=1)

    def combine(self, groups: Groups) -> Floats:
        dimension = groups.means.shape[1]
        centre: Floats = groups.state.get(dimension, np.zeros(dimension))
        for _ in range(self.steps):
            centre = _pulled(centre, groups.means, self.radius)
        groups.state[dimension] = centre.copy()
        return centre


@dataclass(frozen=True)
class NearestMixing(ServerRule):
    """Replace each x_i by the mean of its n − f nearest, before the `rule` (arXiv 2302.01772)."""

    rule: ServerRule

    def combine(self, groups: Groups) -> Floats:
        means, honest = groups.means, len(groups.means) - groups.poisoners
        nearest = _squared_distances(means).argsort(kind="stable").argsort() < honest
        mixed = (nearest / honest).astype(means.dtype) @ means
        return self.rule.combine(replace(groups, means=mixed, weights=np.ones(len(means))))

    def fewest(self, poisoners: int) -> int:
        return max(self.rule.fewest(poisoners), super().fewest(poisoners))


def _columns(means: Floats) -> Iterator[slice]:
    width = max(CACHED // len(means), 256)
    return (slice(start, start + width) for start in range(0, means.shape[1], width))


def _trimmed(means: Floats, cut: int) -> Floats:
    middle = np.empty(means.shape[1])
    for part in _columns(means):
        middle[part] = np.sort(means[:, part], axis=0)[cut : len(means) - cut].mean(0, float)
    return middle


def _squared_distances(means: Floats) -> Floats:
    """(n, n), from inner products in float64."""
    products = np.zeros((len(means), len(means)))
    for part in _columns(means):
        block = means[:, part].astype(float)
        products += block @ block.T
    squares = products.diagonal()
    return np.asarray(np.maximum(squares + squares[:, None] - 2 * products, 0))


def _pulled(centre: Floats, means: Floats, radius: float | None) -> Floats:
    """The mean of the means, each first brought within `radius` of the `centre`."""
    distances = np.array([np.linalg.norm(row - centre) for row in means])
    radius = radius or float(np.median(distances))
    kept = np.divide(radius, distances, out=np.ones(len(means)), where=distances > radius)
    return np.asarray(centre + kept.mean() * (mean_of_rows(means, kept) - centre))


RULES: dict[str, type[ServerRule]] = {
    "mean": Mean,
    "norm_bound": NormBound,
    "median": Median,
    "trimmed_mean": TrimmedMean,
    "krum": Krum,
    "geometric_median": GeometricMedian,
    "centred_clipping": CentredClipping,
}
