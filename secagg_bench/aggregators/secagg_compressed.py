"""Secure aggregation of compressed updates."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.compressing import Compressing
from secagg_bench.aggregators.secagg import SecAgg
from secagg_bench.ota.observation import Observation


@dataclass(frozen=True, kw_only=True)
class SecAggCompressed(Compressing, SecAgg):
    """The over-the-air sparsifier, W* and decoder, with masking in place of the air."""

    def __post_init__(self) -> None:
        Compressing.__post_init__(self)
        SecAgg.__post_init__(self)

    def run_round(self, round: Round) -> Outcome:
        sent = self.shape(round.updates)
        matrix = self.operator(sent.shape[1])
        # `clip` is in the units of the update, and a column of X has this norm.
        clip = self.clip * math.sqrt(matrix.rows * matrix.entry_power)
        encoding = self.encoding(round, matrix.rows, clip)
        symbols, messages = self.secure_mean(round, matrix.apply(sent), encoding, matrix)
        rounding = np.full((1, 1), messages.noise_variance / len(messages.contributors))
        observation = Observation(symbols[None], np.ones((1, 1)), matrix, rounding)
        return Outcome(self.decode(observation, np.ones(1), round), messages, sent)
