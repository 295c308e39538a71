"""Message passing on H ⊗ X, which decodes all clients at once.

The receiver sees the clients only through R ≤ M real mixtures z = V·g. VAMP, or AMP on a Gaussian
matrix, recovers those, and its denoiser splits them into clients. Errors in different mixtures are
strongly correlated, so messages carry R × R covariances: with diagonal ones the decoder settles on
a wrong split and is sure of it.
"""

import contextlib
import math

import numpy as np
from scipy import linalg

from secagg_bench.arrays import Floats, Numbers
from secagg_bench.linear.combining import ClientPrior, sample_covariance
from secagg_bench.linear.message_passing import Recovered, stalled
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.separation import Separator
from secagg_bench.linear.subcarriers import hermitian, loads, mix, pair, solve, unpair

DAMPING = 0.8
# Keeps every covariance invertible, and so limits the accuracy to about −90 dB.
RIDGE = 1e-9
MOST_ITERATIONS, FEWEST_ITERATIONS = 40, 8
# Multiplications that one decode may spend, some ten seconds of one core.
BUDGET = 2e10


def coupled(observation: Observation, errors: Floats) -> bool:
    """Whether knowing the others would tell much about a client, given `errors` (M,) per symbol."""
    if observation.rank() < observation.clients:
        return True
    gains = observation.gains
    precision = hermitian(gains) @ solve(
        (gains * errors) @ hermitian(gains) + observation.disturbance, gains
    )
    # How much each client's error variance grows because the others are unknown.
    inflation = np.einsum("bmm,bmm->b", precision, np.linalg.pinv(precision, hermitian=True)).real
    return bool(inflation.mean() > 1.5 * observation.clients)


def recover_jointly(observation: Observation, prior: ClientPrior) -> Recovered | None:
    """Every client's update; None if there is one mixture only, or too many to afford."""
    compression, clients = observation.compression, observation.clients
    power = prior.own + prior.shared
    basis = _row_space(observation.gains)
    rank = len(basis)
    cost = compression.columns * (rank**3 + 200 * clients)
    cost += 4 * observation.subcarriers * len(observation.values) ** 3
    iterations = min(MOST_ITERATIONS, int(BUDGET / cost))
    if rank < 2 or not power or iterations < FEWEST_ITERATIONS:
        return None
    powers, sources = np.ones(clients), basis
    if prior.shared > 0.25 * prior.own:
        # What similar clients have in common is one more source.
        powers = np.append(powers * prior.own, prior.shared) / power
        sources = np.column_stack([basis, basis.sum(axis=1)])
    separator = Separator(sources, powers, compression.columns)
    receiver = _Receiver(observation, basis, power)

    norm, rate = math.sqrt(compression.row_power), compression.rows / compression.columns
    ridge = RIDGE * np.eye(rank)
    belief = np.zeros((rank, compression.columns))
    predicted: Floats = np.zeros((rank, compression.rows))
    error: Floats = (sources * powers) @ sources.T
    best, levels = None, list[float]()
    # A run that breaks down numerically leaves the last sound iterate.
    with (
        contextlib.suppress(np.linalg.LinAlgError, FloatingPointError),
        np.errstate(all="raise", under="ignore"),
    ):
        for _ in range(iterations):
            score, spread, error = receiver.compare(predicted, error + ridge)
            step = (spread @ score / (rate * norm)).astype(np.float32)
            mixtures = belief + compression.adjoint(step)
            noise = spread / rate - (error if compression.tight else 0) + ridge
            found = separator.step(mixtures, noise)

            variances = found.variances.mean(axis=1)
            best = Recovered(
                (found.means[:clients] + found.means[clients:].sum(axis=0))
                * math.sqrt(power)
                / norm,
                (variances[:clients] + variances[clients:].sum()) * power / norm**2,
            )
            levels.append(
                float(np.log(variances).mean() + np.log(noise.trace() + 0.03 * variances.sum()))
            )
            if len(levels) >= FEWEST_ITERATIONS and stalled(levels, 0.15):
                break

            if compression.tight:
                covariance = np.linalg.inv(found.precision)
                belief += DAMPING * (mixtures - covariance @ found.score - belief)
                error += DAMPING * (covariance - noise - error)
                predicted = compression.apply(belief.astype(np.float32)) / norm
            else:
                means, covariance = sources @ found.means, noise - noise @ found.precision @ noise
                belief += DAMPING * (means - belief)
                error += DAMPING * (covariance - error)
                predicted += DAMPING * (
                    compression.apply(means) / norm - covariance @ score - predicted
                )
    return best


class _Receiver:
    """The output step, for values = G·(X·z) + noise, scaled to clients of unit power."""

    def __init__(self, observation: Observation, basis: Floats, power: float) -> None:
        self._observation = observation
        self._gains = observation.gains @ basis.T
        self._values = observation.values / np.sqrt(np.float64(power))
        self._noise = observation.disturbance / power
        self._loads = loads(observation.values.shape[1], observation.subcarriers)

    def compare(self, predicted: Floats, error: Floats) -> tuple[Floats, Floats, Floats]:
        """For symbols p (R, s) with the error covariance T, and C = G·T·Gᴴ + N, return the score
        GᴴC⁻¹(y − G·p), the inverse of GᴴC⁻¹G, and T after a correction towards the residual."""
        observation, predicted = self._observation, predicted.astype(float)
        sent = pair(predicted) if observation.paired else predicted
        residual = self._values - mix(self._gains, sent)
        weights, spread = self._weights(error)
        sample = sample_covariance(residual, observation.subcarriers)
        excess = spread @ self._mean(weights @ sample @ hermitian(weights)) @ spread - spread
        # A subcarrier that shows only some of the mixtures overstates their share of the excess.
        measured = error + excess * observation.rank() / len(error)
        ratios, axes = linalg.eigh(measured, error)
        axes = error @ axes
        error = (axes * ratios.clip(0.2, 5)) @ axes.T
        weights, spread = self._weights(error)
        return unpair(mix(weights, residual), observation.compression.rows), spread, error

    def _weights(self, error: Floats) -> tuple[Numbers, Floats]:
        gains = self._gains
        weights = hermitian(solve(gains @ error @ hermitian(gains) + self._noise, gains))
        return weights, np.linalg.inv(self._mean(weights @ gains))

    def _mean(self, matrices: Numbers) -> Floats:
        return np.tensordot(self._loads, matrices.real, 1)


def _row_space(gains: Numbers) -> Floats:
    """An orthonormal basis (R, M) of the real mixtures that any subcarrier shows."""
    parts = (gains.real, gains.imag) if np.iscomplexobj(gains) else (gains.real,)
    rows = np.concatenate(parts).reshape(-1, gains.shape[-1])
    return np.asarray(linalg.orth(rows.T, rcond=1e-6).T)
