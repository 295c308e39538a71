"""Servers that leave the cryptography alone and attack the learning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.passive import SingleTarget
from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.checks import check_count
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.federation.settings import check_participants, sample_clients
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Insider
from secagg_bench.workloads.base import Size, check_rounds


@dataclass(frozen=True, kw_only=True)
class ModelInconsistency(SingleTarget):
    """A server that sends dead models to all but one client, whose update is then the sum."""

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        from secagg_bench.attacks.recovery.images.dead_model import dead_model

        dead = dead_model(public.require_task().model)
        others = set(range(public.clients)).difference(self.aim(public))
        return [Plan(models=dict.fromkeys(sorted(others), dead))]

    def observe(self, evidence: Evidence) -> Observation | None:
        """She knows that the others sent zeros, but for the last bias."""
        observation = super().observe(evidence)
        if observation is None:
            return None
        zeros = np.zeros(observation.compression.rows)
        observation = observation.without(dict.fromkeys(evidence.plans[0].models, zeros))
        return observation if observation.mixing.any() else None

    def estimate(self, observation: Observation | None, evidence: Evidence) -> Estimates:
        from secagg_bench.attacks.recovery.images.dead_model import complete_update

        estimates = super().estimate(observation, evidence)
        clients = estimates.clients.copy()
        (target,) = evidence.targets
        clients[target] = complete_update(evidence.public.require_task(), clients[target])
        return replace(estimates, clients=clients, mean=estimates.mean / len(clients))


@dataclass(frozen=True, kw_only=True)
class Imprint(Attack):
    """A server whose added first layer sorts images into bins, so that the sum holds them apart."""

    bins: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("bins", self.bins, at_least=2, at_most=4096)

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        from secagg_bench.attacks.recovery.images.imprint import imprint_model

        model = imprint_model(public.require_task(), self.bins, rng)
        return [Plan(models=dict.fromkeys(range(public.clients), model))]

    def invert(
        self, targets: Targets, evidence: Evidence, rng: np.random.Generator
    ) -> Reconstruction:
        from secagg_bench.attacks.recovery.images.imprint import invert_imprint

        task, model = evidence.public.require_task(), evidence.plans[0].models[0]
        found = [
            invert_imprint(task, model, update, float(noise))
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

    rounds: int = 40
    participants: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("rounds", self.rounds)
        if self.participants is not None:
            check_count("participants", self.participants, at_least=2)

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
