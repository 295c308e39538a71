"""The paper's decoder (16): minimise ½‖y − X·g‖² + β‖g‖₁.

Solvers stop on the duality gap. With a small β the objective is so flat that a rule based on its
progress stops decibels short of the minimiser.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
import scipy

from secagg_bench.base.arrays import Flags, Floats
from secagg_bench.base.checks import check_number
from secagg_bench.base.warnings import warn
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.dense import DenseMatrix

# β falls by this factor from one try to the next, and at most this far below ‖Xᵀy‖∞.
STEP, DEPTH = 3.0, 1e-6
HELD_OUT = 10  # one symbol in this many
# Duality gaps relative to the objective: of a solution, and of a try on the way to one.
PRECISE, ROUGH = 1e-3, 0.05
ITERATIONS, SWEEPS = 5000, 100_000  # of splitting, and of coordinate descent
UNFINISHED = "The lasso had not converged when it ran out of steps."
# On a dense matrix, coordinate descent is the faster from this fraction of ‖Xᵀy‖∞ up.
SPARSE = 0.01


def lasso(symbols: Floats, compression: Compression, beta: float) -> Floats:
    """The minimiser (d,) of (16) for `symbols` (s,)."""
    check_number("beta", beta, above=0)
    level = _largest_beta(symbols, compression)
    if beta >= level:
        return np.zeros(compression.columns)
    if isinstance(compression, DenseMatrix) and beta >= SPARSE * level:
        return level * _coordinate_descent(symbols / level, compression.dense(), beta / level)
    solver = _Splitting(symbols, compression, np.ones(compression.rows, bool))
    while (level := level / STEP**4) > STEP * beta:
        solver.solve(level, ROUGH)
    return solver.solve(beta, PRECISE)


def choose_beta(symbols: Floats, compression: Compression, noise: float) -> float:
    """The β whose fit to nine tenths of the symbols best predicts the rest."""
    largest = _largest_beta(symbols, compression)
    if not largest:
        return 1.0
    if compression.rows < HELD_OUT or compression.rows == compression.columns:
        # Held-out symbols say little here, so threshold at the noise's standard deviation.
        return max(math.sqrt(noise * compression.row_power), DEPTH * largest)
    fitted = np.arange(compression.rows) % HELD_OUT > 0
    solver = _Splitting(symbols, compression, fitted)
    beta, lowest = largest, math.inf
    while beta > DEPTH * largest:
        residual = symbols - compression.apply(solver.solve(beta / STEP, ROUGH))
        error = float(np.sum(residual[~fitted] ** 2))
        if error > 0.99 * lowest:
            return beta / STEP if error < lowest else beta
        beta, lowest = beta / STEP, error
    return beta


def _largest_beta(symbols: Floats, compression: Compression) -> float:
    """The β from which the solution is zero."""
    return float(np.abs(compression.adjoint(symbols)).max())


def _coordinate_descent(symbols: Floats, entries: Floats, beta: float) -> Floats:
    from sklearn.linear_model import Lasso

    # Its tolerance is a gap relative to ‖y‖², while the objective shrinks with β.
    model = Lasso(
        beta / len(symbols), fit_intercept=False, copy_X=False, tol=PRECISE * beta, max_iter=SWEEPS
    )
    model.fit(entries, symbols.astype(entries.dtype), check_input=False)
    if model.n_iter_ >= SWEEPS:
        warn(UNFINISHED)
    return np.asarray(model.coef_, float)


class _Splitting:
    """Douglas–Rachford splitting on the `fitted` symbols. Each solve starts from the last."""

    def __init__(self, symbols: Floats, compression: Compression, fitted: Flags) -> None:
        self._symbols, self._compression, self._fitted = symbols * fitted, compression, fitted
        self._largest = _largest_beta(symbols, compression)
        self._estimate: Floats = np.zeros(compression.columns)
        self._subgradient: Floats = np.zeros(compression.columns)
        self._gram = None
        if not compression.tight:
            entries = compression.dense()
            self._gram = (entries @ entries.T)[np.ix_(fitted, fitted)]

    def solve(self, beta: float, gap: float) -> Floats:
        matrix, symbols = self._compression, self._symbols
        # This puts the threshold between the sizes of the largest and the smallest entries.
        ridge = 3 * matrix.row_power * max(beta / self._largest, DEPTH) ** (2 / 3)
        threshold, inverse = beta / ridge, self._inverse(ridge)
        state = self._estimate + threshold * self._subgradient
        for iteration in range(ITERATIONS):
            clipped = state.clip(-threshold, threshold)
            estimate = state - clipped
            scores = inverse(symbols - matrix.apply(estimate - clipped))
            step = matrix.adjoint(scores)
            if iteration % 5 == 4:
                residual = symbols - matrix.apply(estimate) * self._fitted
                objective = residual @ residual / 2 + beta * np.abs(estimate).sum()
                dual = scores * beta / max(threshold, float(np.abs(step).max()))
                if dual @ symbols - dual @ dual / 2 >= (1 - gap) * objective:
                    break
            state += 1.7 * (step - clipped)
        else:
            if gap <= PRECISE:  # a try on the way only starts the next
                warn(UNFINISHED)
        self._estimate, self._subgradient = estimate, clipped / threshold
        return np.asarray(estimate)

    def _inverse(self, ridge: float) -> Callable[[Floats], Floats]:
        """(XXᵀ + ridge·I)⁻¹ on the fitted symbols, and zero on the others."""
        fitted = self._fitted
        if self._gram is None:
            weights = fitted / (self._compression.row_power + ridge)
            return functools.partial(np.multiply, weights)
        shifted = self._gram.copy().T
        shifted[np.diag_indices(len(shifted))] += ridge
        factor = scipy.linalg.cholesky(shifted, overwrite_a=True, check_finite=False)

        def inverse(residual: Floats) -> Floats:
            scores, part = np.zeros(len(fitted)), residual[fitted].astype(factor.dtype)
            part = scipy.linalg.solve_triangular(factor, part, trans="T", check_finite=False)
            scores[fitted] = scipy.linalg.solve_triangular(factor, part, check_finite=False)
            return scores

        return inverse
