"""Analogue aggregation: the clients transmit at once and the channel adds their signals."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.carriers.base import SummingCarrier
from secagg_bench.aggregators.carriers.signal import Signal
from secagg_bench.aggregators.steps.base import Uploads
from secagg_bench.base.arrays import Flags, Floats
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.warnings import warn
from secagg_bench.linear.estimation import decode_mean
from secagg_bench.linear.observation import Observation
from secagg_bench.ota.air import Radio, Transmission, transmit
from secagg_bench.ota.channels import Listener
from secagg_bench.ota.noise import ClientNoise
from secagg_bench.ota.pilots import ChannelState
from secagg_bench.transcripts.waveforms import TOLD_LEVEL, Waveforms

TOLD_VARIANCES = (
    "Receivers are told the clients' noise variances, which follow the data in no fixed ratio."
)


class Coding:
    """What senders and receivers do on either side of the channel. The default does nothing."""

    def precode(self, symbols: Floats, state: ChannelState, round: Round) -> Signal:
        """What the senders make of their weighted symbols, (senders, s), knowing their channels."""
        return Signal(symbols)

    def receive(self, samples: Observation) -> Observation:
        """From equations in what `precode` returned to equations in what it was given.

        Every receiver takes this step on its own samples, so it must serve an adversary as well as
        it can serve the server.
        """
        return samples

    def check_sum(self, clients: int) -> None:
        """Refuse options that cannot work for a sum of this many."""


@dataclass(frozen=True)
class Air(SummingCarrier):
    """Groups take turns, and each meets a channel of its own."""

    radio: Radio
    coding: Coding = field(default_factory=Coding)

    analogue: ClassVar[bool] = True

    def check(self, clients: int, dimension: int) -> None:
        self.coding.check_sum(clients)

    def check_listener(self, listener: Listener) -> None:
        listener.attenuation(self.radio.channel)

    def memory(self, clients: int, dimension: int) -> float:
        return self.radio.channel.memory(self.radio.antennas, clients, dimension)

    def add(self, uploads: Uploads, round: Round) -> Outcome:
        waveforms = self._transmit(uploads, round)
        weights = round.weights[list(waveforms.senders)] * waveforms.transmission.active
        if not weights.any():
            raise RoundAborted("Every client's channel was too weak to invert.", waveforms)
        received, shares = waveforms.at_server(), weights / weights.sum()
        if uploads.decoder is None:
            return Outcome(decode_mean(received, shares, "linear"), waveforms)
        return Outcome(uploads.decoder(received, shares, round), waveforms)

    def _transmit(self, uploads: Uploads, round: Round) -> Waveforms:
        """Send the pilots, and then the senders' precoded symbols, scaled by their weights."""
        radio, rng, senders = self.radio, round.rng("channel"), round.senders()
        scales = round.weights[senders] / round.weights[senders].mean()
        symbols = uploads.vectors[senders]
        symbols *= scales[:, None]
        forged = np.isin(senders, list(round.poisoners))
        excess = _levelled(symbols, forged)
        variances = np.broadcast_to(uploads.noise, len(uploads.vectors))[senders] * scales**2
        link, state = radio.sound(senders, symbols.shape[1], rng, round.deception)
        signal = self.coding.precode(symbols, state, round)
        if not isinstance(signal, Signal):
            raise InputError(f"precode returned a {type(signal).__name__}. Return an sb.Signal.")
        signal.check(symbols, state)
        if signal.warning:
            warn(signal.warning)
        if signal.precoder is not None:
            state = replace(state, precoder=np.asarray(signal.precoder))
        noise = signal.noise(ClientNoise(variances, own_ratio=uploads.noise_ratio or 0))
        scales, bound = scales * signal.gain, None
        if signal.power is not None:
            bound = (signal.power - noise.powers).clip(0)
        elif uploads.norm_bound is not None:
            bound = (uploads.norm_bound * scales) ** 2 / uploads.matrix.rows
        air = transmit(signal.symbols, radio, rng, noise=noise, bound=bound, sounded=(link, state))
        if forged.any():
            air = _raised(air, forged, signal.gain * symbols[forged], excess, round.poison_power)
        told = {
            TOLD_LEVEL: bound is None and (radio.snr_db, radio.power_budget) != (None, None),
            TOLD_VARIANCES: uploads.noise_ratio is None,
        }
        return Waveforms(
            senders=tuple(senders),
            transmission=air,
            compression=uploads.matrix,
            scales=scales,
            server_seed=int(round.rng("server").integers(2**63)),
            perturbation=uploads.perturbation,
            key_exchange=None if signal.masks is None else signal.masks.record,
            known_noise=signal.known_noise(symbols, noise),
            told=tuple(sentence for sentence, holds in told.items() if holds),
            receiver=self.coding.receive,
        )


def _levelled(symbols: Floats, forged: Flags) -> Floats:
    """Bring forged rows to the honest level in place, so that they set no gain and no noise level.

    Returns the factors that would restore them.
    """
    if forged.all() or not forged.any():
        return np.ones(forged.sum())
    powers = np.mean(np.square(symbols, dtype=float), axis=1)
    excess = np.sqrt(powers[forged] / (powers[~forged].mean() or 1)).clip(1)
    symbols[forged] /= excess[:, None]
    return np.asarray(excess)


def _raised(
    air: Transmission, forged: Flags, levelled: Floats, excess: Floats, power: float
) -> Transmission:
    """Restore those rows as far as `power` times the budget allows. Any masks stay as they are."""
    costs = np.mean(np.abs(air.precoder[:, forged]) ** 2, axis=0)
    spent = costs * np.mean(np.square(levelled, dtype=float), axis=1)
    factors = np.minimum(excess, np.sqrt(power * air.declared.max() / np.where(spent, spent, 1)))
    symbols, powers = air.symbols.copy(), air.powers.copy()
    symbols[forged, : levelled.shape[1]] += (factors[:, None] - 1) * levelled
    powers[forged] += (factors**2 - 1) * spent
    return replace(air, symbols=symbols, powers=powers)
