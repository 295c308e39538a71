"""Exact draws of the condition numbers of (13) and (18), without building any G_m.

Rotations leave the law of G_m unchanged, so X may be replaced by its singular values S. The n
clients of one gain then add (√n·S + σZ)(√n·S + σZ)ᵀ + σ²W to LLᵀ, where Z is a square Gaussian
matrix and W a Wishart matrix with n·d − s degrees of freedom, which costs the same for any n.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, check_memory, check_number
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.operators import checked_gains

# From this many rows on, Lanczos iterations find the two extreme eigenvalues sooner than LAPACK
# finds them all.
LARGE = 600


def sample_condition(
    compression: Compression,
    gains: Sequence[float] | Floats,
    sigma: float,
    rng: np.random.Generator,
) -> float:
    """One draw of cond(L) of (13), at a cost of O(s³) per distinct gain."""
    check_number("sigma", sigma, at_least=0)
    sizes = np.abs(checked_gains(gains))
    if not sigma:
        return compression.condition()
    rows, columns = compression.rows, compression.columns
    check_memory("Sampling cond(L)", 32 * rows**2, "Use feasibility_bound, or fewer symbols.")
    # Near-square matrices are too ill-conditioned for single precision and for Lanczos.
    quick = rows >= LARGE and rows <= 0.8 * columns
    unit = math.hypot(math.sqrt(compression.row_power), sigma * math.sqrt(columns))
    spectrum, spread = compression.singular_values() / unit, sigma / unit
    gram = np.zeros((rows, rows), np.float32 if quick else float, order="F")
    for gain, count in zip(
        *np.unique(sizes[sizes > 0] / sizes.max(), return_counts=True), strict=True
    ):
        block = _gaussian(rows, rows, gram, rng)
        block *= spread
        block[np.diag_indices(rows)] += math.sqrt(count) * spectrum
        _add_square(gram, gain**2, block)
        _add_wishart(gram, (gain * spread) ** 2, int(count) * columns - rows, rng)
    values = _extreme_eigenvalues(gram, rng) if quick else linalg.eigvalsh(gram, lower=False)
    return math.sqrt(values.max() / values.min()) if values.min() > 0 else math.inf


def sample_mean_condition(
    compression: Compression, clients: int, sigma: float, rng: np.random.Generator
) -> float:
    """One draw of cond(Y) of (18) at unit gains, where Y is X plus entries of variance σ²/M."""
    check_count("clients", clients)
    check_number("sigma", sigma, at_least=0)
    return sample_condition(compression, [1.0], sigma / math.sqrt(clients), rng)


def _gaussian(rows: int, columns: int, like: Floats, rng: np.random.Generator) -> Floats:
    """In Fortran order, which BLAS takes without a copy."""
    return np.asarray(rng.standard_normal((columns, rows), like.dtype).T)


def _add_square(gram: Floats, weight: float, block: Floats) -> None:
    """Add weight·block·blockᵀ to the upper triangle of `gram`."""
    syrk = linalg.blas.ssyrk if gram.dtype == np.float32 else linalg.blas.dsyrk
    syrk(weight, block, beta=1, c=gram, overwrite_c=True)


def _add_wishart(gram: Floats, weight: float, freedom: int, rng: np.random.Generator) -> None:
    """Add a standard Wishart matrix times `weight`, by Bartlett's decomposition if it applies."""
    rows = len(gram)
    if freedom >= rows:
        factor = np.zeros_like(gram)
        for column in range(1, rows):
            factor[:column, column] = rng.standard_normal(column)
        factor[np.diag_indices(rows)] = np.sqrt(rng.chisquare(freedom - np.arange(rows)[::-1]))
        factor *= math.sqrt(weight)
        lauum = linalg.lapack.slauum if gram.dtype == np.float32 else linalg.lapack.dlauum
        gram += lauum(factor, overwrite_c=True)[0]
    elif freedom:
        _add_square(gram, weight, _gaussian(rows, freedom, gram, rng))


def _extreme_eigenvalues(gram: Floats, rng: np.random.Generator) -> Floats:
    """The least and the greatest, from the upper triangle."""
    # Centring keeps single precision for the differences when all eigenvalues are nearly equal.
    centre = float(gram.diagonal().mean())
    gram[np.diag_indices(len(gram))] -= centre
    product = linalg.blas.ssymv
    operator = LinearOperator(gram.shape, matvec=lambda x: product(1, gram, x), dtype=float)
    start = rng.standard_normal(len(gram))
    values = eigsh(operator, 2, which="BE", v0=start, ncv=100, tol=2e-5, return_eigenvectors=False)
    return np.asarray(values + centre)
