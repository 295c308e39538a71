"""From estimated updates to the table rows behind them."""

import numpy as np

from secagg_bench.attacks.recovery.base import Targets, checked
from secagg_bench.attacks.recovery.layers import Dense, dense_layers
from secagg_bench.attacks.recovery.simulation import restore_mean
from secagg_bench.attacks.recovery.tables.matching import STARTS, match
from secagg_bench.attacks.recovery.tables.solving import lone_row, solve
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.progress import counted
from secagg_bench.workloads.models import seeded
from secagg_bench.workloads.parameters import clone
from secagg_bench.workloads.records import Reconstruction, Records
from secagg_bench.workloads.tables.task import TableTask

MOST_ROWS = 2100  # behind one update
VALUES_AT_ONCE = 5_000_000
EXACT = 1e-8  # of a gradient's energy, left unexplained


def recover(
    task: TableTask, targets: Targets, method: str, iterations: int, rng: np.random.Generator
) -> Reconstruction:
    """`targets.samples` rows for each target. Matching takes seconds, so any `method` does it."""
    if targets.samples > MOST_ROWS:
        raise NotApplicable(
            f"The toolkit has no recovery for a sum of more than {MOST_ROWS:,} rows."
        )
    public = task.auxiliary
    layers = dense_layers(clone(task.model).float(), public.inputs[:2])
    if not layers:
        raise NotApplicable("The toolkit has no recovery for a model that trains no linear layer.")
    targets = restore_mean(task, public, checked(task, targets), rng)
    first = layers[0]
    direct = np.array_equal(first.factors(public.inputs, public.labels)[0][:, :-1], public.inputs)
    solvable = direct and first.biased and not targets.sparse
    gradients = first.gradient(targets.updates).astype(float)

    found: dict[int, Records] = {}
    for at, gradient in enumerate(gradients):
        if not targets.updates[at].any():
            found[at] = public.take(rng.integers(len(public), size=targets.samples))
        elif solvable and targets.samples == 1 and (row := lone_row(first, task.schema, gradient)):
            found[at] = row
    rest = np.setdiff1d(np.arange(len(gradients)), list(found))
    size = STARTS * (task.dimension + targets.samples * sum(gradients.shape[1:]))
    step = max(1, VALUES_AT_ONCE // size)
    for start in counted(range(0, len(rest), step), "recovering batch"):
        group = rest[start : start + step]
        with seeded(int(rng.integers(2**63)), task.device):
            matched = match(task, layers, targets.take(group), iterations, rng)
        for at, starts in zip(counted(group, "solving update"), matched, strict=True):
            found[at] = _solved(first, task, gradients[at], starts, rng) if solvable else starts[0]
    rows = Records.joined([found[at] for at in range(len(gradients))])
    owners = np.repeat(np.arange(len(gradients)), targets.samples)
    return Reconstruction(rows.inputs, rows.labels, owners)


def _solved(
    first: Dense, task: TableTask, gradient: Floats, starts: list[Records], rng: np.random.Generator
) -> Records:
    """The best solution, where there are more equations than rows."""
    if len(starts[0]) >= len(gradient) or not gradient.any():
        return starts[0]
    solutions = []
    for start in starts:
        solutions.append(solve(first, task.schema, gradient, start, rng))
        if solutions[-1][0] < EXACT:
            break
    return min(solutions, key=lambda one: one[0])[1]
