"""Random updates of any size, for curves of cost and error. They have no records."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from secagg_bench.base.arrays import Extremes, Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.options import Options, option
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.base import Cohort, Size, Workload

if TYPE_CHECKING:
    from torch import nn

REACH = 7  # standard deviations, which one entry in 10¹¹ passes


@dataclass(frozen=True, kw_only=True)
class Synthetic(Workload, Options):
    """Independent Gaussian updates, the same in every round."""

    clients: int = option(20, "In a round.", label="Clients", at_least=1)
    dimension: int = option(1000, "Entries in an update.", label="Entries", at_least=1)
    scale: float = option(0.01, "The standard deviation of an entry.", above=0, at_most=1e30)

    lean: ClassVar[bool] = True

    def size(self) -> Size:
        return Size(self.clients, self.dimension)

    def draw(self, seed: int, device: str = "cpu") -> Cohort:
        return _Drawn(clients=self.clients, dimension=self.dimension, scale=self.scale, seed=seed)

    @property
    def has_extremes(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class _Drawn(Cohort):
    scale: float
    seed: int

    def updates(
        self,
        clients: Sequence[int],
        round_index: int = 0,
        models: Sequence[nn.Module] | None = None,
    ) -> Floats:
        if models is not None:
            raise NotApplicable("Synthetic updates come from no model.")
        updates = np.empty((len(clients), self.dimension), np.float32)
        for row, client in zip(updates, clients, strict=True):
            derive_rng(self.seed, client).standard_normal(dtype=np.float32, out=row)
        updates *= self.scale
        return updates

    def extremes(self, models: Sequence[nn.Module] | None = None) -> Extremes:
        return ((self.dimension, REACH * self.scale),)
