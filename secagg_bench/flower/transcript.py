"""The messages of a round of Flower, and each adversary's view of them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.flower.driver import Exchange, Fields
from secagg_bench.flower.ring import SEARCHABLE
from secagg_bench.flower.unmask import Unmasking, folds_seeds
from secagg_bench.linear.observation import Observation
from secagg_bench.protocol import Packet
from secagg_bench.transcripts.base import Heard, Insider, MeanNoise, Outsider, Transcript, View
from secagg_bench.transcripts.cost import Cost
from secagg_bench.transcripts.sums import Sums

WEAK_MASKS = (
    "It takes masks for secret, but at most two are left on some upload, and Flower's seeds have "
    "32 bits. A search over seeds, which was not run, would expose that client."
)


@dataclass(frozen=True)
class FlowerIntercept(Heard):
    """Every message, with the states of its colluders and the keys that it made."""

    packets: Sequence[Packet]
    base: Floats | None
    secrets: Mapping[int, Fields]
    keys: Sequence[bytes]

    interactive: ClassVar[bool] = True

    @functools.cached_property
    def reading(self) -> Unmasking:
        return Unmasking(self.packets, self.secrets, self.keys)

    @property
    def means(self) -> dict[tuple[int, ...], Floats]:
        base = 0 if self.base is None else self.base
        return {group: mean - base for group, mean in self.reading.means.items()}

    def raw(self) -> Floats:
        """The masked words, and the colluders' keys. Shares are made before any update is read."""
        uploads = [layer for one in self.reading.counts for layer in self.reading.upload(one)]
        held = (value for state in self.secrets.values() for value in state.values())
        keys = b"".join(one for one in held if isinstance(one, bytes))
        return np.concatenate([np.zeros(0), *uploads, np.frombuffer(keys, np.uint8)])

    def linear(self, view: View) -> Observation | str:
        # A colluder is a group of its own, since it holds all of its keys.
        means = {group: mean for group, mean in self.means.items() if group[0] not in self.secrets}
        seen = Sums(np.zeros(0), means).linear(replace(view, own_sent={}))
        if isinstance(seen, str):
            return seen
        factors = np.array([len(group) / self.reading.weight(group) ** 2 for group in means])
        return replace(seen, noise_covariance=np.diag(self.reading.encoding.variance() * factors))

    def doubt(self) -> str | None:
        left = (self.reading.masks_left(one) for one, n in self.reading.counts.items() if n)
        return WEAK_MASKS if folds_seeds() and any(0 < n <= SEARCHABLE for n in left) else None


@dataclass(frozen=True)
class FlowerMessages(Transcript):
    contributors: tuple[int, ...]
    exchange: Exchange
    base: Floats | None
    keys: Sequence[bytes]  # that a lying server made
    columns: Mapping[str, Any]
    notes: Sequence[str]
    noise_variance: float  # of each entry of the mean

    def cost(self, snr_db: float) -> Cost:
        return Cost.of_protocol(self.exchange.costs, snr_db)

    def view(self, access: Outsider | Insider, rng: np.random.Generator) -> FlowerIntercept | None:
        if not self.exchange.packets:
            return None
        if isinstance(access, Insider):
            secrets = {one: self.exchange.secrets[one] for one in sorted(access.colluders)}
            return FlowerIntercept(self.exchange.packets, self.base, secrets, self.keys)
        return FlowerIntercept(self.exchange.packets, self.base, {}, ())

    def shows_mean(self) -> bool:
        return True

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        return MeanNoise(self.noise_variance, None)

    def scores(self, dimension: int) -> dict[str, Any]:
        return super().scores(dimension) | dict(self.columns)

    def warnings(self) -> list[str]:
        return list(self.notes)
