"""What data recovery takes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.base import Task

METHODS = ("analytic", "matching")
LARGEST = 1e6  # far above any gradient, and its square is still a float32


@dataclass(frozen=True)
class Targets:
    """An adversary's estimates of single clients' updates, or of their mean: truth plus noise."""

    updates: Floats  # (targets, d)
    samples: int  # records behind each: a client's batch, or all clients' records for the mean
    noise: Floats  # (targets,) error variance per entry, as the estimator believes it; 0 if exact
    keep: float | None = None  # each client sent this fraction of its entries, the largest
    delta: float | None = None  # or only the entries of at least this magnitude
    scaled: bool = False  # clipping or an unknown gain may have changed the updates' scale

    @property
    def sparse(self) -> bool:
        return bool(self.delta) if self.delta is not None else self.keep not in (None, 1)

    def take(self, rows: Integers) -> Self:
        return replace(self, updates=self.updates[rows], noise=self.noise[rows])


def checked(task: Task, targets: Targets) -> Targets:
    """The targets, with finite values: a diverged estimator is a result, not an error."""
    check_count("samples", targets.samples)
    dimension = task.dimension
    shape = np.shape(targets.updates)
    if shape[1:] != (dimension,) or not shape[0] or np.shape(targets.noise) != shape[:1]:
        raise InputError(
            f"Recovery needs updates of shape (targets, {dimension}) and one noise variance for "
            f"each, not shapes {shape} and {np.shape(targets.noise)}."
        )
    return replace(
        targets,
        updates=np.clip(np.nan_to_num(targets.updates), -LARGEST, LARGEST),
        noise=np.clip(np.nan_to_num(targets.noise, nan=LARGEST), 0, LARGEST),
    )
