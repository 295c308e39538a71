"""Differential privacy from a trusted aggregator."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from secagg_bench.aggregators.adaptive import AdaptiveClipping
from secagg_bench.aggregators.base import Outcome, Round, TurnLimit
from secagg_bench.aggregators.correlated import INVERSE, correlated_noise, squared_sensitivity
from secagg_bench.aggregators.private import clipped
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import InputError
from secagg_bench.transcripts.base import MeanNoise
from secagg_bench.transcripts.clear import TrustedUploads

MAX_HORIZON = 10**6


@dataclass(frozen=True, kw_only=True)
class CentralDP(AdaptiveClipping):
    """Clients upload clipped updates in the clear, and a trusted server adds noise to their sum.

    The guarantee holds against those who see the models. The server itself sees every update.
    """

    noise: str = "independent"
    spacing: int | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("noise", self.noise, ("independent", "correlated"))
        for name in ("spacing", "horizon"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), at_most=MAX_HORIZON)
        if self._correlated and self._horizon > MAX_HORIZON:
            raise InputError(f"Correlated noise spans at most {MAX_HORIZON:,} rounds. Use fewer.")

    def trusts(self) -> str:
        return "the server"

    def turn_limit(self) -> TurnLimit:
        return TurnLimit(self.turns, (self.spacing or 1) if self._correlated else 1)

    def for_schedule(self, rounds: int, spacing: int) -> Self:
        if not self._correlated:
            return self
        if (self.horizon or rounds) < rounds or (self.spacing or spacing) > spacing:
            raise InputError(
                f"The run has {rounds} rounds, with a client's turns as little as {spacing} apart. "
                "Leave scheme.horizon and scheme.spacing null, to take them from it."
            )
        return replace(self, horizon=self.horizon or rounds, spacing=self.spacing or spacing)

    def composition(self) -> float:
        """The columns of C only fall, so the earliest and closest turns are the worst."""
        if not self._correlated:
            return self.turns
        turns = range(0, self._horizon, self.spacing or 1)[: self.turns]
        return squared_sensitivity(tuple(turns), self._horizon)

    def run_clipped(self, round: Round) -> Outcome:
        senders, sent = round.senders(), clipped(round.updates, self.clip_norm)
        variance, dimension = self.required_variance(*sent.shape), sent.shape[1]
        # The noise covers the heaviest client.
        count = round.weights[senders].sum() / round.weights[senders].max()
        if self._correlated:
            noise, spread, charges = self._next_correlated(round, senders, dimension)
        else:
            noise = round.rng("noise").standard_normal((dimension,))
            spread, charges = 1.0, np.ones(len(senders))
        uploads = sent[senders]
        mean = round.mean_of(uploads, senders) + math.sqrt(variance) / count * noise
        added = MeanNoise(spread * variance / count**2, charges / variance)
        return Outcome(mean, TrustedUploads(tuple(senders), uploads, added=added), sent)

    def _next_correlated(
        self, round: Round, senders: list[int], dimension: int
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
            before = squared_sensitivity(turns.get(client, ()), self._horizon)
            turns[client] = (*turns.get(client, ()), step)
            charges.append(squared_sensitivity(turns[client], self._horizon) - before)
        noise = correlated_noise(round.state["secret"], step, dimension)
        return noise, float(np.sum(INVERSE[: step + 1] ** 2)), np.array(charges)

    @property
    def _correlated(self) -> bool:
        return self.noise == "correlated"

    @property
    def _horizon(self) -> int:
        return self.horizon or self.turns * (self.spacing or 1)
