"""Clipping and privacy accounting, for the schemes that promise differential privacy.

The neighbouring relation is client-level zero-out: one client's updates are replaced by zeros in
every round, and it still takes part and adds its noise. The server sees who uploads, so sampling
clients earns no amplification.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Disclosure, Round
from secagg_bench.arrays import Floats
from secagg_bench.checks import check_count, check_number
from secagg_bench.errors import InputError, NotApplicable


@dataclass(frozen=True, kw_only=True)
class Private(Aggregator):
    """Noise calibrated to (`epsilon`, `dp_delta`) over `rounds` rounds."""

    epsilon: float = 4.0
    dp_delta: float = 1e-5
    rounds: int = 1
    clip_norm: float = 1.0

    def __post_init__(self) -> None:
        check_number("epsilon", self.epsilon, at_least=0.01, at_most=1e6)
        check_number("dp_delta", self.dp_delta, above=0, below=1)
        # Within these, the noise's variance and its square stay far inside float64's range.
        check_count("rounds", self.rounds, at_most=10**12)
        check_number("clip_norm", self.clip_norm, at_least=1e-20, at_most=1e20)

    @property
    def disclosure(self) -> Disclosure:
        return replace(super().disclosure, clip_norm=self.clip_norm)

    def sensitivity(self, clients: int, dimension: int) -> float:
        """Δ: the largest Euclidean norm of what one client puts under the noise."""
        return self.clip_norm

    def epsilon_for(self, information: float, clients: int, dimension: int) -> float:
        """Gaussian mechanisms compose into one, whose noise is 1/√information."""
        import dp_accounting

        if information in (0, math.inf):
            return information
        multiplier = 1 / (self.sensitivity(clients, dimension) * math.sqrt(information))
        return float(dp_accounting.get_epsilon_gaussian(multiplier, self.dp_delta))

    def required_variance(self, clients: int, dimension: int) -> float:
        """The variance per entry and round that must cover a client to meet the target."""
        multiplier = _noise_multiplier(self.epsilon, self.dp_delta)
        return self.rounds * (multiplier * self.sensitivity(clients, dimension)) ** 2


@dataclass(frozen=True, kw_only=True)
class SharedNoise(Private):
    """Each client adds a share of the noise, which only protects inside the sum."""

    tolerated_dropouts: int = 0
    tolerated_colluders: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("tolerated_dropouts", self.tolerated_dropouts, at_least=0)
        check_count("tolerated_colluders", self.tolerated_colluders, at_least=0)

    def honest(self, clients: int) -> int:
        """How many shares of the noise can be counted on."""
        left = clients - self.tolerated_dropouts - self.tolerated_colluders
        if left < 1:
            raise InputError(
                f"tolerated_dropouts and tolerated_colluders leave none of the {clients} clients "
                "to add noise. Lower them."
            )
        return left


@functools.cache
def _noise_multiplier(epsilon: float, delta: float) -> float:
    import dp_accounting

    return float(dp_accounting.get_sigma_gaussian(epsilon, delta))


def require_equal_weights(round: Round) -> None:
    if np.ptp(round.weights):
        raise NotApplicable(
            "Shared noise protects clients of equal weight only. Leave the sample counts out."
        )


def clipped(updates: Floats, limit: float, measured: Floats | None = None) -> Floats:
    """Shrink each row until the same row of `measured` (by default itself) has norm ≤ `limit`."""
    norms = np.linalg.norm((updates if measured is None else measured).astype(np.float64), axis=1)
    shrunk: Floats = updates * (limit / np.maximum(norms, limit))[:, None]
    return shrunk
