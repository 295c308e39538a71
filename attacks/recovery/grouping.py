"""Records from whatever an observation separates: clients, groups or the sum."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.base.arrays import Floats, Integers, rows_of
from secagg_bench.linear.combining import combine
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.groups import inseparable, is_direct, merged, outright
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.records import Reconstruction

MAX_BOOST = 1e4  # an estimate shrunk further than this says nothing
DROWNED = 0.5  # the share of noise in the best combination for a group


def joined(*parts: Reconstruction) -> Reconstruction:
    """The records of all, with the first's label counts."""
    return Reconstruction(
        np.concatenate([one.inputs for one in parts]),
        np.concatenate([one.labels for one in parts]),
        np.concatenate([one.owners for one in parts]),
        parts[0].label_counts,
        np.concatenate([one.listed for one in parts]),
        tuple(dict.fromkeys(failure for one in parts for failure in one.failures)),
        " ".join(dict.fromkeys(one.note for one in parts if one.note)),
        all(one.ordered for one in parts),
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
    if not is_direct(observation):
        return None
    mixing, covariance = observation.gains[0], observation.noise[0]
    gains = mixing[:, group].sum(axis=1)
    weights = np.linalg.pinv(covariance, hermitian=True) @ gains
    if not np.allclose(covariance @ weights, gains):  # free of noise, so the estimate is exact
        return None
    precision = float(weights @ gains)
    if np.abs(np.delete(weights @ mixing, group)).max(initial=0) >= 1e-9 * precision:
        return None
    return weights @ observation.values / precision, 1 / precision


def back_projected(observation: Observation) -> dict[int, tuple[Floats, float]]:
    """Linear estimates and noise variances, by first member, of the groups that noise drowns.

    A sparse decoder has the smaller error there, but discards most of what identifies a record.
    """
    groups = inseparable(observation, observation.clients)
    parts = [_drowned(part) for part in merged(observation, groups).parts]
    fused = {}
    for at in parts[0]:
        updates, noises = zip(*(part[at] for part in parts if at in part), strict=True)
        weights = 1 / np.array(noises)
        fused[groups[at][0]] = np.average(updates, axis=0, weights=weights), 1 / weights.sum()
    return fused


def _drowned(part: Observation) -> dict[int, tuple[Floats, float]]:
    combined, compression = combine(part), part.compression
    signal = (combined.prior.own + combined.prior.shared) / compression.row_power
    drowned = np.flatnonzero((combined.noise > DROWNED * combined.power) & (combined.power > 0))
    if not len(drowned):
        return {}
    scales = signal * compression.columns / (compression.rows * combined.power[drowned])
    updates = compression.adjoint(combined.symbols[drowned]) * scales[:, None]
    noise = np.maximum(np.mean(updates**2, axis=1) - signal, DROWNED * signal)
    return {int(at): (updates[row], noise[row]) for row, at in enumerate(drowned)}


def recover_by_group(
    invert: Callable[[Targets], Reconstruction],
    estimates: Estimates,
    observation: Observation | None,
    targets: Sequence[int],
    samples: int,
    disclosure: Disclosure,
    weights: Floats | None = None,
) -> Reconstruction:
    """Invert each group's mean as one large batch, whose records may be any member's.

    Unequal `weights` count the clients' records, in place of `samples`.
    """
    place = {client: at for at, client in enumerate(targets)}
    by_size = defaultdict(list)
    weights = None if weights is None or not np.ptp(weights) else weights
    for group in inseparable(observation, len(estimates.clients)):
        if any(client in place for client in group):
            records = samples * len(group) if weights is None else int(weights[group].sum())
            by_size[len(group), records].append(group)

    parts = []
    counts: dict[int, Integers] = {}
    counted = 0
    as_they_are = observation is not None and outright(observation)
    linear = {} if observation is None or as_they_are else back_projected(observation)
    for (size, records), groups in by_size.items():
        firsts = [group[0] for group in groups]
        updates, noise = rows_of(estimates.clients, firsts), estimates.noise[firsts]
        if not as_they_are:
            updates, noise = unshrunk(updates, noise)
            for at, group in enumerate(groups):
                heard = None
                if observation is not None and not disclosure.sparsifies:
                    heard = heard_alone(observation, group)
                if heard := heard or linear.get(group[0]):
                    updates[at], noise[at] = heard
        found = invert(
            Targets(
                updates,
                records,
                noise,
                keep=disclosure.keep,
                delta=disclosure.delta,
                scaled=(disclosure.clip_norm, disclosure.signs) != (None, None),
            )
        )
        for at, group in enumerate(groups):
            members = [place[client] for client in group if client in place]
            own = found.owners == at
            for owner in [-1] if size > 1 and len(members) == len(targets) else members:
                parts.append(
                    replace(
                        found,
                        pixels=found.inputs[own],
                        labels=found.labels[own],
                        owners=np.full(own.sum(), owner),
                        shortlist=found.listed[own],
                    )
                )
            if found.label_counts is not None and len(members) == size:
                counts[min(members)] = found.label_counts[at]
                counted += size
    stacked = np.stack([counts[at] for at in sorted(counts)]) if counted == len(place) else None
    return replace(joined(*parts), label_counts=stacked)
