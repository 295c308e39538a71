"""Bringing an update back to a sum of gradients, after any training that the attacker can rehearse.

Imitated clients train as the real ones do. Their mean is subtracted, each entry is scaled to undo
the optimiser, and what is left of their spread is the noise in which a record's gradient lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls

from secagg_bench.attacks.membership.axes import Axes
from secagg_bench.attacks.membership.gradients import Factors
from secagg_bench.base.arrays import Floats, Integers

MEASURED = 16  # clients whose spread is measured, and records that a scale is tried on
NEIGHBOURS = 25  # axes that share a variance
FLOOR = 0.03  # of the median variance: the least of a sample are too small
TINY = 1e-20


@dataclass(frozen=True)
class Held:
    """The spare records of one stratum."""

    axes: Axes
    factors: Factors  # along the axes
    holders: Integers


def spread(axes: Axes, turned: Floats, local: bool = False) -> Floats:
    """(units, features) variances from a few blocks along the axes.

    They are a factor for each row times one for each column. With many records behind each block,
    that is worth a `local` correction from neighbouring columns.
    """
    squares = np.mean(np.square(turned, dtype=float), axis=0) + TINY
    rows = np.mean(squares / (axes.inputs.powers + TINY), axis=1, keepdims=True)
    rows += FLOOR * np.median(rows)
    columns = np.mean(squares / rows, axis=0)
    product = rows * (columns + FLOOR * np.median(columns))
    if local:
        product *= uniform_filter1d(squares / product, NEIGHBOURS) + FLOOR
    return np.asarray(product, np.float32)


def undoing(deviations: Floats, scales: Sequence[Floats], strata: Sequence[Held]) -> Floats:
    """The scale under which clients' `deviations` show their records best, with a gain of one."""
    fits = []
    for scale in scales:
        match = energy = 0.0  # in standard deviations: as found, and at a gain of one
        for held in strata:
            turned = held.axes.of_blocks(deviations[:MEASURED] * scale)
            rows = np.flatnonzero(held.holders < MEASURED)[:MEASURED]
            gradients = held.factors[rows].whole().astype(float)
            white = gradients / spread(held.axes, turned)
            sizes = np.sqrt(np.sum(white * gradients, axis=(1, 2))) + TINY
            match += np.sum(np.sum(white * turned[held.holders[rows]], axis=(1, 2)) / sizes)
            energy += sizes.sum()
        if deviations.any() and scale.any() and energy > 1e3 * TINY:
            fits.append((match, scale * np.float32(energy / max(match, 1))))
    return max(fits, key=lambda fit: fit[0], default=(0, scales[0]))[1]


def calibrated(
    turned: Floats, mean: Floats, variances: Floats, stretch: Floats
) -> tuple[Floats, Floats]:
    """Mixtures of unknown scale less their mean, at the scale of `variances`, and their noise.

    The noise is a multiple of `stretch`, which is fitted by reweighted least squares.
    """
    along = np.tensordot(turned, mean, 2) / (np.vdot(mean, mean) + TINY)
    rest = (turned - along[:, None, None] * mean).astype(float)
    rest /= np.sqrt(np.mean(rest**2 / variances, axis=(1, 2), keepdims=True)) + TINY
    squares, expected = np.mean(rest**2, axis=0).ravel(), variances.ravel()
    parts = np.column_stack([expected, np.resize(stretch / stretch.mean(), expected.shape)])
    parts = parts * [1, np.median(expected)]
    for _ in range(4):
        shares = nnls(parts / expected[:, None], squares / expected)[0]
        shares[0] = max(shares[0], 1e-3 * shares[1], TINY)
        expected = parts @ shares
    noise = (parts[:, 1] * shares[1] / shares[0]).reshape(mean.shape)
    return (rest / np.sqrt(shares[0])).astype(np.float32), noise.astype(np.float32)
