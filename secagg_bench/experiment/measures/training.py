"""Federated training through a scheme."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from secagg_bench.aggregators.base import Round
from secagg_bench.aggregators.cost import cost_of
from secagg_bench.aggregators.private import Private
from secagg_bench.aggregators.transcripts import Transcript
from secagg_bench.checks import check_choice, check_count, check_number
from secagg_bench.errors import InputError, NotApplicable, RoundAborted
from secagg_bench.experiment.trial import Measure, Measured, Row, Trial
from secagg_bench.federation.settings import sample_clients
from secagg_bench.seeds import derive_rng, derive_seed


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
        check_choice("optimiser", self.optimiser, ("adam", "sgd"))
        check_number("learning_rate", self.learning_rate, above=0)

    def check(self, trial: Trial) -> None:
        self._sample(trial, trial.workload.size().clients, 0)
        if isinstance(trial.scheme, Private) and trial.scheme.rounds < self.rounds:
            raise InputError(
                f"Its epsilon holds for scheme.rounds={trial.scheme.rounds}, and training would "
                f"spend it over {self.rounds}. Set scheme.rounds={self.rounds}."
            )

    def run(self, trial: Trial) -> Measured:
        import torch

        from secagg_bench.workloads.models import accuracy, flat_parameters, with_parameters

        cohort = trial.draw_cohort()
        if cohort.task is None or cohort.truth is None:
            raise NotApplicable(
                "Training needs a model and data, and the workload has updates only."
            )
        model, parameters = cohort.task.model, flat_parameters(cohort.task.model)
        kind = torch.optim.Adam if self.optimiser == "adam" else torch.optim.SGD
        optimiser = kind([parameters], lr=self.learning_rate)
        run = trial.scheme.start(derive_seed(trial.seed, "scheme"), self.error_feedback)
        spent = dict.fromkeys(("channel_uses", "channel_uses_shared", "energy", "seconds"), 0.0)
        curve: list[Row] = []
        aborted, snr_db = 0, None
        for index in range(self.rounds):
            clients = self._sample(trial, cohort.clients, index)
            round = Round(
                updates=cohort.updates(clients, index, [model] * len(clients)),
                weights=np.ones(len(clients)),
                dropouts=trial.dropout.draw(
                    len(clients), derive_rng(trial.seed, "dropouts", index)
                ),
                identities=clients,
                snr_db=trial.federation.snr_db,
                record=False,
            )
            try:
                result = run.play(round)
            except RoundAborted as abort:
                aborted += 1
                cost = cost_of(cast(Transcript | None, abort.transcript), round.snr_db, 0.0)
            else:
                cost, snr_db = result.cost, result.cost.snr_db
                if cost.energy is None:  # a noiseless receiver gives it no unit
                    spent["energy"] = math.nan
                parameters.grad = torch.as_tensor(result.mean, dtype=parameters.dtype)
                optimiser.step()
                model = with_parameters(model, parameters.numpy())
            spent = {name: total + (getattr(cost, name) or 0) for name, total in spent.items()}
            score = accuracy(model, cohort.truth.test, trial.device)
            curve.append({"round": index + 1, "accuracy": score, **spent})
        row = {
            "accuracy": score,
            "rounds": self.rounds,
            "aborted_rounds": aborted,
            "snr_db": snr_db,
        }
        row |= {name: total / self.rounds for name, total in spent.items()}
        return Measured(row, {"training": curve})

    def _sample(self, trial: Trial, clients: int, index: int) -> tuple[int, ...]:
        rng = derive_rng(trial.seed, "participants", index)
        return sample_clients(
            clients, self.participants or clients, trial.federation.group_size, rng
        )
