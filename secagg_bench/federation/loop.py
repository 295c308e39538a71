"""The loop that plays every round, and keeps the adversary's views apart from the truth."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Result, Round
from secagg_bench.base.arrays import Extremes, Floats
from secagg_bench.base.errors import BenchError, InputError, NotApplicable, RoundAborted
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng, derive_seed
from secagg_bench.base.warnings import collected
from secagg_bench.federation.adversary import Adversary, Evidence, Plan, Public
from secagg_bench.federation.ledger import Ledger
from secagg_bench.federation.optimiser import ServerOptimiser
from secagg_bench.federation.poisoner import NOT_ADMITTED, Knowledge, NoPoison, Poisoner
from secagg_bench.federation.schedule import Turns, too_few
from secagg_bench.federation.settings import Dropout, Federation
from secagg_bench.ota.pilots import Deception
from secagg_bench.transcripts.base import Heard, Insider, Recipient, Transcript, View
from secagg_bench.transcripts.cost import Cost
from secagg_bench.transcripts.links import Broadcast, Overheard, encrypted
from secagg_bench.workloads.base import Cohort, check_rounds
from secagg_bench.workloads.extremes import extremes_of
from secagg_bench.workloads.records import Records

if TYPE_CHECKING:
    from torch import nn

REFUSED = "Clients that had used up their turns refused to take part."
OVERSPENT = (
    "Clients took more turns than scheme.rounds allows, so the scheme's target does not hold; "
    "epsilon is for the rounds played. Set federation.enforce_turns=true to stop that."
)


@dataclass(frozen=True)
class Played:
    """One round. It holds the truth, so it never goes to the adversary."""

    round: Round | None  # None if too few clients were willing
    result: Result | None  # None if it aborted
    cost: Cost
    sent: Floats  # (clients, d), even if it aborted
    view: View


@dataclass
class Loop:
    """One scheme and one adversary on one cohort. Without an optimiser the model stays as it is.

    In `training`, the server broadcasts each model, clients keep to their turns, and `evidence`
    holds the latest round alone.
    """

    scheme: Aggregator
    adversary: Adversary
    cohort: Cohort
    seed: int
    dropout: Dropout = field(default_factory=Dropout)
    federation: Federation = field(default_factory=Federation)
    optimiser: ServerOptimiser | None = None
    error_feedback: bool = False
    training: bool = False
    # For checks on a run: the same run, with the true noise levels told. From 1 on the
    # scheme has other secrets, and nobody reads its mean.
    replica: int | None = None
    poison: Poisoner = field(default_factory=NoPoison)

    def __post_init__(self) -> None:
        cohort = self.cohort
        self.ledger = Ledger()
        self.model = None if cohort.task is None else cohort.task.model
        self.public = Public(
            cohort.clients,
            cohort.dimension,
            np.ones(cohort.clients) if cohort.weights is None else cohort.weights,
            self.scheme.disclosure,
            cohort.task,
            self.federation.group_size,
            drifting=self.optimiser is not None or cohort.rounds is not None,
        )
        self.access = self.adversary.access(cohort.clients)
        if self.adversary.oracle_noise or self.replica is not None:
            self.access = replace(self.access, oracle=True)
        self.poisoners = frozenset(self.poison.among(cohort.clients))
        self.targets = [one for one in self.adversary.aim(self.public) if one not in self.poisoners]
        if self.targets:
            self.access = self.poison.joining(self.access, cohort.clients)
        if self.adversary.targets(cohort.clients) and not self.targets:
            raise NotApplicable("No client that the attack aims at holds any data.")
        secrets = derive_seed(self.seed, f"scheme{self.replica or ''}")
        self._run = self.scheme.start(secrets, self.error_feedback)
        self._turns = Turns(self.scheme.guarantee(cohort.clients, cohort.dimension))
        self._follows = True  # whether it knows the global model
        self._plans: deque[Plan] = deque(maxlen=1 if self.training else None)
        self._views: deque[View] = deque(maxlen=self._plans.maxlen)

    @property
    def evidence(self) -> Evidence:
        """All that it may use, of the rounds so far."""
        heard = [client for client in self.targets if client in self.ledger.turns]
        return Evidence(self.public, [*self._plans], [*self._views], heard, self.access.oracle)

    def play(self) -> Evidence:
        """Run the rounds that the adversary plans."""
        for _ in self.rounds(counted(self.plans(), "round")):
            pass
        return self.evidence

    def plans(self) -> Sequence[Plan]:
        plans = self.adversary.plan(self.public, derive_rng(self.seed, "plan"))
        if not all(plan.canaries for plan in plans):  # canaries need no recorded round
            check_rounds(len(plans), self.cohort.rounds)
        return plans

    def rounds(self, plans: Iterable[Plan]) -> Iterator[Played]:
        """Play a round for each plan, as it revises it."""
        for index, planned in enumerate(plans):
            plan = self.adversary.revise(
                planned, self.evidence, derive_rng(self.seed, index, "revision")
            )
            yield self._play_round(plan, index)

    def _play_round(self, plan: Plan, index: int) -> Played:
        known = self.model if self._follows else None
        self._plans.append(plan)
        try:
            clients = self._willing(plan)
        except RoundAborted as abort:
            self.ledger.aborts.append(str(abort))
            nothing = View((), np.zeros(0), self.cohort.dimension, None, {})
            self._views.append(self.adversary.retain(nothing, plan, self.public))
            return Played(None, None, Cost(), np.zeros((0, nothing.dimension)), nothing)
        round = self._inputs(plan, clients, index)
        result, sent = None, round.updates
        self.ledger.sizes.add((len(clients), sent.shape[1]))
        try:
            self._inspect(plan)
            if not plan.canaries:
                self._turns.take((clients[row] for row in round.present()), self._run.index)
            with collected() as warned:
                result = self._run.play(round, self.federation.snr_db)
            self.ledger.warnings |= {f"At the server: {one}": None for one in warned}
        except RoundAborted as abort:
            self.ledger.aborts.append(str(abort))
            transcript = abort.transcript if isinstance(abort.transcript, Transcript) else None
            sent = sent if abort.sent is None else cast(Floats, abort.sent)
            cost = Cost() if transcript is None else transcript.cost(self.federation.snr_db)
        else:
            transcript, sent, cost = result.transcript, result.sent, result.cost
        heard, clip_norm = None, None
        if transcript is not None:
            cost, clip_norm = self._sealed(transcript, cost), transcript.round_clip_norm()
            self.ledger.warnings |= dict.fromkeys(transcript.warnings()) | self._run.warnings
            if self.targets:
                heard = self._hear(transcript, round, result, index)
                self.ledger.heard |= heard is not None
        if result is not None:
            result = replace(result, cost=cost)
            self.ledger.first = self.ledger.first or (round, result)
            spoilt = self.training and plan.stand_in and too_few(result.contributors, len(clients))
            if self.optimiser is not None and not (plan.models or plan.discarded or spoilt):
                self.model = self.optimiser.step(result.mean)
                self._require(self.optimiser.finite, index)
        own, own_sent = (
            {row: rows[row].copy() for row in round.colluders} for rows in (round.updates, sent)
        )
        dimension = round.updates.shape[1]
        view = View(clients, round.weights, dimension, heard, own, own_sent, clip_norm, known)
        self._views.append(self.adversary.retain(view, plan, self.public))
        if self.targets:
            present = round.present()
            void = result is None and isinstance(view.linear(), str)
            for row in present if transcript is None else transcript.speakers(present):
                self.ledger.record(round.identities[row], round.updates[row], sent[row], void)
        return Played(round, result, cost, sent, view)

    def _willing(self, plan: Plan) -> tuple[int, ...]:
        """The round's clients. Each canary stands for a client of its own, with all its turns."""
        asked = tuple(plan.participants or range(self.cohort.clients))
        willing = tuple(one for one in asked if self._turns.allows(one, self._run.index))
        if willing == asked or plan.canaries:
            return asked
        if not (self.training or self.federation.enforce_turns):
            self.ledger.warnings[OVERSPENT] = None
            return asked
        self.ledger.warnings[REFUSED] = None
        with contextlib.suppress(InputError):
            if willing:
                self.scheme.check(len(willing), self.cohort.dimension)
                return willing
        raise RoundAborted("Too few clients had a turn left.")

    def _sealed(self, transcript: Transcript, cost: Cost) -> Cost:
        if not self.federation.encrypted_uplink:
            return cost
        if transcript.analogue:
            raise NotApplicable("Signals that add up in the air cannot be encrypted.")
        return encrypted(cost, len(transcript.contributors), self.federation.snr_db)

    def _hear(
        self, transcript: Transcript, round: Round, result: Result | None, index: int
    ) -> Heard | None:
        """What reaches it of the uplink, and of the broadcast that follows it."""
        access, rng = self.access, derive_rng(self.seed, "outside channel", index)
        if isinstance(access, Insider):  # a transcript numbers clients by their rows
            own = replace(access, colluders=round.colluders, shared_key=bool(access.colluders))
            return transcript.view(own, rng)
        recipient, uplink, downlink = isinstance(access, Recipient), None, None
        if not (recipient or self.federation.encrypted_uplink):
            uplink = transcript.view(replace(access, replica=self.replica or 0), rng)
        if uplink is not None and transcript.shows_mean():
            return uplink
        if result is not None:
            if recipient or (self.training and not self.federation.encrypted_downlink):
                downlink = Broadcast.of(transcript, result.mean, round.weights)
                downlink = replace(downlink, averaged=self.public.disclosure.averaged)
                if recipient:
                    downlink = replace(downlink, noise=downlink.noise.for_client())
                if self.public.disclosure.majority:
                    downlink = downlink.as_vote()
            else:
                self._follows = False
        if uplink is not None and self.training:
            return Overheard(uplink, downlink)
        return downlink if uplink is None else uplink

    def _inputs(self, plan: Plan, clients: tuple[int, ...], index: int) -> Round:
        models, digests = None, None
        if self.model is not None and (plan.models or self.optimiser):
            from secagg_bench.workloads.parameters import model_digest

            models = [plan.models.get(client, self.model) for client in clients]
            known = {model: model_digest(model) for model in set(models)}
            digests = [known[model] for model in models]
        try:
            updates = self._updates(plan, clients, index, models)
        except (InputError, NotApplicable):
            raise
        except BenchError as error:
            raise BenchError(f"Stopped in round {index + 1}: {error}") from None
        if self.optimiser is not None:
            self._require(bool(np.isfinite(updates).all()), index)
        colluders = self.access.colluders
        # A lone target or a colluder that dropped out would only void the trial.
        staying = colluders.union(self.poisoners, self.targets if len(self.targets) == 1 else ())
        dropouts = self.dropout.draw(len(clients), derive_rng(self.seed, "dropouts", index))
        round = Round(
            updates=updates,
            weights=self.public.weights[list(clients)],
            dropouts={row: stage for row, stage in dropouts.items() if clients[row] not in staying},
            identities=clients,
            tensors=self.cohort.tensors if updates.shape[1] == self.cohort.dimension else (),
            extremes=self._extremes(plan, models) if self.scheme.traits.needs_extremes else (),
            holdings=self.cohort.holdings(clients, models, updates if plan.canaries else None),
            model_digests=digests,
            false_models=bool(plan.models),
            base=None if plan.canaries else self._base(index),
            colluders=frozenset(row for row, client in enumerate(clients) if client in colluders),
            stand_in=plan.stand_in,
            deception=self._deception(plan, clients, index),
            dropout_rate=self.dropout.rate,
            record=bool(self.targets),
            decode=self.optimiser is not None or not (self.ledger.first or self.replica),
        )
        return self._poisoned(round, models, index) if self.poisoners & {*clients} else round

    def _poisoned(self, round: Round, models: list[nn.Module] | None, index: int) -> Round:
        rows = [row for row, client in enumerate(round.identities) if client in self.poisoners]

        def train(alter: Callable[[Records], Records]) -> Floats:
            task, truth = self.public.require_task(), self.cohort.truth
            assert truth is not None
            data = (alter(truth.private[round.identities[row]]) for row in rows)
            seeds = [derive_seed(self.seed, "poisoner", index, row) for row in rows]
            return task.updates(task.model if models is None else models[rows[0]], data, seeds)

        def rehearse(imagined: Round) -> Outcome:
            self.ledger.passed_on = True
            return self._run.rehearse(imagined)

        if not self.scheme.traits.admits_poisoners:
            self.ledger.warnings[NOT_ADMITTED] = None
        rng = derive_rng(self.seed, "poison", index)
        known = Knowledge(self.public, round, rows, rng, rehearse, train)
        return self.poison.poison(known)

    def _deception(self, plan: Plan, clients: tuple[int, ...], index: int) -> Deception | None:
        if not (plan.feedback or plan.pilot_power):
            return None
        spoofer = None if isinstance(self.access, Insider) else self.access
        if plan.pilot_power if spoofer is None else plan.feedback:
            raise InputError("Only the server gives feedback, and only an outsider spoofs a pilot.")
        factors = np.array([plan.feedback.get(client, 1.0) for client in clients])
        seed = derive_seed(self.seed, "outside channel", index)
        return Deception(factors, plan.pilot_power, spoofer, seed)

    def _base(self, index: int) -> Floats | None:
        base, counters = self.cohort.base(index), self.cohort.integers
        return base if base is None or counters is None else np.where(counters, 0, base)

    def _extremes(self, plan: Plan, models: list[nn.Module] | None) -> Extremes:
        if plan.canaries:
            return extremes_of(plan.canaries.values(), [self.cohort.dimension])
        return self.cohort.extremes(models)

    def _updates(
        self, plan: Plan, clients: tuple[int, ...], index: int, models: list[nn.Module] | None
    ) -> Floats:
        if not plan.canaries:
            updates, counters = self.cohort.updates(clients, index, models), self.cohort.integers
            # A counter is no part of what is learned, and would swamp every score.
            return updates if counters is None else np.where(counters, 0, updates)
        updates = np.zeros((len(clients), self.cohort.dimension), np.float32)
        if not plan.same_coins:
            coins = derive_rng(self.seed, "coins", index).random(len(plan.canaries)) < 0.5
            self.ledger.coins += coins.tolist()
        latest = self.ledger.coins[-len(plan.canaries) :]
        for (client, canary), coin in zip(plan.canaries.items(), latest, strict=True):
            updates[clients.index(client)] = canary * coin
        return updates

    def _inspect(self, plan: Plan) -> None:
        if self.federation.inspect_model and set(map(str, plan.models.values())) - {
            str(self.model)
        }:
            raise RoundAborted("The clients refused a model whose layers are not the agreed ones.")

    def _require(self, finite: bool, index: int) -> None:
        if not finite:
            raise BenchError(
                f"Training diverged to NaN or infinity in round {index + 1}. "
                "Lower the learning rate."
            )
