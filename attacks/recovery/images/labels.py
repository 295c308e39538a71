"""How many images of each class lie behind an update."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from secagg_bench.base.arrays import Floats, Integers

MAX_STATISTICS = 400


def class_means(values: Floats, labels: Integers, classes: int) -> Floats:
    """The mean row of each class, (classes, width)."""
    return np.stack([values[labels == label].mean(axis=0) for label in range(classes)])


def round_counts(shares: Floats, total: int) -> Integers:
    """The whole numbers nearest to `total` × `shares` that add up to `total`."""
    wanted = total * shares / shares.sum()
    counts: Integers = np.floor(wanted).astype(np.int64)
    counts[np.argsort(counts - wanted, kind="stable")[: total - counts.sum()]] += 1
    return counts


@dataclass(frozen=True)
class LabelModel:
    """The last layer's gradient as a mixture of one signature per class.

    The bias gradient alone is the mean prediction minus the label frequency, but it is the first
    thing that noise or sparsification destroys. The weight rows, projected on the classes' mean
    features, say the same far more loudly. Generalised least squares weighs the two.
    """

    directions: Floats  # (features, m) orthonormal; the statistic is gradient @ directions
    axes: Floats  # (units·m, units·m) principal axes of one image's statistic within its class
    variances: Floats  # (units·m,) along those axes
    signatures: Floats  # (classes, units·m) each class's mean statistic, along those axes

    @classmethod
    def fit(cls, features: Floats, errors: Floats, labels: Integers, classes: int) -> Self:
        means = class_means(features, labels, classes).astype(np.float64)
        principal = np.linalg.svd(means[:, :-1], full_matrices=False)[2]
        principal = principal[: max(1, MAX_STATISTICS // errors.shape[1] - 1)]
        directions = np.zeros((features.shape[1], len(principal) + 1))
        directions[:-1, :-1], directions[-1, -1] = principal.T, 1
        projected = features @ directions.astype(features.dtype)
        statistics = (errors[:, :, None] * projected[:, None, :]).reshape(len(labels), -1)
        signatures = class_means(statistics.astype(np.float64), labels, classes)
        variances, axes = np.linalg.eigh(np.cov(statistics - signatures[labels], rowvar=False))
        # Some axes never vary in theory; rounding must not make them infinitely informative.
        variances = np.maximum(variances, 1e-7 * np.mean(signatures**2) + 1e-30)
        return cls(directions, axes, variances, signatures @ axes)

    def infer(
        self, gradient: Floats, samples: int, noise: float, scaled: bool
    ) -> tuple[Integers, float]:
        """The (classes,) counts behind one (units, features) gradient, and its gain."""
        statistic = (gradient @ self.directions).ravel() @ self.axes
        gain, classes = 1.0, len(self.signatures)
        if scaled:
            spread = np.sum(self.signatures**2) / classes + self.variances.sum()
            gain = float(np.sqrt(samples * (statistic @ statistic) / spread)) + 1e-12
        for _ in range(2 if scaled else 1):
            weights = (gain**2 * self.variances / samples + noise) ** -0.5
            design, values = (gain * self.signatures * weights).T, statistic * weights
            # A weak pull towards equal shares decides where the update says nothing.
            rows = [design, np.eye(classes)]
            wanted = [values, np.full(classes, 1 / classes)]
            if not scaled:
                firm = 10 * np.linalg.norm(design) + 10
                rows, wanted = [*rows, np.full((1, classes), firm)], [*wanted, np.array([firm])]
            shares = nnls(np.vstack(rows), np.concatenate(wanted), maxiter=100 * classes)[0] + 1e-12
            counts = round_counts(shares, samples)
            if scaled:
                gain *= float(shares.sum())
        return counts, gain
