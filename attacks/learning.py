"""Servers that leave the cryptography alone and attack the learning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.passive import SingleTarget
from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.federation.settings import check_participants, sample_clients
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Insider
from secagg_bench.workloads.base import Size, Task, check_rounds
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.records import Reconstruction

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class ModelInconsistency(SingleTarget):
    """A server that sends dead models to all but one client, whose update is then the sum."""

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        from secagg_bench.attacks.recovery.dead_model import dead_model

        dead = dead_model(public.require_task().model)
        others = set(range(public.clients)).difference(self.aim(public))
        return [Plan(models=dict.fromkeys(sorted(others), dead))]

    def observe(self, evidence: Evidence) -> Observation | None:
        """The server knows that the others sent zeros, but for the last bias."""
        observation = super().observe(evidence)
        if observation is None:
            return None
        zeros = np.zeros(observation.compression.rows)
        observation = observation.without(dict.fromkeys(evidence.plans[0].models, zeros))
        return observation if observation.mixing.any() else None

    def estimate(self, observation: Observation | None, evidence: Evidence) -> Estimates:
        from secagg_bench.attacks.recovery.dead_model import complete_update

        estimates = super().estimate(observation, evidence)
        clients = estimates.clients.copy()
        (target,) = evidence.targets
        clients[target] = complete_update(evidence.public.require_task(), clients[target])
        return replace(estimates, clients=clients, mean=estimates.mean / len(clients))


@dataclass(frozen=True, kw_only=True)
class Imprint(Attack):
    """A server that replaces the whole model by one that sorts images into bins of the sum."""

    bins: int = option(
        128, "An image comes out exactly if it is alone in its bin.", at_least=2, at_most=4096
    )
    participants: int | None = option(
        None, "That the server picks for its round; null is everyone.", at_least=2
    )

    def check(self, scheme: Aggregator, size: Size) -> None:
        if self.participants is not None:
            check_count("participants", self.participants, at_most=size.clients)
            check_participants(scheme, "attack.participants", self.participants, size.dimension)

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        from secagg_bench.attacks.recovery.images.imprint import imprint_model

        model = imprint_model(_on_images(public), self.bins, rng)
        picked = None
        if self.participants is not None:
            picked = sample_clients(public.clients, self.participants, public.group_size, rng)
        return [Plan(picked, models=dict.fromkeys(range(public.clients), model))]

    def invert(
        self, targets: Targets, evidence: Evidence, rng: np.random.Generator
    ) -> Reconstruction:
        from secagg_bench.attacks.recovery.images.imprint import invert_imprint

        return _read_each(invert_imprint, targets, evidence)


@dataclass(frozen=True, kw_only=True)
class TrapWeights(Attack):
    """A server that keeps the agreed layers, with weights that make each unit copy few images.

    `load` is how many of a round's images fire a unit, on average. Above 1 the server counts on
    taking known images out of blends, which needs an exact sum.
    """

    load: float | None = option(
        None, "Images of a round that fire each unit; null chooses by rehearsal.", above=0
    )

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        from secagg_bench.attacks.recovery.images.traps import best_trap_model, trap_model

        task, told = _on_images(public), public.disclosure
        images = task.samples * len(self.aim(public))
        if self.load is None and not told.sparsifies and told.clip_norm is None:
            model = best_trap_model(task, images, rng)
        else:
            model = trap_model(task, images, self.load or 1, rng)
        return [Plan(models=dict.fromkeys(range(public.clients), model))]

    def invert(
        self, targets: Targets, evidence: Evidence, rng: np.random.Generator
    ) -> Reconstruction:
        from secagg_bench.attacks.recovery.images.traps import invert_traps

        return _read_each(invert_traps, targets, evidence)


def _on_images(public: Public) -> Task:
    if not isinstance(task := public.require_task(), ImageTask):
        raise NotApplicable(f"This attack copies images, and has no form for {task.noun}.")
    return task


def _read_each(
    read: Callable[[Task, "nn.Module", Floats, float], Reconstruction],
    targets: Targets,
    evidence: Evidence,
) -> Reconstruction:
    """The images that `read` finds in each target's update on the model that it was sent."""
    task, model = evidence.public.require_task(), evidence.plans[0].models[0]
    found = [
        read(task, model, update, float(noise))
        for update, noise in zip(targets.updates, targets.noise, strict=True)
    ]
    return Reconstruction(
        np.concatenate([one.pixels for one in found]),
        np.concatenate([one.labels for one in found]),
        np.repeat(np.arange(len(found)), [len(one.labels) for one in found]),
        shortlist=np.concatenate([one.listed for one in found]),
    )


@dataclass(frozen=True, kw_only=True)
class Disaggregation(Attack):
    """A server that solves for single clients from sums over changing participants."""

    rounds: int = option(40, "That the server keeps.", at_least=1)
    participants: int | None = option(
        None, "In each round; null is 40% of the clients.", at_least=2
    )

    def access(self, clients: int) -> Insider:
        check_count("participants", self._count(clients), at_most=clients)
        return Insider()

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        count = self._count(public.clients)
        return [
            Plan(participants=sample_clients(public.clients, count, public.group_size, rng))
            for _ in range(self.rounds)
        ]

    def check(self, scheme: Aggregator, size: Size) -> None:
        check_rounds(self.rounds, size.rounds)
        check_participants(scheme, "attack.participants", self._count(size.clients), size.dimension)

    def memory(self, size: Size) -> float:
        return 8.0 * self.rounds * self._count(size.clients) * size.dimension

    def _count(self, clients: int) -> int:
        return self.participants or max(2, round(0.4 * clients))
