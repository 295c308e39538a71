"""What an adversary concludes from its evidence: views -> observe -> estimate -> invert."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from secagg_bench.attacks import estimation
from secagg_bench.attacks.recovery.base import METHODS, Targets
from secagg_bench.attacks.recovery.dispatch import recover
from secagg_bench.attacks.recovery.grouping import joined, recover_by_group
from secagg_bench.base.arrays import Floats, rows_of
from secagg_bench.base.errors import NotApplicable, describe
from secagg_bench.base.options import Options, option
from secagg_bench.base.warnings import collected
from secagg_bench.federation.adversary import Evidence
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.groups import evened
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Membership, Question, Reconstruction

UPDATES_ONLY = (
    "No records were sought. The workload holds updates only, without their model or data."
)


@dataclass(frozen=True)
class Inference:
    """What an attack concludes. Whatever it leaves out is not scored."""

    observation: Observation | None = None
    mean: Floats | None = None  # (d,) of the honest clients
    clients: Floats | None = None  # (targets, d)
    reconstruction: Reconstruction | None = None  # its owners index the targets
    canary_scores: Floats | None = None  # in the plans' order; positive means "it was there"
    information: float | None = None  # the largest hᵀN⁻¹h on any one honest client
    note: str = ""
    warnings: tuple[str, ...] = ()  # whatever may make the scores mislead, in sentences
    delta: float = 1e-5  # at which the canaries' scores bound ε
    confidence: float = 0.95
    membership: Membership | None = None  # filled in from `identify`
    failures: tuple[str, ...] = ()  # analyses of records that crashed, or do not fit the model

    def failed(self, *reasons: str) -> Self:
        """With these failures, after which finding nothing is no sign of privacy."""
        return replace(
            self, failures=(*self.failures, *reasons), warnings=(*self.warnings, *reasons)
        )

    def on(self, task: Task) -> Self:
        """With what the task itself says against any attack on its records."""
        said = filter(None, [*self.warnings, *task.warnings, task.training.unmodelled])
        return replace(self, warnings=tuple(said))


Who = TypeVar("Who")


def with_warnings(
    infer: Callable[[Who, Evidence, np.random.Generator], Inference],
) -> Callable[..., Inference]:
    """Add to an inference what the attacker was told, and what solvers said of their results."""

    @functools.wraps(infer)
    def warned(self: Who, evidence: Evidence, rng: np.random.Generator) -> Inference:
        with collected() as warned:
            inference = infer(self, evidence, rng)
        sentences = dict.fromkeys([*inference.warnings, *evidence.warnings(), *warned])
        return replace(inference, warnings=tuple(sentences))

    return warned


@dataclass(frozen=True, kw_only=True)
class Analyst(Options):
    recovery: str = option(
        "analytic",
        "From updates to records; matching is stronger on deep models, and slower.",
        choices=METHODS,
    )
    iterations: int = option(500, "Of gradient matching.", at_least=1)

    @with_warnings
    def infer(self, evidence: Evidence, rng: np.random.Generator) -> Inference:
        observation = self.observe(evidence)
        estimates = self.estimate(observation, evidence)
        held = [(observation, estimates)]
        if (mean := estimation.pooled(observation, estimates)) is not None:
            held.append((mean, self.estimate(mean, evidence)))
        targets = list(evidence.targets)
        inference = Inference(
            observation=observation,
            mean=estimation.overall_mean(held[-1][1], observation, evidence),
            clients=rows_of(estimates.clients, targets),
            information=evidence.information(),
        )
        if (task := evidence.public.task) is None:
            return replace(inference, note=UPDATES_ONLY)
        try:
            if (even := evened(observation, evidence.public.weights)) is not None:
                held[0] = even, self.estimate(even, evidence)
            found = [
                recover_by_group(
                    lambda groups: self.invert(groups, evidence, rng),
                    estimated,
                    seen,
                    targets,
                    task.samples,
                    evidence.public.disclosure,
                    evidence.public.weights,
                )
                for seen, estimated in held
            ]
        except NotApplicable as error:
            failure = f"No records were sought. {error}"
        except Exception as error:  # noqa: BLE001  # the estimates and the membership test stand
            failure = f"Recovery failed, so no records were reconstructed. {describe(error)}"
        else:
            whole = joined(*found)
            return replace(inference, reconstruction=whole, note=whole.note).failed(*whole.failures)
        return replace(inference, note=failure).failed(failure)

    def observe(self, evidence: Evidence) -> Observation | None:
        """The equations from all rounds."""
        return estimation.observe(evidence)

    def estimate(self, observation: Observation | None, evidence: Evidence) -> Estimates:
        """Every client's update."""
        return estimation.estimate(observation, evidence)

    def invert(
        self, targets: Targets, evidence: Evidence, rng: np.random.Generator
    ) -> Reconstruction:
        """The records behind estimated updates."""
        task = evidence.public.require_task()
        return recover(task, targets, self.recovery, self.iterations, rng)

    def identify(self, evidence: Evidence, claims: Inference, question: Question) -> Membership:
        """Which of some shuffled records the targets hold, given what `infer` concluded."""
        from secagg_bench.attacks.membership.identify import identify

        steps = "infer", "estimate", "invert"
        own = [step for step in steps if getattr(type(self), step) is not getattr(Analyst, step)]
        return identify(evidence, claims, question, own)
