"""Differential privacy for single records."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Disclosure, Outcome, Round
from secagg_bench.aggregators.carriers.masked import MaskedSum
from secagg_bench.aggregators.composed import Parts
from secagg_bench.aggregators.privacy.budget import DEFAULT_EPSILON, Budget
from secagg_bench.aggregators.privacy.guarantee import ADVERSARIES, Guarantee
from secagg_bench.aggregators.privacy.sampled import RecordGuarantee, sampled_multiplier
from secagg_bench.aggregators.privacy.skellam import HEADROOM
from secagg_bench.aggregators.secagg import Masked, SecAgg
from secagg_bench.aggregators.steps.base import Onward, Step, Uploads
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.base.holding import NO_RECORDS, Holding, RecordsUnfit, clipped_sum
from secagg_bench.base.options import option
from secagg_bench.base.progress import counted


@dataclass(frozen=True)
class PrivateSGD(Step):
    """Abadi et al. (CCS 2016), in place of the clients' training. It sends the mean direction."""

    clip_norm: float
    multiplier: float
    sampling_rate: float
    steps: int

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        if not round.holdings:
            raise RecordsUnfit(NO_RECORDS)
        size, holdings = uploads.sent.shape[1], counted(round.holdings, "training client")
        rng = round.rng("private steps")
        sent, noise = np.stack([self._train(one, size, rng) for one in holdings], axis=1)
        batches = self.sampling_rate * np.array([one.count for one in round.holdings])
        variances = (self.multiplier * self.clip_norm / batches) ** 2 / self.steps
        reach = self.clip_norm / self.sampling_rate + HEADROOM * math.sqrt(variances.max())
        noisy = Uploads(sent, sent + noise, uploads.matrix, noise=variances, grid_range=reach)
        return onward(noisy, round)

    def disclose(self, told: Disclosure) -> Disclosure:
        return replace(told, record_clip=self.clip_norm)

    def _train(
        self, holding: Holding, size: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The steps' mean gradient and mean noise. Both are over the expected size of a batch."""
        signal, noise, batch = np.zeros(size), np.zeros(size), self.sampling_rate * holding.count
        for _ in range(self.steps):
            rows = np.flatnonzero(rng.random(holding.count) < self.sampling_rate)
            gradients = holding.gradients(rows, signal + noise, int(rng.integers(2**62)))
            signal += clipped_sum(gradients, self.clip_norm) / batch
            noise += rng.normal(0, self.multiplier * self.clip_norm / batch, size)
        return signal / self.steps, noise / self.steps


@dataclass(frozen=True, kw_only=True)
class RecordDP(Budget, Masked):
    """Each client clips every record's gradient and adds all the noise, under a masked sum.

    The guarantee is for one record added or removed, with the clients' sizes public.
    """

    epsilon: float | None = option(
        DEFAULT_EPSILON,
        "The target, for one record added or removed.",
        label="Target ε",
        at_least=0.01,
        at_most=1000,
    )
    noise_multiplier: float | None = option(
        None, "A step's noise over clip_norm; replaces epsilon.", at_least=0.01, at_most=1e6
    )
    clip_norm: float = option(
        1.0, "Of a record's gradient.", label="Clipping norm", at_least=1e-20, at_most=1e20
    )
    steps: int | None = option(
        None, "In a client's turn; null is the workload's, at its largest client.", at_least=1
    )
    sampling_rate: float | None = option(
        None,
        "A record's chance to be in a step; null is the workload's passes over its steps.",
        at_least=1e-4,
        at_most=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.client_step is not None:
            raise InputError("record_dp does all the training itself. Leave client_step out.")

    def following(self, steps: int, sampling_rate: float) -> "RecordDP":
        """Itself, for clients that train so."""
        rate = self.sampling_rate or sampling_rate
        return replace(self, steps=self.steps or steps, sampling_rate=rate)

    def compose(self) -> Parts:
        step = PrivateSGD(self.clip_norm, self.multiplier(), *self._schedule)
        return Parts((step,), MaskedSum(self, bounded=True))

    def composition(self) -> float:
        return self.turns * self._schedule[1]

    def multiplier(self) -> float:
        if self.noise_multiplier is not None:
            return self.noise_multiplier
        rate, steps, unsampled = self._schedule[0], self.composition(), super().multiplier()
        return sampled_multiplier(self.epsilon, self.dp_delta, rate, steps, unsampled)

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        stated = RecordGuarantee(
            hides_from=ADVERSARIES,
            delta=self.dp_delta,
            noise_multiplier=self.multiplier(),
            turns=self.turns,
            trusts="nobody",
            sampling_rate=self._schedule[0],
            steps=self._schedule[1],
        )
        given = self.noise_multiplier is not None
        return replace(stated, epsilon=stated.epsilon_for(1) if given else self.epsilon)

    def miniature(self, weights: Floats) -> Aggregator:
        """The game has updates and no records, so it is played on the masks alone."""
        return SecAgg(**{one.name: getattr(self, one.name) for one in fields(SecAgg)})

    @property
    def _schedule(self) -> tuple[float, int]:
        return self.sampling_rate or 1.0, self.steps or 1
