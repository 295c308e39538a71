"""Copies of a model that compute the same values, with derivatives that are easier to follow."""

import copy
import functools
from typing import Any

import torch
from torch import Tensor, nn

# Temperatures, in standard deviations of the layer's input.
RELU_SOFTNESS = 1.5
POOL_SOFTNESS = 0.5


def with_curved_relus(model: nn.Module, softness: float = RELU_SOFTNESS) -> nn.Module:
    """Dense ReLUs keep their value and slope, and gain the curvature of a softplus.

    An update depends on which units fire, and without curvature no pixel would feel that.
    """
    changed = copy.deepcopy(model)
    for part in changed.modules():
        if isinstance(part, nn.ReLU):
            part.inplace = False
            part.register_forward_hook(functools.partial(_curve, softness))
    return changed


def with_soft_pools(model: nn.Module) -> nn.Module:
    """Max-pools keep their value, and share their derivative with the runners-up."""
    changed = copy.deepcopy(model)
    for part in changed.modules():
        if isinstance(part, nn.MaxPool2d) and part.dilation == 1:
            part.register_forward_hook(_soften)
    return changed


def _curve(softness: float, _: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
    if output.ndim != 2:
        return output
    now = given[0].detach()
    temperature = softness * now.std(correction=0) + 1e-12
    firing = torch.sigmoid(now / temperature)
    return output + firing * (1 - firing) / (2 * temperature) * (given[0] - now).square()


def _soften(pool: Any, given: tuple[Tensor], output: Tensor) -> Tensor:
    now = given[0].detach()
    temperature = POOL_SOFTNESS * now.std() + 1e-12
    weights = ((given[0] - now.max()) / temperature).clamp(min=-60).exp()
    window = (pool.kernel_size, pool.stride, pool.padding, pool.ceil_mode)
    soft = temperature * nn.functional.avg_pool2d(weights, *window).log()
    return output.detach() + (soft - soft.detach())
