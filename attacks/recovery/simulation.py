"""The adversary's own imitation of a round, on public records."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.base.arrays import Floats
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Records

CALIBRATION_CLIENTS = 48


@dataclass(frozen=True)
class Simulation:
    inputs: Floats  # (clients, samples, ...)
    raw: Floats  # (clients, d)
    sent: Floats  # (clients, d) after the scheme's sparsifier


def simulate(
    task: Task, public: Records, like: Targets, clients: int, rng: np.random.Generator
) -> Simulation:
    """Clients that hold random public records and sparsify as those behind `like` do."""
    shape = (clients, min(task.samples, like.samples))
    picks = np.resize(rng.permutation(len(public.labels)), shape)
    raw = task.updates(task.model, map(public.take, picks), range(clients))
    sent = sparsify(raw, keep=like.keep or 1.0, delta=like.delta) if like.sparse else raw
    return Simulation(public.inputs[picks], raw, sent)


def restore_mean(
    task: Task, public: Records, targets: Targets, rng: np.random.Generator
) -> Targets:
    """A mean of sparsified updates as a dense one: add what clients drop on average.

    No single threshold applies to a mean. Targets that are single clients come back as they are.
    """
    clients = targets.samples // task.samples
    if clients <= 1 or not targets.sparse:
        return targets
    simulation = simulate(task, public, targets, CALIBRATION_CLIENTS, rng)
    dropped = simulation.raw - simulation.sent
    gains = np.ones(len(targets.updates))
    if targets.scaled:
        sent = simulation.sent
        expected = np.mean(sent.mean(axis=0) ** 2 + sent.var(axis=0) / clients) + 1e-30
        power = np.mean(targets.updates**2, axis=1) - targets.noise
        gains = np.sqrt(np.maximum(power, 0) / expected)
    doubt = dropped.var(axis=0).mean() * (1 / clients + 1 / CALIBRATION_CLIENTS)
    updates = targets.updates + gains[:, None] * dropped.mean(axis=0)
    return replace(
        targets, updates=updates, noise=targets.noise + gains**2 * doubt, keep=None, delta=None
    )
