"""The statistics of "this client's update holds this record's gradient", in each layer.

Along each axis, mixture k of a reading has the variance λ + noise_k, and C is the diagonal of
those. A record shifts the values y by δ, so its log-likelihood ratio is δᵀC⁻¹y − δᵀC⁻¹δ/2.
"""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.attacks.membership.background import Background, Crowd, Suspects
from secagg_bench.attacks.membership.gradients import Factors
from secagg_bench.attacks.membership.reading import Reading
from secagg_bench.base.arrays import Floats, Integers

STATISTICS = 3
BATCH_VALUES = 2**24
RIDGE, TINY = 1e-5, 1e-30


@dataclass(frozen=True)
class Statistics:
    """The first axis of each is the layer's, and the next is that of `statistics`."""

    found: Floats  # (layers, 3, groups, candidates)
    rehearsed: Floats  # (layers, 3, imitated clients, spare records), with that client added


def measure(
    background: Background,
    crowd: Crowd,
    reading: Reading,
    groups: Integers,
    suspects: Suspects,
    hosts: Integers,
    repeats: float = 1,
) -> Statistics:
    """Imitated client i joins `groups[hosts[i]]`, or stays away if that is −1.

    Noise averages out over rounds. The same other records do not, and so count `repeats` times.
    The factor is split between λ and the noise, so that rounds weigh about alike.
    """
    layers, spare = background.layers, background.spare
    count = 1 + max(rows.max(initial=-1) for rows in suspects.rows)
    found = np.zeros((len(layers), STATISTICS, len(groups), count))
    rehearsed = np.zeros((len(layers), STATISTICS, len(hosts), len(background.holders)))
    shifts = (crowd.gain * reading.shifts[groups]).astype(np.float32)
    noise = (reading.noise + 1e-9 * crowd.power).astype(np.float32)[:, None, None]
    expected = reading.mixing.sum(axis=1, dtype=np.float32)[:, None, None]
    centred = [
        reading.block(layer) - expected * mean
        for layer, mean in zip(layers, crowd.means, strict=True)
    ]
    for at, part in enumerate(background.parts):
        precisions = math.sqrt(repeats) / (repeats * crowd.variances[at] + noise)
        white = np.tensordot(shifts, part.axes.of_blocks(centred[part.layer]) * precisions, 1)
        precisions = np.tensordot(shifts**2, precisions, 1)
        found[part.layer][..., suspects.rows[at]] = statistics(
            suspects.factors[at], white, precisions
        )
        for holders, sent in crowd.added[at]:
            present = hosts[holders] >= 0
            joined = hosts[holders[present]]
            if present.any():
                with_them = white[joined] + precisions[joined] * (sent[present] / crowd.gain)
                rehearsed[part.layer][:, holders[present, None], spare.rows[at]] = statistics(
                    spare.factors[at], with_them, precisions[joined]
                )
    return Statistics(found, rehearsed)


def statistics(factors: Factors, white: Floats, precisions: Floats) -> Floats:
    """(3, groups, records), from each group's C⁻¹y and C⁻¹ as (groups, units, features).

    They are the match δᵀC⁻¹y; the energy δᵀC⁻¹δ, whose positions count as orthogonal; and the
    echo, the mean log share of the record's whitened inputs that lies in the span of y's rows,
    times the energy's root. The echo needs no errors, which BatchNorm, dropout and local steps
    change. All three add over rounds.
    """
    (records, positions, units), (groups, _, features) = factors.errors.shape, white.shape
    found = np.zeros((STATISTICS, groups, records))
    weights = precisions.mean(axis=1)
    weights /= weights.max(axis=1, keepdims=True) + TINY
    span = _span(white, weights)
    step = max(1, BATCH_VALUES // (positions * max(groups * units, features)))
    for start in range(0, records, step):
        batch = factors.take(slice(start, start + step))
        errors, squares = batch.errors[:, :, None], batch.inputs**2
        match = np.vecdot(_times(batch.inputs, white), errors).sum(axis=1)
        energy = np.vecdot(_times(squares, precisions), errors**2).sum(axis=1)
        inside = _times(batch.inputs, span)
        shares = np.vecdot(inside, inside) / (squares @ weights.T + TINY)
        real = errors.any(axis=3)  # padding has no errors
        logs = np.log(shares * (features / span.shape[1]) + 1e-6)
        echo = np.sum(logs * real, axis=1) / np.maximum(real.sum(axis=1), 1)
        found[..., start : start + step] = match.T, energy.T, (echo * np.sqrt(energy)).T
    return found


def _times(inputs: Floats, blocks: Floats) -> Floats:
    """(records, positions, groups, units), in one product."""
    flat = inputs.reshape(-1, blocks.shape[2]) @ blocks.reshape(-1, blocks.shape[2]).T
    return flat.reshape(*inputs.shape[:2], *blocks.shape[:2])


def _span(white: Floats, weights: Floats) -> Floats:
    """Rows that measure inputs along an orthonormal basis of the whitened rows.

    Unlike the rows themselves, it is not ruled by the few records with the largest errors.
    """
    rows = white[:, :: -(-2 * white.shape[1] // white.shape[2])]  # too many would span everything
    rows = rows / (np.abs(rows).max(axis=(1, 2), keepdims=True) + TINY)
    gram = ((rows / (weights[:, None] + TINY)) @ rows.mT).astype(float)
    ridge = RIDGE * np.trace(gram, axis1=1, axis2=2)[:, None, None] + TINY
    lower = np.linalg.cholesky(gram + ridge * np.eye(gram.shape[1]))
    return np.asarray(np.linalg.inv(lower).astype(np.float32) @ rows)
