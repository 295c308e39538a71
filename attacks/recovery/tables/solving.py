"""Exact rows from the first layer's gradient, G = Eᵀ·X / n for errors E and inputs X.

Rough rows predict E rightly at most units. Least squares over those units gives better rows, which
are right at more of them.
"""

import numpy as np

from secagg_bench.attacks.recovery.layers import Dense
from secagg_bench.base.arrays import Floats
from secagg_bench.workloads.records import Records
from secagg_bench.workloads.tables.schema import Numbers, Schema

ROUNDS, REWEIGHTINGS = 50, 3
TRUSTED = 0.3  # the share of the units, those that fit best, that weigh about the same
DAMPING = 0.01
LEAST_FACTOR = 0.3  # below which a row's weight is too small to divide by
RANK_ONE = 1e-3  # a ratio of singular values


def lone_row(first: Dense, schema: Schema, gradient: Floats) -> Records | None:
    """The row behind a clean gradient of rank one, whatever the scale and the local steps."""
    _, strengths, axes = np.linalg.svd(gradient, full_matrices=False)
    if strengths[1:].max(initial=0) >= RANK_ONE * strengths[0] or abs(axes[0, -1]) < 1e-6:
        return None
    inputs, labels = schema.snap(axes[:1, :-1] / axes[0, -1]), np.arange(schema.label.width)
    if isinstance(schema.label, Numbers):
        return _with_targets(first, inputs, gradient)
    errors = first.factors(np.repeat(inputs, len(labels), axis=0), labels)[1]
    agreement = errors @ gradient[:, -1] / (np.linalg.norm(errors, axis=1) + 1e-30)
    return Records(inputs, agreement.argmax(keepdims=True))


def solve(
    first: Dense, schema: Schema, gradient: Floats, start: Records, rng: np.random.Generator
) -> tuple[float, Records]:
    """The best rows on the way from `start`, and the share of the energy that they leave."""
    best, rows, count = (np.inf, start), start, len(start)
    for _ in range(ROUNDS):
        features, errors = first.factors(rows.inputs, rows.labels)
        mixing = errors.T.astype(float) / count
        if not (size := np.linalg.norm(predicted := mixing @ features)) > 0:
            break
        scaled = gradient * (size / np.linalg.norm(gradient))  # clipping or momentum may scale it
        left = float(np.sum((scaled - predicted) ** 2) / size**2)
        if np.isclose(left, best[0], rtol=1e-3, atol=1e-12):
            break
        if left < best[0]:
            best = left, rows
        solved = features + _robust_step(mixing, scaled - predicted)
        # The bias's input is 1, so the last entry is the row's weight. A wrong label negates it.
        factors = np.copysign(np.maximum(np.abs(solved[:, -1:]), LEAST_FACTOR), solved[:, -1:])
        inputs = schema.snap(solved[:, :-1] / factors)
        if isinstance(schema.label, Numbers):
            rows = _with_targets(first, inputs, gradient)
        else:
            others = (rows.labels + rng.integers(1, schema.label.width, count)) % schema.label.width
            rows = Records(inputs, np.where(solved[:, -1] < 0, others, rows.labels))
    return best


def _with_targets(first: Dense, inputs: Floats, gradient: Floats) -> Records:
    """Under squared error the gradient is linear in the targets, so least squares gives them."""
    count = len(inputs)
    features, at_zero = first.factors(inputs, np.zeros(count, np.float32))
    slopes = (first.factors(inputs, np.ones(count, np.float32))[1] - at_zero).astype(float)
    left = count * gradient - at_zero.T @ features
    normal = (slopes @ slopes.T) * (features @ features.T)
    targets = np.linalg.lstsq(normal, np.vecdot(slopes @ left, features))[0]
    return Records(inputs, targets.astype(np.float32))


def _robust_step(mixing: Floats, residual: Floats) -> Floats:
    """Reweighted least squares, in which a unit that fits badly counts for little."""
    (_, count), width = mixing.shape, residual.shape[1]
    powers, step = np.mean(mixing**2, axis=1), np.zeros((count, width))
    mixing, residual, powers = (one[powers > 0] for one in (mixing, residual, powers))
    for _ in range(REWEIGHTINGS):
        misfits = np.sum((residual - mixing @ step) ** 2, axis=1) / powers
        weighted = mixing.T / ((misfits + np.quantile(misfits, TRUSTED) + 1e-12) * powers)
        normal = weighted @ mixing
        normal += (DAMPING / width + 1e-12 * np.trace(normal)) * np.eye(count)
        step = np.linalg.solve(normal, weighted @ residual)
    return step
