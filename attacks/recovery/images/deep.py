"""One image from a deep network's gradient, through the input of one convolution.

That layer's gradient is Eᵀ·X, for its errors E and its input's patches X. While the patches are
fewer than its units and features, the gradient's rows span them, and their overlap leaves the input
little freedom. A candidate then runs only as far as that layer, and needs no label.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.attacks.recovery.images.surrogates import with_soft_pools
from secagg_bench.base.arrays import Floats
from secagg_bench.base.progress import counted
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.models import seeded
from secagg_bench.workloads.parameters import clone, places

SHALLOW = 6  # layers that see many patches or tokens, up to which the dense layers show an image
ROOM = 0.8  # of a layer's rank, that the patches may take
PROJECTIONS, SOLVER_STEPS = 10, 100
STEP = 0.05  # in standard deviations of the public colours
VARIATION_WEIGHT = 0.05
COARSEST = 4  # pixels a side
PUBLIC_IMAGES = 256
UNCHANGED = 0.02  # the relative change in a layer's input that shows it to ignore contrast


@dataclass(frozen=True)
class Site:
    """A layer, and how many patches or tokens an image gives it."""

    name: str
    layer: Any
    positions: int

    @property
    def spans(self) -> bool:
        """Whether one image's gradient shows the span of overlapping patches."""
        layer, weight = self.layer, self.layer.weight
        if not isinstance(layer, nn.Conv2d) or isinstance(layer.padding, str):
            return False
        plain = layer.groups == 1 and layer.padding_mode == "zeros"
        overlapping = all(np.greater(layer.kernel_size, layer.stride))
        room = ROOM * min(len(weight), weight[0].numel() / 4)  # else the input is left too free
        return plain and overlapping and weight.requires_grad and 1 < self.positions <= room


def taps(task: Task) -> list[Site]:
    """The convolutions, and linear layers on tokens, in the order in which they first run."""
    model, found = clone(task.model).float(), dict[str, Site]()
    names = {part: name for name, part in model.named_modules()}

    def note(layer: Any, _: object, output: Tensor) -> None:
        if output.ndim > 2:
            name, positions = names[layer], output[0].numel() // len(layer.weight)
            found.setdefault(name, Site(name, task.model.get_submodule(name), positions))

    for part in names:
        if isinstance(part, nn.Conv2d | nn.Linear):
            part.register_forward_hook(note)
    with torch.no_grad(), seeded(0):
        model(torch.tensor(task.auxiliary.pixels[:2]))
    return list(found.values())


def project(inputs: Tensor, layer: nn.Conv2d, span: Tensor) -> Tensor:
    """The nearest input whose patches lie in the (rank, features) span, by conjugate gradients.

    BatchNorm makes the errors add up to zero, so only the patches' differences are held to it.
    """
    window: Any = layer.kernel_size, layer.dilation, layer.padding, layer.stride

    def outside(values: Tensor) -> Tensor:
        patches = nn.functional.unfold(values, *window)
        patches = patches - patches.mean(dim=-1, keepdim=True)
        return nn.functional.fold(patches - span.T @ (span @ patches), values.shape[2:], *window)

    found = inputs.to(span)
    direction = residual = -outside(found)
    for _ in range(SOLVER_STEPS):
        if not (size := residual.square().sum()) > 1e-10 * found.square().sum():
            break
        turned = outside(direction)
        length = size / (direction * turned).sum()
        found, residual = found + length * direction, residual - length * turned
        direction = residual + residual.square().sum() / size * direction
    return found.to(inputs)


class _Reached(Exception):
    """Ends a forward pass at the layer of interest, with its input."""


def _stop(_: nn.Module, given: tuple[Tensor]) -> None:
    raise _Reached(given[0])


class Inverter:
    def __init__(self, task: Task, tap: Site) -> None:
        self.tap, self.entries = tap, places(task.model)[tap.layer.weight]
        self.model = with_soft_pools(task.model).to(task.device, torch.float32)
        self.model.requires_grad_(False).get_submodule(tap.name).register_forward_pre_hook(_stop)
        self.public = torch.tensor(task.auxiliary.pixels[:PUBLIC_IMAGES], device=task.device)
        self.colour = self.public.mean(dim=(0, 2, 3), keepdim=True)
        colours = (self.public - self.colour).transpose(0, 1).flatten(1)
        powers, axes = torch.linalg.eigh(colours @ colours.T / colours.shape[1])
        self.palette = axes * powers.clamp(min=0).sqrt()

    def invert(self, update: Floats, iterations: int) -> Floats:
        """The (channels, height, width) image behind a (d,) update of any scale."""
        gradient = torch.tensor(update[self.entries], dtype=torch.float64)
        rows = gradient.view(len(self.tap.layer.weight), -1).to(self.public.device)
        _, strengths, axes = torch.linalg.svd(rows, full_matrices=False)
        span = axes[: min(self.tap.positions, int((strengths > 1e-5 * strengths[0]).sum()))]
        # A sum of images at halving resolutions lets broad shading move as fast as detail.
        _, channels, height, width = self.public.shape
        pyramid = [
            (0.1 * torch.randn(1, channels, height >> k, width >> k)).to(self.public)
            for k in range(max(1, (min(height, width) // COARSEST).bit_length()))
        ]
        optimiser = torch.optim.Adam([one.requires_grad_() for one in pyramid], betas=(0.9, 0.99))
        for step in counted(range(iterations), "matching step"):
            inputs = self._inputs(pixels := self._picture(pyramid))
            if step % -(-iterations // PROJECTIONS) == 0:
                wanted = project(inputs.detach(), self.tap.layer, span)
                wanted *= inputs.detach().norm() / (wanted.norm() + 1e-30)
            left = (1 + math.cos(math.pi * step / iterations)) / 2
            variation = sum(pixels.diff(dim=axis).abs().mean() for axis in (-2, -1)) / pixels.std()
            misfit = (inputs - wanted).square().mean() / (wanted.var() + 1e-30)
            optimiser.zero_grad()
            torch.autograd.backward(misfit + VARIATION_WEIGHT * left * variation)
            optimiser.param_groups[0]["lr"] = STEP * left
            optimiser.step()
        pixels = self._with_usual_contrast(self._picture(pyramid).detach())
        return pixels[0].nan_to_num().clamp(0, 1).numpy(force=True)

    def _picture(self, pyramid: list[Tensor]) -> Tensor:
        sides = self.public.shape[2:]
        field = sum(nn.functional.interpolate(one, sides, mode="bilinear") for one in pyramid)
        return self.colour + torch.einsum("ck,nkhw->nchw", self.palette, field)

    def _inputs(self, pixels: Tensor) -> Tensor:
        try:
            self.model(pixels)
        except _Reached as reached:
            inputs: Tensor = reached.args[0]
        return inputs

    def _with_usual_contrast(self, pixels: Tensor) -> Tensor:
        """Where the network normalises contrast away, the public images' is the best guess."""
        pivot = getattr(self.model, "mean", None)  # that a pretrained model subtracts
        pivot = pivot.mean() if isinstance(pivot, Tensor) and pixels.shape[1] == 1 else pivot
        pivot = pivot if isinstance(pivot, Tensor) and pivot.shape in ((), (3, 1, 1)) else 0
        scaled = pivot + (pixels - pivot) * self.public.std(dim=(1, 2, 3)).mean() / pixels.std()
        before, after = self._inputs(pixels), self._inputs(scaled)
        return scaled if (after - before).norm() < UNCHANGED * before.norm() else pixels
