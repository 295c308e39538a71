"""Uniform masks on a torus (Weng, Xiao and Skoglund, arXiv 2604.28080)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench import ChannelState, KeyedOverTheAir, Observation, Round, Signal
from secagg_bench.aggregators.ota_uncompressed import OtaUncompressed
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_number

WRAPPED = "The mean exceeded scheme.clip and wrapped around. Raise it."
DROWNED = 0.02  # a gain below which the reduced sum is as good as uniform


@dataclass(frozen=True, kw_only=True)
class OtaModulo(OtaUncompressed, KeyedOverTheAir):
    """Clients add uniform masks and wrap around, so that only the sum of all means anything.

    The period leaves room for a mean whose entries lie within ±`clip`.
    """

    clip: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("clip", self.clip, at_least=1e-12, at_most=1e12)

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        period = self._period(len(symbols), round.updates.shape[1])
        masks = self.pair_keys(round).uniform(symbols.shape[1], period)
        warning = WRAPPED if np.abs(symbols.sum(axis=0)).max() >= period / 2 else ""
        sent = _wrapped(symbols + masks.total, period)
        return Signal(sent, masks=masks, power=period**2 / 12, warning=warning)

    def receive(self, samples: Observation) -> Observation:
        """Only the plain sum can be reduced. Any other mixture of the masks acts as noise."""
        period = self._period(samples.clients, samples.compression.columns)
        total = samples.summed(period**2 / 12)
        gain, share = _through_wrap(total.disturbance.real / period**2)
        return replace(
            total,
            values=_wrapped(total.values.view(float), period).view(total.values.dtype),
            mixing=total.gains * gain,
            noise_covariance=total.noise * share,
            mismatch=None if total.mismatch is None else total.mismatch * share,
        )

    def _period(self, senders: int, dimension: int) -> float:
        return 2 * self.clip * senders * math.sqrt(self.operator(dimension).row_power)


def _wrapped(values: Floats, period: float) -> Floats:
    return np.asarray(values - period * np.rint(values / period))


def _through_wrap(variance: Floats) -> tuple[Floats, Floats]:
    """Under noise of this variance and a period of 1: a small signal's gain, and the noise left.

    Both follow from the Fourier series of the wrapped normal distribution.
    """
    wraps = np.maximum(variance, 0.005)[..., None]  # less noise all but never does
    orders = np.arange(1, 20)
    terms = (-1.0) ** orders * np.exp(-2 * np.pi**2 * wraps * orders**2)
    gain, left = -2 * terms.sum(axis=-1), 1 / 12 + terms @ (np.pi * orders) ** -2.0
    return np.where(gain > DROWNED, gain, 0), left / wraps[..., 0]
