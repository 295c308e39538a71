"""A run as attacks on records take it: each round's model, and the attacker's view of the round.

The loop gives a round with `PastRound.played`. Saved models give one with `PastRound.saved`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.federation.adversary import Plan
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import View

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class PastRound:
    model: nn.Module  # the global one, or else the latest that the attacker knows
    observation: Observation | None  # with a column for each client of the run
    forged: Mapping[int, nn.Module] = field(default_factory=dict)  # sent in place of `model`
    clip_norm: float | None = None  # the round's own, if the scheme adapts it

    @classmethod
    def played(
        cls, plan: Plan, view: View, observation: Observation | None, known: nn.Module
    ) -> Self:
        """`known` stands in for the global model if the attacker missed its broadcast."""
        model = known if view.model is None else view.model
        return cls(model, observation, plan.models, view.clip_norm)

    @classmethod
    def saved(cls, model: nn.Module, changes: Floats, mixing: Floats) -> Self:
        """From (K, d) weights received less those sent on, which `mixing` (K, M) is behind."""
        noise = np.zeros((len(changes),) * 2)
        return cls(model, Observation(changes, mixing, Identity(changes.shape[1]), noise))

    def trained_on(self, clients: Iterable[int]) -> dict[nn.Module, list[int]]:
        """Those of these clients that were sent each model."""
        sent: dict[nn.Module, list[int]] = {}
        for client in clients:
            sent.setdefault(self.forged.get(client, self.model), []).append(client)
        return sent
