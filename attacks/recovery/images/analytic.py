"""Analytic inversion: label counts, then the inputs of the first linear layer.

That layer's gradient is G = Eᵀ·X / n for the batch's errors E and features X. The labels give E
roughly, least squares gives X, and X gives E more precisely.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.dropped import drop_levels
from secagg_bench.attacks.recovery.images.prior import Prior
from secagg_bench.attacks.recovery.images.separation import lone_inputs, separate
from secagg_bench.base.arrays import Flags, Floats, Integers

ROUNDS = 4


@dataclass(frozen=True)
class Inversion:
    features: Floats  # (targets, samples, features) inputs of the first linear layer
    labels: Integers  # (targets, samples)
    gains: Floats  # (targets,) the updates' scale
    exact: Flags  # (targets,) whether all features were read off, not estimated

    def take(self, rows: Integers) -> "Inversion":
        return Inversion(self.features[rows], self.labels[rows], self.gains[rows], self.exact[rows])


def estimate(prior: Prior, targets: Targets) -> Inversion:
    """The labels and the least-squares features behind each target."""
    levels = drop_levels(targets)
    # Dropped entries err together, so their projections err far more than independent ones would.
    label_noise = targets.noise + 4 * levels**2
    inferred = [
        prior.labels.infer(gradient, targets.samples, noise, targets.scaled)
        for gradient, noise in zip(prior.last.gradient(targets.updates), label_noise, strict=True)
    ]
    labels = np.stack([np.repeat(np.arange(len(counts)), counts) for counts, _ in inferred])
    gains = np.array([gain for _, gain in inferred])
    gradients = prior.first.gradient(targets.updates)
    features = _demix(prior, gradients, labels, gains, targets.noise, levels)
    return Inversion(features, labels, gains, exact=np.zeros(len(labels), dtype=bool))


def invert(prior: Prior, targets: Targets) -> Inversion:
    """`estimate`, with the inputs that the gradient gives away exactly put in their place."""
    inversion = estimate(prior, targets)
    if targets.sparse:
        return inversion
    features = inversion.features
    for target, gradient in enumerate(prior.first.gradient(targets.updates).astype(np.float64)):
        found = _read_off(prior, gradient, targets.samples, targets.noise[target])
        distances = np.sum(features[target] ** 2, axis=1) - 2 * found @ features[target].T
        chosen, slots = linear_sum_assignment(distances)
        features[target, slots] = found[chosen]
        if len(found) == targets.samples:
            inversion.labels[target] = _labels_of(prior, gradient, features[target])
            inversion.exact[target] = True
    return inversion


def _errors(prior: Prior, features: Floats, labels: Integers) -> Floats:
    flat = features.reshape(labels.size, -1)
    errors = prior.first.factors(prior.images[labels.ravel()], labels.ravel(), flat)[1]
    return errors.reshape(*labels.shape, -1)


def _demix(
    prior: Prior, gradients: Floats, labels: Integers, gains: Floats, noise: Floats, levels: Floats
) -> Floats:
    """The posterior mean of the features, under independent Gaussians around the class means."""
    samples = labels.shape[1]
    gains, noise, levels = (value[:, None, None] for value in (gains, noise, levels))
    power = np.mean(prior.features**2, axis=0) + prior.feature_variance
    # An error's unknown size shows as a factor on its input, the bias's constant included.
    size_variance = prior.error_variance / (np.mean(prior.errors**2) + 1e-30)
    variance = prior.feature_variance + size_variance * power
    variance += 0.01 * variance.mean() + 1e-30
    dropped = np.abs(gradients) < levels
    features, errors = means, typical = prior.features[labels], prior.errors[labels]
    # Images of one class stay blended, and a blend says little about each one's error.
    alike = np.stack([np.bincount(row)[row] for row in labels])[..., None].astype(np.float32)
    for step in range(ROUNDS):
        if step:
            refined = typical + (_errors(prior, features, labels) - typical) / alike
            errors = (errors + refined) / 2
        mixing = errors.mT * gains / samples
        filled = gradients
        if dropped.any():
            guess = np.clip(gradients + mixing @ features, -levels, levels)
            filled = np.where(dropped, guess, gradients)
        mismatch = gains**2 * prior.error_variance * power / samples
        ridge = (noise + levels**2 / 12 + mismatch) / variance + 1e-30
        left, strengths, right = np.linalg.svd(mixing, full_matrices=False)
        strengths = strengths[..., None]
        change = strengths / (strengths**2 + ridge) * (left.mT @ (filled - mixing @ means))
        features = means + right.mT @ change
        if prior.first.module.bias is not None:
            features /= np.maximum(features[..., -1:], 0.3)
        features[..., :-1] = np.clip(features[..., :-1], *prior.bounds)
    return features


def _read_off(prior: Prior, gradient: Floats, samples: int, noise: float) -> Floats:
    """The inputs that a dense gradient gives away exactly."""
    low, high = prior.bounds
    found: Floats = np.empty((0, gradient.shape[1]))
    if low == 0 and samples < len(gradient):
        found = separate(gradient, samples, noise)
    if prior.first is not prior.last and len(found) < samples:
        found = max(found, lone_inputs(gradient, noise), key=len)
    return np.asarray(found[(found.min(axis=1) > low - 0.5) & (found.max(axis=1) < high + 0.5)])


def _labels_of(prior: Prior, gradient: Floats, features: Floats) -> Integers:
    """The labels under which the model gives known inputs the errors that the gradient shows."""
    classes = len(prior.features)
    shown = np.linalg.lstsq(features.T, gradient.T)[0]
    every_label = np.tile(np.arange(classes), (len(features), 1))
    errors = _errors(prior, np.repeat(features, classes, axis=0), every_label)
    agreement = np.einsum("ncu,nu->nc", errors, shown) / (np.linalg.norm(errors, axis=2) + 1e-30)
    return np.asarray(agreement.argmax(axis=1))
