"""The server's side of training: the global model, and the step that each mean makes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from secagg_bench.base.arrays import Floats
from secagg_bench.workloads.base import Task

if TYPE_CHECKING:
    from torch import nn

OPTIMISERS = ("adam", "sgd")


class ServerOptimiser:
    def __init__(self, task: Task, kind: str, learning_rate: float, momentum: float = 0) -> None:
        import torch

        self._task, self._parameters = task, torch.from_numpy(task.parameters(task.model))
        self._optimiser = (
            torch.optim.Adam([self._parameters], learning_rate)
            if kind == "adam"
            else torch.optim.SGD([self._parameters], learning_rate, momentum)
        )

    def step(self, mean: Floats) -> nn.Module:
        """The next global model."""
        self._parameters.grad = self._parameters.new_tensor(mean)
        self._optimiser.step()
        return self._task.with_parameters(self._parameters.numpy())

    @property
    def finite(self) -> bool:
        return bool(self._parameters.isfinite().all())
