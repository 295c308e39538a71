"""One independent random stream per purpose, derived from the run's seed by hashing.

A stream depends only on the seed and its labels, so schemes in one trial meet the same data and
channels whatever else they draw, and a generator handed to an attack does not hold the run's seed.
"""

import hashlib

import numpy as np


def derive_seed(seed: int, *labels: str | int) -> int:
    """A 256-bit seed for the purpose that `labels` names."""
    text = "\0".join(str(part) for part in (seed, *labels))
    return int.from_bytes(hashlib.sha256(text.encode()).digest())


def derive_rng(seed: int | None, *labels: str | int) -> np.random.Generator:
    """A generator for the purpose that `labels` names; from the operating system without a seed."""
    return np.random.default_rng(None if seed is None else derive_seed(seed, *labels))
