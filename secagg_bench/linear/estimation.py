"""Estimates of the mean and of single clients, from an observation alone."""

from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice
from secagg_bench.base.errors import InputError
from secagg_bench.linear.combining import Combined, combine, combine_sum
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.joint import coupled, recover_jointly
from secagg_bench.linear.lasso import choose_beta, lasso
from secagg_bench.linear.message_passing import Recovered, recover_each
from secagg_bench.linear.observation import Observation

DECODERS = ("message_passing", "lasso", "linear")
# A client whose error is below this fraction of its power needs no second decoder.
SOLVED = 1e-5


@dataclass(frozen=True)
class Estimates:
    """A client whose column is zero is given the mean of the others."""

    mean: Floats  # (d,) over the clients whose column is not zero
    clients: Floats  # (M, d)
    noise: Floats  # (M,) the estimator's own view of its error variance per entry


def decode_mean(
    observation: Observation,
    shares: Floats,
    decoder: str = "message_passing",
    beta: float | None = None,
) -> Floats:
    """The server's estimate (d,) of Σ shares_m·g_m.

    `beta` is the lasso's β in (16), with the symbols scaled so that Y = X. Without it, β is chosen
    on held-out symbols.
    """
    check_choice("decoder", decoder, DECODERS)
    shares = np.asarray(shares, float)
    if shares.shape != (observation.clients,):
        raise InputError(f"shares needs one entry for each of {observation.clients} clients.")
    compression = observation.compression
    symbols, noise = combine_sum(observation, shares)
    if decoder == "linear":
        return _back_project(symbols, compression)
    if decoder == "lasso":
        beta = choose_beta(symbols, compression, noise) if beta is None else beta
        return lasso(symbols, compression, beta)
    return np.asarray(recover_each(symbols[None], np.array([noise]), compression).vectors[0])


def estimate_clients(observation: Observation, profile: Floats | None = None) -> Estimates:
    """The attacker's estimate of every client's update as it was sent.

    `profile` is what public data says of each entry's power; see `recover_each`.
    """
    heard = observation.heard
    clients = np.zeros((observation.clients, observation.compression.columns))
    if not heard.any():
        return Estimates(clients[0].copy(), clients, np.zeros(observation.clients))
    observation = observation.remixed(lambda mixing: mixing[..., heard])
    lead = observation.parts[0]
    combined = combine(lead)
    found = _decode_combined(combined, lead, None)
    unsolved = found.variance > SOLVED * np.mean(found.vectors**2, axis=1)
    if profile is not None and unsolved.any():
        # The public data may be unlike the clients', so the surer decoder is kept.
        informed = _decode_combined(combined, lead, profile)
        found = informed if informed.variance.sum() < found.variance.sum() else found
    worthwhile = unsolved.any() and (
        observation.others or coupled(lead, found.variance * lead.compression.row_power)
    )
    if worthwhile and (joint := recover_jointly(observation, combined.prior)):
        found = found.blended(joint, unsolved)
    mean = found.vectors.mean(axis=0)
    clients[heard], clients[~heard] = found.vectors, mean
    unheard = combined.prior.own / observation.compression.row_power + found.variance.mean()
    noise = np.full(len(clients), unheard)
    noise[heard] = found.variance
    return Estimates(mean, clients, noise)


def _decode_combined(
    combined: Combined, observation: Observation, profile: Floats | None
) -> Recovered:
    """Decode the mixture of updates that the combiner made for each client."""
    compression, rank = observation.compression, observation.rank()
    total = combined.prior.own + combined.prior.shared
    power = combined.power
    # The combiner shrank its output against the noise, and the denoiser will do so again.
    signal = np.maximum(power - combined.noise, 1e-9 * power)
    boost = np.divide(power, signal, out=np.ones_like(power), where=signal > 0)
    symbols, noise = combined.symbols * boost[:, None], combined.noise * boost**2
    if (
        rank == 1
        and observation.subcarriers == 1
        and not np.iscomplexobj(observation.mixing)
        and symbols.any()
    ):
        # All rows are multiples of one.
        row = np.vecdot(symbols, symbols).argmax()
        factors = symbols @ symbols[row] / (symbols[row] @ symbols[row])
        one = recover_each(symbols[[row]], noise[[row]], compression, profile=profile)
        found = Recovered(factors[:, None] * one.vectors, factors**2 * one.variance)
    else:
        shared = rank == observation.clients
        found = recover_each(symbols, noise, compression, shared=shared, profile=profile)
    interference = (total - boost * power).clip(0) / compression.row_power
    return Recovered(found.vectors, found.variance + interference)


def _back_project(symbols: Floats, compression: Compression) -> Floats:
    """The multiple of Xᵀy with the least error on white inputs: X⁺y for a tight frame."""
    spread = 1 if compression.tight else 1 + (compression.rows + 1) / compression.columns
    return compression.adjoint(symbols) / (compression.row_power * spread)
