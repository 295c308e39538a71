"""The statistics of "this client's update holds this record's gradient", in each layer.

Along each axis, mixture k of a reading has the variance λ + noise_k, and C is the diagonal of
those. A record shifts the values y by δ, so its log-likelihood ratio is δᵀC⁻¹y − δᵀC⁻¹δ/2.
"""

from dataclasses import dataclass

import numpy as np

from secagg_bench.arrays import Floats, Integers
from secagg_bench.attacks.membership.background import Background, Crowd, Suspects
from secagg_bench.attacks.membership.gradients import Factors
from secagg_bench.attacks.membership.reading import Reading

STATISTICS = 3
BATCH_VALUES = 2**24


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
) -> Statistics:
    """Imitated client i joins `groups[hosts[i]]`, or stays away if that is −1."""
    layers, spare = background.layers, background.spare
    count = 1 + max(rows.max(initial=-1) for rows in suspects.rows)
    found = np.zeros((len(layers), STATISTICS, len(groups), count))
    rehearsed = np.zeros((len(layers), STATISTICS, len(hosts), len(background.holders)))
    shifts = (crowd.gain * reading.shifts[groups]).astype(np.float32)
    noise = (reading.noise + 1e-9 * crowd.power).astype(np.float32)[:, None, None]
    expected = reading.clients.astype(np.float32)[:, None, None]
    centred = [
        reading.block(layer) - expected * mean
        for layer, mean in zip(layers, crowd.means, strict=True)
    ]
    for at, part in enumerate(background.parts):
        precisions = 1 / (crowd.variances[at] + noise)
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
    echo, the mean log power of C⁻¹y along the record's inputs, times the energy's root. The echo
    needs no errors, which BatchNorm, dropout and local steps change. All three add over rounds.
    """
    (records, positions, units), groups = factors.errors.shape, len(white)
    found = np.zeros((STATISTICS, groups, records))
    step = max(1, BATCH_VALUES // (positions * max(groups * units, white.shape[2])))
    for start in range(0, records, step):
        batch = factors.take(slice(start, start + step))
        inputs, errors = batch.inputs.reshape(-1, white.shape[2]), batch.errors[:, :, None]
        shape = len(errors), positions, groups, units
        heard = (inputs @ white.reshape(groups * units, -1).T).reshape(shape)
        expected = (inputs**2 @ precisions.reshape(groups * units, -1).T).reshape(shape)
        energy = np.vecdot(expected, errors**2).sum(axis=1)
        echoes = np.log(np.mean(heard**2 / (expected + 1e-30), axis=3) + 1e-6)
        real = errors.any(axis=3)
        echo = np.sum(echoes * real, axis=1) / np.maximum(real.sum(axis=1), 1)
        match = np.vecdot(heard, errors).sum(axis=1)
        found[..., start : start + step] = match.T, energy.T, (echo * np.sqrt(energy)).T
    return found
