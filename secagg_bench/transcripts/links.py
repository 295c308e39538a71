"""The links around a scheme: the broadcast of the next model, and encryption of the uplink."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Heard, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost

# A client agrees a key with the server in each round (X25519), and seals each message (AES-GCM).
KEY_BYTES, TAG_BYTES = 32, 16
NO_MEAN = "The server's rule is not the mean, and the attack reads its estimate as if it were."


@dataclass(frozen=True)
class Broadcast(Heard):
    """The server's mean, which follows from two consecutive models and the public optimiser."""

    mean: Floats  # (d,)
    contributors: tuple[int, ...]
    shares: Floats  # (contributors,)
    noise: MeanNoise
    averaged: bool = True  # False if another rule made it, which `linear` only approximates

    @classmethod
    def of(cls, transcript: Transcript, mean: Floats, weights: Floats) -> "Broadcast":
        own = weights[list(transcript.contributors)]
        shares = own / own.sum()
        return cls(mean, transcript.contributors, shares, transcript.mean_noise(mean, shares))

    def as_vote(self) -> "Broadcast":
        """If it is the majority of signs: the mean that it suggests, were the signs independent.

        By Bussgang's theorem the sign of a Gaussian holds 2/π of its power, and the rest is noise.
        """
        mean = self.mean * float(np.sqrt(np.pi / 2 * self.shares @ self.shares))
        variance = self.noise.variance * np.pi / 2 + (1 - 2 / np.pi) * float(np.mean(mean**2))
        return replace(self, mean=mean, noise=replace(self.noise, variance=variance))

    def raw(self) -> Floats:
        return self.mean

    def doubt(self) -> str | None:
        return None if self.averaged else NO_MEAN

    def linear(self, view: View) -> Observation:
        noise = np.full((1, 1), self.noise.variance)
        model = Observation(self.mean[None], self.shares[None], Identity(len(self.mean)), noise)
        return model.embed(self.contributors, len(view.clients))

    def information(self, model: Observation) -> Floats | None:
        if self.noise.information is None:
            return None
        found = np.zeros(model.clients)
        found[list(self.contributors)] = self.noise.information
        return found


@dataclass(frozen=True)
class Overheard(Heard):
    """During training, an uplink that does not show the mean, and the broadcast if it hears it."""

    uplink: Heard
    downlink: Broadcast | None

    @property
    def analogue(self) -> bool:
        return self.uplink.analogue

    def raw(self) -> Floats:
        return np.concatenate([one.raw() for one in (self.uplink, self.downlink) if one])

    def linear(self, view: View) -> Observation | str:
        model = self.uplink.linear(view)
        if self.downlink is None:
            return model
        mean = self.downlink.linear(view)
        return mean if isinstance(model, str) else replace(model, others=(*model.others, mean))

    def warnings(self) -> Sequence[str]:
        return self.uplink.warnings()

    def information(self, model: Observation) -> None:
        """No sum of the two is a bound: the same noise is in both, so some of it may cancel.

        Going without the broadcast is no better, since the model then carries a client's data into
        the others' later updates.
        """


def encrypted(cost: Cost, clients: int, snr_db: float) -> Cost:
    """`cost`, with what sealing the uplink of this many clients adds."""
    if cost.uplink_bytes is None:
        return cost
    sizes, messages = np.full(clients, cost.uplink_bytes), np.ones(clients)
    if cost.protocol is not None:
        sizes, messages = cost.protocol.sent.sum(axis=0), (cost.protocol.sent > 0).sum(axis=0)
    sealed = sizes + (messages > 0) * KEY_BYTES + messages * TAG_BYTES
    before, after = Cost.of_bytes(sizes, snr_db), Cost.of_bytes(sealed, snr_db)
    grown = {
        name: getattr(cost, name) + getattr(after, name) - getattr(before, name)
        for name in ("uplink_bytes", "channel_uses", "channel_uses_shared", "energy")
        if getattr(cost, name) is not None
    }
    return replace(cost, **grown)
