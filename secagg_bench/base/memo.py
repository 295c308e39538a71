"""Keeping the latest costly results in memory, under a digest of what they came from."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Kept = TypeVar("Kept")


def digest_arrays(*arrays: NDArray[Any]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()


def remembered(
    kept: dict[Hashable, Kept], key: Hashable, compute: Callable[[], Kept], most: int
) -> Kept:
    """Keep the `most` that were last used."""
    if key in kept:
        kept[key] = kept.pop(key)
        return kept[key]
    while len(kept) >= most:
        del kept[next(iter(kept))]
    kept[key] = compute()
    return kept[key]
