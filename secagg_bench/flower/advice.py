"""What Flower's encoding does to a user's updates, and the least change that mends it."""

import math
from collections.abc import Iterator
from dataclasses import asdict, astuple, replace

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.flower.settings import Graph, Losses, Settings
from secagg_bench.workloads.base import Cohort

HEADROOM = 2  # an advised range over the largest value, since weights grow in training
FINEST = 2**24  # levels: Flower computes in float32, so more gain nothing


def wrap(settings: Settings, clients: int, counts: Floats | None) -> str | None:
    """Why the sum can wrap. The top of the range becomes quantization_range, not one less."""
    top, modulus = settings.quantization_range, settings.modulus_range
    if clients * top >= modulus:
        return f"{clients:,} clients × quantization_range {top} reach modulus_range {modulus}."
    if settings.overflows:
        return "Flower rounds to int32, which cannot hold quantization_range."
    if counts is not None:
        levels = settings.levels(counts)
        if (levels.sum() if len(levels) == clients else clients * levels.max()) >= modulus:
            return "the sample counts are so far above max_weight that their sum does."
    return None


def ignores_clients(settings: Settings, counts: Floats | None) -> bool:
    """Whether the weight of a client with samples rounds to zero."""
    return counts is not None and bool((settings.levels(counts[counts > 0]) == 0).any())


def losses_on(settings: Settings, cohort: Cohort, integers: bool = False) -> Losses:
    """Over all rounds, on the floats or on the integer buffers."""
    counts = _counts(settings, cohort)
    found = [settings.losses(*sent, counts) for sent in _rounds(cohort, integers)]
    return Losses(*map(sum, zip(*map(astuple, found), strict=True)))


def advise(
    settings: Settings, graph: Graph, counts: Floats | None, cohort: Cohort | None, max_error: float
) -> dict[str, float] | None:
    """Arguments for SecAggPlusWorkflow on this graph, or None if no encoding is precise enough."""
    for tried in _mended(settings, counts, cohort):
        tried = _unwrapped(tried, graph.clients, counts)
        if ignores_clients(tried, counts):
            continue
        if cohort is None or losses_on(tried, cohort).error <= max_error:
            chosen = {
                "num_shares": 1.0 if graph.shares == graph.clients else graph.shares,
                "reconstruction_threshold": (
                    1.0 if graph.threshold == graph.shares else graph.threshold
                ),
            }
            return chosen | asdict(tried) | chosen
    return None


def _mended(settings: Settings, counts: Floats | None, cohort: Cohort | None) -> Iterator[Settings]:
    """Encodings, each a larger change than the one before."""
    most = settings.max_weight if counts is None else float(counts.max())
    settings = replace(settings, max_weight=max(settings.max_weight, most))
    yield settings
    yield _fitted(settings, cohort)
    settings = _fitted(replace(settings, max_weight=most), cohort)
    yield settings
    yield replace(settings, quantization_range=FINEST, modulus_range=2**48)


def _fitted(settings: Settings, cohort: Cohort | None) -> Settings:
    """With a power of two for a range, that holds all that these clients would send."""
    if cohort is None:
        return settings
    largest = max(
        count / settings.max_weight * float(np.abs(row if base is None else row + base).max())
        for changes, base in _rounds(cohort, integers=False)
        for count, row in zip(_counts(settings, cohort), changes, strict=True)
    )
    exponent = math.ceil(math.log2(HEADROOM * largest or 1))
    return replace(settings, clipping_range=2.0 ** min(max(exponent, -90), 90))


def _unwrapped(settings: Settings, clients: int, counts: Floats | None) -> Settings:
    """Flower sends int64, so a wider modulus costs no bytes."""
    if not wrap(settings, clients, counts):
        return settings
    top = min(settings.quantization_range, 2**30)
    modulus = max(2 ** (clients * top).bit_length(), settings.modulus_range)
    return replace(settings, quantization_range=top, modulus_range=modulus)


def _counts(settings: Settings, cohort: Cohort) -> Floats:
    if cohort.weights is None:
        return np.full(cohort.clients, settings.max_weight)
    return cohort.weights


def _rounds(cohort: Cohort, integers: bool) -> Iterator[tuple[Floats, Floats | None]]:
    """Each round's (clients, d) changes, and the model that they were added to."""
    chosen = slice(None) if cohort.integers is None else cohort.integers == integers
    for index in range(cohort.rounds or 1):
        changes, base = cohort.updates(range(cohort.clients), index), cohort.base(index)
        yield changes[:, chosen], None if base is None else base[chosen]
