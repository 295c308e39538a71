"""Noise that is correlated across rounds, so that much of it cancels in the model (DP-FTRL).

Round t gets row t of C⁻¹z, where z is white and C is the lower-triangular Toeplitz square root of
the matrix that takes prefix sums. That reveals as much as Cx + z, so a client's sensitivity is the
norm of the sum of the columns of C at its turns. See Kairouz et al. (arXiv 2103.00039), and Kalinin
and Lampert (arXiv 2405.13763).
"""

import functools

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.seeds import derive_rng

# C⁻¹ is cut to this many diagonals, which bounds the work of a round.
BANDS = 64
INVERSE: Floats = np.cumprod([1, *(1 - 1.5 / np.arange(1, BANDS))])  # the series of √(1 − x)


def correlated_noise(secret: int, step: int, dimension: int) -> Floats:
    """Row `step` of C⁻¹z. Earlier rows of z are drawn again, so that none is stored."""
    total = np.zeros(dimension)
    for lag, weight in enumerate(INVERSE[: step + 1]):
        total += weight * derive_rng(secret, step - lag).standard_normal(dimension)
    return total


@functools.lru_cache(maxsize=1024)
def squared_sensitivity(turns: tuple[int, ...], horizon: int) -> float:
    """Of a client whose updates of norm 1 are in these of `horizon` rounds. C is never negative."""
    from scipy.signal import lfilter

    present = np.zeros(horizon)
    present[list(turns)] = 1
    return float(np.sum(lfilter([1], INVERSE, present) ** 2))
