"""From estimated updates to the images and labels behind them."""

from dataclasses import replace

import numpy as np

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.checks import check_choice, check_count
from secagg_bench.errors import InputError
from secagg_bench.workloads.base import Task

METHODS = ("analytic", "matching")

LARGEST = 1e6  # far above any gradient, and its square is still a float32
VALUES_PER_GROUP = 20_000_000


def recover(
    task: Task, targets: Targets, method: str, rng: np.random.Generator, *, iterations: int = 500
) -> Reconstruction:
    """For each target, `targets.samples` inverted images and then one class row for each class.

    Inverted images look best, and class rows identify best where images stay blended or noisy.
    The shortlist says which she trusts. Equal targets get equal images.
    """
    from secagg_bench.attacks.recovery.analytic import invert
    from secagg_bench.attacks.recovery.matching import match
    from secagg_bench.attacks.recovery.prior import prior_for
    from secagg_bench.attacks.recovery.simulation import restore_mean

    check_choice("recovery method", method, METHODS)
    check_count("iterations", iterations)
    targets = _checked(task, targets)
    prior = prior_for(task)

    first_seen: dict[bytes, int] = {}
    twins = [first_seen.setdefault(row.tobytes(), at) for at, row in enumerate(targets.updates)]
    distinct, position = np.unique(twins, return_inverse=True)
    size = targets.updates.shape[1] + targets.samples * prior.features.shape[1]
    step = max(1, VALUES_PER_GROUP // size)
    pixels, labels, shortlists = [], [], []
    for group in np.split(distinct, range(step, len(distinct), step)):
        some = restore_mean(task, prior.spare, targets.take(group), rng)
        inversion = invert(prior, some)
        images, trusted = prior.decode(inversion.features), inversion.exact
        if method == "matching":
            images = match(task, prior, some, inversion, iterations, rng)
        rows = prior.class_images(some.updates, targets.sparse)
        pixels.append(np.concatenate([images, rows], axis=1))
        labels.append(inversion.labels)
        shortlists.append(np.stack([trusted] * targets.samples + [~trusted] * task.classes, axis=1))

    inferred = np.concatenate(labels)[position]
    every_class = np.tile(np.arange(task.classes), (len(position), 1))
    return Reconstruction(
        pixels=np.concatenate(pixels)[position].reshape(-1, *prior.images.shape[1:]),
        labels=np.hstack([inferred, every_class]).ravel(),
        owners=np.repeat(np.arange(len(position)), targets.samples + task.classes),
        label_counts=np.stack([np.bincount(row, minlength=task.classes) for row in inferred]),
        shortlist=np.concatenate(shortlists)[position].ravel(),
    )


def _checked(task: Task, targets: Targets) -> Targets:
    """The targets, with finite values: a diverged estimator is a result, not an error."""
    check_count("samples", targets.samples)
    dimension = sum(parameter.numel() for parameter in task.model.parameters())
    shape = np.shape(targets.updates)
    if shape[1:] != (dimension,) or not shape[0] or np.shape(targets.noise) != shape[:1]:
        raise InputError(
            f"Recovery needs updates of shape (targets, {dimension}) and one noise variance for "
            f"each, not shapes {shape} and {np.shape(targets.noise)}."
        )
    return replace(
        targets,
        updates=np.clip(np.nan_to_num(targets.updates), -LARGEST, LARGEST),
        noise=np.clip(np.nan_to_num(targets.noise, nan=LARGEST), 0, LARGEST),
    )
