"""How badly candidate images explain what was observed, as negative log-likelihoods.

Candidates are (targets, samples, channels, height, width). A misfit has one value per target.
"""

import copy
import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.attacks.recovery.analytic import Inversion
from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.dropped import drop_levels
from secagg_bench.attacks.recovery.layers import entries
from secagg_bench.attacks.recovery.prior import Prior
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.local import local_update
from secagg_bench.workloads.models import flat_parameters

Misfit = Callable[[Tensor], Tensor]

MODEL_ERROR = 1e-3  # the least error variance assumed, relative to the mean square entry
FEATURE_ERROR = 0.05  # the same for features, relative to their variance
SMALL_TRUNK = 0.05
POOL_SOFTNESS = 0.2  # temperatures, in standard deviations of the layer's input
RELU_SOFTNESS = 0.6


class GradientMisfit:
    """The squared distance of the candidates' updates from the targets, over its variance.

    An entry that the sparsifier dropped counts only as far as the candidate's exceeds the
    threshold. With an unknown scale the best gain is fitted, which gives the cosine loss.
    """

    def __init__(self, task: Task, prior: Prior, targets: Targets, inversion: Inversion) -> None:
        model = _relaxed(task, prior)
        as_tensor = functools.partial(torch.tensor, dtype=torch.float32, device=task.device)
        start, steps, rate = flat_parameters(model), task.local_steps, task.learning_rate
        update = functools.partial(
            local_update, model, start, local_steps=steps, learning_rate=rate
        )
        self.updates = torch.func.vmap(update, randomness="different")
        self.labels = torch.tensor(inversion.labels, device=task.device)

        # Each row is scaled by its error's standard deviation, which also keeps it in range.
        levels = drop_levels(targets)[:, None]
        variance = targets.noise[:, None] + levels**2 / 12 + 1e-24
        variance += MODEL_ERROR * np.mean(targets.updates**2, axis=1, keepdims=True)
        matched = np.concatenate([np.full(p.numel(), p.requires_grad) for p in model.parameters()])
        dropped = np.abs(targets.updates) < levels
        self.units = as_tensor(variance**-0.5)
        self.observed = as_tensor(targets.updates * matched) * self.units
        self.slack = as_tensor(levels * dropped) * self.units if dropped.any() else None
        self.sent = as_tensor(~dropped) if targets.scaled else None

    def __call__(self, pixels: Tensor) -> Tensor:
        updates = self.updates(pixels, self.labels)
        with torch.no_grad():
            gains = self.units
            if self.sent is not None:
                sent = updates * self.sent
                fit = torch.linalg.vecdot(sent, self.observed).clamp(min=0)
                gains = (fit / (torch.linalg.vecdot(sent, sent) + 1e-20))[:, None]
        return _HalfSquare.apply(updates, gains, self.observed, self.slack)  # type: ignore[no-untyped-call, no-any-return]


class _HalfSquare(torch.autograd.Function):
    """½‖gains·updates − observed‖² beyond the slack, in a third of autograd's passes over d."""

    @staticmethod
    def forward(
        ctx, updates: Tensor, gains: Tensor, observed: Tensor, slack: Tensor | None
    ) -> Tensor:
        residual = (updates * gains).sub_(observed)
        if slack is not None:
            residual = residual.abs().sub_(slack).relu_().copysign_(residual)
        ctx.save_for_backward(residual, gains)
        return torch.linalg.vector_norm(residual, dim=1) ** 2 / 2

    @staticmethod
    def backward(ctx, outer: Tensor):
        residual, gains = ctx.saved_tensors
        return residual.mul_(gains * outer[:, None]), None, None, None


class FeatureMisfit:
    """The squared distance of the first linear layer's inputs from those read off its gradient."""

    def __init__(self, task: Task, prior: Prior, inversion: Inversion) -> None:
        self.model = _relaxed(task, prior, differentiated_once=True).requires_grad_(False)
        self.seen: list[Tensor] = []
        layer = self.model.get_submodule(prior.first.name)
        layer.register_forward_pre_hook(lambda _, given: self.seen.append(given[0]))
        features = inversion.features[..., :-1]
        self.features = torch.tensor(features, dtype=torch.float32, device=task.device)
        self.variance = FEATURE_ERROR * float(prior.feature_variance.mean()) + 1e-20
        # Batch statistics tie a client's images together, and must not tie clients together.
        self.by_client = any(
            isinstance(part, nn.modules.batchnorm._BatchNorm) for part in self.model.modules()
        )

    def __call__(self, pixels: Tensor) -> Tensor:
        self.seen.clear()
        for batch in pixels if self.by_client else [pixels.flatten(0, 1)]:
            self.model(batch)
        residual = torch.cat(self.seen).view_as(self.features) - self.features
        return residual.square().sum(dim=(1, 2)) / (2 * self.variance)


def _relaxed(task: Task, prior: Prior, differentiated_once: bool = False) -> nn.Module:
    """A copy of the model that computes the same values, with smoother derivatives in the pixels.

    Convolutions with few entries, ahead of a wide linear layer, are frozen: their gradient says
    little, jumps with every ReLU, and would cost most of each iteration.
    """
    model = copy.deepcopy(task.model).to(task.device, torch.float32)
    sizes = np.cumsum([parameter.numel() for parameter in model.parameters()])
    trunk = entries(prior.first.model, prior.first.module.weight).start
    if task.local_steps == 1 and trunk < SMALL_TRUNK * sizes[-1]:
        for parameter, end in zip(model.parameters(), sizes, strict=True):
            parameter.requires_grad &= bool(end > trunk)
        differentiated_once = True
    for part in model.modules():
        if isinstance(part, nn.ReLU):
            part.inplace = False
            part.register_forward_hook(_soften_relu)
        elif isinstance(part, nn.MaxPool2d) and differentiated_once and part.dilation == 1:
            part.register_forward_hook(_soften_pool)
    return model


def _soften_relu(_: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
    """Keep a dense ReLU's value and slope, and give it the curvature of a softplus.

    The update depends on which units fire, and without curvature no pixel would feel that.
    """
    if output.ndim != 2 or not RELU_SOFTNESS:
        return output
    now = given[0].detach()
    temperature = RELU_SOFTNESS * now.std(correction=0) + 1e-12
    firing = torch.sigmoid(now / temperature)
    return output + firing * (1 - firing) / (2 * temperature) * (given[0] - now) ** 2


def _soften_pool(pool: nn.MaxPool2d, given: tuple[Tensor], output: Tensor) -> Tensor:
    """Keep the maximum's value, and share its derivative with the runners-up."""
    if not POOL_SOFTNESS:
        return output
    now = given[0].detach()
    temperature = POOL_SOFTNESS * now.std() + 1e-12
    weights = ((given[0] - now.max()) / temperature).clamp(min=-60).exp()
    pooled = nn.functional.avg_pool2d(
        weights, pool.kernel_size, pool.stride, pool.padding, pool.ceil_mode
    )
    soft = temperature * pooled.log()
    return output.detach() + (soft - soft.detach())
