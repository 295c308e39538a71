"""Who holds which image: the parts set aside first, then the clients' shares of the rest."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from secagg_bench.arrays import Integers
from secagg_bench.seeds import derive_rng
from secagg_bench.workloads.base import Records

DECOYS_PER_CLASS = 99
MOST_SET_ASIDE = 2000  # auxiliary images, and as many test images


@dataclass(frozen=True)
class Dataset:
    """Images in their stored type, and four disjoint parts that are the same in every trial."""

    pixels: NDArray[Any]  # (count, channels, height, width), uint8, or float32 in [0, 1]
    labels: Integers  # (count,), from 0 to classes - 1
    classes: int
    decoys: Integers  # indices, like the next three
    auxiliary: Integers
    test: Integers
    pool: Integers  # what clients draw from

    def take(self, indices: Integers) -> Records:
        """A copy, through which no other image can be reached."""
        pixels = self.pixels.take(indices, axis=0)
        if pixels.dtype == np.uint8:
            pixels = pixels.astype(np.float32)
            pixels /= 255
        return Records(pixels, self.labels.take(indices))

    @functools.cached_property
    def pool_by_class(self) -> list[Integers]:
        return [self.pool[self.labels[self.pool] == label] for label in range(self.classes)]


def set_aside(pixels: NDArray[Any], labels: Integers) -> Dataset:
    """Split a data set. Decoys, auxiliary data and test data take at most a fifth each."""
    # A repeated image could be private and public at once, so only one copy is used.
    distinct = {image.tobytes(): index for index, image in enumerate(pixels)}
    order = derive_rng(0, "set aside").permutation(sorted(distinct.values()))
    names, labels = np.unique(labels, return_inverse=True)
    by_class = [order[labels[order] == label] for label in range(len(names))]
    decoys = np.concatenate(
        [members[: min(DECOYS_PER_CLASS, max(1, len(members) // 5))] for members in by_class]
    )
    count = min(MOST_SET_ASIDE, len(order) // 5)
    rest = derive_rng(0, "rest").permutation(np.setdiff1d(order, decoys))
    auxiliary, test, pool = np.split(rest, [count, 2 * count])
    return Dataset(pixels, labels, len(names), decoys, auxiliary, test, pool)


def disjoint_shares(
    data: Dataset, clients: int, samples: int, dirichlet: float | None, seed: int
) -> Integers:
    """(clients, samples) indices, dealt in turn, so later clients do not affect earlier ones."""
    rng = derive_rng(seed, "shares")
    if dirichlet is None:
        return rng.permutation(data.pool)[: clients * samples].reshape(clients, samples)
    decks = [rng.permutation(members) for members in data.pool_by_class]
    shares = []
    for _ in range(clients):
        left = np.array([len(deck) for deck in decks])
        counts = _class_counts(left, samples, dirichlet, rng)
        dealt = [deck[:count] for deck, count in zip(decks, counts, strict=True)]
        decks = [deck[count:] for deck, count in zip(decks, counts, strict=True)]
        shares.append(rng.permutation(np.concatenate(dealt)))
    return np.array(shares)


def overlapping_share(
    data: Dataset, samples: int, dirichlet: float | None, seed: int, client: int
) -> Integers:
    """(samples,) indices from the whole pool. They repeat only when a class is too small."""
    rng = derive_rng(seed, "share", client)
    if dirichlet is None:
        return rng.choice(data.pool, samples, replace=False)
    limits = np.array([samples if len(members) else 0 for members in data.pool_by_class])
    counts = _class_counts(limits, samples, dirichlet, rng)
    drawn = [
        rng.choice(members, count, replace=count > len(members))
        for members, count in zip(data.pool_by_class, counts, strict=True)
    ]
    return rng.permutation(np.concatenate(drawn))


def _class_counts(
    limits: Integers, samples: int, concentration: float, rng: np.random.Generator
) -> Integers:
    """Dirichlet-multinomial counts. What a class cannot give is drawn again from the others."""
    # A small concentration underflows to zeros, perhaps on every class that has images left.
    proportions = rng.dirichlet(np.full(len(limits), concentration)) + 1e-300
    counts = np.zeros_like(limits)
    while missing := samples - int(counts.sum()):
        chances = proportions * (counts < limits)
        counts = np.minimum(limits, counts + rng.multinomial(missing, chances / chances.sum()))
    return counts


@dataclass(frozen=True)
class Shares(Sequence[Records]):
    """Each client's images, made when asked for: 10,000 clients of 1,000 would take 31 GB."""

    data: Dataset
    clients: int
    indices: Callable[[int], Integers]

    def __len__(self) -> int:
        return self.clients

    @overload
    def __getitem__(self, index: int) -> Records: ...
    @overload
    def __getitem__(self, index: slice) -> list[Records]: ...
    def __getitem__(self, index: int | slice) -> Records | list[Records]:
        chosen = range(self.clients)[index]
        if isinstance(chosen, range):
            return [self[client] for client in chosen]
        return self.data.take(self.indices(chosen))
