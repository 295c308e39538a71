"""Splitting R noisy mixtures of M sparse clients, coordinate by coordinate."""

from dataclasses import dataclass

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats
from secagg_bench.linear.denoising import ScaleMixture

FLOOR = 1e-12
DAMPING = 0.4
# A Gaussian cannot stand for a prior that widens the posterior, so its variance is capped.
WIDEST_POSTERIOR = 0.95
# Neighbouring entries of a gradient belong to one unit of one layer and have a similar scale. It
# is measured over this many of them.
NEIGHBOURS = 385
# Entries of the per-coordinate matrices handled at once.
CHUNK = 2**17


@dataclass(frozen=True)
class Separated:
    means: Floats  # (sources, d)
    variances: Floats  # (sources, d)
    score: Floats  # (R, d): C_j⁻¹(r_j − V·μ_j), with C_j the covariance of mixture r_j
    precision: Floats  # (R, R): the mean of C_j⁻¹


class Separator:
    """Expectation propagation for r_j = V·g_j + N(0, Σ), with V = `basis` (R, sources).

    Each entry's prior is stood in for by a Gaussian (μ, γ), which makes the rest linear algebra.
    """

    def __init__(self, basis: Floats, powers: Floats, d: int) -> None:
        self._basis, self._powers = basis, powers
        self._outer = (basis[:, None] * basis).reshape(-1, len(powers))
        self._prior = ScaleMixture(powers, shared=True)
        self._centres = np.zeros((len(powers), d))
        self._widths = np.tile(powers[:, None], d)
        self._envelope = np.ones((len(powers), d), np.float32)
        self._steps = 0

    def step(self, mixtures: Floats, noise: Floats) -> Separated:
        """The posterior for `mixtures` (R, d) under `noise` Σ; then refit the stand-ins to it."""
        score, precisions, precision = self._solve(mixtures, noise)
        pull = self._basis.T @ score
        # Each entry as the mixtures show it once the other sources are accounted for.
        seen = self._centres + pull / precisions
        blur = np.maximum(1 / precisions - self._widths, FLOOR)
        means = self._centres + self._widths * pull
        variances = self._widths * blur / (self._widths + blur)

        scale = np.sqrt(self._envelope)
        mean, error = self._prior.denoise((seen / scale).astype(np.float32), blur / self._envelope)
        # With few mixtures every source claims the same large entries, and EM would run away.
        self._prior.rescale(self._powers)
        slope = np.minimum(error * self._envelope / blur, WIDEST_POSTERIOR)
        self._centres += DAMPING * ((mean * scale - slope * seen) / (1 - slope) - self._centres)
        self._widths += DAMPING * (np.maximum(slope * blur / (1 - slope), FLOOR) - self._widths)
        self._steps += 1
        if self._steps > 4 and means.shape[1] > 2 * NEIGHBOURS:
            self._fit_envelope(means * means + variances)
        return Separated(means, variances, score, precision)

    def _solve(self, mixtures: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """The score (R, d), v_mᵀC_j⁻¹v_m (sources, d) and the mean of C_j⁻¹."""
        rank, d = mixtures.shape
        score = mixtures - self._basis @ self._centres
        precisions, total = np.empty_like(self._widths), np.zeros((rank, rank))
        step = max(128, CHUNK // rank**2)
        for start in range(0, d, step):
            span = slice(start, start + step)
            matrices = (self._outer @ self._widths[:, span]).reshape(rank, rank, -1)
            matrices += noise[..., None]
            factors = whiteners(matrices)
            white = np.einsum("abn,bn->an", factors, score[:, span])
            score[:, span] = np.einsum("abn,an->bn", factors, white)
            columns = self._basis.T @ factors
            precisions[:, span] = np.einsum("amn,amn->mn", columns, columns)
            total += (factors @ factors.swapaxes(1, 2)).sum(axis=0)
        return score, np.maximum(precisions, FLOOR), total / d

    def _fit_envelope(self, squares: Floats) -> None:
        local = scipy.ndimage.uniform_filter1d(squares, NEIGHBOURS, axis=1) - squares / NEIGHBOURS
        local = local.clip(0) + 1e-3 * self._powers[:, None]
        local /= local.mean(axis=1, keepdims=True)
        self._envelope *= (local.astype(np.float32) / self._envelope) ** 0.3


def whiteners(matrices: Floats) -> Floats:
    """The inverse Cholesky factors of positive definite matrices (R, R, n).

    With n last, each step is one vector operation, which beats n small LAPACK calls.
    """
    factors = np.zeros_like(matrices)
    for k in range(len(matrices)):
        done = factors[:k, :k]
        row = np.einsum("abn,bn->an", done, matrices[k, :k])
        pivot = 1 / np.sqrt(matrices[k, k] - np.einsum("an,an->n", row, row))
        factors[k, :k] = np.einsum("abn,an->bn", done, row * -pivot)
        factors[k, k] = pivot
    return factors
