"""The paper's forward operator, by its parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.feasibility import sample_condition


@dataclass(frozen=True)
class ForwardModel:
    """The parameters p of L(p) = [c₁(X + G₁), …, c_M(X + G_M)]/M, where G_m is N(0, σ²)."""

    compression: Compression
    gains: Floats  # (M,)
    sigma: float

    def sample(self, rng: np.random.Generator) -> float:
        """cond(L) for one draw of the perturbations."""
        return sample_condition(self.compression, self.gains, self.sigma, rng)

    def arguments(self) -> dict[str, Any]:
        """p, under the names that `feasibility_bound` takes."""
        largest, smallest = self.compression.singular_range()
        return {
            "sigma_max": largest,
            "sigma_min": smallest,
            "gains": self.gains,
            "d": self.compression.columns,
            "s": self.compression.rows,
            "sigma": self.sigma,
        }
