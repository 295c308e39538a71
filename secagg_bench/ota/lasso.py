"""The paper's decoder (16): minimise ½‖y − X·g‖² + β‖g‖₁."""

import math
from collections.abc import Callable

import numpy as np

from secagg_bench.arrays import Flags, Floats
from secagg_bench.checks import check_number
from secagg_bench.ota.compression import Compression
from secagg_bench.ota.dense import DenseMatrix

# β falls by this factor from one warm start to the next, and at most this far below ‖Xᵀy‖∞.
STEP, DEPTH = 3.0, 1e-6
HELD_OUT = 10  # one symbol in this many

# Takes β and whether to solve precisely, and starts from its last solution.
_Solver = Callable[[float, bool], Floats]


def lasso(symbols: Floats, compression: Compression, beta: float) -> Floats:
    """The minimiser (d,) of (16) for `symbols` (s,)."""
    check_number("beta", beta, above=0)
    level = _largest_beta(symbols, compression)
    if beta >= level:
        return np.zeros(compression.columns)
    solve = _solver(symbols, compression, np.ones(compression.rows, bool))
    while (level := level / STEP) > beta:
        solve(level, False)
    return solve(beta, True)


def choose_beta(symbols: Floats, compression: Compression, noise: float) -> float:
    """The β whose fit to nine tenths of the symbols best predicts the rest."""
    largest = _largest_beta(symbols, compression)
    if not largest:
        return 1.0
    if compression.rows < HELD_OUT or compression.rows == compression.columns:
        # Held-out symbols say little here, so threshold at the noise's standard deviation.
        return max(math.sqrt(noise * compression.row_power), DEPTH * largest)
    fitted = np.arange(compression.rows) % HELD_OUT > 0
    solve = _solver(symbols, compression, fitted)
    beta, lowest = largest, math.inf
    while beta > DEPTH * largest:
        residual = symbols - compression.apply(solve(beta / STEP, False))
        error = float(np.sum(residual[~fitted] ** 2))
        if error > 0.99 * lowest:
            return beta / STEP if error < lowest else beta
        beta, lowest = beta / STEP, error
    return beta


def _largest_beta(symbols: Floats, compression: Compression) -> float:
    """The β from which the solution is zero."""
    return float(np.abs(compression.adjoint(symbols)).max())


def _solver(symbols: Floats, compression: Compression, fitted: Flags) -> _Solver:
    method = _coordinate_descent if isinstance(compression, DenseMatrix) else _fista
    return method(symbols, compression, fitted)


def _coordinate_descent(symbols: Floats, compression: Compression, fitted: Flags) -> _Solver:
    """scikit-learn's solver, the faster one when products cost s·d."""
    from sklearn.linear_model import Lasso

    entries = compression.dense()
    if not fitted.all():
        entries = entries.T.compress(fitted, axis=1).T
    largest = _largest_beta(symbols, compression)
    targets = (symbols[fitted] / largest).astype(entries.dtype)
    model = Lasso(fit_intercept=False, copy_X=False, warm_start=True, max_iter=100_000)

    def solve(beta: float, precise: bool) -> Floats:
        # Its tolerance is relative to ‖y‖², while the objective shrinks with β.
        tolerance = max((0.001 if precise else 0.03) * beta / largest, np.finfo(entries.dtype).eps)
        model.set_params(alpha=beta / largest / len(targets), tol=float(tolerance))
        return np.asarray(model.fit(entries, targets, check_input=False).coef_, float) * largest

    return solve


def _fista(symbols: Floats, compression: Compression, fitted: Flags) -> _Solver:
    """Accelerated proximal gradient with restarts, until ten steps gain little."""
    step = 1 / compression.singular_range()[0] ** 2
    estimate: Floats = np.zeros(compression.columns)

    def solve(beta: float, precise: bool) -> Floats:
        nonlocal estimate
        point, momentum, objective = estimate, 1.0, math.inf
        for iteration in range(5000):
            residual = (symbols - compression.apply(point)) * fitted
            moved = point + step * compression.adjoint(residual)
            moved -= moved.clip(-step * beta, step * beta)
            change = moved - estimate
            if (point - moved) @ change > 0:
                momentum = 1.0
            previous, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
            estimate, point = moved, moved + (previous - 1) / momentum * change
            if iteration % 10 == 0:
                reached = float(residual @ residual / 2 + beta * np.abs(estimate).sum())
                if abs(objective - reached) <= (1e-5 if precise else 1e-3) * reached:
                    break
                objective = reached
        return estimate

    return solve
