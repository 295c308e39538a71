"""How badly candidate images explain what was observed, as negative log-likelihoods.

Candidates are (targets, samples, channels, height, width). A misfit returns one value per target,
and the direction in which it rises, shaped like the candidates.
"""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.analytic import Inversion
from secagg_bench.attacks.recovery.images.dropped import drop_levels
from secagg_bench.attacks.recovery.images.prior import Prior
from secagg_bench.attacks.recovery.images.surrogates import with_curved_relus, with_soft_pools
from secagg_bench.workloads.base import Task, count_parameters
from secagg_bench.workloads.models import BatchNorm
from secagg_bench.workloads.parameters import places, sent_parameters

Misfit = Callable[[Tensor], tuple[Tensor, Tensor]]

MODEL_ERROR = 1e-3  # the least error variance assumed, relative to the mean square entry
FEATURE_ERROR = 0.02  # the same for features, relative to their variance
SMALL_TRUNK = 0.05  # of the update's entries


class GradientMisfit:
    """The squared distance of the candidates' updates from the targets, over its variance.

    An entry that the sparsifier dropped counts only as far as the candidate's exceeds the
    threshold. With an unknown scale the best gain is fitted, which gives the cosine loss.
    """

    def __init__(self, task: Task, prior: Prior, targets: Targets, inversion: Inversion) -> None:
        model = with_curved_relus(task.model).to(task.device, torch.float32)
        if task.steps == 1:  # with more, the trunk's own steps change the later gradients
            _freeze_small_trunk(model, prior)
        as_tensor = functools.partial(torch.tensor, dtype=torch.float32, device=task.device)
        self.updates = task.client.batched(model, task.samples)
        self.labels = torch.tensor(inversion.labels, device=task.device)

        # Each row is scaled by its error's standard deviation, which also keeps it in range.
        levels = drop_levels(targets)[:, None]
        variance = targets.noise[:, None] + levels**2 / 50 + 1e-24
        variance += MODEL_ERROR * np.mean(targets.updates**2, axis=1, keepdims=True)
        matched = np.concatenate(
            [np.full(p.numel(), p.requires_grad) for p in sent_parameters(model).values()]
        )
        dropped = np.abs(targets.updates) < levels
        self.units = as_tensor(variance**-0.5)
        self.observed = as_tensor(targets.updates * matched) * self.units
        self.slack = as_tensor(levels * dropped) * self.units if dropped.any() else None
        self.sent = as_tensor(~dropped) if targets.scaled else None

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pixels = pixels.detach().requires_grad_()
        updates = self.updates(pixels, self.labels)
        with torch.no_grad():
            gains = self.units
            if self.sent is not None:
                sent = updates * self.sent
                fit = torch.linalg.vecdot(sent, self.observed).clamp(min=0)
                gains = (fit / (torch.linalg.vecdot(sent, sent) + 1e-20))[:, None]
            residual = (updates * gains).sub_(self.observed)
            if self.slack is not None:
                residual = torch.copysign(residual.abs().sub_(self.slack).relu_(), residual)
            value = torch.linalg.vector_norm(residual, dim=1) ** 2 / 2
        # Handing autograd the residual saves it most of its passes over the d entries.
        return value, torch.autograd.grad(updates, pixels, residual.mul_(gains))[0]


class FeatureMisfit:
    """The squared distance of the first linear layer's inputs from those read off its gradient."""

    def __init__(self, task: Task, prior: Prior, inversion: Inversion) -> None:
        self.model = with_soft_pools(task.model).to(task.device, torch.float32)
        self.seen: list[Tensor] = []
        layer = self.model.get_submodule(prior.first.name)
        layer.register_forward_pre_hook(lambda _, given: self.seen.append(given[0]))
        features = inversion.features[..., :-1]
        self.features = torch.tensor(features, dtype=torch.float32, device=task.device)
        self.variance = FEATURE_ERROR * float(prior.feature_variance.mean()) + 1e-20
        # Batch statistics tie a client's images together, and must not tie clients together.
        self.by_client = any(isinstance(part, BatchNorm) for part in self.model.modules())

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pixels = pixels.detach().requires_grad_()
        self.seen.clear()
        for batch in pixels if self.by_client else [pixels.flatten(0, 1)]:
            self.model(batch)
        residual = torch.cat(self.seen).view_as(self.features) - self.features
        value = residual.square().sum(dim=(1, 2)) / (2 * self.variance)
        return value.detach(), torch.autograd.grad(value.sum(), pixels)[0]


def _freeze_small_trunk(model: nn.Module, prior: Prior) -> None:
    """Leave out convolutions with few entries ahead of a wide linear layer.

    Their gradient says little, jumps with every ReLU, and would cost most of each iteration.
    """
    trunk = places(prior.first.model)[prior.first.module.weight].start
    if trunk < SMALL_TRUNK * count_parameters(model):
        for parameter, place in places(model).items():
            parameter.requires_grad &= place.stop > trunk
