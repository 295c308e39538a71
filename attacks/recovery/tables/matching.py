"""Gradient matching over relaxed rows, whose categories and labels are probabilities."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.dropped import drop_levels
from secagg_bench.attacks.recovery.images.surrogates import with_curved_relus
from secagg_bench.attacks.recovery.layers import Dense
from secagg_bench.base.arrays import Floats
from secagg_bench.base.progress import counted
from secagg_bench.workloads.records import Records
from secagg_bench.workloads.tables.schema import Categories, Schema
from secagg_bench.workloads.tables.task import TableTask

STARTS = 4
STEP = 0.3
SOFTNESS = 0.15  # of the ReLUs' curvature, in standard deviations of their input
INPUT_FLOOR, ERROR_FLOOR = 0.3, 1.0  # of the mean power


class Relaxation:
    """The convex hull of valid rows: an input vector, then the label's probabilities or value."""

    def __init__(self, schema: Schema, device: str) -> None:
        low, high, groups = list[float](), list[float](), list[range]()
        for column in (*schema.columns, schema.label):
            if isinstance(column, Categories):
                groups.append(range(len(low), len(low) + column.width))
                bounds = [(0.0, 1.0)] * column.width
            else:
                bounds = [(column.low, column.high), (0.0, 1.0)][: column.width]
            low += [one for one, _ in bounds]
            high += [one for _, one in bounds]
        self.low, self.high = torch.tensor([low, high], device=device)
        places = [at for group in groups for at in group]
        self.places = torch.tensor(places, dtype=torch.long, device=device)
        members = [[at in group for group in groups] for at in places]
        self.members = torch.tensor(members, device=device).float().view(len(places), len(groups))

    def centred(self, slope: Tensor) -> Tensor:
        """Without the part that would change a sum of probabilities."""
        part = slope[..., self.places]
        slope[..., self.places] = (
            part - (part @ self.members / self.members.sum(0)) @ self.members.T
        )
        return slope

    def project(self, rows: Tensor) -> Tensor:
        """The nearest point. Michelot's iteration finds each simplex's threshold."""
        values = rows[..., self.places]
        kept = torch.ones_like(values)
        while True:
            excess = ((values * kept) @ self.members - 1) / (kept @ self.members)
            shifted = values - excess @ self.members.T
            before, kept = kept, kept * (shifted > 0)
            if torch.equal(before, kept):
                break
        rows = rows.clamp(self.low, self.high)
        rows[..., self.places] = shifted * kept
        return rows


class Misfit:
    """The distance between updates, with each layer whitened by public inputs and errors."""

    def __init__(self, task: TableTask, layers: list[Dense], targets: Targets) -> None:
        self.tensor = functools.partial(torch.tensor, dtype=torch.float32, device=task.device)
        model = with_curved_relus(task.model, SOFTNESS).to(task.device, torch.float32)
        self.updates = task.client.batched(model, task.samples)
        self.classes, self.scaled = task.classes, targets.scaled
        levels = drop_levels(targets)[:, None]
        self.observed = self.tensor(targets.updates)
        self.slack = self.tensor(levels * (np.abs(targets.updates) < levels))
        noise = (targets.noise[:, None] + levels**2 / 50)[..., None]
        self.layers: list[tuple[Tensor, ...]] = []
        for layer in layers:
            features, errors = layer.factors(task.auxiliary.inputs, task.auxiliary.labels)
            (right, inputs), (left, units) = (
                _axes(features, INPUT_FLOOR),
                _axes(errors, ERROR_FLOOR),
            )
            variance = np.outer(left, right) / targets.samples + noise
            places = layer.gradient(np.arange(1.0, task.dimension + 1)[None])[0].astype(int) - 1
            whitening = units.T, inputs * (places[0, :, None] >= 0), variance**-0.5
            self.layers.append((torch.tensor(places), *map(self.tensor, whitening)))

    def __call__(self, rows: Tensor) -> Tensor:
        """One value for each of (starts, targets, samples, width) rows."""
        flat = rows.flatten(0, 1)
        updates = self.updates(flat[..., : -self.classes], flat[..., -self.classes :])
        updates = updates.view(*rows.shape[:2], -1)
        if self.scaled:
            sent = updates.detach() * (self.slack == 0)
            gain = torch.linalg.vecdot(sent, self.observed) / (sent.square().sum(-1) + 1e-20)
            updates = updates * gain.clamp(min=1e-3)[..., None]
        residual = updates - self.observed
        residual = residual - residual.clamp(-self.slack, self.slack)
        parts = [
            (left @ residual[..., places] @ right * weights).square().sum(dim=(-2, -1))
            for places, left, right, weights in self.layers
        ]
        return torch.stack(parts).sum(dim=0)


def _axes(values: Floats, floor: float) -> tuple[Floats, Floats]:
    """Second moments and their axes. Without a floor, rare directions would stall the search."""
    powers, axes = np.linalg.eigh(values.T.astype(float) @ values / len(values))
    return powers.clip(0) + floor * powers.mean() + 1e-20, axes


def match(
    task: TableTask,
    layers: list[Dense],
    targets: Targets,
    iterations: int,
    rng: np.random.Generator,
) -> list[list[Records]]:
    """For each target, the rows that each of several starts leads to, the best fit first."""
    misfit, hull = Misfit(task, layers, targets), Relaxation(task.schema, task.device)
    labels = task.auxiliary.labels
    encoded = np.eye(task.classes)[labels] if task.classes > 1 else labels
    valid = np.column_stack([task.auxiliary.inputs, encoded])
    picks = rng.integers(len(valid), size=(STARTS, len(targets.updates), targets.samples))
    rows = misfit.tensor((valid[picks] + valid.mean(axis=0)) / 2).requires_grad_()
    # Adam with one step size a row: one for each entry would not survive the projection.
    direction, power = torch.zeros_like(rows), torch.zeros_like(rows[..., :1])
    for step in counted(range(iterations), "matching step"):
        slope = hull.centred(torch.autograd.grad(misfit(rows).sum(), rows)[0].nan_to_num_(0))
        direction.lerp_(slope, 0.1)
        power.lerp_(slope.square().mean(-1, keepdim=True), 0.05 if step else 1)
        length = STEP * (1 + math.cos(math.pi * step / iterations)) / 2
        moved = rows.detach() - length * direction / (power.sqrt() + 1e-20)
        rows = hull.project(moved.nan_to_num_(0)).requires_grad_()
    orders = misfit(rows).argsort(dim=0).T.tolist()
    inputs, labels = np.split(rows.numpy(force=True), [-task.classes], axis=-1)
    labels = labels.argmax(-1) if task.classes > 1 else labels[..., 0]
    return [
        [Records(task.schema.snap(inputs[one, at]), labels[one, at]) for one in order]
        for at, order in enumerate(orders)
    ]
