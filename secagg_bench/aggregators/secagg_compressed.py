"""Secure aggregation of compressed updates."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.compressing import Compressing
from secagg_bench.aggregators.secagg import SecAgg
from secagg_bench.linear.observation import Observation


@dataclass(frozen=True, kw_only=True)
class SecAggCompressed(Compressing, SecAgg):
    """Secure aggregation of updates that are compressed as `ota_optimized` compresses them."""

    sums_integers: ClassVar[bool] = False
    lean: ClassVar[bool] = False

    def __post_init__(self) -> None:
        Compressing.__post_init__(self)
        SecAgg.__post_init__(self)

    def run_round(self, round: Round) -> Outcome:
        sent = self.shape(round.updates)
        matrix = self.operator(sent.shape[1])
        # `clip` is in the units of the update, and a column of X has this norm.
        clip = self.widest(round) * math.sqrt(matrix.rows * matrix.entry_power)
        encoding = self.encoding(round, matrix.rows, clip)
        outcome = self.secure_mean(round, sent, matrix.apply(sent), encoding, matrix)
        rounding = np.full((1, 1), encoding.step**2 / 12 / len(outcome.transcript.contributors))
        observation = Observation(outcome.mean[None], np.ones((1, 1)), matrix, rounding)
        return replace(outcome, mean=self.decode(observation, np.ones(1), round))
