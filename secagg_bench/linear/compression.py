"""The compression matrix X that all clients share, as a linear operator."""

import functools
import math
from abc import ABC, abstractmethod

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count, check_memory


class Compression(ABC):
    """An s × d matrix. Single-precision inputs give single-precision outputs."""

    rows: int
    columns: int
    entry_power: float  # the mean squared entry
    tight: bool  # whether XXᵀ is a multiple of the identity

    @abstractmethod
    def apply(self, vectors: Floats) -> Floats:
        """X applied to the last axis: (..., d) to (..., s)."""

    @abstractmethod
    def adjoint(self, symbols: Floats) -> Floats:
        """Xᵀ applied to the last axis: (..., s) to (..., d)."""

    @abstractmethod
    def coherence(self) -> float:
        """The largest absolute cosine between two columns."""

    @property
    def row_power(self) -> float:
        """The mean squared norm of a row, which is also the mean squared singular value."""
        return self.entry_power * self.columns

    def same_as(self, other: "Compression") -> bool:
        """Whether the entries are equal, as far as the image of one random vector shows."""
        return self is other or (self.rows, self._image) == (other.rows, other._image)

    @functools.cached_property
    def _image(self) -> int:
        return hash(self.apply(np.random.default_rng(0).standard_normal(self.columns)).tobytes())

    def singular_values(self) -> Floats:
        """All s of them, largest first. A matrix that is not tight must override this."""
        return np.broadcast_to(math.sqrt(self.row_power), self.rows)

    def singular_range(self) -> tuple[float, float]:
        """The largest and the smallest singular value."""
        values = self.singular_values()
        return float(values[0]), float(values[-1])

    def condition(self) -> float:
        """The condition number (7)."""
        largest, smallest = self.singular_range()
        return largest / smallest if smallest else math.inf

    def dense(self) -> Floats:
        """The (s, d) entries."""
        check_memory(
            f"A dense {self.rows:,} × {self.columns:,} matrix",
            32 * self.rows * self.columns,
            "Use apply and adjoint, which need no entries.",
        )
        return self.adjoint(np.eye(self.rows))


class Identity(Compression):
    """No compression."""

    tight = True

    def __init__(self, d: int) -> None:
        check_count("d", d)
        self.rows = self.columns = d
        self.entry_power = 1 / d

    @property
    def row_power(self) -> float:
        return 1.0

    def apply(self, vectors: Floats) -> Floats:
        return vectors

    def adjoint(self, symbols: Floats) -> Floats:
        return symbols

    def coherence(self) -> float:
        return 0.0


def welch_bound(rows: int, columns: int) -> float:
    """The coherence below which no matrix of this shape can go."""
    return math.sqrt((columns - rows) / (rows * (columns - 1))) if columns > rows else 0.0


def float_type(array: Floats) -> type[np.float32] | type[np.float64]:
    """The precision in which to work on `array`."""
    return np.float32 if array.dtype == np.float32 else np.float64
