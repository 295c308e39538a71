"""Noise that a trusted server adds to the mean."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.privacy import correlated
from secagg_bench.aggregators.privacy.budget import Budget
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.transcripts.base import MeanNoise
from secagg_bench.transcripts.clear import ClearUploads, TrustedUploads

MAX_HORIZON = 10**6


@dataclass(frozen=True, kw_only=True)
class CentralBudget(Budget):
    noise: str = option(
        "independent",
        "Across rounds; correlated noise (DP-FTRL) partly cancels in the model.",
        choices=("independent", "correlated"),
    )
    spacing: int | None = option(
        None,
        "With correlated noise, the fewest rounds from a client's turn to its next; null is the "
        "schedule's, or 1.",
        at_most=MAX_HORIZON,
    )
    horizon: int | None = option(
        None,
        "With correlated noise, the rounds of the whole run; null is the schedule's, or rounds × "
        "spacing.",
        label="Horizon (rounds)",
        at_most=MAX_HORIZON,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._correlated:
            return
        if self._horizon > MAX_HORIZON:
            raise InputError(f"Correlated noise spans at most {MAX_HORIZON:,} rounds. Use fewer.")
        if (needed := (self.turns - 1) * self.rest + 1) > self._horizon:
            raise InputError(
                f"rounds={self.turns} turns of a client, {self.rest} apart, take {needed} rounds, "
                f"and the noise is sized for horizon={self._horizon}. Raise horizon to {needed} or "
                "more, leave it null, or lower rounds."
            )

    @property
    def rest(self) -> int:
        """The fewest rounds from a client's turn to its next under which ε holds."""
        return (self.spacing or 1) if self._correlated else 1

    def for_training(self, rounds: int, turns: int, spacing: int) -> Self:
        turns = self.rounds or turns
        if not self._correlated:
            return replace(self, rounds=turns)
        spacing = spacing if turns < rounds else 1
        if (self.horizon or rounds) < rounds or (self.spacing or spacing) > spacing:
            raise InputError(
                f"The run has {rounds} rounds, with a client's turns as little as {spacing} apart. "
                "Leave scheme.horizon and scheme.spacing null, to take them from it."
            )
        horizon, spacing = self.horizon or rounds, self.spacing or spacing
        turns = min(turns, math.ceil(horizon / spacing))
        return replace(self, rounds=turns, horizon=horizon, spacing=spacing)

    def composition(self) -> float:
        """The columns of C only fall, so the earliest and closest turns are the worst."""
        if not self._correlated:
            return self.turns
        turns = range(0, self.turns * self.rest, self.rest)
        return correlated.squared_sensitivity(tuple(turns), self._horizon)

    def add_noise(self, outcome: Outcome, round: Round) -> Outcome:
        """To the mean of clear uploads. It covers the heaviest client."""
        heard, dimension = outcome.transcript, len(outcome.mean)
        assert isinstance(heard, ClearUploads)
        weights = round.weights[list(heard.contributors)]
        variance, count = (self.multiplier() * self.clip_norm) ** 2, weights.sum() / weights.max()
        if self._correlated:
            noise, spread, charges = self._next_correlated(round, heard.contributors, dimension)
        else:
            noise = round.rng("noise").standard_normal((dimension,))
            spread, charges = 1.0, np.ones(len(weights))
        added = MeanNoise(spread * variance / count**2, charges / variance)
        mean = outcome.mean + math.sqrt(variance) / count * noise
        return Outcome(mean, TrustedUploads(**vars(heard), added=added), outcome.sent)

    def _next_correlated(
        self, round: Round, senders: tuple[int, ...], dimension: int
    ) -> tuple[Floats, float, Floats]:
        """Unit noise, its variance, and what this turn adds to each sender's squared sensitivity.

        Past the horizon it starts afresh.
        """
        block, step = divmod(round.index, self._horizon)
        if round.state.get("block") != block:
            secret = int.from_bytes(round.rng("noise").bytes(32))
            round.state.update(block=block, secret=secret, turns={})
        turns, charges = round.state["turns"], []
        for client in (round.identities[row] for row in senders):
            before = correlated.squared_sensitivity(turns.get(client, ()), self._horizon)
            turns[client] = (*turns.get(client, ()), step)
            charges.append(correlated.squared_sensitivity(turns[client], self._horizon) - before)
        noise = correlated.correlated_noise(round.state["secret"], step, dimension)
        return noise, float(np.sum(correlated.INVERSE[: step + 1] ** 2)), np.array(charges)

    @property
    def _correlated(self) -> bool:
        return self.noise == "correlated"

    @property
    def _horizon(self) -> int:
        return self.horizon or self.turns * self.rest
