"""A model without gradients, sent to all but one client so that the sum is that client's update.

This is the gradient suppression of Pasquini et al.
"""

import copy

import numpy as np
import torch
from torch import nn

from secagg_bench.attacks.recovery.layers import dense_layers
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.parameters import clone, places

REGRESSION_IMAGES = 500


def dead_model(model: nn.Module) -> nn.Module:
    """A copy that is zero up to its last bias, so no ReLU fires and nothing flows back."""
    # Looking at each `forward` finds nn.ReLU and calls of the function alike.
    if not any("relu" in type(part).forward.__code__.co_names for part in model.modules()):
        raise NotApplicable("The model has no ReLU to switch off. Use model=mlp or a larger one.")
    dead = copy.deepcopy(model)
    last_bias = _last_bias(dead)
    with torch.no_grad():
        for parameter in dead.parameters():
            if parameter is not last_bias:
                parameter.zero_()
    return dead


def complete_update(task: Task, update: Floats) -> Floats:
    """The (d,) update with its last bias, which the other clients spoil, estimated from the rest.

    If features @ v is 1 for every image, the bias gradient is the weight gradient @ v. A ridge
    regression on public images finds such a v.
    """
    public = task.auxiliary
    layers = dense_layers(clone(task.model).float(), public.inputs[:2])
    if not layers or not (last := layers[-1]).biased:
        return update
    features = last.factors(public.pixels[:REGRESSION_IMAGES], public.labels[:REGRESSION_IMAGES])[0]
    features = features[:, :-1].astype(np.float64)
    gram = features @ features.T
    gram += (1e-4 * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
    constant = features.T @ np.linalg.solve(gram, np.ones(len(gram)))
    weight_gradient = last.gradient(update[None])[0, :, :-1]
    completed = update.copy()
    completed[places(last.model)[last.module.bias]] = weight_gradient @ constant
    return completed


def _last_bias(model: nn.Module) -> torch.Tensor | None:
    layers = [part for part in model.modules() if list(part.parameters(recurse=False))]
    return dict(layers[-1].named_parameters(recurse=False)).get("bias")
