"""Plays an attack against a scheme, round by round, and keeps her views apart from the truth."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import numpy as np

from secagg_bench.aggregators.base import Result, Round
from secagg_bench.aggregators.transcripts import Transcript, Waveforms
from secagg_bench.arrays import Floats
from secagg_bench.attacks.base import Evidence, Plan, Public
from secagg_bench.attacks.views import View, cut_view
from secagg_bench.errors import RoundAborted
from secagg_bench.experiment.trial import Trial
from secagg_bench.seeds import derive_rng, derive_seed
from secagg_bench.workloads.base import Cohort

if TYPE_CHECKING:
    from torch import nn


@dataclass
class Ledger:
    """What really happened. Only scoring reads it."""

    first: tuple[Round, Result] | None = None  # the first round that gave a mean
    aborts: list[str] = field(default_factory=list)
    coins: list[bool] = field(default_factory=list)  # for each canary, whether it was there
    turns: dict[int, int] = field(default_factory=dict)  # how often each client sent an update
    raw: dict[int, Floats] = field(default_factory=dict)  # each client's mean update
    sent: dict[int, Floats] = field(default_factory=dict)  # the same, as the scheme sent it

    def record(self, client: int, raw: Floats, sent: Floats) -> None:
        turns = self.turns[client] = self.turns.get(client, 0) + 1
        for means, update in ((self.raw, raw), (self.sent, sent)):
            means[client] = (
                update if turns == 1 else means[client] + (update - means[client]) / turns
            )


class Encounter:
    """One attack on one scheme, on one cohort."""

    def __init__(self, trial: Trial, cohort: Cohort) -> None:
        self.trial, self.cohort = trial, cohort
        self.ledger = Ledger()
        self._run = trial.scheme.start(derive_seed(trial.seed, "scheme"))
        self._access = trial.attack.access(cohort.clients)
        self.colluders = self._access.colluders
        self._model = None if cohort.task is None else cohort.task.model
        self._training = bool(trial.federation.learning_rate) and cohort.task is not None
        self.public = Public(
            cohort.clients,
            cohort.dimension,
            np.ones(cohort.clients) if cohort.weights is None else cohort.weights,
            trial.scheme.disclosure,
            cohort.task,
            trial.federation.group_size,
            drifting=self._training or cohort.rounds is not None,
        )

    def play(self) -> Evidence:
        """Run the rounds that the attack plans, and return all that she may use."""
        attack = self.trial.attack
        plans = attack.plan(self.public, derive_rng(self.trial.seed, "plan"))
        if not all(plan.canaries for plan in plans):  # canaries need no recorded round
            plans = plans[: self.cohort.rounds]
        views = [self._play_round(plan, index) for index, plan in enumerate(plans)]
        targets = [one for one in attack.targets(self.cohort.clients) if one in self.ledger.turns]
        return Evidence(self.public, plans, views, targets)

    def _play_round(self, plan: Plan, index: int) -> View:
        round = self._inputs(plan, index)
        transcript, sent = None, round.updates
        try:
            self._inspect(plan)
            result = self._run.play(round)
        except RoundAborted as abort:
            self.ledger.aborts.append(str(abort))
            transcript = cast(Transcript | None, abort.transcript)
            sent = sent if abort.sent is None else cast(Floats, abort.sent)
        else:
            transcript, sent = result.transcript, result.sent
            self.ledger.first = self.ledger.first or (round, result)
            if self._training and not plan.models:
                self._step(result.mean)
        on_air = transcript.contributors if isinstance(transcript, Waveforms) else None
        for row, client in enumerate(round.identities):
            silenced = on_air is not None and row not in on_air
            if round.dropouts.get(row, "unmasking") == "unmasking" and not silenced:
                self.ledger.record(client, round.updates[row], sent[row])

        rng = derive_rng(self.trial.seed, "her channel", index)
        return View(
            tuple(round.identities),
            round.weights,
            round.updates.shape[1],
            cut_view(transcript, self._access, round.colluders, rng),
            {row: round.updates[row].copy() for row in round.colluders},
        )

    def _inputs(self, plan: Plan, index: int) -> Round:
        trial, cohort = self.trial, self.cohort
        clients = plan.participants or tuple(range(cohort.clients))
        models, digests = None, None
        if self._model is not None and (plan.models or self._training):
            from secagg_bench.workloads.models import model_digest

            models = [plan.models.get(client, self._model) for client in clients]
            known = {model: model_digest(model) for model in set(models)}
            digests = [known[model] for model in models]
        updates = self._updates(plan, clients, index, models)

        targets = trial.attack.targets(cohort.clients)
        # A lone target or a colluder that dropped out would only void the trial.
        staying = self.colluders.union(targets if len(targets) == 1 else ())
        dropouts = trial.dropout.draw(len(clients), derive_rng(trial.seed, "dropouts", index))
        return Round(
            updates=updates,
            weights=self.public.weights[list(clients)],
            dropouts={row: stage for row, stage in dropouts.items() if clients[row] not in staying},
            identities=clients,
            tensors=() if plan.models else cohort.tensors,
            model_digests=digests,
            colluders=frozenset(
                row for row, client in enumerate(clients) if client in self.colluders
            ),
            stand_in=plan.stand_in,
            snr_db=trial.federation.snr_db,
            record=bool(targets),
            decode=self._training or self.ledger.first is None,
        )

    def _updates(
        self, plan: Plan, clients: tuple[int, ...], index: int, models: list[nn.Module] | None
    ) -> Floats:
        if not plan.canaries:
            updates, counters = self.cohort.updates(clients, index, models), self.cohort.integers
            # A counter is no part of what is learned, and would swamp every score.
            return updates if counters is None else np.where(counters, 0, updates)
        updates = np.zeros((len(clients), self.cohort.dimension), np.float32)
        coins = derive_rng(self.trial.seed, "coins", index).random(len(plan.canaries)) < 0.5
        self.ledger.coins += coins.tolist()
        for (client, canary), coin in zip(plan.canaries.items(), coins, strict=True):
            updates[clients.index(client)] = canary * coin
        return updates

    def _inspect(self, plan: Plan) -> None:
        agreed = self.cohort.task and str(self.cohort.task.model)
        if self.trial.federation.inspect_model and set(map(str, plan.models.values())) - {agreed}:
            raise RoundAborted("The clients refused a model whose layers are not the agreed ones.")

    def _step(self, mean: Floats) -> None:
        from secagg_bench.workloads.models import get_parameters, with_parameters

        if self._model is not None:
            step = self.trial.federation.learning_rate * mean
            self._model = with_parameters(self._model, get_parameters(self._model) - step)
