"""From views to estimates of whatever they separate: clients, groups or the sum."""

from collections.abc import Iterator

import numpy as np

from secagg_bench.attacks.profile import power_profile, sign_odds
from secagg_bench.base.arrays import Floats, mean_of_rows, rows_of
from secagg_bench.federation.adversary import Evidence
from secagg_bench.linear.combining import combine_sum
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.groups import estimate_groups, inseparable, outright
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.pool import Pool
from secagg_bench.linear.signs import estimate_signs

UNRESOLVED = 0.05  # of the differences between clients, the share that is estimated
CLEAN_MEAN = 0.2  # the share of noise in the best combination for the mean


def pooled(observation: Observation | None, estimates: Estimates) -> Observation | None:
    """The clients' mean as one equation, if it is clear and they can hardly be told apart.

    Decoding that mean by itself then shows more of the images than the clients' estimates do.
    """
    if observation is None or observation.others or observation.rank() < 2:
        return None
    if outright(observation):
        return None
    heard = observation.heard
    resolved = np.var(estimates.clients[heard], axis=0).mean()
    if resolved > UNRESOLVED * (resolved + estimates.noise[heard].mean()):
        return None
    shares = heard / heard.sum()
    symbols, noise = combine_sum(observation, shares)
    if noise >= CLEAN_MEAN * np.mean(symbols**2):
        return None
    return Observation(symbols[None], shares[None], observation.compression, np.full((1, 1), noise))


def groups_heard(observation: Observation) -> int:
    """How many sets of the clients that were heard have a column of H to themselves."""
    heard = observation.heard
    return sum(heard[group[0]] for group in inseparable(observation, observation.clients))


def observe(evidence: Evidence) -> Observation | None:
    """Every round's equations, pooled."""
    if evidence.pooled is not None:
        return evidence.pooled
    pool = Pool(drifting=evidence.public.drifting and len(evidence.views) > 1)
    for round in _rounds(evidence):
        for part in round.parts:
            pool.add(part)
    return pool.observation()


def _rounds(evidence: Evidence) -> Iterator[Observation]:
    return filter(None, (view.among(evidence.public.clients) for view in evidence.views))


def estimate(observation: Observation | None, evidence: Evidence) -> Estimates:
    """Every client's update. With no equation, the best guess is zero."""
    public, dimension = evidence.public, evidence.views[0].dimension
    if observation is None:
        nothing = np.zeros((public.clients, dimension))
        return Estimates(nothing[0], nothing, np.ones(len(nothing)))
    task, told = public.task if dimension == public.dimension else None, public.disclosure
    # The mean of a client's changing signs is no sign.
    steady = evidence.pooled is None and not (public.drifting and len(evidence.views) > 1)
    if told.signs and told.clip_norm is None and steady:
        odds = None if task is None else sign_odds(task, told)
        if (signs := estimate_signs(observation, told.signs, odds)) is not None:
            return signs
    profile = None if task is None else power_profile(task, told)
    adapted = [view.clip_norm for view in evidence.views if view.clip_norm]
    clip_norm = max(adapted) if adapted else told.clip_norm
    return _within(clip_norm, estimate_groups(observation, profile))


def _within(clip_norm: float | None, estimates: Estimates) -> Estimates:
    """Shrink estimates to those that assume no more power than clipping allows.

    Under heavy noise the power of an update cannot be read from what is heard.
    """
    if clip_norm is None:
        return estimates
    found = np.einsum("md,md->m", estimates.clients, estimates.clients)
    error = estimates.noise * estimates.clients.shape[1]
    excess = np.maximum((found + error) / clip_norm**2, 1)
    # The Wiener gain is SNR/(1 + SNR), and the SNR of found/error was `excess` times too high.
    factor = (found + error + 1e-300) / (found + excess * error + 1e-300)
    shrunk = slice(1 if not estimates.clients.strides[0] and not np.ptp(factor) else None)
    clients = estimates.clients[shrunk] * factor[shrunk, None]
    rows = np.arange(len(factor)) % len(clients)
    return Estimates(
        estimates.mean * factor.mean(), rows_of(clients, rows), estimates.noise * factor
    )


def overall_mean(
    estimates: Estimates, observation: Observation | None, evidence: Evidence
) -> Floats:
    """The weighted mean of the honest clients that were heard."""
    weights = evidence.public.weights
    if observation is None or not np.ptp(weights):
        return estimates.mean
    return mean_of_rows(estimates.clients, weights * observation.heard)
