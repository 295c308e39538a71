"""One image per class from an estimate too noisy or too mixed to invert.

Unmixing the first linear layer's gradient by the classes' mean errors leaves one row per class:
the sum of that class's inputs. No label count or scale is needed. What the row holds beyond the
class mean is then sharpened, because the directions in which all images vary say little about which
ones were there. For Gaussian inputs and noise this is the matched filter for a single image.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secagg_bench.arrays import Floats

ERROR_RANK_TOLERANCE = 0.02  # the classes' errors nearly sum to zero, so one direction is lost
# The candidates for a row's white noise, relative to its mean variance from image to image.
NOISE_FLOORS = 2.0 ** np.arange(-2, 12)
SPARSE_NOISE_FLOOR = 1.0  # dropping small entries distorts the quiet directions at least this much
CONTRAST = 0.02  # of a real image's deviation from its class mean; more would be clipped away


@dataclass(frozen=True)
class ClassRows:
    unmixing: Floats  # (classes, units)
    leak: Floats  # (classes, classes) how much of each class's inputs a row holds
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
        unmixing = np.linalg.pinv(errors.T.astype(np.float64), rtol=ERROR_RANK_TOLERANCE)
        length = CONTRAST * float(np.sqrt(np.mean(np.sum(pixel_deviations**2, axis=1))))
        return cls(unmixing, unmixing @ errors.T, means, axes, variances, slopes, length)

    def deviations(self, gradients: Floats, sparse: bool) -> Floats:
        """What to add to the class means, (targets, classes, pixels), for a layer's gradients."""
        rows = self.unmixing @ gradients
        overlaps = (self.leak.T @ self.leak) * (self.means @ self.means.T)
        shares = np.sum(self.leak * (rows @ self.means.T), axis=1) @ np.linalg.pinv(overlaps)
        return self.sharpen(rows - (self.leak * shares[:, None]) @ self.means, sparse)

    def sharpen(self, rows: Floats, sparse: bool) -> Floats:
        """(targets, rows, pixels) for (targets, rows, features) sums of inputs less their means."""
        coordinates = _unit(rows, axes=(1, 2)).astype(np.float32) @ self.axes

        # Each target's own spectrum tells white noise from other images, whatever was believed.
        floors = NOISE_FLOORS.clip(SPARSE_NOISE_FLOOR if sparse else 0)
        spectra = self.variances + floors[:, None] * self.variances.sum() / len(self.axes)
        power = np.mean(coordinates**2, axis=1) + 1e-30
        surprise = np.log(power @ (1 / spectra).T) + np.log(spectra).mean(axis=1)
        filtered = coordinates / spectra[surprise.argmin(axis=1), None]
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
