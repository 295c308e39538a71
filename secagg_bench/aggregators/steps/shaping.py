"""Sparsifying, clipping and taking signs."""

import math
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Disclosure, Outcome, Round
from secagg_bench.aggregators.steps.base import ClientStep, Onward, Step, Uploads
from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.sparsify import sparsify


@dataclass(frozen=True)
class Sparsify(ClientStep):
    """Keep the largest fraction `keep` of the entries, or else those that reach `delta`."""

    keep: float
    delta: float | None = None

    def apply(self, updates: Floats, round: Round) -> Floats:
        return sparsify(updates, keep=self.keep, delta=self.delta)

    def disclose(self, told: Disclosure) -> Disclosure:
        if self.delta is None:
            return replace(told, keep=min(self.keep, told.keep or 1.0))
        return replace(told, delta=self.delta)


@dataclass(frozen=True)
class Clip(Step):
    """Shrink each update to the length `norm`, as measured after any compression."""

    norm: float

    def limit(self, matrix: Compression) -> float:
        """The bound on a vector: `norm` times the norm of a column of the matrix."""
        return self.norm * math.sqrt(matrix.rows * matrix.entry_power)

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        limit, whole = self.limit(uploads.matrix), uploads.sent is uploads.vectors
        sent = clipped(uploads.sent, limit, uploads.vectors)
        vectors = sent if whole else clipped(uploads.vectors, limit)
        return onward(replace(uploads, sent=sent, vectors=vectors, norm_bound=limit), round)

    def disclose(self, told: Disclosure) -> Disclosure:
        return replace(told, clip_norm=self.norm)


@dataclass(frozen=True)
class Vote(Step):
    """Send each entry as ±`size`, and a zero as silence. The server takes the majority."""

    size: float

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        signs = Uploads.of(self.size * np.sign(uploads.sent))
        bound = self.size * math.sqrt(signs.matrix.columns)
        outcome = onward(replace(signs, norm_bound=bound), round)
        return replace(outcome, mean=self.size * np.sign(outcome.mean))

    def disclose(self, told: Disclosure) -> Disclosure:
        return replace(told, signs=self.size, majority=True)


def clipped(updates: Floats, limit: float, measured: Floats | None = None) -> Floats:
    """Shrink each row until the same row of `measured` (by default itself) has norm ≤ `limit`."""
    norms = np.linalg.norm((updates if measured is None else measured).astype(np.float64), axis=1)
    shrunk: Floats = updates * (limit / np.maximum(norms, limit))[:, None]
    return shrunk
