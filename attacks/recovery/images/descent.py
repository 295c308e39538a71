"""The search for images that fit an observation and look like the public ones."""

import math

import torch
from torch import Tensor

from secagg_bench.attacks.recovery.images.misfit import Misfit
from secagg_bench.attacks.recovery.images.prior import Prior
from secagg_bench.base.arrays import Integers
from secagg_bench.base.progress import counted

STEP = 0.1
VARIATION_WEIGHT = 0.5
GAUSSIAN_WEIGHT = 0.4
COMPONENTS = 128
VARIANCE_FLOOR = 0.005


class ImagePrior:
    """Total variation, plus a Gaussian around each class's mean with a shared covariance."""

    def __init__(self, prior: Prior, device: str) -> None:
        self.means = torch.tensor(prior.images, device=device)
        self.deviations = torch.tensor(prior.public.pixels - prior.images[prior.public.labels])
        flat = self.deviations.flatten(1) / math.sqrt(len(self.deviations))
        _, spreads, axes = torch.svd_lowrank(flat, q=min(COMPONENTS, *flat.shape))
        variances = spreads**2
        self.floor = VARIANCE_FLOOR + float(flat.square().sum() - variances.sum()) / flat.shape[1]
        self.axes = (axes * (variances / (variances + self.floor)).sqrt()).to(device)

    def slope(self, pixels: Tensor, labels: Integers) -> Tensor:
        """The derivative of the negative log-density, shaped like the pixels."""
        deviation = (pixels - self.means[labels]).flatten(2)
        unusual = deviation - deviation @ self.axes @ self.axes.T
        slope = unusual.view_as(pixels) * (GAUSSIAN_WEIGHT / self.floor)
        for axis in (-2, -1):
            rises = pixels.diff(dim=axis).sign_().mul_(VARIATION_WEIGHT)
            slope.narrow(axis, 1, rises.shape[axis]).add_(rises)
            slope.narrow(axis, 0, rises.shape[axis]).sub_(rises)
        return slope


def descend(
    misfit: Misfit, images: ImagePrior, weights: Tensor, start: Tensor, labels: Integers, steps: int
) -> Tensor:
    """Projected Adam on misfit + weight × prior, with one weight per target and a cosine decay."""
    pixels = start.clone()
    weights = weights.to(start).view(-1, 1, 1, 1, 1)
    optimiser = torch.optim.Adam([pixels], betas=(0.9, 0.99), fused=True)
    for step in counted(range(steps), "matching step"):
        slope = misfit(pixels)[1] + weights * images.slope(pixels, labels)
        pixels.grad = slope.nan_to_num_(0).clamp_(-1e12, 1e12).contiguous()
        optimiser.param_groups[0]["lr"] = STEP * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.step()
        pixels.clamp_(0, 1)
    return pixels
