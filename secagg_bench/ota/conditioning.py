"""Exact draws of the condition numbers of (13) and (18), without building any G_m.

Rotations leave the law of G_m unchanged, so X may be replaced by its singular values S. The n
clients of one gain then add (√n·S + σZ)(√n·S + σZ)ᵀ + σ²W to LLᵀ, where Z is a square Gaussian
matrix and W a Wishart matrix with n·d − s degrees of freedom, which costs the same for any n.
"""

import math

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_memory
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.spectrum import extreme_eigenvalues, suits_lanczos


def draw_condition(
    compression: Compression, sizes: Floats, sigma: float, rng: np.random.Generator
) -> float:
    """For gains of these `sizes` (M,) and a positive σ."""
    rows, columns = compression.rows, compression.columns
    check_memory("Sampling cond(L)", 32 * rows**2, "Use feasibility_bound, or fewer symbols.")
    quick = suits_lanczos(rows, columns)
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
    values = extreme_eigenvalues(gram, rng) if quick else scipy.linalg.eigvalsh(gram, lower=False)
    return math.sqrt(values.max() / values.min()) if values.min() > 0 else math.inf


def _gaussian(rows: int, columns: int, like: Floats, rng: np.random.Generator) -> Floats:
    """In Fortran order, which BLAS takes without a copy."""
    return np.asarray(rng.standard_normal((columns, rows), like.dtype).T)


def _add_square(gram: Floats, weight: float, block: Floats) -> None:
    """Add weight·block·blockᵀ to the upper triangle of `gram`."""
    syrk = scipy.linalg.blas.ssyrk if gram.dtype == np.float32 else scipy.linalg.blas.dsyrk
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
        lapack = scipy.linalg.lapack
        lauum = lapack.slauum if gram.dtype == np.float32 else lapack.dlauum
        gram += lauum(factor, overwrite_c=True)[0]
    elif freedom:
        _add_square(gram, weight, _gaussian(rows, freedom, gram, rng))
