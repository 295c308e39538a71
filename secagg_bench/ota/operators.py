"""The paper's forward operators, literally. They hold every G_m, so they suit small sizes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_memory
from secagg_bench.linear.compression import Compression

INSTEAD = "Use sample_condition or perturb, which build no G_m."


@dataclass(frozen=True, eq=False)
class ForwardOperator:
    """L = (1/M)·[c_1·B_1, …, c_M·B_M] with B_m = X + G_m: (13), or (2) and (10) without G_m."""

    compression: Compression
    gains: Floats  # (M,) c_m
    perturbations: Floats | None = None  # (M, s, d) G_m

    def apply(self, updates: Floats) -> Floats:
        """(M, d) to (s,)."""
        weighted = self._weights[:, None] * updates
        symbols = self.compression.apply(weighted.sum(axis=0))
        if self.perturbations is not None:
            symbols = symbols + np.einsum("msd,md->s", self.perturbations, weighted)
        return symbols

    def adjoint(self, symbols: Floats) -> Floats:
        """(s,) to (M, d)."""
        blocks = self.compression.adjoint(symbols)
        if self.perturbations is not None:
            blocks = blocks + symbols @ self.perturbations
        return self._weights[:, None] * blocks

    def dense(self) -> Floats:
        """(s, M·d)."""
        size = len(self.gains) * self.compression.rows * self.compression.columns
        check_memory("The dense forward operator", 24 * size, INSTEAD)
        blocks = self.compression.dense()
        if self.perturbations is not None:
            blocks = blocks + self.perturbations
        return np.hstack(list(self._weights[:, None, None] * blocks))

    def averaged(self) -> AveragedOperator:
        return AveragedOperator(self)

    @property
    def _weights(self) -> Floats:
        return self.gains / len(self.gains)


@dataclass(frozen=True)
class AveragedOperator:
    """Y = L·[I, …, I]ᵀ: (17), or (18) when L is perturbed."""

    forward: ForwardOperator

    def apply(self, vector: Floats) -> Floats:
        """(d,) to (s,)."""
        return self.forward.apply(vector[None])

    def adjoint(self, symbols: Floats) -> Floats:
        """(s,) to (d,)."""
        return np.asarray(self.forward.adjoint(symbols).sum(axis=0))

    def dense(self) -> Floats:
        """(s, d)."""
        return np.asarray(sum(np.hsplit(self.forward.dense(), len(self.forward.gains))))
