"""Gaussian elimination modulo a prime or a power of two."""

import numpy as np

from secagg_bench.base.arrays import Integers
from secagg_bench.wire.ring import Ring, Words


def eliminate(ring: Ring, matrix: Words, columns: int) -> tuple[Words, Integers]:
    """Rows that generate every combination of `matrix`'s rows that is zero in its first `columns`.

    Row i of the result, which lacks those columns, is a multiple of row i less multiples of the
    pivot rows, whose numbers are returned too.
    """
    work, pivots = matrix.copy(), []
    first = 0  # the columns before it are zero
    while first < columns:
        if not work[:, first].any():
            first += 1
            continue
        row, column = _pivot(ring, work[:, first:columns])
        rest = work[:, first:]
        divisor = _clear(ring, rest, row, column)
        # Modulo a power of two, a multiple of the pivot row vanishes in all these columns too.
        rest[row] = ring.times(rest[row], ring.modulus // divisor)
        pivots.append(row)
    return work[:, columns:], np.array(pivots, int)


def simplified(ring: Ring, matrix: Words) -> Words:
    """The reduced row echelon form, without its rows of zeros."""
    work, done = matrix.copy(), 0
    while work[done:].any():
        row, column = _pivot(ring, work[done:])
        work[[done, done + row]] = work[[done + row, done]]
        _clear(ring, work, done, column)
        done += 1
    return work[:done]


def relations(ring: Ring, moves: Words) -> Words:
    """The simplest combinations of some numbers that their (numbers, samples) moves leave be."""
    traced = np.hstack([moves, np.eye(len(moves), dtype=np.uint64)])
    return simplified(ring, eliminate(ring, traced, moves.shape[1])[0])


def _pivot(ring: Ring, block: Words) -> tuple[int, int]:
    """The leftmost entry that divides all others."""
    least = ~np.uint64(0)
    if ring.binary:
        least = np.uint64(1)
        if not (block[:, 0] & least).any():
            least = np.uint64(ring.divisor(int(np.bitwise_or.reduce(block, axis=None))))
    column = 0 if (block[:, 0] & least).any() else int((block & least).any(axis=0).argmax())
    return int(((block[:, column] & least) != 0).argmax()), column


def _clear(ring: Ring, work: Words, row: int, column: int) -> int:
    """Scale the pivot to a divisor of the modulus, and subtract its row from the others."""
    divisor = ring.divisor(work[row, column])
    work[row] = ring.times(work[row], pow(int(work[row, column]) // divisor, -1, ring.modulus))
    factors = work[:, column] // np.uint64(divisor)
    factors[row] = 0
    rows = np.flatnonzero(factors)
    work[rows] = ring.subtract(work[rows], ring.times(work[row], factors[rows, None]))
    return divisor
