"""One-bit aggregation by majority vote."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench import Disclosure, Observation, Round
from secagg_bench.aggregators.ota_uncompressed import OtaUncompressed
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_number


@dataclass(frozen=True, kw_only=True)
class OtaSign(OtaUncompressed):
    """Clients send only the sign of each entry, and the server takes the majority.

    A sign is sent as ±`step`, and an entry of exactly zero as silence. Noise decides a tie.
    """

    step: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("step", self.step, at_least=1e-12, at_most=1e12)

    @property
    def disclosure(self) -> Disclosure:
        return replace(super().disclosure, signs=self.step, majority=True)

    def shape(self, updates: Floats) -> Floats:
        return self.disclosure.signed(super().shape(updates))

    def power_bound(self, clients: int, dimension: int) -> float:
        matrix = self.operator(dimension)
        return self.step**2 * matrix.singular_range()[0] ** 2 * dimension / matrix.rows

    def decode(self, observation: Observation, shares: Floats, round: Round) -> Floats:
        return self.step * np.sign(super().decode(observation, shares, round))
