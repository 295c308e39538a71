"""What a round bears from its clients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from secagg_bench.aggregators.base import Result
from secagg_bench.attacks.passive import NoAttack
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable, RoundAborted
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.measures.breaking_point import least
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.settings import Dropout
from secagg_bench.results.measured import Measured
from secagg_bench.scoring.server import server_scores

WRAPS = 2**48  # steps; its square is −1 in the field of the proof


@dataclass(frozen=True, kw_only=True)
class Tolerance(Measure):
    """The most dropouts that a round survives, the poisoners that it leaves out, and its costs."""

    def run(self, trial: Trial) -> Measured:
        loop = replace(trial, attack=NoAttack(), dropout=Dropout()).loop(trial.draw_cohort())
        played = next(loop.rounds([Plan()]))
        round, calm = played.round, played.result
        if round is None or calm is None or len(round.updates) < 2:
            raise NotApplicable("It takes a round of several clients that gives a mean.")
        clients, dimension = round.updates.shape
        order = derive_rng(trial.seed, "dropouts").permutation(clients).tolist()

        def again(**changes: Any) -> Result | None:
            try:
                return trial.scheme.start(trial.seed).play(replace(round, **changes))
            except RoundAborted:
                return None

        def without(count: int) -> Result | None:
            return again(dropouts=dict.fromkeys(order[:count], trial.dropout.stage))

        def poisoned(update: Floats) -> Result | None:
            return again(updates=np.vstack([update, round.updates[1:]]), poisoners=frozenset([0]))

        row = server_scores(round, calm, loop.public.disclosure) | calm.transcript.scores(dimension)
        fatal = least(lambda count: without(count) is None, 1, clients - 1) or clients
        row["dropouts_survived"] = fatal - 1
        if (worst := without(fatal - 1)) and (costs := worst.cost.protocol):
            row["dropouts_uplink_bytes"] = float(costs.sent.sum(axis=0).max())
            row["dropouts_server_seconds"] = costs.server_seconds

        flipped, wrapping = -round.updates[1].astype(float), np.zeros(dimension)
        bounded = poisoned(flipped)
        step = (bounded or calm).transcript.scores(dimension).get("quantisation_step", 1)
        wrapping[0], wrapping[1:2] = WRAPS * step, step
        results = bounded, poisoned(clients * flipped), poisoned(wrapping)
        for name, result in zip(("bounded", "boosted", "wrapping"), results, strict=True):
            row[f"rejected_{name}"] = int(result is not None and 0 not in result.contributors)
        return Measured(row)
