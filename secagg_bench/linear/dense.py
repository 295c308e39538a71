"""Matrices stored entry by entry: the Gaussian A, and W* from a dense optimiser."""

import functools
import math

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays, on_disk
from secagg_bench.base.checks import check_memory
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng
from secagg_bench.linear.compression import Compression, float_type, welch_bound
from secagg_bench.linear.spectrum import extreme_eigenvalues, suits_lanczos

# Above this many entries a matrix is held in single precision and its spectrum is kept on disk.
LARGE = 1_000_000
INSTEAD = (
    'Use the harmonic frame (scheme ota_optimized, or kind "harmonic"), which needs no matrix.'
)


class DenseMatrix(Compression):
    """Explicit entries. Products are formed in the precision of the entries."""

    def __init__(self, entries: Floats, entry_power: float, *, tight: bool) -> None:
        self.rows, self.columns = entries.shape
        self.entry_power, self.tight = entry_power, tight
        # Column by column, as coordinate descent reads them.
        self._entries = np.asfortranarray(entries, np.float32 if entries.size > LARGE else float)
        self._entries.flags.writeable = False

    def apply(self, vectors: Floats) -> Floats:
        return _product(self._entries, vectors)

    def adjoint(self, symbols: Floats) -> Floats:
        return _product(self._entries.T, symbols)

    def dense(self) -> Floats:
        return self._entries

    def singular_values(self) -> Floats:
        return super().singular_values() if self.tight else self._spectrum

    def singular_range(self) -> tuple[float, float]:
        if self.tight or self._entries.size <= LARGE or not suits_lanczos(self.rows, self.columns):
            return super().singular_range()
        return self._range

    def coherence(self) -> float:
        return self._coherence

    @functools.cached_property
    def _spectrum(self) -> Floats:
        compute = on_disk(_singular_values) if self._entries.size > LARGE else _singular_values
        return compute(self._entries)["values"]

    @functools.cached_property
    def _range(self) -> tuple[float, float]:
        smallest, largest = on_disk(_singular_range)(self._entries)["values"]
        return float(largest), float(smallest)

    @functools.cached_property
    def _coherence(self) -> float:
        units = self._entries / np.linalg.norm(self._entries, axis=0)
        return max(
            float(np.abs(np.triu(units[:, start : start + 512].T @ units[:, start:], 1)).max())
            for start in range(0, self.columns, 512)
        )


def gaussian_matrix(rows: int, columns: int, seed: int) -> DenseMatrix:
    """The paper's A: independent standard normal entries."""
    check_memory(f"A Gaussian {rows:,} × {columns:,} matrix", 16 * rows * columns, INSTEAD)
    entries = derive_rng(seed, "gaussian matrix").standard_normal((rows, columns), np.float32)
    return DenseMatrix(entries, 1.0, tight=False)


def optimised_matrix(rows: int, columns: int, entry_power: float, seed: int) -> DenseMatrix:
    """A tight frame whose coherence was lowered by alternating projections."""
    check_memory(f"Optimising a {rows:,} × {columns:,} matrix", 40 * columns**2, INSTEAD)
    optimise = on_disk(_dense_frame) if rows * columns > 20_000 else _dense_frame
    entries = optimise(rows, columns, seed)["frame"] * math.sqrt(entry_power * columns)
    return DenseMatrix(entries, entry_power, tight=True)


def _product(matrix: Floats, vectors: Floats) -> Floats:
    flat = vectors.reshape(-1, vectors.shape[-1]).astype(matrix.dtype, copy=False)
    images: Floats = (flat @ matrix.T).astype(float_type(vectors), order="C", copy=False)
    return images.reshape(*vectors.shape[:-1], len(matrix))


def _singular_values(entries: Floats) -> Arrays:
    wide = entries.astype(float)
    squares = scipy.linalg.eigvalsh(wide @ wide.T, overwrite_a=True, check_finite=False)
    return {"values": np.sqrt(squares[::-1].clip(0))}


def _singular_range(entries: Floats) -> Arrays:
    gram = scipy.linalg.blas.ssyrk(1, entries)
    return {"values": np.sqrt(extreme_eigenvalues(gram, np.random.default_rng(0)))}


def _dense_frame(rows: int, columns: int, seed: int) -> Arrays:
    """Alternate between shrinking the Gram matrix's large entries and restoring tightness."""
    start = derive_rng(seed, "dense frame").standard_normal((rows, columns), np.float32)
    frame = best = _orthonormal_rows(start)
    lowest = math.inf
    steps = int(np.clip(2e11 / columns**3, 12, 200))
    for _ in counted(range(steps), "optimising the matrix, step"):
        units = frame / np.linalg.norm(frame, axis=0)
        gram = units.T @ units
        np.fill_diagonal(gram, 0)
        peak = float(np.abs(gram).max())
        if peak < lowest:
            best, lowest = frame, peak
        limit = 1.2 * welch_bound(rows, columns)
        gram -= gram.clip(-limit, limit)
        frame = _orthonormal_rows(units - (rows / columns) * (units @ gram))
    return {"frame": _orthonormal_rows(best.astype(float))}


def _orthonormal_rows(frame: Floats) -> Floats:
    """The nearest tight frame, up to a rotation that changes no angle between columns."""
    return np.asarray(scipy.linalg.qr(frame.T, mode="economic", check_finite=False)[0].T)
