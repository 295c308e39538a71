"""The statistics of "this client's update holds this record's gradient", in each layer.

Along each axis, mixture k of a reading has the variance λ + noise_k, and C is the diagonal of
those. A record shifts the values y by δ, so its log-likelihood ratio is δᵀC⁻¹y − δᵀC⁻¹δ/2.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from secagg_bench.attacks.membership.axes import factored
from secagg_bench.attacks.membership.background import Background, Crowd, Suspects
from secagg_bench.attacks.membership.gradients import Factors
from secagg_bench.attacks.membership.reading import Reading
from secagg_bench.attacks.membership.rehearsal import calibrated
from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.progress import counted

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
    unscaled: bool = False,
) -> Statistics:
    """Imitated client i joins `groups[hosts[i]]`, or stays away if that is −1.

    Noise averages out over rounds. The same other records do not, and so count `repeats` times.
    The factor is split between λ and the noise, so that rounds weigh about alike.
    An `unscaled` reading declares no noise, and its scale and noise are fitted here.
    """
    layers, spare = background.layers, background.spare
    count = 1 + max(rows.max(initial=-1) for rows in suspects.rows)
    found = np.zeros((len(layers), STATISTICS, len(groups), count))
    rehearsed = np.zeros((len(layers), STATISTICS, len(hosts), len(background.holders)))
    shifts = (crowd.gain * reading.shifts[groups]).astype(np.float32)
    noise = (reading.noise + 1e-9 * crowd.power).astype(np.float32)[:, None, None]
    expected = reading.mixing.sum(axis=1, dtype=np.float32)[:, None, None]
    blocks = [factored(reading.block(one) * crowd.scales[at]) for at, one in enumerate(layers)]
    # Under equal noise, the groups' precisions are multiples of one block.
    alike = not np.ptp(noise)
    noise = noise[:1] if alike else noise
    multiples = np.vecdot(shifts, shifts) if alike else np.ones(len(groups), np.float32)
    for at, part in enumerate(counted(background.parts, "testing membership, part")):
        white = part.axes.of_blocks(blocks[part.layer])
        mean, variances, stretch = crowd.means[at], crowd.variances[at], crowd.stretches[at]
        if unscaled:
            white, fitted = calibrated(white, mean, variances, stretch)
            precisions = math.sqrt(repeats) / (repeats * variances + fitted[None])
        else:
            white -= expected * mean
            precisions = math.sqrt(repeats) / (repeats * variances + noise * stretch)
        white *= precisions
        white = np.tensordot(shifts, white, 1)
        precisions = precisions if alike else np.tensordot(shifts**2, precisions, 1)
        found[part.layer][..., suspects.rows[at]] = statistics(
            suspects.factors[at], white, precisions, multiples
        )
        for holders, sent in crowd.added[at]:
            if (present := hosts[holders] >= 0).any():
                joined = hosts[holders[present]]
                own, with_them = precisions if alike else precisions[joined], sent[present]
                with_them *= (multiples[joined] / crowd.gain)[:, None, None]
                with_them *= own
                with_them += white[joined]
                rehearsed[part.layer][:, holders[present, None], spare.rows[at]] = statistics(
                    spare.factors[at], with_them, own, multiples[joined]
                )
    return Statistics(found, rehearsed)


def statistics(factors: Factors, white: Floats, precisions: Floats, multiples: Floats) -> Floats:
    """(3, groups, records), from each group's C⁻¹y as (groups, units, features).

    Its C⁻¹ is its entry of `multiples` times `precisions`, of which all groups may share one.

    The three are the match δᵀC⁻¹y; the energy δᵀC⁻¹δ, whose positions count as orthogonal; and
    the echo, the mean log share of the record's whitened inputs that lies in the span of y's
    rows, times the energy's root. The echo needs no errors, which BatchNorm, dropout and local
    steps change. All three add over rounds.
    """
    (records, positions, units), (groups, _, features) = factors.errors.shape, white.shape
    found = np.zeros((STATISTICS, groups, records))
    weights = precisions.mean(axis=1)
    weights /= weights.max(axis=1, keepdims=True) + TINY
    used = slice(None, None, -(-2 * units // features))  # too many rows would span everything
    lower, sizes = _span(white[:, used], weights)
    rank = lower.shape[1]
    step = max(1, BATCH_VALUES // (positions * max(groups * units, features)))
    for start in range(0, records, step):
        batch = factors[start : start + step]
        errors, squares = batch.errors[:, :, None], batch.inputs**2
        along = _times(batch.inputs, white)
        match = np.vecdot(along, errors).sum(axis=1)
        energy = np.vecdot(_times(squares, precisions), errors**2).sum(axis=1) * multiples
        rows = along[..., used].reshape(-1, groups, rank).transpose(1, 2, 0) / sizes
        inside = torch.linalg.solve_triangular(lower, torch.from_numpy(rows), upper=False)
        spanned = inside.square().sum(1).numpy().T.reshape(-1, positions, groups)
        shares = spanned / (squares @ weights.T + TINY)
        real = errors.any(axis=3)  # padding has no errors
        logs = np.log(shares * (features / rank) + 1e-6)
        echo = np.sum(logs * real, axis=1) / np.maximum(real.sum(axis=1), 1)
        found[..., start : start + step] = match.T, energy.T, (echo * np.sqrt(energy)).T
    return found


def _times(inputs: Floats, blocks: Floats) -> Floats:
    """(records, positions, groups, units), in one product."""
    flat = inputs.reshape(-1, blocks.shape[2]) @ blocks.reshape(-1, blocks.shape[2]).T
    return flat.reshape(*inputs.shape[:2], *blocks.shape[:2])


def _span(rows: Floats, weights: Floats) -> tuple[torch.Tensor, Floats]:
    """L and s for each group, such that L⁻¹ makes the whitened rows, over s, orthonormal.

    Unlike the rows themselves, that basis is not ruled by the few records with the largest errors.
    """
    sizes = np.maximum(rows.max(axis=(1, 2)), -rows.min(axis=(1, 2)))[:, None, None] + TINY
    scaled = rows / (sizes * np.sqrt(weights[:, None] + TINY) + TINY)
    gram = torch.from_numpy(scaled @ scaled.mT).double()
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += RIDGE * diagonal.sum(1, keepdim=True) + TINY
    return torch.linalg.cholesky(gram).float(), sizes
