"""What an adversary can work out in advance from the public model and auxiliary images."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.linalg

from secagg_bench.attacks.recovery.images.class_rows import ClassRows
from secagg_bench.attacks.recovery.images.labels import LabelModel, class_means
from secagg_bench.attacks.recovery.layers import Dense, dense_layers
from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.memo import digest_arrays, remembered
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.models import build_model
from secagg_bench.workloads.parameters import clone, model_digest
from secagg_bench.workloads.records import Records

MAX_IMAGES = 2000
FITTED_SHARE = 0.85
MAX_FEATURE_VALUES = 8_000_000  # bounds the ridge regression's time and memory on wide layers
KEPT_PRIORS = 6  # each trial of a cell has its own model, and the next cell has the same ones
RIDGE = 0.1  # relative to the mean eigenvalue of the features' Gram matrix


@dataclass(frozen=True)
class Decoder:
    """A ridge regression from a layer's features to pixels."""

    centre: Floats  # (features,)
    weights: Floats  # (features, pixels)
    mean: Floats  # (pixels,)

    @classmethod
    def fit(cls, features: Floats, pixels: Floats) -> Self:
        centre, mean = features.mean(axis=0), pixels.mean(axis=0)
        centred = features - centre
        gram = (centred @ centred.T).astype(np.float64)
        gram += (RIDGE * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
        dual = scipy.linalg.solve(gram, pixels - mean, assume_a="pos").astype(np.float32)
        return cls(centre, centred.T @ dual, mean)


@dataclass(frozen=True)
class Prior:
    first: Dense  # the first linear layer, of a private copy of the model
    last: Dense
    public: Records  # the auxiliary images behind these statistics
    spare: Records  # others, for rehearsals
    labels: LabelModel
    images: Floats  # (classes, channels, height, width) class means
    features: Floats  # (classes, features) class means of the first layer's input
    errors: Floats  # (classes, units) class means of the first layer's errors
    feature_variance: Floats  # (features,) within a class
    error_variance: float  # per unit, within a class
    bounds: tuple[float, float]  # of the features
    decoder: Decoder | None  # None where the features are the pixels
    rows: ClassRows

    def class_images(self, updates: Floats, labels: Integers, sparse: bool) -> Floats:
        """The (targets, classes, channels, height, width) sharpened class rows of the updates."""
        counts = np.stack([np.bincount(row, minlength=len(self.images)) for row in labels])
        deviations = self.rows.deviations(self.first.gradient(updates), counts, sparse)
        pixels = self.images + deviations.reshape(-1, *self.images.shape)
        return np.asarray(np.clip(pixels, 0, 1), np.float32)

    def decode(self, features: Floats) -> Floats:
        """The images for (..., features) inputs of the first layer."""
        flat: Floats = features.reshape(-1, features.shape[-1]).astype(np.float32)
        if self.decoder is None:
            pixels = flat[:, :-1]
        else:
            pixels = (flat - self.decoder.centre) @ self.decoder.weights + self.decoder.mean
        shape = (*features.shape[:-1], *self.images.shape[1:])
        return np.clip(pixels, 0, 1).astype(np.float32).reshape(shape)


_latest: dict[Hashable, Prior] = {}


def prior_for(task: Task) -> Prior:
    """The task's prior. The latest are kept, under a digest of all that they came from."""
    key = model_digest(task.model), digest_arrays(task.auxiliary.pixels, task.auxiliary.labels)
    return remembered(_latest, key, lambda: _fit(task), KEPT_PRIORS)


def sharpen(task: Task, images: Floats) -> tuple[Floats, Integers]:
    """Records, or sums of a few, each sharpened around the nearest class mean; and that class."""
    if not len(images):
        return images.astype(np.float32), np.zeros(0, np.int64)
    sums = images.reshape(len(images), -1)
    on_pixels = build_model("linear", task.auxiliary.pixels.shape[1:], task.classes)
    prior = prior_for(replace(task, model=on_pixels))
    means = prior.images.reshape(task.classes, -1)
    labels = np.argmax(sums @ means.T / (np.linalg.norm(means, axis=1) + 1e-30), axis=1)
    rest = np.pad(sums - sums @ np.linalg.pinv(means) @ means, ((0, 0), (0, 1)))
    deviations = prior.rows.sharpen(rest[None], sparse=False)[0]
    return np.clip(means[labels] + deviations, 0, 1).astype(np.float32).reshape(
        images.shape
    ), labels


def _with_every_class(auxiliary: Records, count: int, classes: int) -> Records:
    """The first images, and stand-ins under the labels that they lack."""
    pixels, labels = auxiliary.pixels[:count], auxiliary.labels[:count]
    missing = np.repeat(np.setdiff1d(np.arange(classes), labels), 8)
    stand_ins = pixels[np.arange(len(missing)) % len(pixels)]
    return Records(np.concatenate([pixels, stand_ins]), np.concatenate([labels, missing]))


def _factors(layer: Dense, images: Records) -> tuple[Floats, Floats]:
    parts = np.array_split(np.arange(len(images.labels)), len(images.labels) // 128 + 1)
    factors = [layer.factors(images.pixels[part], images.labels[part]) for part in parts]
    features, errors = zip(*factors, strict=True)
    return np.concatenate(features), np.concatenate(errors)


def _fit(task: Task) -> Prior:
    model = clone(task.model).float()
    layers = dense_layers(model, task.auxiliary.pixels[:2])
    if not layers:
        raise NotApplicable("The model trains no linear layer to read labels or inputs from.")
    first, last = layers[0], layers[-1]
    auxiliary = task.auxiliary
    affordable = np.clip(MAX_FEATURE_VALUES // first.module.in_features, 200, MAX_IMAGES)
    count = min(int(affordable), int(FITTED_SHARE * len(auxiliary.labels)))
    public = _with_every_class(auxiliary, count, task.classes)
    pixels = public.pixels.reshape(len(public.labels), -1)

    features, errors = _factors(first, public)
    last_factors = (features, errors) if last is first else _factors(last, public)
    feature_means = class_means(features, public.labels, task.classes)
    error_means = class_means(errors, public.labels, task.classes)
    direct = np.array_equal(features[:, :-1], pixels)
    deviations = features - feature_means[public.labels]
    pixel_deviations = pixels - class_means(pixels, public.labels, task.classes)[public.labels]
    every = _with_every_class(auxiliary, len(auxiliary.labels), task.classes)
    return Prior(
        first=first,
        last=last,
        public=public,
        spare=Records(auxiliary.pixels[count:], auxiliary.labels[count:]),
        labels=LabelModel.fit(*last_factors, public.labels, task.classes),
        images=class_means(every.pixels, every.labels, task.classes),
        features=feature_means,
        errors=error_means,
        feature_variance=np.var(deviations, axis=0),
        error_variance=float(np.var(errors - error_means[public.labels])),
        bounds=(0.0, 1.0) if direct else (0.0 if features.min() >= 0 else -np.inf, np.inf),
        decoder=None if direct else Decoder.fit(features, pixels),
        rows=ClassRows.fit(feature_means, error_means, deviations, pixel_deviations, direct),
    )
