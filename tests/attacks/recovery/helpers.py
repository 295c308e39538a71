import functools
from dataclasses import replace

import numpy as np
from torch import nn

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.recover import recover
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.images.scores import score_images
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.models import build_model, seeded
from secagg_bench.workloads.records import Records
from secagg_bench.workloads.training import LocalTraining

SEED = 7  # no constant was tuned on it


@functools.cache
def mnist(model="linear", clients=20, samples=4, **options):
    return ImageWorkload(model=model, clients=clients, samples=samples, **options).draw(SEED)


def each(cohort):
    updates = cohort.updates(range(cohort.clients))
    return Targets(updates, cohort.task.samples, np.zeros(cohort.clients))


def mean_of(targets):
    samples = targets.samples * len(targets.updates)
    mean = targets.updates.mean(axis=0, keepdims=True)
    return replace(targets, updates=mean, samples=samples, noise=np.zeros(1))


def degraded(targets, noise_to_power=0.0, keep=None):
    sent = sparsify(targets.updates, keep=keep) if keep else targets.updates
    noise = noise_to_power * np.mean(sent**2, axis=1)
    errors = np.sqrt(noise[:, None]) * np.random.default_rng(SEED).standard_normal(sent.shape)
    return replace(targets, updates=sent + errors, noise=noise, keep=keep)


def run(task, targets, method="analytic", iterations=100):
    return recover(task, targets, method, iterations, np.random.default_rng(SEED))


def score(cohort, found):
    if found.owners.max() + 1 < cohort.clients:  # from a mean
        found = replace(found, owners=np.full(len(found.owners), -1))
    return score_images(found, cohort.truth.private, cohort.truth.decoys, cohort.task.auxiliary)


def attack(cohort, targets, method="analytic", iterations=100):
    return score(cohort, run(cohort.task, targets, method, iterations))


def blobs(labels, channels, seed):
    """Sparse 8×8 images, in which each of three classes lights its own rows more often."""
    rng, labels = np.random.default_rng(seed), np.asarray(labels)
    shape = (len(labels), channels, 8, 8)
    chance = np.where(np.arange(8) % 3 == labels[:, None], 0.6, 0.15)[:, None, :, None]
    return Records((rng.uniform(0.3, 1, shape) * (rng.random(shape) < chance)).astype("f"), labels)


def small(model, labels, channels=1, local_steps=1):
    """A task on `blobs`, and one client's images and update for each row of `labels`."""
    if model == "batch_norm":
        with seeded(SEED):
            trunk = nn.Conv2d(channels, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU()
            network = nn.Sequential(*trunk, nn.Flatten(), nn.Linear(256, 3))
    else:
        network = build_model(model, (channels, 8, 8), 3, SEED)
    task = ImageTask(
        network,
        blobs(np.arange(300) % 3, channels, 0),
        3,
        len(labels[0]),
        LocalTraining(local_steps=local_steps),
    )
    private = [blobs(row, channels, seed) for seed, row in enumerate(labels, 1)]
    updates = task.updates(network, private, range(len(private)))
    return task, private, Targets(updates, task.samples, np.zeros(len(private)))


def small_score(task, private, found):
    decoys = blobs(np.arange(297) % 3, task.auxiliary.pixels.shape[1], 999)
    return score_images(found, private, decoys, task.auxiliary)
