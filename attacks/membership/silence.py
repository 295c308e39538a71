"""What exact zeros rule out, where clients send signs.

A layer's gradient is zero in a whole column only if no record has that input. Signs lose the sizes
that the ratio test weighs, and keep those zeros.
"""

import numpy as np
from torch import nn

from secagg_bench.attacks.membership.gradients import Gradients
from secagg_bench.base.arrays import Floats
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Records

LEGIBLE = 0.03  # the mean squared distance of estimates from signs, up to which they are trusted
SILENT = 0.25  # an estimate below this is taken for zero
PENALTY = 3.0  # in nats, for one input that should be zero; more of them are not independent


def ruled_out(task: Task, model: nn.Module, signs: Floats, candidates: Records) -> Floats:
    """Log odds (clients, candidates), from estimates (clients, d) of entries in −1, 0 and 1."""
    sizes, clashes = np.abs(signs), np.zeros((len(signs), len(candidates)))
    legible = np.mean((sizes - np.rint(sizes)) ** 2, axis=1) < LEGIBLE * np.mean(sizes, axis=1)
    if not legible.any():
        return clashes
    gradients = Gradients(task, model)
    for layer, factors in zip(gradients.layers, gradients.factors(candidates), strict=True):
        if factors.errors.shape[1] == 1:  # else the factors may be turned
            silent = layer.block(sizes).max(axis=1) < SILENT
            used = (factors.inputs[:, 0] != 0) & factors.errors[:, 0].any(axis=1, keepdims=True)
            clashes += silent.astype(np.float32) @ used.T.astype(np.float32)
    return np.asarray(-PENALTY * np.sqrt(clashes) * legible[:, None])
