"""A model that copies images into its gradient (Fowl et al.), and reading them out of a sum."""

import numpy as np
import torch
from torch import nn

from secagg_bench.attacks.recovery.images.prior import sharpen
from secagg_bench.attacks.recovery.layers import Dense
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Reconstruction

# A bin spans this range of its unit's input, so local steps of SGD cannot move its edges.
SPAN = 1e6
# An extra logit that no label names leads by this much: the loss is then linear in it.
LEAD = 40.0
DETECTION_SIGMAS = 3.0


class BinModel(nn.Module):
    """Each image drives one unit, whose gradient is that image and a 1 for the bias.

    Units saturate above their bin. The update is therefore sparse and short, and loses less to
    sparsification and clipping than that of the cumulative form with ReLUs.
    """

    def __init__(self, weight: Floats, bias: Floats, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.bins = nn.Linear(weight.shape[1], len(bias), device="meta")
        self.bins.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32))
        self.bins.bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        units = nn.functional.hardtanh(self.bins(pixels.flatten(1)), 0, SPAN)
        return nn.functional.pad(LEAD + units.sum(dim=1, keepdim=True), (self.classes, 0))


def imprint_model(task: Task, bins: int, rng: np.random.Generator) -> nn.Module:
    """A model that sorts images, by a random projection, into bins of equal public frequency."""
    check_count("bins", bins)
    public = task.auxiliary.pixels.reshape(len(task.auxiliary.labels), -1)
    direction = rng.standard_normal(public.shape[1])
    edges = np.quantile(public @ direction, np.linspace(0, 1, bins + 1))
    edges[0], edges[-1] = np.minimum(direction, 0).sum() - 1, np.maximum(direction, 0).sum() + 1
    slopes = SPAN / np.maximum(np.diff(edges), 1e-6)
    return BinModel(np.outer(slopes, direction), -slopes * edges[:-1], task.classes)


def invert_imprint(task: Task, model: nn.Module, update: Floats, noise: float) -> Reconstruction:
    """One image per occupied bin of a (d,) update of any scale, whose entries err by `noise`."""
    if not isinstance(model, BinModel) or update.shape != (
        sum(map(torch.numel, model.parameters())),
    ):
        raise InputError("Inversion needs a model from imprint_model and one update made on it.")
    rows = Dense(model, model.bins).gradient(np.nan_to_num(update[None], posinf=0, neginf=0))[0]
    return read_rows(task, rows, noise)


def read_rows(task: Task, rows: Floats, noise: float) -> Reconstruction:
    """One image per occupied row of (units, pixels + 1), each a sum of weight·(image, 1).

    A row with several images gives their mean, which resembles none of them closely. So a
    sharpened copy of each row follows, and those copies are the shortlist.
    """
    pixels, biases = rows[:, :-1].astype(np.float64), rows[:, -1]

    # A row's brightness measures its weight roughly, but far above the noise; its bias, exactly.
    public = task.auxiliary.pixels.reshape(len(task.auxiliary.labels), -1)
    mean = public.mean(axis=0)
    meter = mean / (mean @ mean)
    brightness, brightness_noise = pixels @ meter, noise * (meter @ meter)
    floor = max(DETECTION_SIGMAS * np.sqrt(brightness_noise), 1e-4 * brightness.max(initial=0))
    occupied = brightness > floor
    brightness, biases = brightness[occupied], biases[occupied]
    doubt = brightness**2 * np.var(public @ meter) + brightness_noise
    trust = np.where(biases > 0, doubt / (doubt + noise + 1e-300), 0)
    weights = trust * biases + (1 - trust) * brightness

    images = np.clip(pixels[occupied] / weights[:, None], 0, 1).astype(np.float32)
    sharpened, labels = sharpen(task, pixels[occupied])
    unknown = np.full(len(images), -1)
    return Reconstruction(
        np.concatenate([images, sharpened]).reshape(-1, *task.auxiliary.pixels.shape[1:]),
        np.concatenate([unknown, labels]),
        np.tile(unknown, 2),
        shortlist=np.repeat([False, True], len(images)),
    )
