"""Clipping and privacy accounting, for the schemes that promise differential privacy.

The neighbouring relation is client-level zero-out: one client's updates are replaced by zeros in
every round, and it still takes part and adds its noise. The server sees who uploads, so sampling
clients earns no amplification.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from secagg_bench.aggregators.base import Aggregator, Disclosure, Round, TurnLimit
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.base.errors import InputError, NotApplicable

DEFAULT_EPSILON = 4.0


@dataclass(frozen=True, kw_only=True)
class Private(Aggregator):
    """Noise calibrated to (`epsilon`, `dp_delta`) over `rounds` turns of each client.

    A `noise_multiplier` replaces `epsilon`: it is a round's noise over the sensitivity. With
    `rounds` None, a client has as few turns as fill a training run, and one in any other.
    """

    epsilon: float | None = DEFAULT_EPSILON
    noise_multiplier: float | None = None
    dp_delta: float = 1e-5
    rounds: int | None = 1
    clip_norm: float = 1.0

    def __post_init__(self) -> None:
        if self.noise_multiplier is None:
            check_number("epsilon", self.epsilon, at_least=0.01, at_most=1e6)
        elif self.epsilon in (None, DEFAULT_EPSILON):
            check_number("noise_multiplier", self.noise_multiplier, at_least=1e-3, at_most=1e6)
        else:
            raise InputError("epsilon and noise_multiplier each fix the other. Give one of them.")
        check_number("dp_delta", self.dp_delta, above=0, below=1)
        # Within these, the noise's variance and its square stay far inside float64's range.
        check_count("rounds", self.turns, at_most=10**12)
        check_number("clip_norm", self.clip_norm, at_least=1e-20, at_most=1e20)

    @property
    def turns(self) -> int:
        return 1 if self.rounds is None else self.rounds

    def for_turns(self, needed: int) -> Self:
        return replace(self, rounds=needed) if self.rounds is None else self

    @property
    def disclosure(self) -> Disclosure:
        return replace(super().disclosure, clip_norm=self.clip_norm)

    def trusts(self) -> str:
        """Whom the guarantee relies on."""
        return "nobody"

    def turn_limit(self) -> TurnLimit:
        return TurnLimit(self.turns)

    def guarantee(self, clients: int, dimension: int) -> dict[str, Any]:
        variance = self.noise_variance(clients, dimension)
        epsilon = self.epsilon
        if self.noise_multiplier is not None:
            epsilon = self.epsilon_for(self.composition() / variance, clients, dimension)
        return {
            "epsilon_target": epsilon,
            "noise_multiplier": math.sqrt(variance) / self.sensitivity(clients, dimension),
            "dp_delta": self.dp_delta,
            "privacy_unit": f"a client, in up to {self.turns:,} of the rounds",
            "trusts": self.trusts(),
        }

    def composition(self) -> float:
        """The squared sensitivity of all of a client's turns, in units of one turn's."""
        return self.turns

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

    def success_bound(
        self, chance: float, information: float, clients: int, dimension: int
    ) -> float:
        """Φ(Φ⁻¹(chance) + μ), of Hayes, Mahloujifar and Balle (arXiv 2302.07225).

        Two candidates' updates can lie 2Δ apart, but the proof compares each with one common
        reference, the client that sends zeros, and so μ = Δ·√information.
        """
        shift = self.sensitivity(clients, dimension) * math.sqrt(information)
        return float(ndtr(ndtri(chance) + shift))

    def required_variance(self, clients: int, dimension: int) -> float:
        """The variance per entry and round that must cover a client to meet the target."""
        sensitivity = self.sensitivity(clients, dimension)
        if self.noise_multiplier is not None:
            return (self.noise_multiplier * sensitivity) ** 2
        multiplier = _noise_multiplier(self.epsilon, self.dp_delta)
        return self.composition() * (multiplier * sensitivity) ** 2

    def noise_variance(self, clients: int, dimension: int) -> float:
        """The same for the noise that the scheme really adds, if that is not Gaussian."""
        return self.required_variance(clients, dimension)


@dataclass(frozen=True, kw_only=True)
class SharedNoise(Private):
    """Each client adds a share of the noise, which only protects inside the sum."""

    tolerated_dropouts: int = 0
    tolerated_colluders: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("tolerated_dropouts", self.tolerated_dropouts, at_least=0)
        check_count("tolerated_colluders", self.tolerated_colluders, at_least=0)

    def trusts(self) -> str:
        spared = self.tolerated_dropouts + self.tolerated_colluders
        who = f"all but {spared:,} of a round's clients" if spared else "every client of a round"
        return f"{who} to add its secret share of the noise"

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
