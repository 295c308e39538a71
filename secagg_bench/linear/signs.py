"""Clients whose entries are −1, 0 or 1 times a known size, by expectation propagation.

So small an alphabet can be read from fewer equations than there are clients, and under noise that
leaves a linear estimate poor.
"""

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.base.warnings import warn
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.groups import inseparable
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.pool import reduced
from secagg_bench.linear.subcarriers import unpair

ALPHABET = np.array([-1.0, 0.0, 1.0])
STEPS, DAMPING, SETTLED = 8, 0.5, 1e-4
PRIOR_CLIENTS = 4  # what an entry's prior weighs, beside the other clients' signs there
CHUNK, BUDGET = 2048, 2e9  # channel uses at once, and multiplications in a step
SKIPPED = "The decoder of signs was skipped as too costly, so a patient attacker may do more."


def estimate_signs(observation: Observation, size: float, odds: Floats | None) -> Estimates | None:
    """None where this decoder does not apply. `odds` (d, 3) are each entry's, from public data."""
    heard, matrix = observation.heard, observation.compression
    groups = inseparable(observation, observation.clients)
    if not isinstance(matrix, Identity) or observation.others:
        return None
    if not any(len(group) == 1 and heard[group[0]] for group in groups):
        return None
    seen = reduced(observation.remixed(lambda mixing: mixing[..., heard] * size))
    width, clients = 2 if seen.paired else 1, seen.clients
    if matrix.rows * (width * len(seen.values)) ** 2 * clients > BUDGET:
        warn(SKIPPED)
        return None
    gains, noise = (_real(one, seen.paired) for one in (seen.gains, seen.disturbance))
    noise = noise + 1e-9 * np.mean(gains**2) * np.eye(noise.shape[1])
    uses = seen.values.shape[1]
    values = unpair(seen.values, width * uses).reshape(-1, uses, width)
    by_use = values.transpose(1, 2, 0).reshape(uses, -1)
    prior = np.full((uses * width, 3), 1 / 3)
    if odds is not None:
        prior[: matrix.rows] = odds
    prior = prior.reshape(uses, width, 1, 3)
    found = []
    for part in np.split(np.arange(uses), range(CHUNK, uses, CHUNK)):
        on = part % len(gains)
        found.append(_propagate(by_use[part], gains[on], noise[on], prior[part]))
    means, variances = np.concatenate(found, axis=1).reshape(2, -1, clients)[:, : matrix.rows]
    mean = size * means.mean(axis=1)
    estimates = np.tile(mean, (observation.clients, 1))
    errors = np.full(observation.clients, size**2)
    estimates[heard], errors[heard] = size * means.T, size**2 * variances.mean(axis=0)
    return Estimates(mean, estimates, errors)


def _real(matrices: Numbers, paired: bool) -> Floats:
    """For paired values, the matrices that act on I above Q."""
    real, imaginary = matrices.real, matrices.imag
    return np.block([[real, -imaginary], [imaginary, real]]) if paired else real


def _propagate(values: Floats, gains: Floats, noise: Floats, prior: Floats) -> Floats:
    """Posterior means and variances (2, uses, width × M) of values (uses, K) = gains·x + noise."""
    uses, width = prior.shape[:2]
    clients = gains.shape[2] // width
    posterior = np.broadcast_to(prior, (uses, width, clients, 3))
    means, variances = belief, doubt = _moments(posterior)
    for _ in range(STEPS):
        filters = np.linalg.solve((gains * doubt[:, None]) @ gains.mT + noise, gains)
        reach = np.vecdot(filters.mT, gains.mT).clip(1e-12)
        rest = values - np.vecdot(gains, belief[:, None])
        # What the equations say of each unknown, without its own belief.
        said = belief + np.vecdot(filters.mT, rest[:, None]) / reach
        spread = np.maximum(1 / reach - doubt, 1e-9)
        others = posterior.sum(axis=2, keepdims=True) - posterior
        logs = -((said[..., None] - ALPHABET) ** 2) / (2 * spread[..., None])
        likelihood = np.exp(logs - logs.max(axis=-1, keepdims=True)).reshape(others.shape)
        posterior = likelihood * (PRIOR_CLIENTS * prior + others.clip(0))
        posterior /= posterior.sum(axis=-1, keepdims=True)
        means, variances = _moments(posterior)
        if variances.mean() < SETTLED:
            break
        # A posterior that is wider than the message it came from has no Gaussian to pass back.
        precision = 1 / variances.clip(1e-4) - 1 / spread
        usable = precision > 0.1
        precision = np.where(usable, precision, 1 / doubt)
        centre = np.where(usable, means + (means - said) / (spread * precision), belief)
        belief, doubt = (
            belief + DAMPING * (centre - belief),
            doubt + DAMPING * (1 / precision - doubt),
        )
    return np.stack([means, variances])


def _moments(posterior: Floats) -> tuple[Floats, Floats]:
    means = (posterior @ ALPHABET).reshape(len(posterior), -1)
    return means, ((posterior @ ALPHABET**2).reshape(means.shape) - means**2).clip(0)
