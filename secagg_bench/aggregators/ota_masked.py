"""Over-the-air aggregation under pairwise noise that cancels at the server."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.over_the_air import KeyedOverTheAir
from secagg_bench.aggregators.precoding import Signal
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_number
from secagg_bench.ota.pilots import ChannelState


@dataclass(frozen=True, kw_only=True)
class OtaMasked(KeyedOverTheAir):
    """Each pair of clients adds opposite noise from a shared secret, which cancels at the server.

    The seed is by Diffie-Hellman, and the noise Gaussian. It cancels where the clients'
    gains are equal, which is at the server alone. It takes `mask_ratio` times the signal's power,
    and both shrink to fit the unmasked scheme's power.
    """

    mask_ratio: float = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("mask_ratio", self.mask_ratio, at_least=0)

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        keys, gain = self.pair_keys(round), 1 / math.sqrt(1 + self.mask_ratio)
        signal = gain * symbols.astype(float)
        level = float(np.mean(signal**2))
        masks = keys.normal(symbols.shape[1], self.mask_ratio / keys.peers)
        return Signal(signal + math.sqrt(level) * masks.total, gain=gain, masks=masks, level=level)
