"""All that was sent in a round, in the few kinds that attacks are written against.

A transcript may hold secrets. An attack never gets one, only the view cut from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from secagg_bench.arrays import Floats
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.air import Transmission
from secagg_bench.ota.channels import Channel
from secagg_bench.protocol import FixedPoint, RoundRecord


@dataclass(frozen=True)
class ClearUploads:
    """Each contributor sent its vector over a digital link, unprotected."""

    contributors: tuple[int, ...]
    uploads: Floats  # (contributors, s), in the units of the update
    compression: Compression | None = None  # the matrix applied first, if any
    noise_variance: float = 0.0  # of what each client added to each entry
    bits: float = 32.0  # on the wire, per entry


@dataclass(frozen=True)
class MeanOnly:
    """A trusted party revealed the weighted mean and nothing else."""

    contributors: tuple[int, ...]
    mean: Floats  # (d,)


@dataclass(frozen=True)
class Messages:
    """The bytes of the masking protocol."""

    record: RoundRecord
    encoding: FixedPoint
    compression: Compression
    noise_variance: float  # per client and entry: rounding, or the noise added for privacy
    saturated: int = 0  # entries that were cut to the range, where that was asked for

    @property
    def contributors(self) -> tuple[int, ...]:
        return self.record.contributors


@dataclass(frozen=True)
class Waveforms:
    """Analogue symbols that added up in the air."""

    senders: tuple[int, ...]
    transmission: Transmission
    compression: Compression
    scales: Floats  # (senders,) public factors on each sender's compressed update
    server_seed: int  # of the server's noise and channel estimate
    perturbation: float = 0.0  # σ of the senders' private matrices
    key_exchange: RoundRecord | None = None
    # The (senders, s) cancelling noise that a holder of these colluders' keys can regenerate.
    known_noise: Callable[[tuple[int, ...]], Floats] | None = None

    @property
    def contributors(self) -> tuple[int, ...]:
        return tuple(np.compress(self.transmission.active, self.senders).tolist())

    def at_server(self, colluders: frozenset[int] = frozenset()) -> Observation:
        """What the server received, less what its colluders sent. One column per sender."""
        known = tuple(column for column, client in enumerate(self.senders) if client in colluders)
        rng = np.random.default_rng(self.server_seed)
        return self._scaled(
            self.transmission.at_server(self.compression, rng, known, strip=self._strip(known))
        )

    def at_eavesdropper(
        self,
        rng: np.random.Generator,
        channel: Channel,
        antennas: int,
        correlation: float,
        noise_std: float | None,
    ) -> Observation:
        """What an outsider received through her own channel. One column per sender."""
        return self._scaled(
            self.transmission.at_eavesdropper(
                self.compression,
                rng,
                channel=channel,
                antennas=antennas,
                correlation=correlation,
                noise_std=noise_std,
                strip=self._strip(()),
            )
        )

    def _strip(self, known: tuple[int, ...]) -> Floats | None:
        return None if self.known_noise is None else self.known_noise(known)

    def _scaled(self, observation: Observation) -> Observation:
        return replace(observation, mixing=observation.mixing * self.scales)


Transcript: TypeAlias = ClearUploads | MeanOnly | Messages | Waveforms
