"""What an estimate says about the entries that a client's sparsifier dropped."""

import numpy as np
from scipy.special import ndtri

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.base.arrays import Floats
from secagg_bench.linear.sparsify import kept_count


def drop_levels(targets: Targets) -> Floats:
    """The magnitude, (targets,), below which an entry was probably not sent; 0 if all were.

    Such an entry only bounds the true one, so attacks must not fit it as a zero.
    """
    count, dimension = targets.updates.shape
    if not targets.sparse:
        return np.zeros(count)
    if targets.delta is not None:
        return np.full(count, targets.delta)
    keep = targets.keep or 1.0
    first_kept = dimension - kept_count(dimension, keep)
    # The zeros of a decoder that found too few entries must not pass for entries that were sent.
    levels = np.array([_level(np.abs(update), first_kept) for update in targets.updates])
    from_noise = ndtri(1 - keep / 2) ** 2 * targets.noise
    return np.asarray(np.sqrt(np.maximum(levels**2 - from_noise, (levels / 4) ** 2)))


def _level(sizes: Floats, first_kept: int) -> float:
    kept = np.sort(sizes)[first_kept:]
    return float(kept[np.argmax(kept > 0)])
