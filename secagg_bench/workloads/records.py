"""Records of any kind of data, and what an attacker is asked and claims about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Flags, Floats, Integers

MOST_RECORDS = 400  # scored in a trial


@dataclass(frozen=True)
class Records:
    """Examples of any kind of data."""

    inputs: NDArray[Any]  # (count, ...)
    labels: NDArray[Any]  # (count,) classes, or the real numbers of a regression

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def strata(self) -> Integers:
        """The class that each is compared within. Real targets are all one class."""
        return np.zeros(len(self), np.int64) if self.labels.dtype.kind == "f" else self.labels

    def take(self, rows: Integers | slice) -> Self:
        return type(self)(self.inputs[rows], self.labels[rows])

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        inputs, labels = zip(*((one.inputs, one.labels) for one in parts), strict=True)
        return type(parts[0])(np.concatenate(inputs), np.concatenate(labels))

    @property
    def pixels(self) -> Floats:
        """The inputs of images: (count, channels, height, width), float32 in [0, 1]."""
        return self.inputs


@dataclass(frozen=True)
class Reconstruction:
    """Recovered records of any kind. The first field keeps the name that images gave it."""

    pixels: NDArray[Any]  # (count, ...), shaped like the inputs of `Records`
    labels: Integers  # (count,) inferred; -1 if unknown
    owners: Integers  # (count,) index into the targets; -1 if not attributed
    label_counts: Integers | None = None  # (targets, classes)
    shortlist: Flags | None = None  # (count,) the records that identification rests on, or all
    failures: tuple[str, ...] = ()  # why a part of the recovery could not run, in sentences
    note: str = ""  # a remark that casts no doubt on the scores
    ordered: bool = True  # False if only the records' parts were sought, and not their order

    @property
    def inputs(self) -> NDArray[Any]:
        return self.pixels

    @property
    def listed(self) -> Flags:
        return np.ones(len(self.owners), bool) if self.shortlist is None else self.shortlist


@dataclass(frozen=True)
class Held:
    """The truth that a reconstruction is scored against."""

    private: Sequence[Records]  # one entry for each target
    decoys: Records
    test: Records  # held by nobody, like the decoys
    rng: np.random.Generator
    # An attacker that aims at one of many clients has no other's records to tell that one's from.
    rivalled: bool = True

    def strangers(self, records: Records) -> Records:
        """As many records that nobody held, of the same classes where the test set has them."""
        same = self.test.strata == records.strata[:, None]
        return self.test.take(np.argmax(same + self.rng.random(same.shape), axis=1))


@dataclass(frozen=True)
class Question:
    """Which of these records does each of these clients hold? Their order tells nothing."""

    clients: Sequence[int]
    candidates: Records


@dataclass(frozen=True)
class Membership:
    scores: Floats  # (clients, candidates), higher where the client more likely holds it
    failures: tuple[str, ...] = ()  # why low scores are no sign of privacy, in sentences
    rehearsed: float = 0.0  # the share of line-ups won in the attacker's rehearsal
