"""Noise that clients add. Its size follows from the round's clients and the update's entries."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.steps.base import Onward, Step, Uploads
from secagg_bench.base.errors import NotApplicable
from secagg_bench.ota.perturbation import KeptPerturbation, perturb
from secagg_bench.protocol import FixedPoint


@dataclass(frozen=True)
class GaussianNoise(Step):
    variance: Callable[[int, int], float]  # of one client's entry
    shared: bool = False  # whether it protects only together with the others'

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        if self.shared:
            _require_equal_weights(round)
        variance = self.variance(*uploads.sent.shape)
        noisy = round.rng("noise").normal(uploads.vectors, math.sqrt(variance))
        return onward(replace(uploads, vectors=noisy, noise=variance), round)


@dataclass(frozen=True)
class SkellamNoise(Step):
    """Round to a grid, and add a share of discrete noise."""

    share: Callable[[int, int], tuple[FixedPoint, float]]  # the grid; a variance in its steps

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        _require_equal_weights(round)
        (grid, share), rng = self.share(*uploads.vectors.shape), round.rng("noise")
        levels = np.rint(uploads.vectors / grid.step)
        levels += rng.poisson(share / 2, levels.shape) - rng.poisson(share / 2, levels.shape)
        noisy = replace(uploads, vectors=levels * grid.step, noise=share * grid.step**2)
        return onward(replace(noisy, grid_range=grid.clip), round)


@dataclass(frozen=True)
class Perturb(Step):
    """The paper's (12): client m compresses with X + G_m, where G_m has N(0, σ²) entries."""

    sigma: float
    kept: bool  # whether G_m stays the same in every round

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        sent, matrix, rng = uploads.sent, uploads.matrix, round.rng("perturbation")
        symbols = uploads.vectors.copy()
        if self.kept:
            for row, client in enumerate(round.identities):
                own = round.state.setdefault(client, KeptPerturbation(matrix.rows, self.sigma))
                symbols[row] += own.apply(sent[row], rng)
        else:
            symbols += perturb(sent, matrix.rows, self.sigma, rng)
        noise = self.sigma**2 * np.einsum("md,md->m", sent, sent, dtype=np.float64)
        ratio = self.sigma**2 / matrix.entry_power if noise.any() else 0.0
        noisy = replace(uploads, vectors=symbols, noise=noise, noise_ratio=ratio)
        return onward(replace(noisy, perturbation=self.sigma), round)


def _require_equal_weights(round: Round) -> None:
    if np.ptp(round.weights):
        raise NotApplicable(
            "Shared noise protects clients of equal weight only. Leave the sample counts out."
        )
