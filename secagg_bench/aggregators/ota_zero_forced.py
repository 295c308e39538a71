"""Artificial noise in the null space of the server's channel (arXiv 2512.01778)."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench import ChannelState, KeyedOverTheAir, Round, Signal
from secagg_bench.aggregators.ota_uncompressed import OtaUncompressed
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_number


@dataclass(frozen=True, kw_only=True)
class OtaZeroForced(OtaUncompressed, KeyedOverTheAir):
    """Clients radiate noise that cancels in the server's channel, and in no other.

    The radiated noise is white in that channel's null space, so a client with a strong channel,
    which has power to spare, adds most to its symbols. In all, it has `noise_ratio` times the
    power of the radiated signal.
    """

    noise_ratio: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("noise_ratio", self.noise_ratio, at_least=0, at_most=1e12)

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        keys = self.pair_keys(round)
        costs = np.mean(np.abs(state.precoder) ** 2, axis=0)  # of a unit symbol: 1/|h|²
        radiated = self.noise_ratio * costs.sum() / max(len(costs) - 1, 1)  # in each direction
        # Opposite masks of these variances add up to the covariance of a projection.
        variances = radiated * np.outer(1 / costs, 1 / costs) / np.sum(1 / costs)
        masks = keys.normal(symbols.shape[1], variances)
        level = float(np.mean(symbols**2, dtype=float))
        return Signal(symbols + math.sqrt(level) * masks.total, masks=masks, level=level)
