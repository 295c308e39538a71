"""The bytes of the masking protocol."""

import functools
from dataclasses import astuple, dataclass, field
from typing import Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.forward import ForwardModel
from secagg_bench.protocol import FixedPoint, Loot, RoundRecord, Wire
from secagg_bench.protocol.unmask import unmask
from secagg_bench.transcripts.base import Access, Heard, Insider, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost
from secagg_bench.transcripts.sums import Sums


@dataclass(frozen=True)
class Intercept(Heard):
    """The protocol's bytes, with its public parameters and the adversary's own keys."""

    wire: Wire
    loot: Loot | None
    encoding: FixedPoint
    compression: Compression
    noise_variance: float

    interactive: ClassVar[bool] = True

    def raw(self) -> Floats:
        held = () if self.loot is None else self.loot.colluders.values()
        keys = (key for secrets in held for key in astuple(secrets))
        data = b"".join([*(packet.data for packet in self.wire.messages), *keys])
        return np.frombuffer(data, np.uint8).astype(np.float32)

    def linear(self, view: View) -> Observation | str:
        return Sums(np.zeros(0), self._means, self.compression, self.noise_variance).linear(view)

    @functools.cached_property
    def _means(self) -> dict[tuple[int, ...], Floats]:
        """Of each group that it can unmask, unless its total weight, the last word, is zero."""
        return {
            part.clients: self.encoding.decode(part.total, len(part.clients))[0]
            for part in unmask(self.wire, self.loot)
            if part.total[-1]
        }


@dataclass(frozen=True)
class KeyExchange(Transcript):
    """A run of the protocol that carried no update."""

    record: RoundRecord
    contributors: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "contributors", self.record.contributors)

    def cost(self, snr_db: float) -> Cost:
        return Cost.of_protocol(self.record.costs, snr_db)

    def view(self, access: Access, rng: np.random.Generator) -> Heard | None:
        return None


@dataclass(frozen=True)
class Messages(KeyExchange):
    """A run of the protocol on masked updates."""

    encoding: FixedPoint
    compression: Compression
    noise_variance: float  # per client and entry: rounding, or the noise added for privacy
    saturated: int = 0  # entries that were cut to the range, where that was asked for

    def view(self, access: Access, rng: np.random.Generator) -> Heard | None:
        if self.record.wire is None:
            return None
        loot = self.record.loot if isinstance(access, Insider) else None
        return Intercept(
            self.record.wire, loot, self.encoding, self.compression, self.noise_variance
        )

    def shows_mean(self) -> bool:
        return True

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        whole = isinstance(self.compression, Identity)
        return MeanNoise.of_shares(shares, self.noise_variance if whole else 0.0)

    def forward_model(self, dimension: int) -> ForwardModel:
        return ForwardModel(self.compression, np.ones(len(self.contributors)), 0.0)

    def scores(self, dimension: int) -> dict[str, Any]:
        return super().scores(dimension) | {
            "quantisation_step": self.encoding.step,
            "saturated": self.saturated,
            "refusals": len(self.record.refusals),
            "excess_dropouts": self.record.excess_dropouts,
        }

    def warnings(self) -> list[str]:
        return [*super().warnings(), *self.record.warnings]


@dataclass(frozen=True)
class Summed(Messages):
    """The sum and the costs of an undisturbed run of the protocol, without its bytes."""

    def view(self, access: Access, rng: np.random.Generator) -> Heard | None:
        if self.record.total is None:
            return None
        mean, _ = self.encoding.decode(self.record.total, len(self.contributors))
        return Sums(mean, {self.contributors: mean}, self.compression, self.noise_variance)

    def warnings(self) -> list[str]:
        return [
            "With shortcut=true, undisturbed rounds skip the cryptography: their masks are taken "
            "to hold, and their CPU time is not the protocol's."
        ]
