"""Names for array types, and rows of a matrix without copies. Shapes are stated where defined."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Numbers: TypeAlias = NDArray[np.inexact[Any]]  # real or complex
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
# The name and size of each tensor of an update, in order. Empty when it is one unnamed vector.
Tensors: TypeAlias = tuple[tuple[str, int], ...]
Extremes: TypeAlias = tuple[tuple[int, float], ...]  # each tensor's size and a magnitude, in order

LARGE = 2**21  # entries of an update, from which a round's updates are shared and not copied
BLOCK = 2**16  # entries that are worked on at once, within the processor's cache


def is_large(entries: int) -> bool:
    return entries >= LARGE


def blocks(entries: int) -> Iterator[slice]:
    """Consecutive parts of a vector, whose temporaries stay small."""
    return (slice(start, start + BLOCK) for start in range(0, entries, BLOCK))


def rows_of(matrix: Floats, rows: Sequence[int] | Integers) -> Floats:
    """`matrix[rows]`. Large rows that are consecutive, or all the same, are a read-only view."""
    rows = np.asarray(rows, int)
    if len(rows) and is_large(matrix.shape[1]):
        if (np.diff(rows) == 1).all():
            return np.broadcast_to(matrix[rows[0] : rows[-1] + 1], (len(rows), matrix.shape[1]))
        if not matrix.strides[0] or not np.ptp(rows):
            return np.broadcast_to(matrix[rows[0]], (len(rows), matrix.shape[1]))
    return matrix[rows]


def mean_of_rows(rows: Sequence[Floats] | Floats, weights: Floats) -> Floats:
    """The weighted mean (d,) in float64, without stacking or converting the rows."""
    mean = np.zeros(len(rows[0]))
    for part in blocks(len(mean)):
        for row, weight in zip(rows, np.asarray(weights, float), strict=True):
            if weight:
                mean[part] += weight * row[part]
    mean /= weights.sum() or 1
    return mean
