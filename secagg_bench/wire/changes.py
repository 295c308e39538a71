"""Changes of the honest inputs that keep each round's sum, and so must not show.

Each is (rounds, clients, d). A client's input stays a multiple of its weight, and most changes
are too gentle to break a bound on its norm.
"""

import math
from collections.abc import Callable

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.wire.replays import Replays
from secagg_bench.wire.ring import Signed

NUDGE = 8  # the most by which a nudge passes from one client to another, in their common units


def nudge(replays: Replays, entries: Integers | slice = slice(None), level: bool = False) -> Signed:
    """Small random amounts at these entries. If `level`, the same at all of them."""
    scene, rng = replays.scene, replays.rng
    change = np.zeros(scene.shape, np.int64)
    size = 1 if level else len(np.arange(scene.dimension)[entries])
    weights = scene.setting.weights
    for own, record in zip(change, replays.records, strict=True):
        summed, rejected = replays.honest(record)
        order = rng.permutation(summed).tolist() if len(summed) > 1 else []
        for one, other in zip(order, order[1:] + order[:1], strict=True):
            amount = math.lcm(weights[one], weights[other]) * rng.integers(-NUDGE, NUDGE + 1, size)
            own[one, entries] += amount
            own[other, entries] -= amount
        for one in rejected:
            own[one, entries] += weights[one] * rng.integers(-NUDGE, NUDGE + 1, size)
    return change


def cleared(replays: Replays) -> Signed:
    """To inputs of zero in the sum. It alone changes the sum, and serves as another start."""
    change = np.zeros(replays.scene.shape, np.int64)
    for own, record in zip(change, replays.records, strict=True):
        summed = replays.honest(record)[0]
        own[summed] = -replays.scene.inputs[summed]
    return change


def averaged(replays: Replays) -> Signed:
    """Pairs of clients both take their weighted mean."""
    inputs, weights = replays.scene.inputs.astype(float), replays.scene.setting.weights

    def amount(one: int, other: int) -> Floats:
        share = weights[one] / (weights[one] + weights[other])
        return np.asarray(share * (inputs[one] + inputs[other]) - inputs[one])

    return _passed(replays, amount)


def opposed(replays: Replays, size: Floats) -> Signed:
    """Pairs of clients take opposite updates, of random signs and these (d,) levels."""
    weights = replays.scene.setting.weights

    def amount(one: int, other: int) -> Floats:
        signs = replays.rng.choice([-1.0, 1.0], len(size))
        return np.asarray(min(weights[one], weights[other]) * size * signs)

    return _passed(replays, amount)


def _passed(replays: Replays, amount: Callable[[int, int], Floats]) -> Signed:
    change, weights = np.zeros(replays.scene.shape, np.int64), replays.scene.setting.weights
    for own, record in zip(change, replays.records, strict=True):
        order = replays.rng.permutation(replays.honest(record)[0]).tolist()
        for one, other in zip(order[::2], order[1::2], strict=False):
            unit = math.lcm(weights[one], weights[other])
            own[one] = unit * np.trunc(amount(one, other) / unit).astype(np.int64)
            own[other] = -own[one]
    return change
