"""The two ends of a large Gram matrix's spectrum, without the rest."""

import functools

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats


def suits_lanczos(rows: int, columns: int) -> bool:
    """Whether `extreme_eigenvalues` serves for the Gram matrix of a random matrix of this shape.

    LAPACK finds all eigenvalues of a smaller one sooner. A near-square one is too ill-conditioned
    for single precision and for Lanczos iterations.
    """
    return 600 <= rows <= 0.8 * columns


def extreme_eigenvalues(gram: Floats, rng: np.random.Generator) -> Floats:
    """The least and the greatest, from the upper triangle, in float32 and Fortran order."""
    # Centring keeps single precision for the differences when all eigenvalues are nearly equal.
    centre = float(gram.diagonal().mean())
    gram[np.diag_indices(len(gram))] -= centre
    product = functools.partial(scipy.linalg.blas.ssymv, 1, gram)
    operator = scipy.sparse.linalg.LinearOperator(gram.shape, matvec=product, dtype=float)
    start = rng.standard_normal(len(gram))
    values = scipy.sparse.linalg.eigsh(
        operator, 2, which="BE", v0=start, ncv=100, tol=2e-5, return_eigenvectors=False
    )
    return np.sort(values) + centre
