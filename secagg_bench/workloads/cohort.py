"""Clients that compute their updates from their own records."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.base.arrays import Extremes, Floats, Integers, is_large
from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.base.holding import Holding
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_seed
from secagg_bench.workloads.base import Cohort, Task, Truth
from secagg_bench.workloads.extremes import public_extremes

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class TrainingCohort(Cohort):
    task: Task
    truth: Truth
    seed: int  # of the clients' dropout layers

    def extremes(self, models: Sequence[nn.Module] | None = None) -> Extremes:
        if models is None:
            return self._first_extremes
        held = [self.task.samples] if self.weights is None else self.weights
        return public_extremes(self.task, dict.fromkeys(models), int(min(held)))

    def holdings(
        self, clients: Sequence[int], models: Sequence[nn.Module] | None, canaries: Floats | None
    ) -> Sequence[Holding]:
        task = self.task
        counts = [task.samples if self.weights is None else int(self.weights[c]) for c in clients]
        if canaries is not None:
            return list(map(Holding.of_canary, counts, canaries))

        def gradients(at: int, rows: Integers, directions: Floats, seed: int) -> Iterator[Floats]:
            from secagg_bench.workloads.per_record import record_gradients

            model, own = (
                task.model if models is None else models[at],
                self.truth.private[clients[at]],
            )
            moved = -task.training.rate * directions
            return record_gradients(task.loss, model, own.take(rows), moved, seed)

        return [Holding(count, functools.partial(gradients, at)) for at, count in enumerate(counts)]

    @functools.cached_property
    def _first_extremes(self) -> Extremes:
        return self.extremes([self.task.model])

    @functools.cached_property
    def _held(self) -> weakref.WeakValueDictionary[object, Floats]:
        """A large model's updates that are still in use, which a cell's controls then share."""
        return weakref.WeakValueDictionary()

    def updates(
        self,
        clients: Sequence[int],
        round_index: int = 0,
        models: Sequence[nn.Module] | None = None,
    ) -> Floats:
        task = self.task
        models = [task.model] * len(clients) if models is None else models
        key = tuple(clients), round_index, tuple(models)
        if (held := self._held.get(key)) is not None:
            return held
        if len(models) != len(clients):
            raise InputError(f"Got {len(models)} models for {len(clients)} clients. Give one each.")
        needed = 4 * len(clients) * self.dimension
        check_memory(
            f"A round of {len(clients):,} clients", needed, "Use fewer, or a smaller model."
        )
        blocks = []
        for model, run in itertools.groupby(zip(models, clients, strict=True), lambda p: p[0]):
            members = [int(client) for _, client in run]
            data = (self.truth.private[client] for client in counted(members, "training client"))
            seeds = [derive_seed(self.seed, round_index, client) for client in members]
            blocks.append(task.updates(model, data, seeds))
        if not blocks:
            return np.empty((0, self.dimension), np.float32)
        updates = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        if is_large(sum(parameter.numel() for parameter in task.model.parameters())):
            self._held[key] = updates
        return updates
