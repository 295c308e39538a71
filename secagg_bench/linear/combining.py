"""Linear MMSE combining of a receiver's rows, under a prior fitted to what it received."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.subcarriers import hermitian, loads, mix, precise, solve, split, unpair

# Two variances need no more data than this many subcarriers give.
FITTED_SUBCARRIERS = 256


@dataclass(frozen=True)
class ClientPrior:
    """The covariance a·I + b·11ᵀ of one symbol across clients."""

    own: float  # a
    shared: float  # b

    def times(self, matrices: Numbers) -> Numbers:
        """Multiply (..., M) by the covariance without forming it."""
        return np.asarray(self.own * matrices + self.shared * matrices.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Combined:
    """Each client's symbols, estimated. Variances are per symbol."""

    symbols: Floats  # (M, s)
    noise: Floats  # (M,) the variance of the part that is no fixed mixture of the clients
    power: Floats  # (M,) the expected square of `symbols`; a + b less this is their expected error
    prior: ClientPrior


def fit_prior(observation: Observation, following: Numbers | None = None) -> ClientPrior:
    """Maximum likelihood by Fisher scoring. Both variances are zero if nothing was heard.

    `following` (B, K, K) is the covariance of further noise, for each unit of a client's power.
    """
    count = observation.subcarriers
    kept = slice(FITTED_SUBCARRIERS)
    gains, noise = observation.gains[kept], observation.disturbance[kept]
    sample = sample_covariance(observation.values, count)[kept]
    total = gains.sum(axis=-1, keepdims=True)
    shapes = np.stack([gains @ hermitian(gains), total @ hermitian(total)])
    if following is not None:
        shapes = shapes + following[kept]
    heard, reach = np.einsum("bkk->", sample).real, np.einsum("ibkk->i", shapes).real
    if not heard or not reach[0]:
        return ClientPrior(0.0, 0.0)
    # Where the rows cannot tell the two apart, as with a single row, this ratio stays.
    start = np.array([1, 0.25]) * heard / (reach @ [1, 0.25])
    variances = start
    for _ in range(12):
        parts = shapes * variances[:, None, None, None]
        covariance = parts.sum(axis=0) + noise
        whitened = solve(covariance, parts)
        excess = solve(covariance, hermitian(solve(covariance, sample - noise)))
        fisher = np.einsum("ibkl,jblk->ij", whitened, whitened).real
        target = np.einsum("ibkl,blk->i", parts, excess).real
        ridge = 1e-4 * fisher.trace() * np.array([[1, -1], [-1, 1]])
        factors = np.linalg.lstsq(fisher + ridge, target)[0]
        if factors.min() < 0.1:
            low, high = factors.argsort()
            factors[high] = (target[high] - 0.1 * fisher[high, low]) / (fisher[high, high] or 1)
        doubt = variances[0] * math.sqrt(
            2 * count / observation.compression.rows / (fisher[0, 0] or 1)
        )
        updated = np.maximum(variances * factors.clip(0.1, 10), 1e-6 * start)
        updated = np.maximum(updated, 1e-3 * updated.max())
        settled = np.allclose(updated, variances, rtol=0.01, atol=0)
        variances = updated
        if settled:
            break
    # Differences too faint to measure are not taken for none, which would end the search for them.
    return ClientPrior(float(max(variances[0], min(doubt, variances[1]))), float(variances[1]))


