"""Federated training through a scheme, with the attack watching."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.composed import Composed
from secagg_bench.aggregators.privacy.budget import Budget
from secagg_bench.attacks.passive import NoAttack
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import BenchError, NotApplicable
from secagg_bench.base.memo import kept_by_name, remembered
from secagg_bench.base.options import Options, option, whole
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.experiment.tuning import Setting, imitation, tune
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.loop import Loop, Played
from secagg_bench.federation.optimiser import OPTIMISERS, ServerOptimiser
from secagg_bench.federation.poisoner import NoPoison
from secagg_bench.federation.schedule import Schedule, too_few
from secagg_bench.federation.settings import check_participants
from secagg_bench.protocol.graph import share_of
from secagg_bench.results.measured import Measured, Row
from secagg_bench.scoring.poisoning import MOST_HARM, backdoor_success, worst_client
from secagg_bench.scoring.warnings import joined, listed_in
from secagg_bench.workloads.base import Cohort

COSTS = ("channel_uses", "channel_uses_shared", "energy", "seconds")
FOLLOWED = ("records_identified", "records_identified_bound", "epsilon_analytic")
AUDITED_APART = (
    "Canaries take the place of the clients' data, so the audit ran beside the training, and "
    "covers attack.rounds of a client's turns."
)
WRECKED = "Under poisoning the run could not go on, and the model is scored as it stood."
STOPPED = "Under poisoning the run stopped early, before the model came to harm."

# By all that they depend on, so that a process tunes once for all attacks and trials.
_TUNED: dict[str, tuple[Setting, list[Row]]] = kept_by_name()
_UNPOISONED: dict[Hashable, Floats] = kept_by_name()  # trained parameters, once for all poisoners
KEPT_ENTRIES = 2**24


@dataclass(frozen=True, kw_only=True)
class Training(Options, Measure):
    """Held-out accuracy and leakage against rounds and cost. An aborted round is skipped."""

    rounds: int = option(50, "An aborted one is counted, paid for and skipped.", at_least=1)
    participants: int | float | None = option(
        None,
        "In each round: a count, or a fraction of the clients; null is everyone.",
        label="Clients in a round",
    )
    fewest: int = option(2, "A fraction of the clients gives at least this many.", at_least=2)
    optimiser: str = option("adam", "The server's.", choices=OPTIMISERS)
    learning_rate: float = option(0.02, "The server's.", above=0)
    momentum: float = option(0.0, "Of sgd.", at_least=0, below=1)
    error_feedback: bool = option(True, "Clients carry over what the scheme left unsent.")
    tuning: int = option(
        0,
        "Runs on public data that choose the learning rate and the clipping norm.",
        at_least=0,
        at_most=100,
    )
    recover: bool = option(
        True, "The attack also recovers updates and records; false leaves the membership test."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.participants is not None and not 0 < self.participants < 1:
            check_count("participants, unless a fraction below 1,", whole(self.participants))
        if self.momentum:
            check_choice("optimiser with a momentum", self.optimiser, ["sgd"])

    def check(self, trial: Trial) -> None:
        size = trial.workload.size()
        trial = self._fitted(trial, size.clients)
        count = self._unlimited(trial, size.clients).count
        check_participants(trial.scheme, "measure.participants", count, size.dimension)
        self._schedule(trial, size.clients, size.dimension)
        trial.attack.check(trial.scheme, size)

    def run(self, trial: Trial) -> Measured:
        cohort = trial.draw_cohort()
        if cohort.task is None or cohort.truth is None:
            raise NotApplicable(
                "Training needs a model and data, and the workload has updates only."
            )
        trial = self._fitted(trial, cohort.clients)
        if not self.tuning:
            return self._compared(trial, cohort)
        setting, tried = self._tuned(trial, cohort)
        tuned = replace(trial, scheme=setting.applied(trial.scheme))
        measured = replace(self, learning_rate=setting.learning_rate)._compared(tuned, cohort)
        row = measured.row | {f"tuned_{name}": value for name, value in vars(setting).items()}
        return replace(measured, row=row, series=measured.series | {"tuning": tried})

    def _compared(self, trial: Trial, cohort: Cohort) -> Measured:
        """The run, beside the same one without its poisoners."""
        if not trial.poison.clients:
            return self._train(trial, cohort)
        task = cohort.task
        assert task is not None
        schedule = self._schedule(trial, cohort.clients, cohort.dimension)
        honest = replace(trial, poison=NoPoison())
        loop = self._loop(honest, cohort, schedule)
        if not any(plan.interferes for plan in self._planned(honest, loop)):
            honest = replace(honest, attack=NoAttack())
            loop = self._loop(honest, cohort, schedule)

        def train() -> Floats:
            plans = [*_plans(loop, self._planned(honest, loop), schedule)]
            for _ in loop.rounds(counted(plans, "unpoisoned round")):
                pass
            return task.parameters(loop.model or task.model)

        parts = trial.scheme, honest.attack, trial.workload
        options = [*map(vars, parts)], trial.workload.fingerprint()
        settings = self, trial.dropout, trial.federation, trial.seed, trial.device
        key = *map(type, parts), repr(options), *settings
        most = max(KEPT_ENTRIES // cohort.dimension, 1)
        loop.model = task.with_parameters(remembered(_UNPOISONED, key, train, most))
        unpoisoned = _accuracy(loop)
        control = {
            "accuracy_unpoisoned": unpoisoned,
            "backdoor_success_unpoisoned": backdoor_success(loop, trial.poison),
        }
        measured = self._train(trial, cohort)
        stopped = [one for one in listed_in([measured.row["warnings"]]) if one.startswith(WRECKED)]
        if stopped and unpoisoned - measured.row["accuracy"] <= MOST_HARM:  # it would seem to hold
            raise BenchError(f"{STOPPED}{stopped[0].removeprefix(WRECKED)}")
        return replace(measured, row=measured.row | control)

    def _planned(self, trial: Trial, loop: Loop) -> Sequence[Plan]:
        return trial.attack.plan(loop.public, derive_rng(trial.seed, "plan"))[: self.rounds]

    def _train(self, trial: Trial, cohort: Cohort) -> Measured:
        from secagg_bench.experiment.observer import Observer  # it needs torch

        schedule = self._schedule(trial, cohort.clients, cohort.dimension)
        loop = self._loop(trial, cohort, schedule)
        planned = self._planned(trial, loop)
        if any(plan.canaries for plan in planned):
            return self._audited(trial, cohort)
        observer = None
        if targets := _scored(loop, planned, schedule):
            observer = Observer(trial, loop, targets, self.recover)
        spent, curve, snr_db = dict.fromkeys(COSTS, 0.0), [], None
        plans = counted([*_plans(loop, planned, schedule)], "round")
        for number, played in enumerate(_until_wrecked(loop, plans), 1):
            cost = played.cost
            if played.result is not None:
                snr_db = cost.snr_db
                if cost.energy is None:  # a noiseless receiver gives it no unit
                    spent["energy"] = math.nan
            spent = {name: total + (getattr(cost, name) or 0) for name, total in spent.items()}
            if number <= len(planned) and played.round is not None:
                trial.attack.check_applies(loop.evidence.views[-1])
            leak = {} if observer is None else observer.follow()
            curve.append({"round": number, "accuracy": _accuracy(loop), **spent, **_followed(leak)})
        attacked = Measured({}) if observer is None else observer.conclude()
        curve[-1] |= _followed(attacked.row)
        row = attacked.row | loop.scheme.guarantee(schedule.count, cohort.dimension).columns()
        row |= {name: total / self.rounds for name, total in spent.items()}
        row.update(accuracy=_accuracy(loop), snr_db=snr_db, dimension=cohort.dimension)
        row.update(accuracy_worst_client=worst_client(loop))
        row.update(backdoor_success=backdoor_success(loop, trial.poison))
        row.update(clients=schedule.count, population=cohort.clients, rounds=self.rounds)
        warnings = [*loop.ledger.warnings, *listed_in([row.get("warnings")])]
        row.update(aborted_rounds=len(loop.ledger.aborts), warnings=joined(warnings))
        row.update(analogue=loop.ledger.analogue)
        return replace(attacked, row=row, series={"training": curve})

    def _audited(self, trial: Trial, cohort: Cohort) -> Measured:
        trained = self._train(replace(trial, attack=NoAttack()), cohort)
        loop = trial.loop(cohort)
        loop.play()
        audit = score_attack(trial, loop).row
        audit["epsilon"] = _over_all_turns(
            trial, loop, self._unlimited(trial, cohort.clients).turns
        )
        warnings = listed_in([trained.row["warnings"], audit["warnings"], AUDITED_APART])
        return replace(trained, row=trained.row | audit | {"warnings": joined(warnings)})

    def _tuned(self, trial: Trial, cohort: Cohort) -> tuple[Setting, list[Row]]:
        scheme, workload = trial.scheme, trial.workload
        parts = type(scheme), vars(scheme), workload, workload.fingerprint(), trial.dropout
        key = repr((*parts, trial.federation.group_size, replace(self, recover=False)))
        if key in _TUNED:
            return _TUNED[key]
        # Only its public side is used: the model, and the records that no client holds.
        task = workload.draw(0, trial.device).task
        assert task is not None
        public = imitation(task, cohort.clients, cohort.weights)
        schedule = self._schedule(replace(trial, seed=0), public.clients, public.dimension)

        def train(scheme: Aggregator, learning_rate: float) -> float:
            if isinstance(scheme, Composed):
                scheme = scheme.for_tuning(schedule.count, public.dimension)
            alone = replace(trial, scheme=scheme, attack=NoAttack(), poison=NoPoison(), seed=0)
            loop = replace(self, learning_rate=learning_rate)._loop(alone, public, schedule)
            for _ in loop.rounds(counted([*_plans(loop, [], schedule)], "tuning round")):
                pass
            return _accuracy(loop)

        options = self.learning_rate, self.optimiser == "adam", self.tuning
        return _TUNED.setdefault(key, tune(train, scheme, public, *options))

    def _fitted(self, trial: Trial, clients: int) -> Trial:
        if not isinstance(trial.scheme, Budget):
            return trial
        run = self._unlimited(trial, clients)
        return replace(trial, scheme=trial.scheme.for_training(run.rounds, run.turns, run.spacing))

    def _schedule(self, trial: Trial, clients: int, dimension: int) -> Schedule:
        run = self._unlimited(trial, clients)
        return replace(run, most=trial.scheme.guarantee(run.count, dimension).turns)

    def _unlimited(self, trial: Trial, clients: int) -> Schedule:
        size, count = trial.federation.group_size, self.participants or clients
        if count < 1:
            count = min(max(share_of(clients, count), self.fewest, size) // size * size, clients)
        return Schedule(clients, int(count), self.rounds, None, size, trial.seed)

    def _loop(self, trial: Trial, cohort: Cohort, schedule: Schedule) -> Loop:
        assert cohort.task is not None
        return Loop(
            *(trial.scheme, trial.attack, cohort, trial.seed, trial.dropout, trial.federation),
            ServerOptimiser(cohort.task, self.optimiser, self.learning_rate, self.momentum),
            self.error_feedback,
            training=True,
            poison=trial.poison,
        )


def _until_wrecked(loop: Loop, plans: Iterable[Plan]) -> Iterator[Played]:
    """A model that poisoners have made unfit to train is a result, since the control trained."""
    try:
        yield from loop.rounds(plans)
    except BenchError as error:
        if not (loop.poisoners and loop.ledger.first) or isinstance(error, NotApplicable):
            raise
        loop.ledger.warnings[f"{WRECKED} {error}"] = None


def _over_all_turns(trial: Trial, audit: Loop, turns: int) -> float | None:
    """The ε of a client's `turns` in training, if each tells as much as one of the audit's."""
    guarantee = trial.scheme.guarantee(audit.public.clients, audit.public.dimension)
    evidence = audit.evidence
    information = trial.attack.infer(evidence, derive_rng(trial.seed, "attack")).information
    if information is None or guarantee.spacing > 1:  # turns under correlated noise differ
        return None
    stays = sum(not plan.same_coins for plan in evidence.plans)
    return guarantee.epsilon_for(information * turns * stays / len(evidence.plans))


def _plans(loop: Loop, planned: Sequence[Plan], schedule: Schedule) -> Iterator[Plan]:
    """The schedule, with what the attacker plans laid over its first rounds."""
    for index in range(schedule.rounds):
        plan = planned[index] if index < len(planned) else Plan()
        if plan.participants:
            few = too_few(plan.participants, schedule.count)
            yield replace(plan, discarded=plan.discarded or few)
        else:
            lone = loop.targets[0] if plan.interferes and len(loop.targets) == 1 else None
            yield replace(plan, participants=schedule.cohort(index, including=lone))


def _scored(loop: Loop, planned: Sequence[Plan], schedule: Schedule) -> set[int]:
    """Its targets in the rounds that it interferes with or, if there is none, in any round."""
    interfered = {index for index, plan in enumerate(planned) if plan.interferes}
    present: set[int] = set()
    for index, plan in enumerate(_plans(loop, planned, schedule)):
        if index in interfered or not interfered:
            present.update(plan.participants or ())
    return present.intersection(loop.targets)


def _accuracy(loop: Loop) -> float:
    task, truth = loop.public.require_task(), loop.cohort.truth
    assert truth is not None
    return task.evaluate(loop.model or task.model, truth.test)


def _followed(row: Row) -> Row:
    return {name: float(row[name]) for name in FOLLOWED if row.get(name) is not None}
