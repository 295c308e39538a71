"""Weights that make the agreed layers copy images into their gradient.

A unit of the first linear layer that fires for one image alone has that image as its weight
gradient over its bias gradient (Boenisch et al.). Each threshold is a quantile of the unit's
response to public images (Nowak et al.).
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtri
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd
from torch import nn

from secagg_bench.attacks.recovery.images.imprint import read_rows
from secagg_bench.attacks.recovery.images.peeling import on_grid, peel
from secagg_bench.attacks.recovery.layers import Dense, dense_layers
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Reconstruction, Records

# The spread of a unit's response. Later layers then hardly notice which units fire, and one local
# step disarms a trap, so that further steps add nothing to it.
RESPONSE = 1e-3
COMPONENTS = 100  # of the public images, along which responses are made equally wide
PUBLIC_IMAGES = 4000
FEWEST_IN_TAIL = 8  # public images, beyond which a quantile is extrapolated
LOADS = (1.0, 1.5, 2.0)
REHEARSED_IMAGES = 600
NO_LAYER = (
    "The model's pixels do not go straight into a trained linear layer and a ReLU. Use "
    "workload.model=mlp, or a model of your own that starts so."
)


@dataclass(frozen=True)
class Front:
    """The first linear layer, whose inputs are `gain`·pixels + `offset`."""

    layer: Dense
    gain: Floats  # (pixels,)
    offset: Floats  # (pixels,)

    @classmethod
    def of(cls, model: nn.Module, public: Records) -> "Front":
        probes = public.pixels[:8]
        layers = dense_layers(model, probes)
        if len(layers) < 2 or layers[0].module.in_features != probes[0].size:
            raise NotApplicable(NO_LAYER)
        probes = np.concatenate([[np.zeros_like(probes[0]), np.ones_like(probes[0])], probes])
        inputs = layers[0].factors(probes, np.zeros(len(probes), np.int64))[0][:, :-1]
        gain, offset = inputs[1] - inputs[0], inputs[0]
        affine = np.allclose(inputs, gain * probes.reshape(inputs.shape) + offset, atol=1e-4)
        if not affine or not gain.all() or (offset.any() and layers[0].module.bias is None):
            raise NotApplicable(NO_LAYER)
        return cls(layers[0], gain, offset)

    def read(self, update: Floats, public: Records) -> tuple[Floats, Floats]:
        """Single images and blends, as rows that sum weight·(image, 1)."""
        rows = self.layer.gradient(np.nan_to_num(update[None], posinf=0, neginf=0))[0].astype(float)
        rows[:, :-1] = (rows[:, :-1] - rows[:, -1:] * self.offset) / self.gain
        if self.layer.module.bias is None:  # an image's brightest pixel stands in for the bias
            largest = rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)]
            rows[:, -1] = largest / (np.median(public.pixels.max(axis=(1, 2, 3))) or 1)
        weight, bias = self.layer.module.weight.numpy(force=True), self.layer.module.bias
        thresholds = weight @ self.offset + (0 if bias is None else bias.numpy(force=True))
        return peel(rows, np.column_stack([weight * self.gain, thresholds]).astype(float))


def trap_model(task: Task, images: int, load: float, rng: np.random.Generator) -> nn.Module:
    """The task's layers, with units that each fire for about `load` of this many images."""
    model, public = copy.deepcopy(task.model), task.auxiliary.take(slice(PUBLIC_IMAGES))
    front = Front.of(model, public)
    first = front.layer.module
    pixels = public.pixels.reshape(len(public), -1)
    triggers = RESPONSE * _triggers(pixels, first.out_features, min(load / images, 0.5), rng)
    weights = triggers[:, :-1] / front.gain
    thresholds = triggers[:, -1] - weights @ front.offset
    if first.bias is None:
        weights += thresholds[:, None] * _constant(pixels) / front.gain
        thresholds[:] = 0
    else:
        _assign(first.bias, thresholds)
    _assign(first.weight, weights)
    _equalise_errors(model, public, task.classes)

    inputs, errors = front.layer.factors(public.pixels[:256], public.labels[:256])
    silent = inputs[:, :-1] @ weights.T + thresholds < -RESPONSE
    if np.abs(errors[silent]).sum() > 1e-3 * np.abs(errors[~silent]).sum():
        raise NotApplicable(NO_LAYER)
    return model


def best_trap_model(task: Task, images: int, rng: np.random.Generator) -> nn.Module:
    """The load that copies most in a rehearsal on public images, as one client's exact update."""
    public, best, most = task.auxiliary, None, -1.0
    rehearsals = math.ceil(REHEARSED_IMAGES / max(images, 60))
    batches = [public.take(rng.permutation(len(public))[:images]) for _ in range(rehearsals)]
    for load in LOADS if on_grid(public.pixels[:100].ravel()) else LOADS[:1]:
        model = trap_model(task, images, load, rng)
        front = Front.of(model, public)
        updates = (task.updates(model, [batch], [0])[0] for batch in batches)
        copied = sum(len(front.read(update, public)[0]) for update in updates)
        # A higher load loses more to noise, so it must be clearly better.
        if best is None or copied > 1.03 * most:
            best, most = model, copied
        if most > 0.97 * sum(map(len, batches)):
            break
    assert best is not None
    return best


