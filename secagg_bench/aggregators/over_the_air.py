"""Analogue aggregation: the clients transmit at once and the channel adds their signals."""

from dataclasses import dataclass, field, replace

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.compressing import Compressing
from secagg_bench.arrays import Floats
from secagg_bench.errors import RoundAborted
from secagg_bench.linear.compression import Compression
from secagg_bench.ota.air import ClientNoise, Radio, transmit
from secagg_bench.ota.channels import Channel
from secagg_bench.transcripts.waveforms import Waveforms

TOLD_VARIANCES = (
    "Receivers are told the clients' noise variances, which follow the data in no fixed ratio."
)
TOLD_LEVEL = (
    "Receivers are told the one level that snr_db or power_budget sets from the clients' power."
)


@dataclass(frozen=True, kw_only=True)
class OverTheAir(Compressing):
    """Clients compress their largest entries with one shared matrix, W*, built to decode well.

    It is (11) of the paper, arXiv 2211.14115, and W* is a tight frame of low coherence.
    A new analogue scheme overrides `shape`, to change what is sent, or `modulate`, to add noise.
    """

    channel: Channel = field(default_factory=Channel)
    antennas: int = 1
    power_control: str = "ideal"
    power_budget: float | None = None
    cutoff: float = 0.1
    signalling: str = "real"
    noise_std: float = 0.01
    snr_db: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.radio()

    def radio(self) -> Radio:
        return Radio(
            channel=self.channel,
            antennas=self.antennas,
            power_control=self.power_control,
            power_budget=self.power_budget,
            cutoff=self.cutoff,
            signalling=self.signalling,
            noise_std=self.noise_std,
            snr_db=self.snr_db,
        )

    def memory(self, clients: int, dimension: int) -> float:
        return self.channel.memory(self.antennas, clients, dimension)

    def run_round(self, round: Round) -> Outcome:
        sent = self.shape(round.updates)
        waveforms = self.broadcast(sent, self.operator(sent.shape[1]), round)
        weights = round.weights[list(waveforms.senders)] * waveforms.transmission.active
        if not weights.any():
            raise RoundAborted("Every client's channel was too weak to invert.", waveforms, sent)
        mean = self.decode(waveforms.at_server(), weights / weights.sum(), round)
        return Outcome(mean, waveforms, sent)

    def modulate(self, sent: Floats, matrix: Compression, round: Round) -> tuple[Floats, Floats]:
        """Each client's symbols, (clients, s), and the variance of the noise in each row."""
        return matrix.apply(sent), np.zeros(len(sent))

    def power_bound(self, clients: int, dimension: int) -> float | None:
        """A public limit on the mean square of a client's symbols before its noise, if any.

        A private scheme needs one, or else the gains and noise levels follow the data.
        """
        return None

    def broadcast(self, sent: Floats, matrix: Compression, round: Round) -> Waveforms:
        """Put the symbols of the clients that are still there on the air, scaled by weight."""
        senders = round.senders()
        symbols, variances = self.modulate(sent, matrix, round)
        scales = round.weights[senders] / round.weights[senders].mean()
        symbols = symbols[senders]
        symbols *= scales[:, None]
        ratio = self._noise_ratio(sent, variances, matrix, round)
        noise = ClientNoise(variances[senders] * scales**2, own_ratio=ratio or 0)
        waveforms = self.on_air(symbols, noise, scales, round)
        if ratio is None:
            return replace(waveforms, told=(*waveforms.told, TOLD_VARIANCES))
        return waveforms

    def _noise_ratio(
        self, sent: Floats, variances: Floats, matrix: Compression, round: Round
    ) -> float | None:
        """Noise over signal power, as anyone finds it by running `modulate` on inputs of her own.

        It is 0 if the noise does not follow the data, and None if no one ratio describes it. An
        estimate by a wrong law would weaken the attacks, so receivers are then told the truth.
        """
        if not np.any(variances) or self.power_bound(*sent.shape) is not None:
            return 0.0
        probe = np.random.default_rng(0).standard_normal(sent.shape, np.float32)
        found = self.modulate(probe, matrix, replace(round, updates=probe, seed=0, state={}))[1]
        if np.array_equal(found, variances):
            return 0.0
        per_square = float(np.mean(found / np.vecdot(probe, probe)))
        expected = per_square * np.einsum("md,md->m", sent, sent, dtype=float)
        fits = np.all((variances <= 2 * expected) & (expected <= 2 * variances))
        return per_square / matrix.entry_power if fits else None

    def on_air(
        self, symbols: Floats, noise: ClientNoise, scales: Floats, round: Round
    ) -> Waveforms:
        limit = self.power_bound(*round.updates.shape)
        bound = None if limit is None else limit * scales**2
        air = transmit(symbols, self.radio(), round.rng("channel"), noise=noise, bound=bound)
        follows = limit is None and (self.snr_db, self.power_budget) != (None, None)
        return Waveforms(
            senders=tuple(round.senders()),
            transmission=air,
            compression=self.operator(round.updates.shape[1]),
            scales=scales,
            server_seed=int(round.rng("server").integers(2**63)),
            told=(TOLD_LEVEL,) if follows else (),
        )


@dataclass(frozen=True, kw_only=True)
class OtaGaussian(OverTheAir):
    """Clients compress their largest entries with one shared random matrix.

    It is the paper's (1), with a Gaussian A.
    """

    matrix: str = "gaussian"
