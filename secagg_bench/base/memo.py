"""Keeping the latest costly results in memory, under a digest of what they came from."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Kept = TypeVar("Kept")

_BY_NAME: list[dict[Any, Any]] = []


def kept_by_name() -> dict[Any, Any]:
    """A store whose keys name the user's code or data, and so hold for one run only."""
    _BY_NAME.append({})
    return _BY_NAME[-1]


def forget_names() -> None:
    """Between two runs, a notebook may have given a name another meaning."""
    for kept in _BY_NAME:
        kept.clear()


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
