"""Secure aggregation with distributed discrete noise."""

import functools
import math
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq

from secagg_bench.aggregators.adaptive import AdaptiveClipping
from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.central_dp import CentralDP
from secagg_bench.aggregators.private import SharedNoise, clipped, require_equal_weights
from secagg_bench.aggregators.secagg import SecAgg, SecAggPlus
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Identity
from secagg_bench.protocol import FixedPoint, Parameters

# Rényi orders. The Skellam bound is proved for whole ones only.
ORDERS = np.unique(np.rint(np.geomspace(2, 4096, 160)))
# Room left for the noise, in standard deviations: it is exceeded once in about 1e32 entries.
HEADROOM = 12
# NumPy's Poisson sampler compares log-probabilities in float64, which blurs above this mean.
MAX_POISSON_MEAN = 1e13


@dataclass(frozen=True, kw_only=True)
class SecAggDP(SharedNoise, AdaptiveClipping, SecAggPlus):
    """Secure aggregation in which each client clips its update and adds a share of the noise.

    The noise is Skellam, and so are its sums, so the accounting holds for any honest clients.
    """

    sparse: bool = False

    sums_integers: ClassVar[bool] = False
    lean: ClassVar[bool] = False

    def __post_init__(self) -> None:
        SharedNoise.__post_init__(self)
        SecAggPlus.__post_init__(self)

    def trusts(self) -> str:
        return super().trusts() + ("" if self.active else ", and the server to tell no lies")

    def graph(self, clients: int) -> tuple[int | None, int]:
        return (SecAggPlus if self._is_sparse(clients) else SecAgg).graph(self, clients)

    def losses(self, clients: int) -> tuple[float, float]:
        """The masks must bear whatever the noise is sized for."""
        return (
            max(self.corrupt, self.tolerated_colluders / clients),
            max(self.dropout, self.tolerated_dropouts / clients),
        )

    @property
    def needs_extremes(self) -> bool:
        """No: `clip_norm` bounds every entry."""
        return False

    def check(self, clients: int, dimension: int) -> None:
        super().check(clients, dimension)
        self._share(clients, dimension)

    def cheap_twin(self, clients: int, dimension: int) -> CentralDP:
        """One Gaussian draw in place of every client's share."""
        variance = self.noise_variance(clients, dimension) * clients / self.honest(clients)
        shared = {one.name: getattr(self, one.name) for one in fields(AdaptiveClipping)}
        shared.update(epsilon=None, noise_multiplier=math.sqrt(variance) / self.clip_norm)
        return CentralDP(**shared)

    def run_clipped(self, round: Round) -> Outcome:
        require_equal_weights(round)
        clients, dimension = round.updates.shape
        sent = clipped(round.updates, self.clip_norm)
        encoding = self._grid(clients, dimension)
        share = self._share(clients, dimension)
        rng = round.rng("noise")
        steps = np.rint(sent / encoding.step)
        steps += rng.poisson(share / 2, sent.shape) - rng.poisson(share / 2, sent.shape)
        noisy, variance = steps * encoding.step, share * encoding.step**2
        return self.secure_mean(round, sent, noisy, encoding, Identity(dimension), variance)

    def epsilon_for(self, information: float, clients: int, dimension: int) -> float:
        if information in (0, math.inf):
            return information
        step = self._grid(clients, dimension).step
        variance = 1 / (information * step**2)
        norm, entries = self.clip_norm / step, self.entries(dimension)
        return skellam_epsilon(norm, entries, variance, 1, self.dp_delta)

    def noise_variance(self, clients: int, dimension: int) -> float:
        share = self._share(clients, self.entries(dimension))
        return share * self.honest(clients) * self._grid(clients, dimension).step ** 2

    def _is_sparse(self, clients: int) -> bool:
        return self.neighbours is not None or (self.sparse and clients > 2)

    def _parameters(self, encoding: FixedPoint) -> Parameters:
        sparse = self._is_sparse(encoding.clients)
        return (SecAggPlus if sparse else SecAgg)._parameters(self, encoding)

    def success_bound(
        self, chance: float, information: float, clients: int, dimension: int
    ) -> float:
        """(chance·e^ρ)^(1 − 1/α) at the best order α (Mironov, arXiv 1702.07476, Prop. 10)."""
        if information in (0, math.inf):
            return 1.0 if information else chance
        step = self._grid(clients, dimension).step
        variance = 1 / (information * step**2)
        renyi = _skellam_renyi(self.clip_norm / step, self.entries(dimension), variance)
        return math.exp(min(0, np.min((renyi + math.log(chance)) * (1 - 1 / ORDERS))))

    def _grid(self, clients: int, dimension: int) -> FixedPoint:
        """The encoding, widened beyond `clip` if the noise needs the room."""
        # Rényi accounting asks for somewhat more noise than the exact Gaussian analysis.
        deviation = 2 * math.sqrt(self.required_variance(clients, dimension) / self.honest(clients))
        clip = max(self.clip_or(0), self.clip_norm + HEADROOM * deviation)
        return FixedPoint(clients, dimension, clip, self.bits, saturate=self.saturate)

    def _share(self, clients: int, dimension: int) -> float:
        """One client's noise variance, in squared steps."""
        grid = self._grid(clients, dimension)
        norm = self.clip_norm / grid.step
        if self.noise_multiplier is None:
            total = skellam_variance(norm, dimension, self.epsilon, self.turns, self.dp_delta)
        else:
            total = (self.noise_multiplier * norm) ** 2
        share = total / self.honest(clients)
        if share / 2 > MAX_POISSON_MEAN:
            raise InputError(f"bits={self.bits} is too fine to sample the noise exactly. Lower it.")
        if self.clip_norm + HEADROOM * math.sqrt(share) * grid.step > grid.clip:
            raise InputError(f"With bits={self.bits} the noise overflows. Raise bits or clip.")
        return share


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

    def excess(log_variance: float) -> float:
        return skellam_epsilon(norm, dimension, math.exp(log_variance), rounds, delta) - epsilon

    if not excess(-50) > 0 > excess(150):
        raise InputError(
            f"Skellam noise cannot be accounted down to epsilon={epsilon:g} at dp_delta={delta:g}. "
            "Raise either."
        )
    return math.exp(brentq(excess, -50, 150, xtol=1e-9) + 2e-9)
