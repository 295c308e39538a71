"""The term G_m·g of model (12), sampled exactly without building G_m."""

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.linear.compression import float_type


def perturb(sparse: Floats, rows: int, sigma: float, rng: np.random.Generator) -> Floats:
    """G_m·g_m (M, s) for a fresh G_m per row of `sparse` (M, d): N(0, σ²‖g_m‖²) in each symbol."""
    check_number("sigma", sigma, at_least=0)
    images: Floats = rng.standard_normal((len(sparse), rows), float_type(sparse))
    images *= sigma * np.sqrt(np.vecdot(sparse, sparse))[:, None]
    return images


class KeptPerturbation:
    """One client's G_m, kept across rounds and drawn only along the directions that it meets.

    The images of orthonormal directions are independent, so this has the law of a dense G_m.
    Memory grows by d + s numbers with each new direction.
    """

    def __init__(self, rows: int, sigma: float) -> None:
        check_count("rows", rows)
        check_number("sigma", sigma, at_least=0)
        self.rows, self.sigma = rows, sigma
        self._known: list[tuple[Floats, Floats]] = []  # a unit direction and its image

    def apply(self, sparse: Floats, rng: np.random.Generator) -> Floats:
        """G_m·g (s,) for `sparse` (d,)."""
        rest, image = sparse.astype(float), np.zeros(self.rows)
        # The second pass removes what rounding left of the known directions.
        for direction, known_image in self._known * 2:
            weight = direction @ rest
            rest -= weight * direction
            image += weight * known_image
        length = np.linalg.norm(rest)
        if length > 1e-12 * np.linalg.norm(sparse):
            new_image = self.sigma * rng.standard_normal(self.rows)
            self._known.append((rest / length, new_image))
            image += length * new_image
        return image.astype(float_type(sparse), copy=False)
