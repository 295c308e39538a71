"""The interface that every attack shares, and the chain that most of them use as it is.

views -> observe -> estimate -> invert
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.arrays import Floats
from secagg_bench.attacks.grouping import estimate_groups, joined, pooled, recover_by_group
from secagg_bench.attacks.profile import power_profile
from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.attacks.recovery.recover import METHODS, recover
from secagg_bench.attacks.views import Insider, Outsider, View, observe
from secagg_bench.checks import check_choice, check_count
from secagg_bench.errors import NotApplicable
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.observation import Observation, stack
from secagg_bench.protocol import StandIn
from secagg_bench.workloads.base import Task

if TYPE_CHECKING:
    from torch import nn

# When updates change between rounds, the share of a round's power that she treats as noise.
# Less suits slow training, but lets a nearly singular H blow the drift up.
DRIFT = 0.02


@dataclass(frozen=True)
class Public:
    """What is known to all before the first round."""

    clients: int
    dimension: int
    weights: Floats  # (clients,)
    disclosure: Disclosure
    task: Task | None  # None when the updates come without their data
    group_size: int = 1  # clients take part in fixed groups of this size
    drifting: bool = False  # a client's update changes from round to round

    def require_task(self) -> Task:
        if self.task is None:
            raise NotApplicable("The workload holds updates only, without their model or data.")
        return self.task


@dataclass(frozen=True)
class Plan:
    """What an adversary arranges for one round. The default arranges nothing."""

    participants: tuple[int, ...] | None = None  # None for everyone
    models: Mapping[int, nn.Module] = field(default_factory=dict)  # sent in place of the true one
    canaries: Mapping[int, Floats] = field(default_factory=dict)  # a coin picks this or zeros
    stand_in: StandIn | None = None  # plays the protocol's server


@dataclass(frozen=True)
class Evidence:
    """All that an attack may use."""

    public: Public
    plans: Sequence[Plan]
    views: Sequence[View]  # one per plan
    targets: Sequence[int]  # those of its targets that sent an update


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


@dataclass(frozen=True, kw_only=True)
class Attack:
    """A server that follows the protocol and keeps all that it sees. Subclass it to do more."""

    recovery: str = "analytic"
    iterations: int = 500

    def __post_init__(self) -> None:
        check_choice("recovery", self.recovery, METHODS)
        check_count("iterations", self.iterations)

    def access(self, clients: int) -> Outsider | Insider:
        """Where she stands. Raise `InputError` if the options do not fit this many clients."""
        return Insider()

    def targets(self, clients: int) -> Sequence[int]:
        """The clients on which she is scored."""
        colluders = self.access(clients).colluders
        return [client for client in range(clients) if client not in colluders]

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        """One entry for each round."""
        return [Plan()]

    def check_applies(self, view: View) -> None:
        """Raise `NotApplicable` if the attack means nothing on this kind of view."""

    def infer(self, evidence: Evidence, rng: np.random.Generator) -> Inference:
        observation = self.observe(evidence)
        estimates = self.estimate(observation, evidence)
        held = [(observation, estimates)]
        if (mean := pooled(observation, estimates)) is not None:
            held.append((mean, self.estimate(mean, evidence)))
        targets = list(evidence.targets)
        inference = Inference(
            observation=observation,
            mean=_overall_mean(held[-1][1], observation, evidence),
            clients=estimates.clients[targets],
            information=0.0 if observation is None else float(observation.information().max()),
        )
        try:
            found = [
                recover_by_group(
                    lambda groups: self.invert(groups, evidence, rng),
                    estimated,
                    seen,
                    targets,
                    evidence.public.require_task().samples,
                    evidence.public.disclosure,
                )
                for seen, estimated in held
            ]
        except NotApplicable as error:
            return replace(inference, note=f"No images were sought. {error}")
        return replace(inference, reconstruction=functools.reduce(joined, found))

    def observe(self, evidence: Evidence) -> Observation | None:
        """Every round's equations, stacked."""
        heard = [observe(view, evidence.public.clients) for view in evidence.views]
        rounds = [observation for observation in heard if observation is not None]
        if len(rounds) <= 1:
            return rounds[0] if rounds else None
        return stack([_blurred(one) for one in rounds] if evidence.public.drifting else rounds)

    def estimate(self, observation: Observation | None, evidence: Evidence) -> Estimates:
        """Every client's update. With no equation, her best guess is zero."""
        if observation is not None:
            public = evidence.public
            profile = None
            if public.task is not None and evidence.views[0].dimension == public.dimension:
                profile = power_profile(public.task, public.disclosure)
            return _within(public.disclosure.clip_norm, estimate_groups(observation, profile))
        nothing = np.zeros((evidence.public.clients, evidence.views[0].dimension))
        return Estimates(nothing[0], nothing, np.ones(len(nothing)))

    def invert(
        self, targets: Targets, evidence: Evidence, rng: np.random.Generator
    ) -> Reconstruction:
        """The images behind estimated updates."""
        task = evidence.public.require_task()
        return recover(task, targets, self.recovery, rng, iterations=self.iterations)


def _within(clip_norm: float | None, estimates: Estimates) -> Estimates:
    """Shrink estimates as she would have, had she believed no more power than clipping allows.

    Under heavy noise the power of an update cannot be read from what she hears.
    """
    if clip_norm is None:
        return estimates
    found = np.sum(estimates.clients**2, axis=1)
    error = estimates.noise * estimates.clients.shape[1]
    excess = np.maximum((found + error) / clip_norm**2, 1)
    # The Wiener gain is SNR/(1 + SNR), and her SNR of found/error was `excess` times too high.
    factor = (found + error + 1e-300) / (found + excess * error + 1e-300)
    return Estimates(
        estimates.mean * factor.mean(),
        estimates.clients * factor[:, None],
        estimates.noise * factor,
    )


def _blurred(observation: Observation) -> Observation:
    power = float(np.mean(np.abs(observation.values) ** 2))
    drift = DRIFT * power * np.eye(len(observation.values))
    return replace(observation, mismatch=observation.disturbance - observation.noise + drift)


def _overall_mean(
    estimates: Estimates, observation: Observation | None, evidence: Evidence
) -> Floats:
    """The weighted mean of the honest clients that she heard."""
    weights = evidence.public.weights
    if observation is None or not np.ptp(weights):
        return estimates.mean
    weights = weights * observation.gains.any(axis=(0, 1))
    mean: Floats = weights @ estimates.clients / (weights.sum() or 1)
    return mean
