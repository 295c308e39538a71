"""Analogue aggregation: the clients transmit at once and the channel adds their signals."""

from dataclasses import dataclass, field, replace

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.compressing import Compressing
from secagg_bench.aggregators.pair_keys import PairKeys
from secagg_bench.aggregators.precoding import Signal
from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.warnings import warn
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.air import Radio, transmit
from secagg_bench.ota.channels import Channel, Listener
from secagg_bench.ota.noise import ClientNoise
from secagg_bench.ota.pilots import ChannelState
from secagg_bench.transcripts.waveforms import TOLD_LEVEL, Waveforms

TOLD_VARIANCES = (
    "Receivers are told the clients' noise variances, which follow the data in no fixed ratio."
)


@dataclass(frozen=True, kw_only=True)
class OverTheAir(Compressing):
    """Clients compress their largest entries with one shared matrix, W*, built to decode well.

    It is (11) of the paper, arXiv 2211.14115, and W* is a tight frame of low coherence.
    A new analogue scheme overrides any of a round's steps: `shape`, `modulate` and `precode` at the
    clients, and `receive` and `decode` at the server.
    """

    channel: Channel = field(default_factory=Channel)
    antennas: int = 1
    power_control: str = "ideal"
    power_budget: float | None = None
    cutoff: float = 0.1
    signalling: str = "real"
    noise_std: float = 0.01
    snr_db: float | None = None
    secret_pilot: bool = False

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
            secret_pilot=self.secret_pilot,
        )

    def memory(self, clients: int, dimension: int) -> float:
        return self.channel.memory(self.antennas, clients, dimension)

    def check_listener(self, listener: Listener) -> None:
        listener.attenuation(self.channel)

    def run_round(self, round: Round) -> Outcome:
        sent = self.shape(round.updates)
        try:
            waveforms = self.broadcast(sent, self.operator(sent.shape[1]), round)
        except RoundAborted as abort:
            abort.sent = sent
            raise
        weights = round.weights[list(waveforms.senders)] * waveforms.transmission.active
        if not weights.any():
            raise RoundAborted("Every client's channel was too weak to invert.", waveforms, sent)
        mean = self.decode(waveforms.at_server(), weights / weights.sum(), round)
        return Outcome(mean, waveforms, sent)

    def modulate(self, sent: Floats, matrix: Compression, round: Round) -> tuple[Floats, Floats]:
        """Each client's symbols, (clients, s), and the variance of the noise in each row."""
        return matrix.apply(sent), np.zeros(len(sent))

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        """What the senders make of their weighted symbols, (senders, s), knowing their channels."""
        return Signal(symbols)

    def receive(self, samples: Observation) -> Observation:
        """From equations in what `precode` returned to equations in what it was given.

        Every receiver takes this step on its own samples, so it must serve an adversary as well as
        it can serve the server.
        """
        return samples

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
        """Send the pilots, and then the senders' precoded symbols."""
        radio, rng, senders = self.radio(), round.rng("channel"), round.senders()
        link, state = radio.sound(senders, symbols.shape[1], rng, round.deception)
        signal = self.precode(symbols, state, round)
        if not isinstance(signal, Signal):
            raise InputError(f"precode returned a {type(signal).__name__}. Return an sb.Signal.")
        signal.check(symbols, state)
        if signal.warning:
            warn(signal.warning)
        if signal.precoder is not None:
            state = replace(state, precoder=np.asarray(signal.precoder))
        noise, scales = signal.noise(noise), scales * signal.gain
        limit = self.power_bound(*round.updates.shape)
        bound = None if limit is None else limit * scales**2
        if signal.power is not None:
            bound = (signal.power - noise.powers).clip(0)
        air = transmit(signal.symbols, radio, rng, noise=noise, bound=bound, sounded=(link, state))
        follows = bound is None and (self.snr_db, self.power_budget) != (None, None)
        return Waveforms(
            senders=tuple(senders),
            transmission=air,
            compression=self.operator(round.updates.shape[1]),
            scales=scales,
            server_seed=int(round.rng("server").integers(2**63)),
            key_exchange=None if signal.masks is None else signal.masks.record,
            known_noise=signal.known_noise(symbols, noise),
            told=(TOLD_LEVEL,) if follows else (),
            receiver=self.receive,
        )


@dataclass(frozen=True, kw_only=True)
class KeyedOverTheAir(OverTheAir):
    """For schemes whose clients add masks from `pair_keys`, which cancel under equal gains."""

    threshold: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            check_count("threshold", self.threshold, at_least=2)
        if self.power_control != "ideal":
            raise InputError("The masks cancel only with power_control=ideal.")

    def check(self, clients: int, dimension: int) -> None:
        PairKeys.parameters(clients, self.threshold)

    def pair_keys(self, round: Round) -> PairKeys:
        return PairKeys(round, self.threshold)


@dataclass(frozen=True, kw_only=True)
class OtaGaussian(OverTheAir):
    """Clients compress their largest entries with one shared random matrix.

    It is the paper's (1), with a Gaussian A.
    """

    matrix: str = "gaussian"
