"""From estimated updates to the images and labels behind them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.attacks.recovery.base import METHODS, Targets, checked
from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.progress import counted
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Reconstruction

if TYPE_CHECKING:
    from secagg_bench.attacks.recovery.images.prior import Prior


VALUES_PER_GROUP = 20_000_000
MOST_MATCHED, MOST_LAYERS = 1_000_000, 40  # of a deep network whose whole gradient is matched


def recover(
    task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
) -> Reconstruction:
    """For each target, `targets.samples` inverted images and, unless exact, sharpened ones.

    Inverted images look best. Sharpened ones identify best where images stay blended or noisy, so
    they are then the shortlist. Equal targets get equal images.
    """
    from secagg_bench.attacks.recovery.images.prior import prior_for

    check_choice("recovery method", method, METHODS)
    check_count("iterations", iterations)
    targets = checked(task, targets)
    if (found_deep := _from_deep_network(task, targets, method, iterations, rng)) is not None:
        return found_deep
    prior = prior_for(task)

    first_seen: dict[bytes, int] = {}
    firsts = [first_seen.setdefault(row.tobytes(), at) for at, row in enumerate(targets.updates)]
    distinct, position = np.unique(firsts, return_inverse=True)
    size = targets.updates.shape[1] + targets.samples * prior.features.shape[1]
    step = max(1, VALUES_PER_GROUP // size)
    budget = iterations if method == "matching" else 0
    groups = np.split(distinct, range(step, len(distinct), step))
    found = [
        one
        for group in counted(groups, "recovering batch")
        for one in _recover_each(task, prior, targets.take(group), budget, rng)
    ]
    pixels, labels, shortlists = zip(*(found[at] for at in position), strict=True)
    counts = [np.bincount(row[: targets.samples], minlength=task.classes) for row in labels]
    return Reconstruction(
        pixels=np.concatenate(pixels),
        labels=np.concatenate(labels),
        owners=np.repeat(np.arange(len(labels)), [len(row) for row in labels]),
        label_counts=np.stack(counts),
        shortlist=np.concatenate(shortlists),
    )


def _from_deep_network(
    task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
) -> Reconstruction | None:
    """None for a network that the other methods suit. On a deep one they would find only blurs."""
    from secagg_bench.attacks.recovery.images.deep import SHALLOW, Inverter, taps
    from secagg_bench.workloads.models import seeded

    if len(layers := taps(task)) <= SHALLOW:
        return None
    tap = next((one for one in layers if one.spans and targets.samples == 1), None)
    if tap is None and (task.dimension > MOST_MATCHED or len(layers) > MOST_LAYERS):
        raise NotApplicable(
            "From a network this deep, the toolkit recovers an image only if an update holds just "
            "one, and its convolutions are trained in full. Other attacks may recover more."
        )
    if method != "matching":
        raise NotApplicable(
            "A deep network has no analytic recovery. Set attack.recovery=matching."
        )
    if tap is None:
        return None
    inverter, count = Inverter(task, tap), len(targets.updates)
    with seeded(int(rng.integers(2**63)), task.device):
        pixels = [inverter.invert(one, iterations) for one in counted(targets.updates, "image")]
    return Reconstruction(np.stack(pixels), np.full(count, -1), np.arange(count))


def _recover_each(
    task: Task, prior: Prior, targets: Targets, iterations: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Integers, Flags]]:
    """Each target's pixels, labels and shortlist. With no iterations, nothing is matched."""
    from secagg_bench.attacks.recovery.images.analytic import invert
    from secagg_bench.attacks.recovery.images.matching import match
    from secagg_bench.attacks.recovery.images.prior import sharpen
    from secagg_bench.attacks.recovery.simulation import restore_mean

    restored = restore_mean(task, prior.spare, targets, rng)
    inversion = invert(prior, restored)
    if iterations:
        images, apart = match(task, prior, restored, inversion, iterations, rng)
    else:
        images, apart = prior.decode(inversion.features), np.zeros(len(inversion.labels), bool)
    rows = prior.class_images(restored.updates, inversion.labels, targets.sparse)
    for at, exact in enumerate(inversion.exact):
        parts = [(images[at], inversion.labels[at])]
        if not exact:
            parts.append((rows[at], np.arange(task.classes)))
        if apart[at]:
            parts.append(sharpen(task, images[at]))
        pixels, labels = map(np.concatenate, zip(*parts, strict=True))
        yield pixels, labels, exact | (np.arange(len(labels)) >= targets.samples)
