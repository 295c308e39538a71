"""One image per class from an estimate too noisy or too mixed to invert.

Unmixing the first linear layer's gradient by the classes' mean errors leaves one row per class:
the sum of that class's inputs. The update's scale does not matter. What the row holds beyond the
class mean is then sharpened, because the directions in which all images vary say little about which
ones were there. For Gaussian inputs and noise this is the matched filter for a single image.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secagg_bench.base.arrays import Floats, Integers

UNMIXING_RIDGE = 0.1  # the classes' errors nearly sum to zero, so one direction is mostly noise
COUNT_TRUST = 0.7
# The candidates for a row's white noise, relative to its mean variance from image to image.
NOISE_FLOORS = 2.0 ** np.arange(-2, 12)
SPARSE_NOISE_FLOOR = 1.0  # dropping small entries distorts the quiet directions at least this much
NOISE_MARGIN = 4.0  # amplified noise is clipped at black, which biases the image
CONTRAST = 0.02  # of a real image's deviation from its class mean; more would be clipped away


@dataclass(frozen=True)
class ClassRows:
    errors: Floats  # (classes, units)
    means: Floats  # (classes, features)
    axes: Floats  # (features, k) principal axes of the features within a class
    variances: Floats  # (k,) along those axes
    slopes: Floats  # (k, pixels) of each axis's coordinate, by the pixels
    length: float  # of the returned deviations

    @classmethod
    def fit(
        cls,
        means: Floats,
        errors: Floats,
        deviations: Floats,
        pixel_deviations: Floats,
        direct: bool,
    ) -> Self:
        """From the classes' mean features and errors, and public images' deviations from them.

        `direct` says that the features are the pixels.
        """
        variances, axes = _principal_axes(deviations)
        if direct:
            slopes = axes[:-1].T
        else:
            gram = (pixel_deviations @ pixel_deviations.T).astype(np.float64)
            gram += (np.trace(gram) / pixel_deviations.shape[1] + 1e-12) * np.eye(len(gram))
            slopes = np.linalg.solve(gram, deviations @ axes).T @ pixel_deviations
        length = CONTRAST * float(np.sqrt(np.mean(np.sum(pixel_deviations**2, axis=1))))
        return cls(errors, means, axes, variances, slopes, length)

    def deviations(self, gradients: Floats, counts: Integers, sparse: bool) -> Floats:
        """What to add to the class means, (targets, classes, pixels), for a layer's gradients.

        The inferred (targets, classes) `counts` only weigh the unmixing, so wrong ones cost little.
        """
        weights = 1 + COUNT_TRUST * (counts / counts.mean(axis=1, keepdims=True) - 1)
        weighted = weights[..., None] * self.errors
        ridge = UNMIXING_RIDGE * np.sum(self.errors**2) / len(self.errors) + 1e-30
        gram = weighted @ self.errors.T + ridge * np.eye(len(self.errors))
        unmixing = np.linalg.solve(gram, weighted)
        rows, leak = unmixing @ gradients, unmixing @ self.errors.T

        # Take out the class means, in the amounts that fit best, and then the overall mean: an
        # image's error differs from its class's, which spills that into every row.
        overlaps = (leak.mT @ leak) * (self.means @ self.means.T)
        shares = np.sum(leak * (rows @ self.means.T), axis=1)[:, None] @ np.linalg.pinv(overlaps)
        rows -= (leak * shares) @ self.means
        centre = _unit(self.means.mean(axis=0, dtype=np.float64), axes=(0,))
        return self.sharpen(rows - (rows @ centre)[..., None] * centre, sparse)

    def sharpen(self, rows: Floats, sparse: bool) -> Floats:
        """(targets, rows, pixels) for (targets, rows, features) sums of inputs less their means."""
        coordinates = _unit(rows, axes=(1, 2)).astype(np.float32) @ self.axes

        # Each target's own spectrum tells white noise from other images, whatever was believed.
        floors = NOISE_FLOORS.clip(SPARSE_NOISE_FLOOR if sparse else 0)
        floors = floors * self.variances.sum() / len(self.axes)
        spectra = self.variances + floors[:, None]
        power = np.mean(coordinates**2, axis=1) + 1e-30
        surprise = np.log(power @ (1 / spectra).T) + np.log(spectra).mean(axis=1)
        fitted = floors[surprise.argmin(axis=1)]
        fitted[fitted > floors[0]] *= NOISE_MARGIN
        filtered = coordinates / (self.variances + fitted[:, None, None])
        return self.length * _unit(filtered @ self.slopes, axes=(2,))


def _unit(values: Floats, axes: tuple[int, ...]) -> Floats:
    return np.asarray(values / (np.sqrt(np.sum(values**2, axis=axes, keepdims=True)) + 1e-300))


def _principal_axes(deviations: Floats) -> tuple[Floats, Floats]:
    """The variances that are not zero and their axes, through the smaller Gram matrix."""
    count, width = deviations.shape
    gram = deviations @ deviations.T if count < width else deviations.T @ deviations
    squares, vectors = np.linalg.eigh(gram)
    squares = np.maximum(squares.astype(np.float64), 1e-30)
    kept = squares >= 1e-6 * squares[-1]
    squares, vectors = squares[kept], vectors[:, kept]
    if count < width:
        vectors = deviations.T @ (vectors / np.sqrt(squares)).astype(np.float32)
    return squares / count, vectors
