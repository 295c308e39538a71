"""The interface of a client step, and what flows from one to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from secagg_bench.aggregators.base import Disclosure, Outcome, Round
from secagg_bench.base.arrays import Floats, rows_of
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.observation import Observation

# From what the server received, to its estimate of Σ shares·g.
Decoder: TypeAlias = Callable[[Observation, Floats, Round], Floats]


@dataclass(frozen=True)
class Uploads:
    """What the clients hand to the carrier, with what everyone knows of it."""

    sent: Floats  # (clients, d) after sparsifying or clipping, before any noise
    vectors: Floats  # (clients, s) the same, compressed and with their noise
    matrix: Compression
    decoder: Decoder | None = None  # None if there is nothing to decode
    norm_bound: float | None = None  # on a vector without its noise
    noise: Floats | float = 0.0  # its variance per entry, for each client or for all
    # The noise over a client's power: 0 if it does not follow the data, None if in no one ratio.
    noise_ratio: float | None = 0.0
    perturbation: float = 0.0  # σ of the clients' private matrices
    grid_range: float | None = None  # of the encoding on whose levels the vectors already lie

    @classmethod
    def of(cls, updates: Floats) -> "Uploads":
        return cls(updates, updates, Identity(updates.shape[1]))

    def among(self, rows: list[int]) -> "Uploads":
        noise = self.noise[rows] if isinstance(self.noise, np.ndarray) else self.noise
        vectors = rows_of(self.vectors, rows)
        sent = vectors if self.sent is self.vectors else rows_of(self.sent, rows)
        return replace(self, sent=sent, vectors=vectors, noise=noise)

    def forged(self, round: Round) -> "Uploads":
        """With the poisoners' rows as they forged them, through no step but the compression."""
        if not (rows := sorted(round.poisoners)):
            return self
        sent, vectors = np.array(self.sent), np.array(self.vectors)
        noise = np.full(len(sent), self.noise, float)
        sent[rows], noise[rows] = round.updates[rows], 0
        vectors[rows] = self.matrix.apply(sent[rows])
        return replace(self, sent=sent, vectors=vectors, noise=noise)

    def decoded(self, mean: Floats, variance: float, round: Round) -> Floats:
        """From a mean of vectors, with noise of this variance, to the mean of their updates."""
        if self.decoder is None:
            return mean
        received = Observation(mean[None], np.ones((1, 1)), self.matrix, np.full((1, 1), variance))
        return self.decoder(received, np.ones(1), round)


# The rest of a round: the later steps, the carrier and the server's rule.
Onward: TypeAlias = Callable[[Uploads, Round], Outcome]


class Step(ABC):
    """Anything that clients do before the carrier, with whatever the server does to undo it."""

    @abstractmethod
    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome: ...

    def disclose(self, told: Disclosure) -> Disclosure:
        """Add what everyone knows of this step to what they know of the earlier ones."""
        return told


class ClientStep(Step):
    """A change that each client makes to its own update, before compression and noise."""

    @abstractmethod
    def apply(self, updates: Floats, round: Round) -> Floats:
        """(clients, d) in and out. Leave `updates` as they are."""

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        sent = np.asarray(self.apply(uploads.sent, round))
        if sent.shape != uploads.sent.shape or sent.dtype.kind != "f":
            raise InputError(
                f"{type(self).__name__}.apply must return floats of the shape "
                f"{uploads.sent.shape}, not {sent.dtype} of {sent.shape}."
            )
        return onward(Uploads.of(sent), round)
