"""Analogue symbols that added up in the air."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.linear.combining import combine_sum
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.air import Transmission
from secagg_bench.ota.channels import Channel, Listener
from secagg_bench.ota.forward import ForwardModel
from secagg_bench.protocol import RoundRecord
from secagg_bench.transcripts.base import Access, Heard, Insider, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost

TOLD_LEVEL = (
    "Receivers are told the one level that snr_db or power_budget sets from the clients' power."
)


@dataclass(frozen=True)
class Reception(Heard):
    """Samples from an antenna, with the receiver's estimate of its channel."""

    senders: tuple[int, ...]
    samples: Observation  # one column per sender
    observation: Observation  # the same after the scheme's receiver step
    told: tuple[str, ...] = ()

    @property
    def analogue(self) -> bool:
        return True

    def warnings(self) -> Sequence[str]:
        return self.told

    def raw(self) -> Floats:
        values = np.ascontiguousarray(self.samples.values)
        return values.view(values.real.dtype).ravel()

    def linear(self, view: View) -> Observation:
        return self.observation.embed(self.senders, len(view.clients))

    def unprocessed(self, view: View) -> Observation:
        return self.samples.embed(self.senders, len(view.clients))


@dataclass(frozen=True)
class Waveforms(Transcript):
    senders: tuple[int, ...]
    transmission: Transmission
    compression: Compression
    scales: Floats  # (senders,) public factors on each sender's compressed update
    server_seed: int  # of the server's noise and channel estimate
    perturbation: float = 0.0  # σ of the senders' private matrices
    key_exchange: RoundRecord | None = None
    # The (senders, s) noise that can be worked out from the secrets of these columns.
    known_noise: Callable[[tuple[int, ...]], Floats] | None = None
    told: tuple[str, ...] = ()  # what every receiver is told of the data, in sentences
    receiver: Callable[[Observation], Observation] | None = None  # the scheme's own step
    contributors: tuple[int, ...] = field(init=False)

    analogue: ClassVar[bool] = True

    def __post_init__(self) -> None:
        active = np.compress(self.transmission.active, self.senders)
        object.__setattr__(self, "contributors", tuple(active.tolist()))

    def cost(self, snr_db: float) -> Cost:
        """A key exchange runs at the scheme's own SNR, if it has one."""
        air = self.transmission
        # Power control needs every client's gain, even where the model takes it as known.
        pilots = max(air.pilot_uses, len(self.senders))
        uses, energy, own_db = float(air.channel_uses + pilots), None, air.radio.snr_db
        if air.noise_std and air.energy:
            if own_db is None:
                power = (
                    air.radio.power_budget or np.vdot(air.symbols, air.symbols) / air.symbols.size
                )
                own_db = float(10 * np.log10(power / air.noise_std**2))
            energy = air.energy / air.noise_std**2 + pilots * 10 ** (own_db / 10)
        if self.key_exchange is None:
            return Cost(0.0, None, uses, uses, energy, own_db)
        link_db = snr_db if own_db is None else own_db
        keys = Cost.of_protocol(self.key_exchange.costs, link_db, air.radio.signalling)
        return replace(
            keys,
            channel_uses=uses + (keys.channel_uses or 0),
            channel_uses_shared=uses + (keys.channel_uses_shared or 0),
            energy=None if energy is None else energy + (keys.energy or 0),
        )

    def view(self, access: Access, rng: np.random.Generator) -> Heard:
        told = self.told
        if isinstance(access, Insider):
            samples = self._servers(access.colluders, access.oracle)
        else:
            samples = self._outsiders(access, rng, access.oracle, access.replica)
            if access.snr_db is not None and not self.transmission.bounded:
                told = (*told, TOLD_LEVEL)
        return Reception(self.senders, self._scaled(samples), self._received(samples), told)

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        """A decoded mean tells no more than the samples that it came from."""
        received, active = self.at_server(), self.transmission.active
        weights = np.zeros(len(self.senders))
        weights[active] = shares
        variance = combine_sum(received, weights)[1] / self.compression.row_power
        if received.mismatch is not None:
            return MeanNoise(variance, None)
        scales = np.where(self.scales, self.scales, np.inf)
        added = self.transmission.noise.variances / scales**2
        return MeanNoise.among_clients(variance, received.information()[active], added[active])

    def speakers(self, present: Sequence[int]) -> Sequence[int]:
        return self.contributors

    def forward_model(self, dimension: int) -> ForwardModel:
        air = self.transmission
        if air.link.gains.shape[:2] != (1, 1):
            raise NotApplicable("The paper's L is defined for one antenna and flat fading.")
        gains = np.abs(air.link.gains[0, 0] * air.precoder[0]) * self.scales
        # Inversion leaves rounding, and equal gains are far cheaper to sample.
        return ForwardModel(self.compression, np.round(gains / gains.max(), 12), self.perturbation)

    def scores(self, dimension: int) -> dict[str, Any]:
        return {"cond_server": self.at_server(oracle=True).condition()}

    def at_server(
        self, colluders: frozenset[int] = frozenset(), oracle: bool = False
    ) -> Observation:
        """What the server received, less what its colluders sent. One column per sender."""
        return self._received(self._servers(colluders, oracle))

    def at_eavesdropper(
        self,
        rng: np.random.Generator,
        channel: Channel,
        antennas: int,
        correlation: float,
        noise_std: float | None,
        oracle: bool = False,
    ) -> Observation:
        """What an outsider received through its own channel. One column per sender."""
        listener = Listener(antennas, channel, correlation, noise_std)
        return self._received(self._outsiders(listener, rng, oracle))

    def _servers(self, colluders: frozenset[int], oracle: bool) -> Observation:
        known = tuple(column for column, client in enumerate(self.senders) if client in colluders)
        rng = np.random.default_rng(self.server_seed)
        return self._air(oracle).at_server(self.compression, rng, known, self._strip(known))

    def _outsiders(
        self, listener: Listener, rng: np.random.Generator, oracle: bool, replica: int = 0
    ) -> Observation:
        options = {one.name: getattr(listener, one.name) for one in fields(Listener)}
        air, strip = self._air(oracle), self._strip(())
        return air.at_eavesdropper(self.compression, rng, strip=strip, replica=replica, **options)

    def _received(self, samples: Observation) -> Observation:
        return self._scaled(samples if self.receiver is None else self.receiver(samples))

    def _air(self, oracle: bool) -> Transmission:
        return replace(self.transmission, scales=None if oracle else self.scales)

    def _strip(self, known: tuple[int, ...]) -> Floats | None:
        return None if self.known_noise is None else self.known_noise(known)

    def _scaled(self, observation: Observation) -> Observation:
        return replace(observation, mixing=observation.mixing * self.scales)
