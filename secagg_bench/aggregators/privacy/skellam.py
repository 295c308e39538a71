"""Discrete noise for sums of whole numbers. It is Skellam, and so is any sum of its shares."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.privacy.budget import SharedBudget
from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.protocol import FixedPoint

# Rényi orders. The Skellam bound is proved for whole ones only.
ORDERS = np.unique(np.rint(np.geomspace(2, 4096, 160)))
# Room left for the noise, in standard deviations: it is exceeded once in about 1e32 entries.
HEADROOM = 12
# NumPy's Poisson sampler compares log-probabilities in float64, which blurs above this mean.
MAX_POISSON_MEAN = 1e13


@dataclass(frozen=True, kw_only=True)
class SkellamGuarantee(Guarantee):
    levels: float  # the sensitivity, in steps of the grid
    entries: int  # that go under the noise

    def _epsilon(self, shift: float) -> float:
        return skellam_epsilon(self.levels, self.entries, (self.levels / shift) ** 2, 1, self.delta)

    def _success(self, chance: float, shift: float) -> float:
        """(chance·e^ρ)^(1 − 1/α) at the best order α (Mironov, arXiv 1702.07476, Prop. 10)."""
        renyi = _skellam_renyi(self.levels, self.entries, (self.levels / shift) ** 2)
        return math.exp(min(0, np.min((renyi + math.log(chance)) * (1 - 1 / ORDERS))))


def skellam_share(
    budget: SharedBudget, clients: int, entries: int, least_range: float, bits: int
) -> tuple[FixedPoint, float]:
    """A grid with room for the noise, and one of `clients`' variance on it, in squared steps."""
    shares = budget.shares(clients)
    # Rényi accounting asks for somewhat more noise than the exact Gaussian analysis.
    deviation = 2 * budget.multiplier() * budget.clip_norm / math.sqrt(shares)
    grid = FixedPoint(clients, 1, max(least_range, budget.clip_norm + HEADROOM * deviation), bits)
    norm = budget.clip_norm / grid.step
    if budget.noise_multiplier is None:
        total = skellam_variance(norm, entries, budget.epsilon, budget.turns, budget.dp_delta)
    else:
        total = (budget.noise_multiplier * norm) ** 2
    share = total / shares
    if share / 2 > MAX_POISSON_MEAN:
        raise InputError(f"bits={bits} is too fine to sample the noise exactly. Lower it.")
    if budget.clip_norm + HEADROOM * math.sqrt(share) * grid.step > grid.clip:
        raise InputError(f"With bits={bits} the noise overflows. Raise bits or clip.")
    return grid, share


def skellam_epsilon(
    norm: float, dimension: int, variance: float, rounds: int, delta: float
) -> float:
    """ε of the Skellam mechanism on rounded vectors of at most this norm, all in grid steps."""
    from dp_accounting.rdp import compute_epsilon

    renyi = _skellam_renyi(norm, dimension, variance)
    return float(compute_epsilon(ORDERS, rounds * renyi, delta)[0])


def _skellam_renyi(norm: float, dimension: int, variance: float) -> Floats:
    """One round's divergence at each of `ORDERS`.

    The bound is that of Agarwal, Kairouz and Liu, "The Skellam Mechanism for Differentially
    Private Federated Learning" (arXiv 2110.04995). Rounding adds at most √d/2 to the norm.
    """
    l2 = norm + math.sqrt(dimension) / 2
    l1 = l2 * min(math.sqrt(dimension), l2)
    discreteness = np.minimum(
        ((2 * ORDERS - 1) * l2**2 + 6 * l1) / (4 * variance**2), 3 * l1 / (2 * variance)
    )
    return np.asarray(ORDERS * l2**2 / (2 * variance) + discreteness)


@functools.cache
def skellam_variance(
    norm: float, dimension: int, epsilon: float, rounds: int, delta: float
) -> float:
    """The least variance at which `skellam_epsilon` meets `epsilon`."""
    from scipy.optimize import brentq

    def excess(log_variance: float) -> float:
        return skellam_epsilon(norm, dimension, math.exp(log_variance), rounds, delta) - epsilon

    if not excess(-50) > 0 > excess(150):
        raise InputError(
            f"Skellam noise cannot be accounted down to epsilon={epsilon:g} at dp_delta={delta:g}. "
            "Raise either."
        )
    return math.exp(brentq(excess, -50, 150, xtol=1e-9) + 2e-9)
