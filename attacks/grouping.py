"""Estimates and images from whatever an observation separates: clients, groups or the sum."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.arrays import Floats, Integers
from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.linear.combining import combine, combine_sum
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.estimation import Estimates, estimate_clients
from secagg_bench.linear.observation import Observation

MAX_BOOST = 1e4  # an estimate shrunk further than this says nothing
DROWNED = 0.5  # the share of noise in her best combination for a group
UNRESOLVED = 0.05  # of the differences between clients, the share that she has estimated
CLEAN_MEAN = 0.2  # the share of noise in her best combination for the mean


def inseparable(observation: Observation | None, clients: int) -> list[list[int]]:
    """Groups of clients with the same column of H, of whom she holds only the sum."""
    if observation is None:
        return [[client] for client in range(clients)]
    columns = observation.mixing.reshape(-1, clients).T
    rounded = np.round(columns / (np.abs(columns).max() or 1), 7) + 0.0  # no negative zeros
    groups: dict[bytes | int, list[int]] = defaultdict(list)
    for client, column in enumerate(rounded):
        groups[column.tobytes() if column.any() else client].append(client)
    return list(groups.values())


def _merged(observation: Observation, groups: list[list[int]]) -> Observation:
    mixing = np.stack([observation.mixing[..., group].sum(axis=-1) for group in groups], axis=-1)
    return replace(observation, mixing=mixing)


def estimate_groups(observation: Observation, profile: Floats | None = None) -> Estimates:
    """Estimate each inseparable group's mean, and give that to all its members."""
    groups = inseparable(observation, observation.clients)
    found = estimate_clients(_merged(observation, groups), profile)
    group_of = np.empty(observation.clients, int)
    for at, group in enumerate(groups):
        group_of[group] = at
    clients, mean = found.clients[group_of], found.mean
    heard = observation.gains.any(axis=(0, 1))
    if len(set(np.bincount(group_of)[group_of][heard])) > 1:  # groups of unequal size
        mean = clients[heard].mean(axis=0)
    return Estimates(mean, clients, found.noise[group_of])


def pooled(observation: Observation | None, estimates: Estimates) -> Observation | None:
    """The clients' mean as one equation, if she holds it well and can hardly tell them apart.

    Decoding that mean by itself then shows more of the images than the clients' estimates do.
    """
    if observation is None or observation.rank() < 2:
        return None
    heard = observation.gains.any(axis=(0, 1))
    resolved = np.var(estimates.clients[heard], axis=0).mean()
    if resolved > UNRESOLVED * (resolved + estimates.noise[heard].mean()):
        return None
    shares = heard / heard.sum()
    symbols, noise = combine_sum(observation, shares)
    if noise >= CLEAN_MEAN * np.mean(symbols**2):
        return None
    return Observation(symbols[None], shares[None], observation.compression, np.full((1, 1), noise))


def joined(first: Reconstruction, second: Reconstruction) -> Reconstruction:
    """The images of both, with the first's label counts."""
    return Reconstruction(
        np.concatenate([first.pixels, second.pixels]),
        np.concatenate([first.labels, second.labels]),
        np.concatenate([first.owners, second.owners]),
        first.label_counts,
        np.concatenate([first.listed, second.listed]),
    )


def unshrunk(means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Posterior means and variances, as the truth plus noise and that noise's variance.

    A posterior mean holds only the share P / (P + variance) of the truth, where P is its power.
    """
    power = np.mean(np.square(means, dtype=np.float64), axis=1)
    boost = 1 + np.divide(variances, power, out=np.zeros_like(power), where=power > 0)
    boost = np.minimum(boost, MAX_BOOST)
    return means * boost[:, None], variances * boost


def heard_alone(observation: Observation, group: list[int]) -> tuple[Floats, float] | None:
    """A group's mean and its noise variance, if some uncompressed rows hold it and nothing else.

    Under heavy noise a denoiser flattens the faint signal that class rows would still gather.
    """
    if observation.paired or observation.subcarriers > 1:
        return None
    mixing = observation.gains[0]
    rows = np.flatnonzero(mixing[:, group[0]])
    shared = np.delete(mixing[rows], group, axis=1).any()
    if shared or not len(rows) or not isinstance(observation.compression, Identity):
        return None
    gains = mixing[rows][:, group].sum(axis=1)
    covariance = observation.disturbance[0][np.ix_(rows, rows)]
    weights = np.linalg.pinv(covariance, hermitian=True) @ gains
    if not np.allclose(covariance @ weights, gains):  # free of noise, so the estimate is exact
        return None
    precision = float(weights @ gains)
    return weights @ observation.values[rows] / precision, 1 / precision


def back_projected(observation: Observation) -> dict[int, tuple[Floats, float]]:
    """Linear estimates and noise variances, by first member, of the groups that noise drowns.

    A sparse decoder has the smaller error there, but discards most of what identifies an image.
    """
    groups = inseparable(observation, observation.clients)
    combined, compression = combine(_merged(observation, groups)), observation.compression
    signal = (combined.prior.own + combined.prior.shared) / compression.row_power
    drowned = np.flatnonzero((combined.noise > DROWNED * combined.power) & (combined.power > 0))
    if not len(drowned):
        return {}
    scales = signal * compression.columns / (compression.rows * combined.power[drowned])
    updates = compression.adjoint(combined.symbols[drowned]) * scales[:, None]
    noise = np.maximum(np.mean(updates**2, axis=1) - signal, DROWNED * signal)
    return {groups[at][0]: (updates[row], noise[row]) for row, at in enumerate(drowned)}


def recover_by_group(
    invert: Callable[[Targets], Reconstruction],
    estimates: Estimates,
    observation: Observation | None,
    targets: Sequence[int],
    samples: int,
    disclosure: Disclosure,
) -> Reconstruction:
    """Invert each group's mean as one large batch, whose images may be any member's."""
    place = {client: at for at, client in enumerate(targets)}
    by_size = defaultdict(list)
    for group in inseparable(observation, len(estimates.clients)):
        if any(client in place for client in group):
            by_size[len(group)].append(group)

    pixels, labels, owners, shortlists = [], [], [], []
    counts: dict[int, Integers] = {}
    counted = 0
    linear = {} if observation is None else back_projected(observation)
    for size, groups in by_size.items():
        firsts = [group[0] for group in groups]
        updates, noise = unshrunk(estimates.clients[firsts], estimates.noise[firsts])
        for at, group in enumerate(groups):
            heard = None
            if observation is not None and not disclosure.sparsifies:
                heard = heard_alone(observation, group)
            if heard := heard or linear.get(group[0]):
                updates[at], noise[at] = heard
        found = invert(
            Targets(
                updates,
                samples * size,
                noise,
                keep=disclosure.keep,
                delta=disclosure.delta,
                scaled=disclosure.clip_norm is not None,
            )
        )
        for at, group in enumerate(groups):
            members = [place[client] for client in group if client in place]
            own = found.owners == at
            for owner in [-1] if size > 1 and len(members) == len(targets) else members:
                pixels.append(found.pixels[own])
                labels.append(found.labels[own])
                owners.append(np.full(own.sum(), owner))
                shortlists.append(found.listed[own])
            if found.label_counts is not None and len(members) == size:
                counts[min(members)] = found.label_counts[at]
                counted += size
    return Reconstruction(
        np.concatenate(pixels),
        np.concatenate(labels),
        np.concatenate(owners),
        np.stack([counts[at] for at in sorted(counts)]) if counted == len(place) else None,
        np.concatenate(shortlists),
    )
