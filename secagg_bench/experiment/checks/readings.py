"""Ways to read a raw view that may cancel its masks: each number, pairs, and linear relations."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.errors import InputError
from secagg_bench.wire.elimination import relations
from secagg_bench.wire.ring import Ring, Words

Raw: TypeAlias = NDArray[Any]

GAP = 25  # uniform words leave a gap of this many spacings under the modulus once in 10¹¹ times
SPARE = 12  # samples beyond the rank that the secrets can have
MOST_PAIRS = 4096
EXACT = 2**53  # floats hold whole numbers up to this


@dataclass(frozen=True)
class Reading:
    """Some functions of a view, each zero at the first view."""

    read: Callable[[Raw], Floats]
    sources: Callable[[int], Integers]  # the numbers behind one of them
    fault: str  # with {} for those numbers
    modulus: int | None = None  # if rounding could show as any value under it


@dataclass(frozen=True)
class Samples:
    """Views of one cohort under different secrets. Some of the numbers may be words of `ring`."""

    views: Sequence[Raw]
    ring: Ring | None = None

    @functools.cached_property
    def varying(self) -> Flags:
        return np.asarray(np.any([one != self.views[0] for one in self.views[1:]], axis=0))

    @functools.cached_property
    def whole(self) -> Flags:
        return np.asarray(np.all([one == np.round(one) for one in self.views], axis=0))

    @functools.cached_property
    def words(self) -> Flags:
        if self.ring is None:
            return np.zeros(len(self.varying), bool)
        sizes = np.max([np.abs(one.astype(float)) for one in self.views], axis=0)
        return np.asarray(self.varying & self.whole & (sizes <= self.ring.modulus))

    def moduli(self, used: Flags, owner: object) -> list[Ring]:
        """Those that the `used` words fill: numbers that their `owner` names, or the usual ones."""
        values = np.concatenate([one[used] for one in self.views])
        span = max(int(values.max()), 0) - min(int(values.min()), 0)
        if values.dtype.kind == "f" and span > EXACT:
            return []
        places = (owner, *type(owner).__mro__, inspect.getmodule(owner))
        named = [one for place in places for one in getattr(place, "__dict__", {}).values()]
        power, most = 2 ** span.bit_length(), span * (1 + GAP / len(values)) + 1

        def rings(candidates: Any) -> Iterator[Ring]:
            for one in candidates:
                if isinstance(one, int | np.integer) and span < one <= most:
                    with contextlib.suppress(InputError):
                        yield Ring(int(one))

        prime = next(rings(range(power - 1, power - 400, -1)), None)
        return list(dict.fromkeys(rings(named))) or [*rings([power]), *filter(None, [prime])]

    def each(self) -> Reading:
        return Reading(self.moved, lambda at: np.array([at]), "the masks do not hide {}")

    def pairs(self) -> Reading:
        """Of numbers that the secrets move alike, or oppositely."""
        used = np.flatnonzero(self.varying)
        moves = np.stack([self.moved(one)[used] for one in self.views[1:]])
        keys = np.random.default_rng(0).uniform(1, 2, len(moves)) @ moves
        signs, order = np.sign(keys), np.argsort(np.abs(keys), kind="stable")
        ranked = (moves * signs)[:, order]
        alike = np.abs(np.diff(ranked)).max(axis=0) <= 1e-5 * np.abs(ranked[:, 1:]).max(axis=0)
        found = np.random.default_rng(0).permutation(np.flatnonzero(alike))[:MOST_PAIRS]
        one, other = order[found], order[found + 1]

        def read(view: Raw) -> Floats:
            moved = self.moved(view)[used] * signs
            gaps = moved[one] - moved[other]
            if self.ring is not None:
                modulus = float(self.ring.modulus) * self.words[used[one]]
                gaps -= modulus * np.rint(gaps / self.ring.modulus)
            return np.asarray(gaps)

        return Reading(read, lambda at: used[[one[at], other[at]]], "{} have the same mask")

    def combinations(self, used: Integers, more: Sequence[Raw]) -> Iterator[Reading]:
        """Of the `used` numbers, from `more` views: `SPARE` more than there are numbers."""
        fault = "the masks cancel in a combination of {}"
        words, reals = used[self.words[used]], used[~self.words[used]]
        if self.ring is not None and len(words):
            ring = self.ring
            rows = relations(ring, np.stack([self.shift(one, words) for one in more], axis=1))

            def read(view: Raw) -> Floats:
                moved = ring.combine(rows, self.shift(view, words)[:, None])
                return ring.signed(moved[:, 0]).astype(float)

            yield Reading(read, lambda at: words[rows[at] != 0], fault, ring.modulus)
        if len(reals):
            axes = np.linalg.svd([self.moved(one)[reals] for one in more])[2]
            yield Reading(
                lambda view: axes @ self.moved(view)[reals],
                lambda at: reals[np.abs(axes[at]) > 1e-3],
                fault,
            )

    def moved(self, view: Raw) -> Floats:
        """From the first view, and for words by the shorter way round."""
        moved = view.astype(float) - self.views[0].astype(float)
        if self.ring is not None:
            moved[self.words] = self.ring.signed(self.shift(view, self.words))
        return np.asarray(moved)

    def shift(self, view: Raw, used: Flags | Integers) -> Words:
        assert self.ring is not None
        new, old = (
            self.ring.of(one[used].astype(np.int64) if one.dtype.kind == "f" else one[used])
            for one in (view, self.views[0])
        )
        return self.ring.subtract(new, old)
