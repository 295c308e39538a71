"""Coordinates in which public records' gradients in one layer are nearly uncorrelated."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd

from secagg_bench.attacks.membership.gradients import Factors
from secagg_bench.base.arrays import Floats, Integers

MOST_AXES = 4700  # beyond these, a covariance is diagonal plus low rank
LOW_RANK = 400
WIDE, LEANING = 1024, 0.3  # units, and the weight that their covariance adds to its diagonal
FEW_RECORDS = 8  # the rank up to which gradients are turned as factors
ROUNDING = 1e-5  # of a block's norm
OWN_CLASS = 0.6  # the weight of a class's own records in its covariance


@dataclass(frozen=True)
class Basis:
    """Principal axes and, if they are few, each entry of what they leave. It keeps dot products."""

    leading: Floats  # (entries, rank)
    powers: Floats  # the mean square of each coordinate

    @classmethod
    def of_moments(cls, moments: Floats) -> Self:
        powers, axes = torch.linalg.eigh(torch.from_numpy(moments))
        return cls(axes.numpy(), _floored(powers.numpy().clip(0)))

    @classmethod
    def of_samples(cls, *parts: Floats) -> Self:
        rows, size = sum(map(len, parts)), parts[0].shape[1]
        if size <= min(MOST_AXES, max(2 * rows, LOW_RANK)):
            return cls.of_moments(np.asarray(sum(part.T @ part for part in parts)) / rows)
        # The axes fit their own records too well, so the powers are measured on others too.
        fitted = parts[0][: -(-3 * len(parts[0]) // 4)]
        rank = min(LOW_RANK, len(fitted) // 2 + 1)
        leading = randomized_svd(fitted, rank, n_iter=1, random_state=0)[2].T
        fresh = parts[0][min(len(fitted), len(parts[0]) - 1) :]
        return cls(leading, _floored(np.mean(cls(leading, leading[0])(fresh) ** 2, axis=0)))

    @classmethod
    def of_errors(cls, errors: Floats) -> Self:
        """A wide layer has too few for its covariance, which then leans on its diagonal.

        Their sizes have heavy tails, so the largest count for less.
        """
        rows, size = errors.shape
        if not (WIDE < size <= MOST_AXES and rows < 4 * size and errors.any()):
            return cls.of_samples(errors)
        energies = np.vecdot(errors, errors)
        tempered = errors / (energies[:, None] ** 0.25 + 1e-30)
        moments = tempered.T @ tempered
        moments += LEANING * np.diag(np.diag(moments))
        powers, axes = torch.linalg.eigh(torch.from_numpy(moments / moments.trace()))
        return cls(axes.numpy(), (powers.numpy().clip(0) + 1e-3 / size) * energies.mean())

    def __call__(self, vectors: Floats) -> Floats:
        flat = vectors.reshape(-1, vectors.shape[-1])
        along = flat @ self.leading
        if along.shape != flat.shape:
            along = np.concatenate([along, flat - along @ self.leading.T], axis=1)
        return along.reshape(*vectors.shape[:-1], along.shape[-1])


def _floored(powers: Floats) -> Floats:
    """The least powers of a sample are too small, and whitening would stake all on them."""
    return np.asarray(powers + 0.2 * np.median(powers) + 1e-3 * powers.mean(), np.float32)


def class_bases(samples: Iterable[Floats], labels: Integers, classes: int) -> list[Basis]:
    """A basis for each class. Each of `samples` has one vector for each label."""
    parts = list(samples)
    sums = []
    for label in range(classes):
        own = np.concatenate([part[labels == label] for part in parts])
        sums.append(own.T @ own / np.float32(len(parts)))
    pooled, counts = sum(sums) / np.float32(len(labels)), np.bincount(labels, minlength=classes)
    # A rare class leans on the others.
    shares = OWN_CLASS / (counts + 10)
    return [
        Basis.of_moments(float(share) * own + float(1 - share * count) * pooled)
        for own, share, count in zip(sums, shares, counts, strict=True)
    ]


@dataclass(frozen=True)
class Axes:
    """A basis for a layer's errors and one for its inputs."""

    errors: Basis
    inputs: Basis
    scale: float  # from the product of their powers to a record's gradient's

    @property
    def powers(self) -> Floats:
        """(units, features)"""
        return np.outer(self.errors.powers * np.float32(self.scale), self.inputs.powers)

    def of_factors(self, factors: Factors) -> Factors:
        return Factors(self.errors(factors.errors), self.inputs(factors.inputs))

    def of_blocks(self, blocks: Floats | Factors) -> Floats:
        """(count, units, features), from the same or from `factored` blocks."""
        if isinstance(blocks, Factors):
            return self.of_factors(blocks).whole()
        rows, leading = self.inputs(blocks), self.errors.leading
        if leading.shape[0] == leading.shape[1]:
            return leading.T @ rows
        return np.ascontiguousarray(self.errors(rows.mT).mT)

    def of_rows(self, blocks: Floats | Factors) -> Floats:
        """As `of_blocks`, with the units left as they are."""
        if isinstance(blocks, Factors):
            return Factors(blocks.errors, self.inputs(blocks.inputs)).whole()
        return self.inputs(blocks)


def factored(blocks: Floats) -> Floats | Factors:
    """(count, units, features) blocks as factors, if a few records explain each of them.

    A few inputs are much cheaper to turn into each class's basis than a row for every unit.
    """
    if min(blocks.shape[1:]) < 4 * FEW_RECORDS:
        return blocks
    probe = np.random.default_rng(0).standard_normal((blocks.shape[2], 2 * FEW_RECORDS), np.float32)
    sketch = (blocks @ probe).astype(float)
    vectors, sizes, _ = np.linalg.svd(sketch, full_matrices=False)
    if np.any(sizes[:, FEW_RECORDS] > ROUNDING * sizes[:, 0]):
        return blocks
    errors = np.ascontiguousarray(vectors.mT[:, :FEW_RECORDS], np.float32)
    return Factors(errors, errors @ blocks)