def fit_mismatch(observation: Observation) -> float:
    """The likeliest factor on the mismatch, by Fisher scoring of it and the prior together."""
    kept = slice(FITTED_SUBCARRIERS // 8)
    gains, noise = observation.gains[kept], observation.noise[kept]
    sample = sample_covariance(observation.values, observation.subcarriers)[kept]
    power, total = np.einsum("bkk->", sample).real, gains.sum(axis=-1, keepdims=True)
    own, shared = gains @ hermitian(gains), total @ hermitian(total)
    shapes = np.stack([own, shared, observation.disturbance[kept] - noise])
    noise = noise + 1e-9 * power / sample[..., 0].size * np.eye(gains.shape[1])
    start = power / np.einsum("ibkk->", shapes[:2]).real
    factors = np.array([start, start, 1])
    for _ in range(5):
        parts = shapes * factors[:, None, None, None]
        covariance = parts.sum(axis=0) + noise
        whitened = solve(covariance, parts)
        fisher = np.einsum("ibkl,jblk->ij", whitened, whitened).real
        target = np.einsum("ibkl,blk->i", whitened, solve(covariance, sample - noise)).real
        # The ridge leaves alone what the rows cannot tell.
        ridge = 1e-4 * fisher.trace() + 1e-300
        factors *= np.linalg.solve(fisher + ridge * np.eye(3), target + ridge).clip(0.1, 10)
    return float(factors[2])


def client_powers(observation: Observation, prior: ClientPrior) -> Floats:
    """The expected mean square (M,) of each client's symbols, given the values."""
    kept = slice(FITTED_SUBCARRIERS)
    gains = observation.gains[kept]
    cross = prior.times(gains)
    covariance = cross @ hermitian(gains) + observation.disturbance[kept]
    weights = hermitian(solve(covariance, cross))
    excess = sample_covariance(observation.values, observation.subcarriers)[kept] - covariance
    change = np.vecdot(weights, weights @ excess).real.mean(axis=0)
    return np.asarray(prior.own + prior.shared + change).clip(0)


def sample_covariance(values: Numbers, subcarriers: int) -> Numbers:
    """(B, K, K) per real dimension."""
    uses = values.shape[1]
    grid = split(precise(values), subcarriers)
    dimensions = loads(uses, subcarriers) * uses * (2 if np.iscomplexobj(values) else 1)
    return np.asarray(grid @ hermitian(grid) / dimensions[:, None, None])


def combine(observation: Observation) -> Combined:
    """The linear MMSE estimate of every client's compressed symbols."""
    prior = fit_prior(observation)
    gains = observation.gains
    cross = prior.times(gains)
    weights = hermitian(solve(cross @ hermitian(gains) + observation.disturbance, cross))
    load = loads(observation.values.shape[1], observation.subcarriers)
    power = load @ np.einsum("bmk,bkm->bm", weights, cross).real
    noise = _noise(weights, observation, prior)
    return Combined(_apply(weights, observation), noise, power.clip(0), prior)


def combine_sum(observation: Observation, shares: Floats) -> tuple[Floats, float]:
    """Symbols (s,) of Σ shares_m·g_m and their noise variance.

    The combiner is the MMSE one, rescaled on each subcarrier so that the weights that it gives the
    clients add up to the sum of `shares`. With one real row that is the paper's (17),
    whatever the prior.
    """
    gains = observation.gains
    if gains.shape[:2] == (1, 1) and not observation.paired and gains.sum() and shares.sum():
        weight = shares.sum() / gains.sum(axis=-1, keepdims=True)
        return _apply(weight, observation)[0], float((weight**2 * observation.noise.real).item())
    prior = fit_prior(observation)
    cross = prior.times(gains)
    covariance = cross @ hermitian(gains) + observation.disturbance
    weights = hermitian(solve(covariance, cross @ shares[:, None]))
    reached = (weights @ gains).sum(axis=-1, keepdims=True)
    usable = (reached != 0) & (shares.sum() != 0)
    weights = weights * np.where(usable, shares.sum() / np.where(usable, reached, 1), 1)
    return _apply(weights, observation)[0], float(_noise(weights, observation, prior)[0])


def _apply(weights: Numbers, observation: Observation) -> Floats:
    return unpair(mix(weights, precise(observation.values)), observation.compression.rows)


def _noise(weights: Numbers, observation: Observation, prior: ClientPrior) -> Floats:
    """The variance, in each output of `weights` (B, outputs, K), that no X·vector explains.

    A mixture of clients that is real and the same on all subcarriers is such a vector's image, even
    if errors in the channel estimate changed its weights. Whatever departs from it acts as noise.
    """
    load = loads(observation.values.shape[1], observation.subcarriers)
    steady = observation.subcarriers == 1 and not observation.paired
    noise = observation.noise if steady else observation.disturbance
    variance = np.vecdot(weights, weights @ noise).real
    if not steady:
        mixtures = weights @ observation.gains
        departure = mixtures - np.tensordot(load, mixtures.real, 1)
        variance += np.vecdot(departure, prior.times(departure)).real
    return np.asarray(load @ variance).clip(0)
