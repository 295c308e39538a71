"""The stored form of records that a report shows in writing."""

from collections.abc import Sequence

import numpy as np

from secagg_bench.cache import Arrays

Pieces = Sequence[tuple[str, bool]]  # the parts of a recovered record, and whether each is wrong


def written_gallery(pairs: Sequence[tuple[str, Pieces]]) -> Arrays:
    """`private` (records,) and `recovered` (records, pieces) strings, and which are `wrong`."""
    if not pairs:
        return {}
    width = max(1, *(len(pieces) for _, pieces in pairs))
    rows = [[*pieces, *[("", False)] * (width - len(pieces))] for _, pieces in pairs]
    return {
        "private": np.array([private for private, _ in pairs], str),
        "recovered": np.array([[piece for piece, _ in row] for row in rows], str),
        "wrong": np.array([[wrong for _, wrong in row] for row in rows], bool),
    }
