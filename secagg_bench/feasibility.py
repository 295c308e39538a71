"""The paper's Definition 1, for any scheme."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Round
from secagg_bench.aggregators.transcripts import MeanOnly, Transcript, Waveforms
from secagg_bench.arrays import Floats
from secagg_bench.checks import check_count
from secagg_bench.errors import InputError, NotApplicable
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.ota import feasibility
from secagg_bench.seeds import derive_rng


@dataclass(frozen=True)
class ForwardModel:
    """The parameters p of L(p) = [c₁(X + G₁), …, c_M(X + G_M)]/M, where G_m is N(0, σ²)."""

    compression: Compression
    gains: Floats  # (M,)
    sigma: float

    @classmethod
    def of_transcript(cls, transcript: Transcript, dimension: int) -> "ForwardModel":
        if isinstance(transcript, Waveforms):
            air = transcript.transmission
            if air.link.gains.shape[:2] != (1, 1):
                raise NotApplicable("The paper's L is defined for one antenna and flat fading.")
            gains = np.abs(air.link.gains[0, 0] * air.precoder[0]) * transcript.scales
            # Inversion leaves rounding, and equal gains are far cheaper to sample.
            gains = np.round(gains / gains.max(), 12)
            return cls(transcript.compression, gains, transcript.perturbation)
        compression = None if isinstance(transcript, MeanOnly) else transcript.compression
        return cls(compression or Identity(dimension), np.ones(len(transcript.contributors)), 0.0)

    @classmethod
    def of_scheme(
        cls, scheme: Aggregator, clients: int, dimension: int, seed: int
    ) -> "ForwardModel":
        """From one round on a placeholder input, which L does not depend on."""
        updates = np.full((clients, dimension), 1 / dimension, np.float32)
        round = Round(updates=updates, weights=np.ones(clients), record=False, decode=False)
        return cls.of_transcript(scheme.start(seed).play(round).transcript, dimension)

    def sample(self, rng: np.random.Generator) -> float:
        """cond(L) for one draw of the perturbations."""
        return feasibility.sample_condition(self.compression, self.gains, self.sigma, rng)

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


def check_feasibility(
    scheme: Aggregator,
    bound: float | Callable[..., float],
    *,
    clients: int,
    dimension: int,
    form: str = "sure",
    probability: float | None = None,
    draws: int = 100,
    seed: int = 0,
) -> feasibility.Feasibility:
    """Test by Monte Carlo whether cond(L) ≤ F: surely, in the `mean`, or with a `probability`.

    `bound` is F: a number, or a function of `sigma_max`, `sigma_min`, `gains`, `d`, `s` and
    `sigma`. The seed fixes the channel, and so p; the draws are over the perturbations.
    """
    if not isinstance(scheme, Aggregator):
        raise InputError(f"scheme must be a scheme, as load_scheme returns, not {scheme!r}.")
    check_count("clients", clients)
    check_count("dimension", dimension)
    model = ForwardModel.of_scheme(scheme, clients, dimension, seed)
    return feasibility.check_feasibility(
        model.sample,
        bound(**model.arguments()) if callable(bound) else bound,
        form=form,
        probability=probability,
        draws=draws,
        rng=derive_rng(seed, "feasibility"),
    )
