"""Federated training through a scheme."""

import math
from dataclasses import dataclass

from secagg_bench.attacks.passive import NoAttack
from secagg_bench.checks import check_choice, check_count, check_number
from secagg_bench.errors import NotApplicable
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.loop import Loop
from secagg_bench.federation.optimiser import OPTIMISERS, ServerOptimiser
from secagg_bench.federation.schedule import Schedule
from secagg_bench.federation.settings import check_participants
from secagg_bench.results.measured import Measured, Row


@dataclass(frozen=True, kw_only=True)
class Training(Measure):
    """Held-out accuracy against rounds and cost. An aborted round is counted and skipped."""

    rounds: int = 50
    participants: int | None = None
    optimiser: str = "adam"
    learning_rate: float = 0.02
    error_feedback: bool = True

    def __post_init__(self) -> None:
        check_count("rounds", self.rounds)
        if self.participants is not None:
            check_count("participants", self.participants)
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_number("learning_rate", self.learning_rate, above=0)

    def check(self, trial: Trial) -> None:
        size = trial.workload.size()
        schedule = self._schedule(trial, size.clients)
        scheme = trial.scheme.for_schedule(self.rounds, schedule.spacing)
        check_participants(scheme, "measure.participants", schedule.count, size.dimension)

    def run(self, trial: Trial) -> Measured:
        cohort = trial.draw_cohort()
        if cohort.task is None or cohort.truth is None:
            raise NotApplicable(
                "Training needs a model and data, and the workload has updates only."
            )
        schedule = self._schedule(trial, cohort.clients)
        scheme = trial.scheme.for_schedule(self.rounds, schedule.spacing)
        loop = Loop(
            *(scheme, NoAttack(), cohort, trial.seed, trial.dropout, trial.federation),
            ServerOptimiser(cohort.task, self.optimiser, self.learning_rate),
            self.error_feedback,
            training=True,
        )
        plans = (Plan(schedule.cohort(index)) for index in range(self.rounds))
        spent = dict.fromkeys(("channel_uses", "channel_uses_shared", "energy", "seconds"), 0.0)
        curve: list[Row] = []
        snr_db = None
        for number, played in enumerate(loop.rounds(plans), 1):
            cost = played.cost
            if played.result is not None:
                snr_db = cost.snr_db
                if cost.energy is None:  # a noiseless receiver gives it no unit
                    spent["energy"] = math.nan
            spent = {name: total + (getattr(cost, name) or 0) for name, total in spent.items()}
            score = cohort.task.evaluate(loop.model or cohort.task.model, cohort.truth.test)
            curve.append({"round": number, "accuracy": score, **spent})
        row = {
            "accuracy": score,
            "rounds": self.rounds,
            "aborted_rounds": len(loop.ledger.aborts),
            "snr_db": snr_db,
        }
        row |= {name: total / self.rounds for name, total in spent.items()}
        row |= scheme.guarantee(schedule.count, cohort.dimension)
        return Measured(row, {"training": curve})

    def _schedule(self, trial: Trial, clients: int) -> Schedule:
        limit, count = trial.scheme.turn_limit(), self.participants or clients
        most = None if limit is None else limit.most
        return Schedule(clients, count, self.rounds, most, trial.federation.group_size, trial.seed)
