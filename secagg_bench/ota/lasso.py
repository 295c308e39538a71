"""The paper's decoder (16): minimise ½‖y − X·g‖² + β‖g‖₁."""

import math

import numpy as np

from secagg_bench.arrays import Flags, Floats
from secagg_bench.checks import check_number
from secagg_bench.ota.compression import Compression

# β falls by this factor from one warm start to the next, and at most this far below ‖Xᵀy‖∞.
STEP, DEPTH = 3.0, 1e-6
HELD_OUT = 10  # one symbol in this many


def lasso(symbols: Floats, compression: Compression, beta: float) -> Floats:
    """The minimiser (d,) of (16) for `symbols` (s,)."""
    check_number("beta", beta, above=0)
    level = float(np.abs(compression.adjoint(symbols)).max())
    estimate = np.zeros(compression.columns)
    while level > beta:
        level = max(level / STEP, beta)
        estimate = _fista(symbols, compression, level, estimate, 1e-5 if level == beta else 1e-3)
    return estimate


def choose_beta(symbols: Floats, compression: Compression, noise: float) -> float:
    """The β whose fit to nine tenths of the symbols best predicts the rest."""
    largest = float(np.abs(compression.adjoint(symbols)).max()) or 1.0
    if compression.rows < HELD_OUT or compression.rows == compression.columns:
        # Held-out symbols say little here, so threshold at the noise's standard deviation.
        return max(math.sqrt(noise * compression.row_power), DEPTH * largest)
    fitted = np.arange(compression.rows) % HELD_OUT > 0
    estimate = np.zeros(compression.columns)
    beta = best = largest
    lowest = math.inf
    while beta > DEPTH * largest:
        beta /= STEP
        estimate = _fista(symbols, compression, beta, estimate, 1e-3, fitted)
        error = float(np.sum((symbols - compression.apply(estimate))[~fitted] ** 2))
        if error > 0.99 * lowest:
            return beta if error < lowest else best
        best, lowest = beta, error
    return best


def _fista(
    symbols: Floats,
    compression: Compression,
    beta: float,
    start: Floats,
    tolerance: float,
    fitted: Flags | None = None,
) -> Floats:
    """Accelerated proximal gradient with restarts, until ten steps gain less than `tolerance`."""
    step = 1 / compression.singular_range()[0] ** 2
    estimate = point = start
    momentum, objective = 1.0, math.inf
    for iteration in range(5000):
        residual = symbols - compression.apply(point)
        if fitted is not None:
            residual *= fitted
        moved = point + step * compression.adjoint(residual)
        moved -= moved.clip(-step * beta, step * beta)
        change = moved - estimate
        if (point - moved) @ change > 0:
            momentum = 1.0
        previous, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        estimate, point = moved, moved + (previous - 1) / momentum * change
        if iteration % 10 == 0:
            reached = float(residual @ residual / 2 + beta * np.abs(estimate).sum())
            if abs(objective - reached) <= tolerance * reached:
                break
            objective = reached
    return estimate
