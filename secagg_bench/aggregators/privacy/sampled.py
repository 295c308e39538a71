"""The accounting of DP-SGD: Gaussian noise on Poisson samples, for one record added or removed."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from secagg_bench.aggregators.privacy.guarantee import Guarantee

if TYPE_CHECKING:
    from dp_accounting.pld.privacy_loss_distribution import PrivacyLossDistribution

EPSILONS = np.linspace(0, 12, 601)  # at which the proven limit is sought


@dataclass(frozen=True, kw_only=True)
class RecordGuarantee(Guarantee):
    """It covers all `turns`, for anyone who heard anything: no noise but the client's counts."""

    per_record: ClassVar[bool] = True

    sampling_rate: float
    steps: int  # in one turn

    def epsilon_for(self, information: float) -> float:
        return float(self._losses().get_epsilon_for_delta(self.delta)) if information else 0.0

    def success_bound(self, chance: float, information: float) -> float:
        """Without the record a guess has `chance`, so with it at most e^ε·chance + δ(ε)."""
        if not information:
            return chance
        return min(1.0, float(np.min(np.exp(EPSILONS) * chance + _deltas(self._losses()))))

    def columns(self) -> dict[str, Any]:
        unit = f"a record, in up to {self.turns:,} of the rounds"
        unit += f", with {self.steps:,} local steps in each" * (self.steps > 1)
        return super().columns() | {"privacy_unit": unit}

    def _losses(self) -> PrivacyLossDistribution:
        return _losses(self.noise_multiplier, self.sampling_rate, self.steps * (self.turns or 1))


@functools.lru_cache(maxsize=16)
def _losses(multiplier: float, rate: float, steps: int) -> PrivacyLossDistribution:
    """Pessimistic, on a grid of a twentieth of the spread of one step's privacy loss."""
    from dp_accounting.pld.privacy_loss_distribution import from_gaussian_mechanism

    spread = min(rate * math.sqrt(math.expm1(min(multiplier**-2, 100))), 1 / multiplier)
    one = from_gaussian_mechanism(
        multiplier, sampling_prob=rate, value_discretization_interval=spread / 20
    )
    return one.self_compose(steps)


@functools.lru_cache(maxsize=16)
def _deltas(losses: PrivacyLossDistribution) -> Any:
    return losses.get_delta_for_epsilon(EPSILONS)


@functools.cache
def sampled_multiplier(epsilon: float, delta: float, rate: float, steps: int, most: float) -> float:
    """The least noise that meets (ε, δ), given the `most`, which does so without sampling."""
    from scipy.optimize import brentq

    def excess(multiplier: float) -> float:
        return float(_losses(multiplier, rate, steps).get_delta_for_epsilon(epsilon)) - delta

    low = 1.1 * most
    while excess(low := low / 2) < 0:
        if low < 1e-3:  # a record is sampled less often than δ
            return low
    return float(brentq(excess, low, 2 * low, rtol=1e-4)) * (1 + 2e-4)
