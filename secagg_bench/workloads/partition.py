"""Who holds which record: the parts set aside first, then the clients' shares of the rest."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.records import Records

DECOYS_PER_CLASS = 99
MOST_SET_ASIDE = 2000  # auxiliary records, and as many test records
ENOUGH_PUBLIC = 100  # if the spare owners hold fewer, the clients give the rest
HELD_OUT = 0.3  # of a small table
FROM_CLIENTS = "The public records come from the clients' own owners, which favours the attacker."


@dataclass(frozen=True)
class Dataset:
    """Records in their stored type, and four disjoint parts that are the same in every trial."""

    inputs: NDArray[Any]  # (count, ...); uint8 stands for 255ths
    labels: Integers  # (count,), from 0 to classes - 1
    classes: int
    decoys: Integers  # indices, like the next three
    auxiliary: Integers
    test: Integers
    pool: Integers  # what clients draw from
    owners: Integers | None = None  # (count,) who holds each record, if the data says
    unused: int = 0  # records that the spare owners hold beyond the three parts
    warnings: tuple[str, ...] = ()
    targets: Floats | None = None  # (count,) of a regression, whose labels are all 0

    def take(self, indices: Integers) -> Records:
        """A copy, through which no other record can be reached."""
        inputs = self.inputs.take(indices, axis=0)
        if inputs.dtype == np.uint8:
            inputs = inputs.astype(np.float32)
            inputs /= 255
        return Records(
            inputs, (self.labels if self.targets is None else self.targets).take(indices)
        )

    def describe(self, noun: str) -> str:
        """A sentence on what was set aside."""
        parts = [len(part) for part in (self.auxiliary, self.decoys, self.test, self.pool)]
        distinct = sum(parts) + self.unused - len(self.test) * (self.decoys is self.test)
        said = (
            "Of {:,} distinct {}, {:,} are public, {:,} are decoys, {:,} test the model and {:,} "
            "are left for clients.".format(distinct, noun, *parts)
        )
        if self.decoys is self.test:
            said += " The decoys are the test records, and each trial draws the two halves anew."
        if self.unused:
            said += f" The other {self.unused:,} belong to owners that are set aside."
        repeats = len(self.labels) - distinct
        return said + (f" {repeats:,} repeats were left out." if repeats else "")

    def for_clients(self, clients: int) -> "Dataset":
        """With whole owners set aside, if the data names more of them than there are clients."""
        if self.owners is not None and clients not in self._by_clients:
            self._by_clients[clients] = _spare_owners(self, self.owners, clients)
        return self._by_clients.get(clients, self)

    def folded(self, seed: int) -> "Dataset":
        """For few records: the same 30% of each owner's classes are held out in every trial.

        Half of those are public, and the other half are both decoys and test records.
        """

        def sorted_in_kind(rows: Integers, rng: np.random.Generator) -> Integers:
            rows = rng.permutation(np.sort(rows))
            keys = [one[rows] for one in (self.labels, self.owners) if one is not None]
            return rows[np.lexsort(keys)]

        rows = np.concatenate([self.decoys, self.auxiliary, self.test, self.pool])
        rows = sorted_in_kind(rows, derive_rng(0, "held out"))
        out = np.diff(np.floor(HELD_OUT * np.arange(len(rows) + 1) + 1e-9)) > 0
        rng = derive_rng(seed, "folds")
        held = sorted_in_kind(rows[out], rng)
        decoys, public = rng.permutation(held[::2]), rng.permutation(held[1::2])
        split = replace(self, decoys=decoys, test=decoys, auxiliary=public, pool=rows[~out])
        return split if self.owners is None else replace(split, warnings=(FROM_CLIENTS,))

    @functools.cached_property
    def _by_clients(self) -> dict[int, "Dataset"]:
        return {}

    @functools.cached_property
    def pool_by_class(self) -> list[Integers]:
        return [self.pool[self.labels[self.pool] == label] for label in range(self.classes)]


def set_aside(
    inputs: NDArray[Any],
    labels: NDArray[Any],
    owners: NDArray[Any] | None = None,
    real: bool = False,
) -> Dataset:
    """Decoys, public and test records take at most a fifth each. `real` labels are targets."""
    targets = labels.astype(np.float32) if real else None
    names, labels = np.unique(labels, return_inverse=True)
    if owners is not None:
        owners = np.unique(owners, return_inverse=True)[1]
    # A repeated record could be private and public at once, so only one copy is used.
    distinct = _distinct(inputs, labels, owners)
    if targets is not None:
        names, labels = names[:1], np.zeros_like(labels)
    order = derive_rng(0, "set aside").permutation(distinct)
    by_class = [order[labels[order] == label] for label in range(len(names))]
    decoys = np.concatenate(
        [members[: min(DECOYS_PER_CLASS, max(1, len(members) // 5))] for members in by_class]
    )
    count = min(MOST_SET_ASIDE, len(order) // 5)
    rest = derive_rng(0, "rest").permutation(_without(distinct, decoys))
    auxiliary, test, pool = np.split(rest, [count, 2 * count])
    if not len(auxiliary) or not len(pool):
        raise InputError(
            f"{len(order):,} distinct records in {len(names):,} classes are too few to set decoys, "
            "auxiliary data and test data aside. Give five or more of each class."
        )
    return Dataset(
        inputs, labels, len(names), decoys, auxiliary, test, pool, owners, targets=targets
    )


def _distinct(inputs: NDArray[Any], labels: Integers, owners: Integers | None) -> Integers:
    """The sorted indices of one copy of each record. Under another label it is another record.

    Of several owners with a copy, one that follows from the record keeps it, whatever their order.
    """
    entries = math.prod(inputs.shape[1:])
    words = np.ascontiguousarray(inputs).reshape(len(inputs), entries).view(f"u{inputs.itemsize}")
    factors = derive_rng(0, "hash").integers(2**64, size=entries + 2, dtype=np.uint64) | 1
    hashes = np.einsum("ij,j->i", words, factors[2:]) + labels.astype(np.uint64) * factors[0]
    if np.diff(np.sort(hashes)).all():  # the usual case, which is ten times faster to see
        return np.arange(len(inputs))
    keys = (
        [hashes] if owners is None else [(hashes + owners.astype(np.uint64)) * factors[1], hashes]
    )
    order = np.lexsort(keys)
    alike = np.flatnonzero(np.diff(hashes[order]) == 0)
    earlier, later = order[alike], order[alike + 1]
    same = (words[earlier] == words[later]).all(axis=1) & (labels[earlier] == labels[later])
    return _without(np.arange(len(inputs)), earlier[same])


def _without(indices: Integers, *taken: Integers) -> Integers:
    return indices[~np.isin(indices, np.concatenate(taken), kind="table")]


def _spare_owners(data: Dataset, owners: Integers, clients: int) -> Dataset:
    """Parts of the same sizes, from owners that are never clients, as far as those reach.

    A real attacker has none of the clients' records, and those would tell it about the rest.
    """
    rng = derive_rng(0, "owners")
    order = rng.permutation(np.concatenate([data.decoys, data.auxiliary, data.test, data.pool]))
    names, ranks = np.unique(owners[order], return_inverse=True)
    ranks = rng.permutation(len(names))[ranks]
    wanted = np.bincount(data.labels[data.decoys], minlength=data.classes)
    members = [data.labels[order] == label for label in range(data.classes)]
    # Enough owners to fill the three parts, and to leave as many of a class as its decoys take.
    last = max(
        np.sort(ranks)[-len(data.pool) - 1],
        *(np.sort(ranks[own])[: 2 * n][-1] for own, n in zip(members, wanted, strict=True)),
    )
    spare = ranks <= min(last, len(names) - clients - 1)
    # Half of what the spare owners hold of a class is kept for the public records.
    offered = (
        np.concatenate([np.array_split(order[own & spare], 2)[0], order[own & ~spare]])
        for own in members
    )
    decoys = np.concatenate([one[:n] for one, n in zip(offered, wanted, strict=True)])
    outside, inside = _without(order[spare], decoys), _without(order[~spare], decoys)
    public = len(data.auxiliary)
    public = min(public, len(outside)) if len(outside) >= ENOUGH_PUBLIC else public
    rest = np.concatenate([outside, inside])
    auxiliary, test = rest[:public], rest[public : public + len(data.test)]
    pool, unused = (_without(part, auxiliary, test) for part in (inside, outside))
    split = replace(
        data, decoys=decoys, auxiliary=auxiliary, test=test, pool=pool, unused=len(unused)
    )
    borrowed = [len(_without(part, order[spare])) for part in (auxiliary, decoys)]
    if not any(borrowed):
        return split
    warning = (
        f"{borrowed[0]:,} of the {public:,} public records and {borrowed[1]:,} of the "
        f"{len(decoys):,} decoys come from the clients, since too few of the {len(names):,} owners "
        "are spare. Lower workload.clients to set whole owners aside."
    )
    return replace(split, warnings=(warning,))


def unequal_counts(clients: int, samples: int, imbalance: float) -> Integers:
    """Log-normal sizes with a mean near `samples`, at least 2 if that is, alike in all trials."""
    sizes = derive_rng(0, "sizes").lognormal(-(imbalance**2) / 2, imbalance, clients)
    counts: Integers = np.maximum(min(2, samples), np.rint(samples * sizes)).astype(np.int64)
    return counts


def own_shares(data: Dataset, clients: int, samples: int, seed: int) -> list[Integers]:
    """The indices of randomly chosen owners, each with at most `samples` of its own records."""
    assert data.owners is not None
    rng = derive_rng(seed, "shares")
    pool = rng.permutation(data.pool)
    pool = pool[np.argsort(data.owners[pool], kind="stable")]
    held = np.split(pool, np.flatnonzero(np.diff(data.owners[pool])) + 1)
    if clients > len(held):
        raise InputError(
            f"The data has {len(held):,} clients with records left once some are set aside, not "
            f"{clients:,}. Set workload.clients to at most {len(held)}."
        )
    return [held[owner][:samples] for owner in rng.permutation(len(held))[:clients]]


def disjoint_shares(
    data: Dataset, sizes: Integers, dirichlet: float | None, seed: int
) -> list[Integers]:
    """Each client's indices, dealt in turn, so later clients do not affect earlier ones."""
    rng = derive_rng(seed, "shares")
    if dirichlet is None:
        return np.split(rng.permutation(data.pool), np.cumsum(sizes))[:-1]
    decks = [rng.permutation(members) for members in data.pool_by_class]
    shares = []
    for samples in sizes:
        left = np.array([len(deck) for deck in decks])
        counts = _class_counts(left, samples, dirichlet, rng)
        dealt = [deck[:count] for deck, count in zip(decks, counts, strict=True)]
        decks = [deck[count:] for deck, count in zip(decks, counts, strict=True)]
        shares.append(rng.permutation(np.concatenate(dealt)))
    return shares


def overlapping_share(
    data: Dataset, sizes: Integers, dirichlet: float | None, seed: int, client: int
) -> Integers:
    """A client's indices from the whole pool. They repeat only when a class is too small."""
    rng, samples = derive_rng(seed, "share", client), int(sizes[client])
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
    # A small concentration underflows to zeros, perhaps on every class that has records left.
    proportions = rng.dirichlet(np.full(len(limits), concentration)) + 1e-300
    counts = np.zeros_like(limits)
    while missing := samples - int(counts.sum()):
        chances = proportions * (counts < limits)
        counts = np.minimum(limits, counts + rng.multinomial(missing, chances / chances.sum()))
    return counts


@dataclass(frozen=True)
class Shares(Sequence[Records]):
    """Each client's records, made when asked for: 10,000 clients of 1,000 digits take 31 GB."""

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
