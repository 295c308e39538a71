"""How symbols sit on the air: channel use j is on subcarrier j mod B, and I/Q pairs two symbols.

Stacks of matrices have the subcarrier first: (B, rows, columns).
"""

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers


def pair(symbols: Floats) -> Numbers:
    """Real (..., s) to complex (..., ⌈s/2⌉): even symbols in phase, odd ones in quadrature."""
    kind = np.result_type(symbols, np.float32)
    padded = np.ascontiguousarray(_pad(symbols, 2), kind)
    return padded.view(np.result_type(kind, np.complex64))


def unpair(values: Numbers, rows: int) -> Floats:
    """The `rows` real symbols in `values`, whether those are paired or not."""
    real: Floats = np.ascontiguousarray(values).view(values.real.dtype)
    return real[..., :rows]


def precise(values: Numbers) -> Numbers:
    """In double precision, and not copied if they already are."""
    return values.astype(np.result_type(values, float), copy=False)


def split(values: Numbers, subcarriers: int) -> Numbers:
    """(K, n) to (B, K, ⌈n/B⌉), padded with zeros."""
    grid = _pad(values, subcarriers).reshape(len(values), -1, subcarriers)
    return np.ascontiguousarray(grid.transpose(2, 0, 1))


def mix(matrices: Numbers, values: Numbers) -> Numbers:
    """Multiply each column of `values` (M, n) by its subcarrier's (K, M) matrix.

    The result has the precision of `values`. Complex matrices need complex values.
    """
    matrices = matrices.astype(values.dtype, copy=False)
    if len(matrices) == 1:
        return np.asarray(matrices[0] @ values)
    mixed = matrices @ split(values, len(matrices))
    rows = np.ascontiguousarray(mixed.transpose(1, 2, 0)).reshape(matrices.shape[1], -1)
    return rows[:, : values.shape[1]]


def loads(uses: int, subcarriers: int) -> Floats:
    """The fraction (B,) of the channel uses that each subcarrier carries."""
    return (uses // subcarriers + (np.arange(subcarriers) < uses % subcarriers)) / uses


def repeat_to(matrices: Numbers, subcarriers: int) -> Numbers:
    """The same assignment of matrices to channel uses, written out for more subcarriers."""
    return matrices[np.arange(subcarriers) % len(matrices)]


def hermitian(matrices: Numbers) -> Numbers:
    """The conjugate transpose of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def unit_diagonal(covariance: Numbers) -> tuple[Numbers, Floats]:
    """Correlations (B, K, K) and row scales (B, K, 1), so that tolerances suit rows of any size."""
    variances = np.diagonal(covariance, axis1=1, axis2=2).real[..., None]
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    return covariance / scales / hermitian(scales), scales


def solve(covariance: Numbers, right: Numbers) -> Numbers:
    """C⁻¹·right, for a covariance that may be singular and a right side within its range."""
    correlation, scales = unit_diagonal(covariance)
    size = covariance.shape[-1]
    solution: Numbers = np.linalg.solve(correlation + 2e-15 * size * np.eye(size), right / scales)
    return solution / scales


def _pad(values: Numbers, multiple: int) -> Numbers:
    missing = -values.shape[-1] % multiple
    if not missing:
        return values
    return np.concatenate([values, np.zeros((*values.shape[:-1], missing), values.dtype)], axis=-1)
