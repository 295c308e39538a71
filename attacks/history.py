"""A run as attacks on records take it: each round's model, and the attacker's view of the round.

The loop gives a round with `PastRound.played`. Saved global models give all with `from_models`.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from secagg_bench.base.errors import InputError
from secagg_bench.federation.adversary import Plan, Public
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

    def trained_on(self, clients: Iterable[int]) -> dict[nn.Module, list[int]]:
        """Those of these clients that were sent each model."""
        sent: dict[nn.Module, list[int]] = {}
        for client in clients:
            sent.setdefault(self.forged.get(client, self.model), []).append(client)
        return sent


def from_models(public: Public, states: Iterable[Mapping[str, Any]]) -> Iterator[PastRound]:
    """What a participant saw, from the global models' state dicts in order, the initial one first.

    The server is taken to average the clients' weights. Only two models are held at a time.
    """
    task, shares = public.require_task(), public.weights / public.weights.sum()
    step = task.training.rate * task.steps if task.training.is_sgd else 1.0
    models = (_loaded(task.model, state, number) for number, state in enumerate(states))
    for before, after in itertools.pairwise(models):
        mean = (task.parameters(before) - task.parameters(after)) / step
        exact = Observation(mean[None], shares[None], Identity(len(mean)), np.zeros((1, 1)))
        yield PastRound(before, exact)


def _loaded(like: nn.Module, state: Mapping[str, Any], number: int) -> nn.Module:
    import torch

    model = copy.deepcopy(like)
    try:
        model.load_state_dict({name: torch.as_tensor(one) for name, one in state.items()})
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"Global model {number} does not fit the model. {cause} Give the model that was "
            "trained, and whole state dicts."
        ) from error
    return model
