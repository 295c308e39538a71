"""What data recovery takes and gives."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Flags, Floats, Integers

METHODS = ("analytic", "matching")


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


@dataclass(frozen=True)
class Reconstruction:
    """Recovered records of any kind. The first field keeps the name that images gave it."""

    pixels: NDArray[Any]  # (count, ...), shaped like the inputs of `Records`
    labels: Integers  # (count,) inferred; -1 if unknown
    owners: Integers  # (count,) index into the targets; -1 if not attributed
    label_counts: Integers | None = None  # (targets, classes)
    shortlist: Flags | None = None  # (count,) the records that she stakes identification on, or all

    @property
    def inputs(self) -> NDArray[Any]:
        return self.pixels

    @property
    def listed(self) -> Flags:
        return np.ones(len(self.owners), bool) if self.shortlist is None else self.shortlist
