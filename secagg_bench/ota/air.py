"""Simultaneous analogue transmission, and what each receiver hears of it.

SNR is one client's nominal power per real symbol over the noise variance per real dimension, at
unit gain. The nominal power is the budget if there is one, and otherwise the mean square of all
clients' weighted symbols before power control, or the public bound that stands in for it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Numbers
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.options import Options, option
from secagg_bench.linear.combining import client_powers, fit_prior
from secagg_bench.linear.compression import Compression, float_type
from secagg_bench.linear.observation import Observation, check_columns, flat
from secagg_bench.linear.subcarriers import hermitian, loads, mix, pair, repeat_to
from secagg_bench.ota.channels import Channel, Link, Listener, streams
from secagg_bench.ota.noise import ClientNoise
from secagg_bench.ota.pilots import ChannelState, Deception

POWER_CONTROLS = ("ideal", "none", "truncated")
# The real dimensions that one channel use carries.
DIMENSIONS = {"real": 1, "iq": 2}


@dataclass(frozen=True, kw_only=True)
class Radio(Options):
    """The uplink to the server. Power control inverts the estimated gain to its first antenna."""

    channel: Channel = field(default_factory=Channel)
    antennas: int = option(1, "At the server.", at_least=1)
    power_control: str = option("ideal", "How clients undo their gains.", choices=POWER_CONTROLS)
    power_budget: float | None = option(
        None, "The most that a client may spend per real symbol, on average.", above=0
    )
    cutoff: float = option(
        0.1, "Truncation silences a client whose squared gain is lower.", at_least=0
    )
    signalling: str = option("real", "One symbol per channel use, or two.", choices=DIMENSIONS)
    noise_std: float = option(
        0.01, "At the receiver, per real dimension: the paper's ρ.", at_least=0
    )
    snr_db: float | None = option(
        None, "One client's power over the noise; replaces noise_std.", at_least=-300, at_most=300
    )
    secret_pilot: bool = option(
        False,
        "Clients measure their gains on a pilot that no outsider can copy, and take no feedback.",
    )

    def sound(
        self,
        senders: Sequence[int],
        symbols: int,
        rng: np.random.Generator,
        deception: Deception | None = None,
    ) -> tuple[Link, ChannelState]:
        """Draw a round's channel, and what the clients make of its pilots."""
        link = self.channel.draw(self.antennas, len(senders), rng)
        gains = link.estimate[:, 0]
        if deception is not None and not self.secret_pilot:
            gains = deception.believed(link, self.channel, senders)
        gains = gains[: -(-symbols // DIMENSIONS[self.signalling])]
        return link, ChannelState(gains, _inversion(gains, self))


@dataclass(frozen=True, eq=False)
class Transmission:
    """One round on the air. It holds every client's symbols, so no adversary may be given it.

    A receiver subtracts the symbols of the `known` columns, and their own noise and what they know
    of the others' leave its covariance. That part of the others' noise leaves the values through
    `strip` (M, s), whose rows for known columns are ignored.
    """

    symbols: Floats  # (M, s) before power control
    radio: Radio
    link: Link  # to the server
    precoder: Numbers  # (B, M) what each client multiplies its symbols by
    powers: Floats  # (M,) what each client spends per real symbol
    declared: Floats  # (M,) the same as others know it: its public bound, if there is one
    noise: ClientNoise
    noise_std: float
    nominal: float  # the power that an SNR refers to
    bounded: bool  # whether the powers have a public bound, so that no level follows the data
    # (M,) the public factors on the clients' updates. Given these, a receiver estimates the levels
    # that follow the data; without, it is told them.
    scales: Floats | None = None

    @property
    def active(self) -> Flags:
        """(M,) the clients that send on at least one subcarrier."""
        return np.asarray(self.precoder.any(axis=0))

    @property
    def energy(self) -> float:
        """The sum of squares of all that the clients radiate, pilots aside."""
        return float(self.powers.sum() * self.symbols.shape[1])

    @property
    def channel_uses(self) -> int:
        return -(-int(self.symbols.shape[1]) // DIMENSIONS[self.radio.signalling])

    @property
    def pilot_uses(self) -> int:
        return self.radio.channel.pilot_uses(len(self.symbols))

    def at_server(
        self,
        compression: Compression,
        rng: np.random.Generator,
        known: Sequence[int] = (),
        strip: Floats | None = None,
    ) -> Observation:
        """What the server's antennas receive."""
        return self._receive(self.link, self.noise_std, compression, rng, known, strip)

    def at_eavesdropper(
        self,
        compression: Compression,
        rng: np.random.Generator,
        *,
        strip: Floats | None = None,
        replica: int = 0,
        **options: Any,
    ) -> Observation:
        """What a `Listener` with these options gets. It knows the clients' power control."""
        listener = Listener(**options)
        given = self.noise_std if listener.noise_std is None else listener.noise_std
        noise_std = _noise_std(given, listener.snr_db, self.nominal)
        link = listener.draw(self.link, self.radio.channel, rng)
        rng = streams(rng, replica)[-1] if replica else rng
        return self._receive(link, noise_std, compression, rng, (), strip, listener.condition)

    def _receive(
        self,
        link: Link,
        noise_std: float,
        compression: Compression,
        rng: np.random.Generator,
        known: Sequence[int],
        strip: Floats | None,
        condition: float | None = None,
    ) -> Observation:
        check_columns(known, len(self.symbols))
        honest = np.ones(len(self.symbols), bool)
        honest[list(known)] = False
        paired = self.radio.signalling == "iq"
        gains, estimate = self._effective(link)
        if condition is not None:
            reshaping = _reshaping(gains, condition)
            gains, estimate = reshaping @ gains, reshaping @ estimate
        mixing = estimate * honest
        # Known symbols are subtracted through the estimate, so its error leaves some of them.
        values = mix(gains - estimate * ~honest, pair(self.symbols) if paired else self.symbols)
        if strip is not None:
            np.subtract(values, mix(mixing, pair(strip) if paired else strip), out=values)
        for row, row_rng in zip(values, streams(rng, len(values)), strict=True):
            parts = row.view(row.real.dtype)
            parts += noise_std * row_rng.standard_normal(len(parts), float_type(parts))
        identity, rough = np.eye(len(values)), link.error_power.any()
        errors = link.error_power / (len(values) // link.gains.shape[1])

        def under(noise: ClientNoise, radiated: Floats) -> Observation:
            covariance = noise_std**2 * identity + noise.covariance(mixing, honest)
            mismatch = radiated @ errors * identity if rough else None
            return Observation(values, flat(mixing), compression, flat(covariance), mismatch)

        hidden = not self.bounded and (rough or self.noise.follows_data)
        if self.scales is None or not hidden:
            return under(self.noise, self.declared)
        factors = loads(self.channel_uses, len(self.precoder)) @ np.abs(self.precoder) ** 2

        def model(powers: Floats) -> Observation:
            noise = self.noise.at(powers)
            return under(noise, factors * (powers + noise.powers))

        return model(_likely_powers(model, self.scales, self.noise.own_ratio))

    def _effective(self, link: Link) -> tuple[Numbers, Numbers]:
        """True and estimated gains (B, K, M) from symbols to received rows."""
        count = min(math.lcm(len(link.gains), len(self.precoder)), self.channel_uses)
        precoder = repeat_to(self.precoder, count)[:, None]
        both = np.stack(
            [repeat_to(gains, count) * precoder for gains in (link.gains, link.estimate)]
        )
        if np.iscomplexobj(both):
            # Inversion leaves rounding in Q, which a noiseless receiver would take for an equation.
            both.imag[np.abs(both.imag) < 1e-14 * np.abs(both.real)] = 0
            if self.radio.signalling == "real":
                parts = np.stack([both.real, both.imag], axis=3)
                both = parts.reshape(2, count, -1, both.shape[-1])
        return both[0], both[1]


def transmit(
    symbols: Floats,
    radio: Radio,
    rng: np.random.Generator,
    *,
    noise: ClientNoise | None = None,
    bound: Floats | None = None,
    sounded: tuple[Link, ChannelState] | None = None,
) -> Transmission:
    """Send every row of `symbols` (M, s) at once.

    `bound` (M,) is a public limit on each row's mean square without its `noise`. If it is given,
    no gain or noise level depends on the symbols. `sounded` is from `Radio.sound`, if that has run.
    """
    if symbols.ndim != 2 or not symbols.size:
        raise InputError(f"symbols must have the shape (clients, symbols), not {symbols.shape}.")
    symbols = symbols.astype(float_type(symbols), copy=False)
    clients, rows = symbols.shape
    if noise and np.shape(noise.variances) != (clients,):
        raise InputError(f"The noise needs one variance for each of {clients} clients.")
    link, state = sounded or radio.sound(range(clients), rows, rng)
    width = DIMENSIONS[radio.signalling]
    uses = -(-rows // width)
    if bound is not None and noise and rows % width:
        # With nothing in its Q, the last symbol would give a receiver twice the equations.
        spare = rng.normal(0, np.sqrt(noise.variances)).astype(symbols.dtype)
        symbols = np.column_stack([symbols, spare])
    noise = noise or ClientNoise(np.zeros(clients))
    precoder = state.precoder
    unit_powers = _energies(symbols, len(precoder), width) / symbols.shape[1]
    if not np.isfinite(unit_powers).all():
        raise InputError("The symbols hold NaN or are too large. Check the clients' updates.")
    factors = np.abs(precoder) ** 2
    powers = declared = (factors * unit_powers).sum(axis=0)
    nominal = unit_powers.sum(axis=0)
    if bound is not None:
        # Noise is spread evenly, but all of a signal may sit on the costliest subcarrier.
        added = noise.powers
        declared = factors.max(axis=0) * bound + loads(uses, len(factors)) @ factors * added
        nominal = bound + added
    if radio.power_budget is not None and declared.any():
        # One factor for all keeps the sum's weights, so the client that needs most sets it.
        boost = radio.power_budget / declared.max()
        precoder, powers, declared = precoder * math.sqrt(boost), powers * boost, declared * boost
    power = float(radio.power_budget or nominal.mean())
    levels = _noise_std(radio.noise_std, radio.snr_db, power), power, bound is not None
    return Transmission(symbols, radio, link, precoder, powers, declared, noise, *levels)


def _noise_std(given: float, snr_db: float | None, power: float) -> float:
    return given if snr_db is None else math.sqrt(power / 10 ** (snr_db / 10))


def _reshaping(gains: Numbers, condition: float) -> Numbers:
    """(B, K, K) that spreads the non-zero singular values evenly in dB over this ratio.

    The singular vectors, the rank and the sum of the squares stay as they are.
    """
    axes, sizes, _ = np.linalg.svd(gains, full_matrices=False)
    real = sizes > 1e-12 * sizes.max()
    steps = np.arange(sizes.shape[1]) / np.maximum(real.sum(axis=1, keepdims=True) - 1, 1)
    wanted = real * condition ** -np.minimum(steps, 1)
    wanted *= np.sqrt(np.vecdot(sizes, sizes) / np.vecdot(wanted, wanted).clip(1))[:, None]
    factors = np.divide(wanted, sizes, out=np.zeros_like(sizes), where=real)
    return np.asarray((axes * factors[:, None]) @ hermitian(axes))


def _likely_powers(
    model: Callable[[Floats], Observation], scales: Floats, own_ratio: float
) -> Floats:
    """The mean squares (M,) of the noiseless symbols, from the values and the public ratios alone.

    `model` gives the observation whose noise suits such powers. One level is fitted for all, and
    then each client's as far as the rows tell them apart.
    """
    silent, unit = model(0 * scales), model(scales**2)
    seen = replace(silent, mixing=silent.mixing * scales)
    prior = fit_prior(seen, unit.disturbance - silent.disturbance)
    level = prior.own + prior.shared
    # A client's own noise takes the same path as its signal, so the two are measured together.
    own = (seen.gains * own_ratio * level) @ hermitian(seen.gains)
    rest = replace(seen, noise_covariance=model(level * scales**2).disturbance - own, mismatch=None)
    both = client_powers(rest, replace(prior, own=prior.own + own_ratio * level))
    return both * scales**2 / (1 + own_ratio)


def _inversion(gains: Numbers, radio: Radio) -> Numbers:
    """The factor (B, M) by which each client undoes its estimated gain."""
    if radio.power_control == "none":
        return np.ones(gains.shape)
    cutoff = radio.cutoff if radio.power_control == "truncated" else 0
    strong = np.abs(gains) ** 2 >= cutoff
    if not strong.any():
        raise RoundAborted(
            f"Fading silenced every client: no channel reached the cutoff {cutoff:g}. Lower it."
        )
    return np.asarray(strong / gains)


def _energies(symbols: Floats, subcarriers: int, width: int) -> Floats:
    """Each client's sum of squares on each subcarrier (B, M), without copying the symbols."""
    period = subcarriers * width
    whole = symbols.shape[1] // period * period
    grid = symbols[:, :whole].reshape(len(symbols), -1, period)
    sums = np.einsum("mjp,mjp->mp", grid, grid, dtype=float)
    sums[:, : symbols.shape[1] - whole] += symbols[:, whole:].astype(float) ** 2
    return np.asarray(sums.reshape(len(symbols), subcarriers, width).sum(axis=2).T)
