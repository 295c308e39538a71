"""A round of adaptive clipping, in which each client sent a multiple of its update and a vote."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Access, Heard, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost


@dataclass(frozen=True)
class Rescaled(Transcript):
    """`inner`, in the units of the update and without the vote."""

    inner: Transcript
    factor: float  # on each update
    clip_norm: float
    mean: Floats | None = None  # (d + 1,) as `inner` gave it
    contributors: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "contributors", self.inner.contributors)

    def cost(self, snr_db: float) -> Cost:
        return self.inner.cost(snr_db)

    def view(self, access: Access, rng: np.random.Generator) -> Heard | None:
        heard = self.inner.view(access, rng)
        return None if heard is None else _RescaledHeard(heard, self.factor)

    def shows_mean(self) -> bool:
        return self.inner.shows_mean()

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        noise = self.inner.mean_noise(mean if self.mean is None else self.mean, shares)
        return replace(noise, variance=noise.variance / self.factor**2)

    def round_clip_norm(self) -> float:
        return self.clip_norm

    def speakers(self, present: Sequence[int]) -> Sequence[int]:
        return self.inner.speakers(present)

    def scores(self, dimension: int) -> dict[str, Any]:
        scores = self.inner.scores(dimension + 1)
        if "quantisation_step" in scores:
            scores["quantisation_step"] /= self.factor
        return scores

    def warnings(self) -> list[str]:
        return self.inner.warnings()


@dataclass(frozen=True)
class _RescaledHeard(Heard):
    inner: Heard
    factor: float

    @property
    def interactive(self) -> bool:
        return self.inner.interactive

    def raw(self) -> Floats:
        return self.inner.raw()

    def linear(self, view: View) -> Observation | str:
        own = {row: np.append(self.factor * sent, 0) for row, sent in view.own_sent.items()}
        model = self.inner.linear(replace(view, dimension=view.dimension + 1, own_sent=own))
        if isinstance(model, str):
            return model
        values, noise = model.values[:, :-1] / self.factor, model.noise_covariance / self.factor**2
        return Observation(values, model.mixing, Identity(view.dimension), noise)

    def information(self, model: Observation) -> Floats:
        """In the units that were sent, where update and vote have the scheme's own sensitivity."""
        return model.information() / self.factor**2
