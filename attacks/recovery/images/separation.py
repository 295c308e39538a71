"""Single inputs read off a nearly exact layer gradient, whatever the labels, weights or scale.

Each row of a (units, features) gradient is a mixture of the batch's inputs. An input ends with the
bias's constant 1, so dividing by its last entry restores its scale.
"""

import numpy as np
from scipy.optimize import nnls

from secagg_bench.base.arrays import Floats

ROUNDING = 3e-7  # relative error of a float32 gradient
MARGIN = 6.0  # by which a singular value must exceed the error
MAX_NEGATIVE_SHARE = 0.02


def _error_level(gradient: Floats, noise: float) -> float:
    return float(np.sqrt(noise + ROUNDING**2 * np.mean(gradient**2)))


def separate(gradient: Floats, samples: int, noise: float) -> Floats:
    """All the non-negative inputs, (found, features), or none if they cannot be told apart.

    The columns lie in a cone with one edge per input, and a feature that only one input lights
    lies on that edge. Successive projection finds those features. Same-class images separate too.
    The layer must have more units than `samples`.
    """
    nothing = np.empty((0, gradient.shape[1]))
    squares, vectors = np.linalg.eigh(gradient @ gradient.T)
    # Whatever lies beyond the rank of the batch is error too, whether or not it was declared.
    error = max(_error_level(gradient, noise) ** 2 * sum(gradient.shape), squares[-samples - 1])
    visible = squares > MARGIN**2 * error
    rank = int(visible.sum())
    if rank == 0:
        return nothing
    basis = (vectors[:, visible] / np.sqrt(squares[visible])).T @ gradient
    lengths = np.linalg.norm(basis, axis=0)
    bright = lengths > max(0.1 * lengths[:-1].max(), 1e-12)
    if bright.sum() < rank:
        return nothing
    rays = basis[:, bright] / lengths[bright]

    # The point of the rays' convex hull nearest to the origin is an axis of the cone.
    hull = np.vstack([rays, np.ones(rays.shape[1])])
    axis = rays @ nnls(hull, np.eye(rank + 1)[-1], maxiter=10 * hull.size)[0]
    heights = axis @ rays
    if heights.min() < 1e-9:
        return nothing
    residual, edges = rays / heights, []
    for _ in range(rank):
        edges.append(np.argmax(np.sum(residual**2, axis=0)))
        edge = residual[:, edges[-1]]
        residual = residual - np.outer(edge, edge @ residual) / (edge @ edge + 1e-300)

    inputs = np.linalg.lstsq(rays[:, edges], basis)[0]
    negative = np.minimum(inputs, 0).sum(axis=1) / -np.abs(inputs).sum(axis=1)
    found = inputs[(negative < MAX_NEGATIVE_SHARE) & (inputs[:, -1] > 1e-9)]
    return found / found[:, -1:] if 2 * len(found) > rank else nothing


def lone_inputs(gradient: Floats, noise: float) -> Floats:
    """The inputs, (found, features), that are alone in driving at least two ReLU units.

    Two rows are parallel only if one input is behind both, as mixtures differ from row to row.
    """
    level = _error_level(gradient, noise)
    rows = gradient[np.abs(gradient[:, -1]) > 100 * level]
    inputs = rows / rows[:, -1:]
    gram = inputs @ inputs.T
    distances = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    spread = (level / rows[:, -1]) ** 2 * (gradient.shape[1] + np.diag(gram))
    same = distances < 4 * (spread[:, None] + spread)
    firsts = (same.sum(axis=1) > 1) & ~np.tril(same, -1).any(axis=1)
    return np.asarray(inputs[firsts])
