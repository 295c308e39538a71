"""Masks in the air, which pairs of clients draw from their keys."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.carriers.air import Coding
from secagg_bench.aggregators.carriers.masked import Keyed
from secagg_bench.aggregators.carriers.pair_keys import PairKeys
from secagg_bench.aggregators.carriers.signal import Signal
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.air import Radio
from secagg_bench.ota.pilots import ChannelState

WRAPPED = "The mean exceeded scheme.clip and wrapped around. Raise it."
DROWNED = 0.02  # a gain below which the reduced sum is as good as uniform


@dataclass(frozen=True, kw_only=True)
class KeyedRadio(Keyed, Radio):
    """The options of a radio whose clients' masks cancel under equal gains."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.power_control != "ideal":
            raise InputError("The masks cancel only with power_control=ideal.")


@dataclass(frozen=True)
class KeyedCoding(Coding):
    threshold: int | None

    def check_sum(self, clients: int) -> None:
        PairKeys.parameters(clients, self.threshold)


@dataclass(frozen=True)
class PairNoise(KeyedCoding):
    """Opposite Gaussian noise, of `ratio` times the signal's power.

    Both shrink to fit the unmasked signal's power.
    """

    ratio: float

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        keys, gain = PairKeys(round, self.threshold), 1 / math.sqrt(1 + self.ratio)
        signal = gain * symbols.astype(float)
        level = float(np.mean(signal**2))
        masks = keys.normal(symbols.shape[1], self.ratio / keys.peers)
        return Signal(signal + math.sqrt(level) * masks.total, gain=gain, masks=masks, level=level)


@dataclass(frozen=True)
class ZeroForcing(KeyedCoding):
    """Radiated noise that is white in the null space of the server's channel (arXiv 2512.01778).

    So a client with a strong channel, which has power to spare, adds most to its symbols. In all,
    it has `ratio` times the power of the radiated signal.
    """

    ratio: float

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        keys = PairKeys(round, self.threshold)
        costs = np.mean(np.abs(state.precoder) ** 2, axis=0)  # of a unit symbol: 1/|h|²
        radiated = self.ratio * costs.sum() / max(len(costs) - 1, 1)  # in each direction
        # Opposite masks of these variances add up to the covariance of a projection.
        variances = radiated * np.outer(1 / costs, 1 / costs) / np.sum(1 / costs)
        masks = keys.normal(symbols.shape[1], variances)
        level = float(np.mean(symbols**2, dtype=float))
        return Signal(symbols + math.sqrt(level) * masks.total, masks=masks, level=level)


@dataclass(frozen=True)
class Modulo(KeyedCoding):
    """Uniform masks on a torus (Weng, Xiao and Skoglund, arXiv 2604.28080).

    The period leaves room for a mean whose entries lie within ±`clip`.
    """

    clip: float
    operator: Callable[[int], Compression]

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        period = self._period(len(symbols), round.updates.shape[1])
        masks = PairKeys(round, self.threshold).uniform(symbols.shape[1], period)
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
