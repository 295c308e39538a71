"""A learning rate and a clipping norm from public records, with equal effort for any scheme.

Imitated clients share out three quarters of the public records, and the rest judge. A compass
search doubles or halves the rate and the norm, from the given rate and half the median public norm.
On a small table, some of those records test the model in other trials.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.privacy.budget import Budget
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import BenchError, NotApplicable
from secagg_bench.results.measured import Row
from secagg_bench.workloads.base import Cohort, Task, Truth
from secagg_bench.workloads.cohort import TrainingCohort

HELD_OUT = 4  # one public record in this many judges the runs
NORM_CLIENTS = 32  # whose updates set the scale of the clipping norm

Point = tuple[float, float]  # base-2 logarithms of the factors on the step and on the norm


@dataclass(frozen=True)
class Setting:
    learning_rate: float
    clip_norm: float | None  # None for a scheme that does not clip

    def applied(self, scheme: Aggregator) -> Aggregator:
        if self.clip_norm is None or not isinstance(scheme, Budget):
            return scheme
        return replace(scheme, clip_norm=self.clip_norm)


def imitation(task: Task, clients: int, weights: Floats | None) -> TrainingCohort:
    """As many clients, so that noise weighs the same, who share out public records."""
    public, rng = task.auxiliary, np.random.default_rng(0)
    held_out = len(public) // HELD_OUT
    if not held_out:
        raise NotApplicable("There are too few public records to tune on. Set measure.tuning=0.")
    counts = np.full(clients, task.samples) if weights is None else weights.astype(int)
    shares = [public.take(rng.integers(held_out, len(public), (one,))) for one in counts]
    test = public.take(slice(held_out))
    return TrainingCohort(
        clients=clients,
        dimension=task.dimension,
        weights=weights,
        task=task,
        truth=Truth(shares, test, test),
        seed=0,
    )


def tune(
    train: Callable[[Aggregator, float], float],
    scheme: Aggregator,
    cohort: Cohort,
    learning_rate: float,
    scale_free: bool,
    runs: int,
) -> tuple[Setting, list[Row]]:
    """The best of `runs` settings, and all of them. `train` gives the accuracy on `cohort`.

    Clipping shortens each step, so the rate makes up for it unless the optimiser is `scale_free`.
    """
    typical = None
    if scheme.disclosure.record_clip is not None and (task := cohort.task) is not None:
        from secagg_bench.workloads.per_record import record_norms

        typical = float(np.median(record_norms(task.loss, task.model, task.auxiliary))) or 1.0
    elif isinstance(scheme, Budget):
        updates = cohort.updates(range(min(cohort.clients, NORM_CLIENTS)))
        typical = float(np.median(np.linalg.norm(updates, axis=1))) or 1.0

    def setting(point: Point) -> Setting:
        if typical is None:
            return Setting(learning_rate * 2 ** point[0], None)
        share = 2 ** (point[1] - 1)
        return Setting(
            learning_rate * 2 ** point[0] / (1 if scale_free else share), typical * share
        )

    def accuracy(point: Point) -> float:
        chosen = setting(point)
        try:
            return train(chosen.applied(scheme), chosen.learning_rate)
        except NotApplicable:
            raise
        except BenchError:  # it diverged
            return -math.inf

    tried = compass_search(accuracy, 1 if typical is None else 2, runs)
    rows = [{**vars(setting(point)), "accuracy": max(found, 0)} for point, found in tried.items()]
    return setting(max(tried, key=tried.__getitem__)), rows


def compass_search(value: Callable[[Point], float], axes: int, runs: int) -> dict[Point, float]:
    """Step from the best point along each axis, the last good way first; halve when none helps."""
    ways = [(-1.0, 0.0), (1.0, 0.0), (0.0, -1.0), (0.0, 1.0)][: 2 * axes]
    best, stride = (0.0, 0.0), 1.0
    tried = {best: value(best)}
    while len(tried) < runs:
        steps = {(best[0] + stride * one[0], best[1] + stride * one[1]): one for one in ways}
        point = next((one for one in steps if one not in tried), None)
        if point is None:
            stride /= 2
            continue
        tried[point] = value(point)
        # While every run diverges, the first way, to a lower rate, is the one to keep to.
        if tried[point] > tried[best] or tried[best] == -math.inf:
            best = point
            ways.sort(key=steps[point].__ne__)
    return tried
