"""The built-in poisoners. μ and σ are the honest updates' mean and deviation, entry by entry."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.base.options import option
from secagg_bench.federation.poisoner import Knowledge, Poisoner
from secagg_bench.workloads.base import Size, Task
from secagg_bench.workloads.records import Records

LADDER = (0.25, 1.0, 4.0, 16.0, 64.0, 512.0, 1e5)  # the scales that a search starts with
GAIN = 1.01  # in harm, for which it takes another scale
ENOUGH = 4  # times the honest mean or spread, which reverses training; more may wrap a masked sum
LOUD = 1e6  # beyond any power limit


@dataclass(frozen=True, kw_only=True)
class SignFlip(Poisoner):
    """Each sends minus its own update."""

    scale: float = option(1.0, "The factor on it.", above=0, at_most=1e12)

    def forge(self, known: Knowledge) -> Floats:
        return -self.scale * known.own


@dataclass(frozen=True, kw_only=True)
class LabelFlip(Poisoner):
    """Each trains on its records with the order of the classes reversed."""

    def forge(self, known: Knowledge) -> Floats:
        last = _classes(known.public.require_task()) - 1
        return known.train(lambda records: replace(records, labels=last - records.labels))


@dataclass(frozen=True, kw_only=True)
class InnerProduct(Poisoner):
    """All send a negative multiple of the honest mean (arXiv 1903.03936)."""

    scale: float = option(2.0, "ε, in −εμ.", above=0, at_most=1e12)

    def forge(self, known: Knowledge) -> Floats:
        return np.asarray(-self.scale * known.honest.mean(axis=0))


@dataclass(frozen=True, kw_only=True)
class Little(Poisoner):
    """All shift the honest mean by a little, within the honest spread (arXiv 1902.06156)."""

    deviations: float | None = option(
        None, "z, in μ − zσ; null is the paper's, which is 0 for one poisoner.", at_least=0
    )

    def forge(self, known: Knowledge) -> Floats:
        honest, shift = len(known.honest), self.deviations
        if shift is None:
            needed = max(len(known.weights) // 2 + 1 - len(known.rows), 1)
            shift = NormalDist().inv_cdf(max(1 - needed / honest, 0.5))
        return np.asarray(known.honest.mean(axis=0) - shift * _deviation(known.honest))


@dataclass(frozen=True, kw_only=True)
class Mimic(Poisoner):
    """All copy the honest update that lies farthest along the direction of most spread."""

    def forge(self, known: Knowledge) -> Floats:
        centred = known.honest - known.honest.mean(axis=0, dtype=float)
        along = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
        return np.asarray(known.honest[np.abs(along).argmax()])


@dataclass(frozen=True, kw_only=True)
class Tuned(Poisoner):
    """In every round, all send what moves the rule in use farthest from the honest mean.

    They search the scales of `inner_product` and of `little`, whose shift here opposes μ.
    """

    def forge(self, known: Knowledge) -> Floats:
        mean, deviation = known.honest.mean(axis=0), _deviation(known.honest)
        length = float(np.linalg.norm(mean)) or 1.0
        spread = float(np.linalg.norm(deviation)) or length
        enough = ENOUGH * max(length, spread)

        def along(direction: Floats) -> tuple[float, Floats]:
            return _search(
                known,
                lambda scale: mean - scale * direction,
                lambda estimate: min(float(np.linalg.norm(estimate - mean)), enough),
            )

        found = map(along, (mean * (spread / length), deviation * np.sign(mean)))
        return max(found, key=lambda one: one[0])[1]


@dataclass(frozen=True, kw_only=True)
class Backdoor(Poisoner):
    """Each also trains on copies of its records that bear a trigger and the target label.

    It scales its update by whatever gets most past the rule, up to the inverse of the poisoners'
    weight, which replaces the model under the mean (arXiv 1807.00459).
    """

    label: int = option(0, "The class that the trigger is to give.", at_least=0)
    size: int = option(
        4, "The trigger sets a corner of this side to the largest public value.", at_least=1
    )

    def triggered(self, records: Records, task: Task) -> Records:
        if self.label >= _classes(task):
            raise InputError(f"poison.label must be below the {task.classes} classes.")
        inputs = np.array(records.inputs)
        corner = inputs[..., : self.size, :] if inputs.ndim > 2 else inputs
        corner[..., : self.size] = task.auxiliary.inputs.max()
        return Records(inputs, np.full_like(records.labels, self.label))

    def forge(self, known: Knowledge) -> Floats:
        task, weights = known.public.require_task(), known.weights
        own = known.train(lambda records: Records.joined([records, self.triggered(records, task)]))
        aim, most = own.mean(axis=0), weights.sum() / (weights[known.rows].sum() or 1)
        mean = known.honest.mean(axis=0)
        return _search(
            known,
            lambda scale: np.asarray(min(scale, most) * own),
            lambda estimate: float((estimate - mean) @ aim),
        )[1]


@dataclass(frozen=True, kw_only=True)
class Boost(Poisoner):
    """Over the air, all send minus the honest mean at their full power."""

    def check(self, scheme: Aggregator, size: Size) -> None:
        super().check(scheme, size)
        if not scheme.traits.analogue:
            raise NotApplicable("This poisoner needs signals that add up in the air.")

    def forge(self, known: Knowledge) -> Floats:
        return np.asarray(-LOUD * known.honest.mean(axis=0))


@dataclass(frozen=True, kw_only=True)
class Jammer(Boost):
    """Over the air, each sends independent noise at its full power."""

    def forge(self, known: Knowledge) -> Floats:
        return known.rng.normal(0, LOUD * np.abs(known.honest).max(), known.own.shape)


def _search(
    known: Knowledge, forge: Callable[[float], Floats], harm: Callable[[Floats], float]
) -> tuple[float, Floats]:
    """The most harm and what does it. A rule drops what is too large, so it is not monotone."""
    best, most = LADDER[0], -math.inf

    def attempt(scales: Iterable[float]) -> None:
        nonlocal best, most
        for scale in scales:
            estimate = known.estimate(forge(scale))
            if estimate is not None and (done := harm(estimate)) > max(most, GAIN * most):
                best, most = scale, done

    attempt(LADDER)
    for factor in (2, 2**0.5, 2**0.25) if best < LADDER[-1] else ():
        attempt([best / factor, best * factor])
    return most, forge(best)


def _deviation(updates: Floats) -> Floats:
    return np.asarray(updates.std(axis=0, ddof=min(1, len(updates) - 1)))


def _classes(task: Task) -> int:
    if task.classes < 2:
        raise NotApplicable("This poisoner changes classes, and the task predicts none.")
    return task.classes
