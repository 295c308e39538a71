"""Over-the-air aggregation with artificial noise."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.over_the_air import OverTheAir
from secagg_bench.aggregators.private import SharedNoise, clipped, require_equal_weights
from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.channels import Channel


@dataclass(frozen=True, kw_only=True)
class OtaDP(SharedNoise, OverTheAir):
    """Each client clips its compressed update and adds its share of Gaussian noise.

    The target holds for a server that receives the equal-gain sum. Any other receiver has her own
    ε, from her own gains and noise.
    """

    def __post_init__(self) -> None:
        SharedNoise.__post_init__(self)
        OverTheAir.__post_init__(self)

    def check(self, clients: int, dimension: int) -> None:
        self.honest(clients)

    def trusts(self) -> str:
        return f"{super().trusts()}, and any receiver to hear only their equal-gain sum"

    def sensitivity(self, clients: int, dimension: int) -> float:
        """The bound on ‖X·S(g)‖: `clip_norm` times the norm of a column of X."""
        matrix = self.operator(dimension)
        return self.clip_norm * math.sqrt(matrix.rows * matrix.entry_power)

    def power_bound(self, clients: int, dimension: int) -> float:
        return self.sensitivity(clients, dimension) ** 2 / self.operator(dimension).rows

    def shape(self, updates: Floats) -> Floats:
        sparse = super().shape(updates)
        compressed = self.operator(updates.shape[1]).apply(sparse)
        return clipped(sparse, self.sensitivity(*updates.shape), compressed)

    def modulate(self, sent: Floats, matrix: Compression, round: Round) -> tuple[Floats, Floats]:
        require_equal_weights(round)
        missing = max(self.required_variance(*sent.shape) - self._server_noise(), 0)
        share = missing / self.honest(len(sent))
        symbols = round.rng("noise").normal(matrix.apply(sent), math.sqrt(share))
        return symbols, np.full(len(sent), share)

    def _server_noise(self) -> float:
        """The server's noise variance, where it is known before the round; else no credit."""
        fixed = self.snr_db is None and self.power_budget is None and self.antennas == 1
        return self.noise_std**2 if fixed and self.channel == Channel() else 0.0
