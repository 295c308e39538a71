"""The sparsifier S of the paper's section II."""

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_number


def kept_count(d: int, keep: float) -> int:
    """How many of `d` entries the fraction `keep` leaves: the nearest number, and at least one."""
    check_number("keep", keep, above=0, at_most=1)
    return max(1, round(d * keep))


def sparsify(updates: Floats, *, keep: float = 0.1, delta: float | None = None) -> Floats:
    """Zero all but the largest entries of each row of `updates` (M, d).

    With `delta`, entries of at least that magnitude stay, as in the paper. Otherwise the fraction
    `keep` stays, and ties go to the lower index.
    """
    if delta is not None:
        check_number("delta", delta, at_least=0)
        return np.where(np.abs(updates) >= delta, updates, 0)
    d = updates.shape[-1]
    count = kept_count(d, keep)
    if count == d:
        return updates.copy()
    sparse = np.zeros_like(updates)
    for update, row in zip(np.atleast_2d(updates), np.atleast_2d(sparse), strict=True):
        sizes = np.abs(update)
        threshold = np.partition(sizes, d - count)[d - count]
        kept = np.flatnonzero(sizes >= threshold)
        equal = np.flatnonzero(sizes[kept] == threshold)
        kept = np.delete(kept, equal[len(equal) - (len(kept) - count) :])
        row[kept] = update[kept]
    return sparse
