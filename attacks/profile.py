"""Which entries of an update tend to be sent, as public data shows.

A decoder that knows this recovers sums that are too dense for the server's. Without it, compressed
schemes would look more private than they are.
"""

import numpy as np

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.base.arrays import Floats
from secagg_bench.workloads.base import Task

FLOOR = 0.003  # of the mean power, for entries that no imitated client happened to send
MOST_CLIENTS, FEWEST_CLIENTS = 250, 16
MOST_RECORDS, MOST_VALUES = 2000, 10_000_000


def power_profile(task: Task, disclosure: Disclosure) -> Floats | None:
    """Each entry's mean square (d,) over imitated clients, scaled to 1; None if all is sent."""
    if not disclosure.sparsifies:
        return None
    power = np.mean(np.square(_imitated(task, disclosure), dtype=np.float64), axis=0)
    if not 0 < power.mean() < np.inf:
        return None
    profile: Floats = (power / power.mean() + FLOOR) / (1 + FLOOR)
    return profile


def sign_odds(task: Task, disclosure: Disclosure) -> Floats:
    """How often (d, 3) imitated clients send each entry as negative, zero and positive."""
    signs = np.sign(_imitated(task, disclosure))
    counts = np.stack([np.sum(signs == one, axis=0) for one in (-1, 0, 1)], axis=1) + 0.5
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _imitated(task: Task, disclosure: Disclosure) -> Floats:
    from secagg_bench.attacks.recovery.simulation import simulate

    affordable = min(MOST_CLIENTS, MOST_RECORDS // task.samples, MOST_VALUES // task.dimension)
    like = Targets(np.empty((0, 0)), task.samples, np.empty(0), disclosure.keep, disclosure.delta)
    rng = np.random.default_rng(0)  # which public records are used is no secret
    sent = simulate(task, task.auxiliary, like, max(affordable, FEWEST_CLIENTS), rng).sent
    return disclosure.signed(sent)
