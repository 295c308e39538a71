"""The recovery that fits a task's kind of data."""

import importlib
from dataclasses import replace

import numpy as np

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.base.errors import NotApplicable
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Reconstruction


def recover(
    task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
) -> Reconstruction:
    """The records behind estimated updates, by the `recover` in the kind's own folder.

    That one takes the same arguments, and raises `NotApplicable` if no method fits the model.
    """
    if not task.folder:
        raise NotApplicable(f"The toolkit has no recovery for these {task.noun}.")
    from secagg_bench.workloads.parameters import places

    # Running statistics come last in an update, and no gradient explains them.
    buffers = {*task.model.buffers()}
    spans = (at for one, at in places(task.model).items() if one in buffers)
    if (first := next(spans, None)) is not None and targets.updates.shape[1] == task.dimension:
        gradients = np.arange(task.dimension) < first.start
        targets = replace(targets, updates=targets.updates * gradients)
    module = importlib.import_module(f"{__package__}.{task.folder}.recover")
    found: Reconstruction = module.recover(task, targets, method, iterations, rng)
    return found