def invert_traps(task: Task, model: nn.Module, update: Floats, noise: float) -> Reconstruction:
    """The images in a (d,) update on a trap model, of any scale, whose entries err by `noise`."""
    front = Front.of(model, task.auxiliary)
    rows = np.concatenate(front.read(update, task.auxiliary))
    rows *= np.sign(rows[:, :-1].sum(axis=1, keepdims=True))
    return read_rows(task, rows, noise / float(np.mean(front.gain**2)))


def _triggers(pixels: Floats, units: int, share: float, rng: np.random.Generator) -> Floats:
    """(units, pixels + 1) rows whose product with (image, 1) is positive for this share of images.

    They are Gaussian in whitened coordinates, so that units fire independently.
    """
    mean, seed = pixels.mean(axis=0), int(rng.integers(2**32))
    _, sizes, axes = randomized_svd(pixels - mean, COMPONENTS, n_iter=1, random_state=seed)
    whitening = axes / (sizes[:, None] + 0.01 * sizes[0] + 1e-12)
    whitening = np.column_stack([whitening, -whitening @ mean])
    padded = np.column_stack([pixels, np.ones(len(pixels))])
    coordinates = padded @ whitening.T
    # An odd image would fire every unit and a plain one none, so thresholds grow with a linear
    # estimate of an image's distance from the mean.
    distances = np.linalg.norm(coordinates, axis=1)
    meter = np.linalg.lstsq(coordinates, distances - distances.mean())[0] @ whitening
    meter[-1] += distances.mean()
    rows = rng.standard_normal((units, len(sizes)))
    responses = coordinates @ rows.T / np.maximum(padded @ meter, 0.1 * distances.mean())[:, None]
    triggers = rows @ whitening - _upper_quantile(responses, share)[:, None] * meter
    return np.asarray(triggers / distances.mean())


def _constant(pixels: Floats) -> Floats:
    """(pixels,) weights whose product with every image is near 1, in place of a bias."""
    return np.asarray(Ridge(fit_intercept=False).fit(pixels, np.ones(len(pixels))).coef_)


def _upper_quantile(responses: Floats, share: float) -> Floats:
    """What this share of each column exceeds. Past the sample's reach the tail is Gaussian."""
    measured = min(max(share, FEWEST_IN_TAIL / len(responses)), 0.5)
    beyond = responses.std(axis=0) * (ndtri(measured) - ndtri(share))
    return np.asarray(np.quantile(responses, 1 - measured, axis=0) + beyond)


def _equalise_errors(model: nn.Module, public: Records, classes: int) -> None:
    """Give an image the same weight in every unit that it fires, which `peel` relies on.

    The weight is ½, or −½ in the rarest class: under cross-entropy, one class must differ in sign.
    """
    blanks, labels = np.zeros((classes, *public.pixels.shape[1:]), np.float32), np.arange(classes)
    first, second, *later = dense_layers(model, blanks)
    units, last = first.module.out_features, [second, *later][-1].module
    if second.module.in_features != units:
        return
    if later and second.module.bias is not None:  # keeps the next ReLUs open
        _assign(second.module.bias, np.full(second.module.out_features, 0.5))
    rare = np.bincount(public.labels, minlength=classes).argmin()
    if last.bias is not None and last.out_features == classes:
        # Its errors are the probabilities less the label. The rare class is to get a half.
        errors = Dense(model, last).factors(blanks, labels)[1]
        chances = np.maximum(errors.mean(axis=0) + 1 / classes, 1e-6)
        wanted = np.where(labels == rare, 1, 1 / (classes - 1))
        _assign(last.bias, last.bias.numpy(force=True) + np.log(wanted / chances))
    errors = second.factors(blanks, labels)[1][labels != rare]
    if errors.any():
        column = np.linalg.lstsq(errors, np.full(classes - 1, 0.5), rcond=1e-4)[0]
        _assign(second.module.weight, np.tile(column[:, None], units))
        if np.abs(first.factors(public.pixels[:256], public.labels[:256])[1]).max() < 0.1:
            # A normalisation across the units has taken out what they have in common.
            columns = np.outer(column, (-1) ** np.arange(units))
            _assign(second.module.weight, RESPONSE * columns)


def _assign(parameter: torch.Tensor, values: Floats) -> None:
    with torch.no_grad():
        parameter.copy_(torch.from_numpy(values))
