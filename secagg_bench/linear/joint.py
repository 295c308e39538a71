"""Message passing on H ⊗ X, which decodes all clients at once.

The receiver sees the clients only through R ≤ M real mixtures z = V·g. VAMP, or AMP on a Gaussian
matrix, recovers those, and its denoiser splits them into clients. Errors in different mixtures are
strongly correlated, so messages carry R × R covariances: with diagonal ones the decoder settles on
a wrong split and is sure of it. Rounds under different matrices each send a message of their own.
"""

import contextlib
import math

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.base.progress import counted
from secagg_bench.base.warnings import warn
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
SKIPPED = "The joint decoder was skipped as too costly, so a patient attacker may learn more."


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
    parts: list[Observation] = []
    for part in observation.parts:
        # Messages count as independent, which two under one matrix are not.
        if part.heard.any() and not any(part.compression.same_as(p.compression) for p in parts):
            parts.append(part)
    basis = _row_space(*(part.gains for part in parts))
    cost = compression.columns * (len(basis) ** 3 + 200 * clients)
    cost += 4 * observation.subcarriers * len(observation.values) ** 3
    iterations = min(MOST_ITERATIONS, int(BUDGET / cost))
    if len(basis) * len(parts) < 2 or not power:
        return None
    if iterations < FEWEST_ITERATIONS:
        warn(SKIPPED)
        return None
    powers, sources = np.ones(clients), basis
    if prior.shared > 0.25 * prior.own and clients > 1:
        # What similar clients have in common is one more source.
        powers = np.append(powers * prior.own, prior.shared) / power
        sources = np.column_stack([basis, basis.sum(axis=1)])
    separator = Separator(sources, powers, compression.columns)
    power /= compression.row_power
    receivers = [_Receiver(part, basis, power, (sources * powers) @ sources.T) for part in parts]

    best, levels = None, list[float]()
    # A run that breaks down numerically leaves the last sound iterate.
    with (
        contextlib.suppress(np.linalg.LinAlgError, FloatingPointError),
        np.errstate(all="raise", under="ignore"),
    ):
        for _ in counted(range(iterations), "joint decoder, step"):
            for receiver in receivers:
                receiver.listen()
            mixtures, noise = _product(receivers)
            found = separator.step(mixtures, noise)

            variances = found.variances.mean(axis=1)
            best = Recovered(
                (found.means[:clients] + found.means[clients:].sum(axis=0)) * math.sqrt(power),
                (variances[:clients] + variances[clients:].sum()) * power,
            )
            levels.append(
                float(np.log(variances).mean() + np.log(noise.trace() + 0.03 * variances.sum()))
            )
            if len(levels) >= FEWEST_ITERATIONS and stalled(levels, 0.15):
                return best

            if len(receivers) == 1:
                receivers[0].learn(found.score, found.precision)
                continue
            means, covariance = sources @ found.means, noise - noise @ found.precision @ noise
            for one in receivers:
                sharp = np.linalg.inv(one.noise)
                own = sharp @ one.axes
                one.learn(sharp @ one.mixtures - own @ means, sharp - own @ covariance @ own.T)
    warn("The joint decoder stopped before it converged, so a patient attacker may learn more.")
    return best


class _Receiver:
    """One matrix's values = G·(X·z) + noise, for the mixtures z that they show, at unit power."""

    mixtures: Floats  # (R, d) its message: z plus noise
    noise: Floats  # (R, R) the covariance of that

    def __init__(self, part: Observation, basis: Floats, power: float, spread: Floats) -> None:
        own, matrix = _row_space(part.gains), part.compression
        self.axes = own @ basis.T  # of its mixtures, among those of all parts
        self._observation, self._gains = part, part.gains @ own.T
        self._values = part.values / np.sqrt(np.float64(power * matrix.row_power))
        self._noise = part.disturbance / (power * matrix.row_power)
        self._loads = loads(part.values.shape[1], part.subcarriers)
        self._norm = math.sqrt(matrix.row_power)
        self._belief = np.zeros((len(own), matrix.columns))
        self._predicted: Floats = np.zeros((len(own), matrix.rows))
        self._error: Floats = self.axes @ spread @ self.axes.T

    def listen(self) -> None:
        """Form the message from the score GᴴC⁻¹(y − G·p), for the predicted symbols p with the
        error covariance T and C = G·T·Gᴴ + N. T is first corrected towards the residual."""
        observation, matrix = self._observation, self._observation.compression
        ridge, rate = RIDGE * np.eye(len(self._error)), matrix.rows / matrix.columns
        predicted, error = self._predicted.astype(float), self._error + ridge
        sent = pair(predicted) if observation.paired else predicted
        residual = self._values - mix(self._gains, sent)
        weights, spread = self._weights(error)
        sample = sample_covariance(residual, observation.subcarriers)
        excess = spread @ self._mean(weights @ sample @ hermitian(weights)) @ spread - spread
        # A subcarrier that shows only some of the mixtures overstates their share of the excess.
        measured = error + excess * observation.rank() / len(error)
        ratios, axes = scipy.linalg.eigh(measured, error)
        axes = error @ axes
        self._error = (axes * ratios.clip(0.2, 5)) @ axes.T
        weights, spread = self._weights(self._error)
        self._score = unpair(mix(weights, residual), matrix.rows)
        step = (spread @ self._score / (rate * self._norm)).astype(np.float32)
        self.mixtures = self._belief + matrix.adjoint(step)
        self.noise = spread / rate - (self._error if matrix.tight else 0) + ridge

    def learn(self, score: Floats, precision: Floats) -> None:
        """Predict the symbols anew, from the denoiser's score and precision for the message."""
        matrix, noise = self._observation.compression, self.noise
        if matrix.tight:
            covariance = np.linalg.inv(precision)
            self._belief += DAMPING * (self.mixtures - covariance @ score - self._belief)
            self._error += DAMPING * (covariance - noise - self._error)
            self._predicted = matrix.apply(self._belief.astype(np.float32)) / self._norm
        else:
            means, covariance = self.mixtures - noise @ score, noise - noise @ precision @ noise
            self._belief += DAMPING * (means - self._belief)
            self._error += DAMPING * (covariance - self._error)
            fresh = matrix.apply(means) / self._norm - covariance @ self._score
            self._predicted += DAMPING * (fresh - self._predicted)

    def _weights(self, error: Floats) -> tuple[Numbers, Floats]:
        gains = self._gains
        weights = hermitian(solve(gains @ error @ hermitian(gains) + self._noise, gains))
        return weights, np.linalg.inv(self._mean(weights @ gains))

    def _mean(self, matrices: Numbers) -> Floats:
        return np.tensordot(self._loads, matrices.real, 1)


def _product(receivers: list[_Receiver]) -> tuple[Floats, Floats]:
    """The one message that equals all of theirs."""
    if len(receivers) == 1:
        return receivers[0].mixtures, receivers[0].noise
    weighted = [(one.axes.T @ np.linalg.inv(one.noise), one) for one in receivers]
    noise = np.linalg.inv(sum(weights @ one.axes for weights, one in weighted))
    return noise @ sum(weights @ one.mixtures for weights, one in weighted), noise


def _row_space(*gains: Numbers) -> Floats:
    """An orthonormal basis (R, M) of the real mixtures that any subcarrier shows."""
    rows = np.concatenate([stack.reshape(-1, stack.shape[-1]) for stack in gains])
    real = np.concatenate([rows.real, rows.imag]) if np.iscomplexobj(rows) else rows.real
    return np.asarray(scipy.linalg.orth(real.T, rcond=1e-6).T)
