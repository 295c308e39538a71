"""What an adversary really holds after a round, and its reduction to a linear observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.transcripts import (
    ClearUploads,
    MeanOnly,
    Messages,
    Transcript,
    Waveforms,
)
from secagg_bench.arrays import Floats
from secagg_bench.attacks.wire.unmask import unmask
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.channels import Channel
from secagg_bench.protocol import FixedPoint, Loot, Wire


@dataclass(frozen=True)
class Outsider:
    """Hears the air through her own channel, and reads every byte of digital links."""

    antennas: int = 1
    channel: Channel = field(default_factory=lambda: Channel(fading="rayleigh"))
    correlation: float = 0.0
    noise_std: float | None = None

    colluders: ClassVar[frozenset[int]] = frozenset()


@dataclass(frozen=True)
class Insider:
    """Is the server, and holds the secrets of these clients."""

    colluders: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Reception:
    """Samples from an antenna, with the receiver's estimate of its channel."""

    senders: tuple[int, ...]
    observation: Observation  # one column per sender


@dataclass(frozen=True)
class Intercept:
    """The protocol's bytes, with its public parameters and the adversary's own keys."""

    wire: Wire
    loot: Loot | None
    encoding: FixedPoint
    compression: Compression
    noise_variance: float


Heard = ClearUploads | MeanOnly | Reception | Intercept | None


@dataclass(frozen=True)
class View:
    """One round as one adversary saw it. Within `heard`, a client is its position in `clients`."""

    clients: tuple[int, ...]
    weights: Floats  # (len(clients),) public sample counts
    dimension: int
    heard: Heard  # None if nothing was sent
    own_updates: Mapping[int, Floats]  # of the colluders, by position


def cut_view(
    transcript: Transcript | None,
    access: Outsider | Insider,
    colluders: frozenset[int],
    rng: np.random.Generator,
) -> Heard:
    """The part of a transcript that reaches this adversary. `colluders` are positions."""
    match transcript, access:
        case Waveforms(), Insider():
            return Reception(transcript.senders, transcript.at_server(colluders))
        case Waveforms(), Outsider(antennas, channel, correlation, noise_std):
            heard = transcript.at_eavesdropper(rng, channel, antennas, correlation, noise_std)
            return Reception(transcript.senders, heard)
        case Messages(record, encoding, compression, noise_variance), _ if record.wire:
            loot = record.loot if isinstance(access, Insider) else None
            return Intercept(record.wire, loot, encoding, compression, noise_variance)
        case ClearUploads() | MeanOnly(), _:
            return transcript
    return None


def observe(view: View, population: int) -> Observation | None:
    """values = (H ⊗ X)·g + noise over the honest clients, or None if the view holds no equation."""
    heard = view.heard
    match heard:
        case Reception(senders, observation):
            return observation.embed([view.clients[sender] for sender in senders], population)
        case ClearUploads(senders, uploads, compression, variance):
            means: Means = [((one,), upload) for one, upload in zip(senders, uploads, strict=True)]
            return _of_means(view, population, means, compression, variance)
        case MeanOnly(senders, mean):
            return _of_means(view, population, _honest_part(view, senders, mean), None, 0.0)
        case Intercept(wire, loot, encoding, compression, variance):
            means = [
                (part.clients, encoding.decode(part.total, len(part.clients))[0])
                for part in unmask(wire, loot)
                if view.weights[list(part.clients)].any()
            ]
            return _of_means(view, population, means, compression, variance)
    return None


Means = Sequence[tuple[tuple[int, ...], Floats]]  # groups of clients, each with its weighted mean


def _honest_part(view: View, group: tuple[int, ...], mean: Floats) -> Means:
    """The mean of a group once the colluders' own updates are taken out."""
    honest = tuple(client for client in group if client not in view.own_updates)
    if len(honest) == len(group) or not view.weights[list(honest)].any():
        return [(group, mean)] if honest else []
    total = mean * view.weights[list(group)].sum()
    for client in set(group) - set(honest):
        total -= view.weights[client] * view.own_updates[client]
    return [(honest, total / view.weights[list(honest)].sum())]


def _of_means(
    view: View, population: int, means: Means, compression: Compression | None, variance: float
) -> Observation | None:
    """One row per group with an honest member. Each member added noise of this variance."""
    means = [(group, mean) for group, mean in means if not set(group) <= set(view.own_updates)]
    if not means:
        return None
    mixing = np.zeros((len(means), population))
    for row, (group, _) in zip(mixing, means, strict=True):
        weights = view.weights[list(group)] if len(group) > 1 else np.ones(1)
        row[[view.clients[client] for client in group]] = weights / weights.sum()
    return Observation(
        np.stack([mean for _, mean in means]),
        mixing,
        compression or Identity(view.dimension),
        np.diag(variance * (mixing**2).sum(axis=1)),
    )
