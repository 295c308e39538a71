"""How large each tensor of an update gets, judged from what is public."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.base.arrays import Extremes, Floats
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Records

if TYPE_CHECKING:
    from torch import nn

FULL_PROBES, SMALL_PROBES = 4, 8
SMALL = 4  # records
FLOOR = 1 / 16  # of the tensors' median, for tensors that the probes leave at or near zero


def extremes_of(vectors: Iterable[Floats], sizes: Iterable[int]) -> Extremes:
    """The largest magnitude in each tensor of some (d,) vectors, which are read one at a time."""
    sizes = [size for size in sizes if size]
    starts, largest = np.cumsum(sizes) - sizes, np.zeros(len(sizes))
    for vector in vectors:
        for extreme in (np.maximum, np.minimum):
            largest = np.fmax(largest, np.abs(extreme.reduceat(vector, starts)))
    floor = FLOOR * np.median(largest[largest > 0]) if largest.any() else 1.0
    return tuple(zip(sizes, np.maximum(largest, floor).tolist(), strict=True))


def public_extremes(task: Task, models: Iterable[nn.Module], fewest: int) -> Extremes:
    """From clients made of public records. The smallest real one holds `fewest`."""
    from secagg_bench.workloads.parameters import sent_parameters

    models = list(models)
    updates = (
        task.updates(model, [records], [seed])[0]
        for model in models
        for seed, records in enumerate(_probes(task, fewest))
    )
    return extremes_of(updates, (one.numel() for one in sent_parameters(models[0]).values()))


def _probes(task: Task, fewest: int) -> Iterator[Records]:
    """Updates are largest on records of one class, and on a few that the model gets wrong."""
    public, rng = task.auxiliary, derive_rng(0, "probes")
    for label in rng.choice(public.strata, FULL_PROBES):
        yield public.take(rng.choice(np.flatnonzero(public.strata == label), task.samples))
    for _ in range(SMALL_PROBES):
        rows, others = rng.integers(len(public), size=(2, min(fewest, SMALL)))
        yield type(public)(public.inputs[rows], public.labels[others])
