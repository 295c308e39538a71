"""A recorded round as a transcript, and the views that it cuts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import NotApplicable
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Access, Heard, Insider, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost
from secagg_bench.transcripts.sums import NO_SUM
from secagg_bench.wire.coins import SERVER
from secagg_bench.wire.cost import bytes_sent, cost_of, of_helpers
from secagg_bench.wire.model import Computable, computable
from secagg_bench.wire.noise import noise_in_sum
from secagg_bench.wire.scene import Coalition, Scene
from secagg_bench.wire.wire import Record


@dataclass(frozen=True)
class Received(Heard):
    """The numbers of a coalition's messages, and the equations that follow from them."""

    numbers: Floats
    equations: Observation | None

    def raw(self) -> Floats:
        return self.numbers

    def linear(self, view: View) -> Observation | str:
        return self.equations or NO_SUM


@dataclass(frozen=True, eq=False)
class Recording(Transcript):
    """`record` is the real round, and `scene` plays it again."""

    scene: Scene
    record: Record
    steps: Floats  # (d,) between the levels of each entry
    columns: Mapping[str, Any]
    notes: tuple[str, ...]
    search: bool = True  # whether views look for leaks
    contributors: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "contributors", self.record.contributors(self.scene.clients))

    def cost(self, snr_db: float) -> Cost:
        return cost_of(self.scene, self.record, snr_db)

    def view(self, access: Access, rng: np.random.Generator) -> Heard:
        coalition = self.coalition(access)
        heard = [one.values.ravel() for one in coalition.heard([self.record])]
        found = computable(self.scene, self.record, coalition, self.search)
        seen = self._equations(found)
        if seen is not None and found.summed and self.search and self.scene.setting.noise:
            seen = self._noisy(seen, coalition)
        return Received(np.concatenate([np.zeros(0), *heard], dtype=float), seen)

    def coalition(self, access: Access) -> Coalition:
        if not isinstance(access, Insider):
            return Coalition(taps=True)
        parties = {party for one in self.record.messages for party in (*one[:2], one.via)}
        parties |= {party for seed in self.record.draws for party in seed.parties}
        if self.record.total is not None and not access.helpers <= parties:
            names = sorted(one for one in parties if isinstance(one, str) and one != SERVER)
            raise NotApplicable(
                f"The protocol has no party named {min(access.helpers - parties)!r}. Its helpers: "
                f"{', '.join(names) or 'none'}."
            )
        return Coalition(frozenset([SERVER, *access.colluders, *access.helpers]))

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        if not (self.search and self.scene.setting.noise):
            return MeanNoise.of_shares(shares, self._rounding)
        weight = sum(self.scene.setting.weights[one] for one in self.contributors)
        alone = (Coalition(frozenset(one)) for one in ((), self.contributors[-1:]))
        whole, left = (noise_in_sum(self.scene, one)[1] for one in alone)
        if not whole:
            return MeanNoise.of_shares(shares, self._rounding)
        variance = whole * 12 * self._rounding / weight**2
        return MeanNoise(variance, shares**2 / variance, 1 - left / whole)

    def scores(self, dimension: int) -> dict[str, Any]:
        costs = {
            "server_bytes": bytes_sent(self.scene.ring, self.record)[SERVER],
            "helper_seconds": of_helpers(self.record.seconds),
        }
        return {**super().scores(dimension), **self.columns, **costs}

    def warnings(self) -> list[str]:
        return list(self.notes)

    @property
    def _rounding(self) -> float:
        return float(np.mean(self.steps**2) / 12)

    def _equations(self, found: Computable) -> Observation | None:
        whole = [(np.array(found.rows), Identity(self.scene.dimension))] if found.rows else []
        eye = np.eye(self.scene.clients, dtype=int)
        some = [(eye[own], Entries(at, self.scene.dimension)) for own, at in found.parts]
        parts = [self._observe(*one) for one in (*whole, *some)]
        return replace(parts[0], others=tuple(parts[1:])) if parts else None

    def _noisy(self, seen: Observation, coalition: Coalition) -> Observation:
        """With the protocol's own noise in the last row, which is the sum."""
        draw, variance = noise_in_sum(self.scene, coalition)
        weight = np.array(self.scene.setting.weights) @ (seen.mixing[-1] != 0)
        values, covariance = seen.values.copy(), seen.noise_covariance.copy()
        values[-1] += draw * self.steps / weight
        covariance[-1, -1] += variance * 12 * self._rounding / weight**2
        return replace(seen, values=values, noise_covariance=covariance)

    def _observe(self, rows: Integers, matrix: Compression) -> Observation:
        """Scaled so that a sum of inputs becomes the weighted mean of those updates."""
        mixing = rows * np.array(self.scene.setting.weights, float)
        scales = np.abs(mixing).sum(axis=1, keepdims=True)
        values = matrix.apply(rows @ self.scene.inputs / scales * self.steps)
        mixing /= scales
        return Observation(values, mixing, matrix, self._rounding * mixing @ mixing.T)


class Entries(Compression):
    """Some rows of the identity."""

    tight = True

    def __init__(self, entries: Integers, dimension: int) -> None:
        self._entries = entries
        self.rows, self.columns, self.entry_power = len(entries), dimension, 1 / dimension

    def apply(self, vectors: Floats) -> Floats:
        return np.take(vectors, self._entries, axis=-1)

    def adjoint(self, symbols: Floats) -> Floats:
        vectors = np.zeros((*symbols.shape[:-1], self.columns), symbols.dtype)
        vectors[..., self._entries] = symbols
        return vectors

    def coherence(self) -> float:
        return 0.0
