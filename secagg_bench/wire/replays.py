"""A coalition's view of a scene, as a function of the inputs and coins that it lacks."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.wire.coins import Draw, Seed, Shift, bits_of
from secagg_bench.wire.ring import Ring, Words
from secagg_bench.wire.scene import Coalition, Scene
from secagg_bench.wire.wire import NO_NUMBERS, Message, Record, Tampering

MOST_KINDS = 64  # of draws that are tried for idleness


class Irregular(Exception):
    """A replay sent other messages than the first play, so their numbers cannot be compared."""


class Rejected(Irregular):
    """A replay left other clients out of the sum."""


class Replays:
    """A view is one vector of all the numbers that were heard. `known` coins count as no secret."""

    def __init__(self, scene: Scene, coalition: Coalition, known: Collection[Seed] = ()) -> None:
        self.scene, self.coalition, self.ring = scene, coalition, scene.ring
        self.rng = np.random.default_rng([scene.setting.seed, *scene.shape])
        self.records = scene.play()
        self.messages = coalition.heard(self.records)
        self.sizes = np.array([one.values.size for one in self.messages], int)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.secrets: dict[Seed, set[Draw]] = {
            seed: set() for seed in coalition.secrets(self.records) if seed not in known
        }
        for record in self.records:
            for seed in self.secrets.keys() & record.draws.keys():
                self.secrets[seed] |= record.draws[seed]
        self.drawn = {
            (seed, one.start, one.size): stream
            for stream, (seed, draws) in enumerate(self.secrets.items())
            for one in draws
        }
        self.numbers = numbers_of(self.ring, self.messages)
        self.view = self.ring.of(self.numbers)
        self.wide: Flags = self.numbers != self.view  # the numbers that were ever no word
        self._traffic = coalition.traffic(self.records)
        self._salts = itertools.count(1)

    def honest(self, record: Record) -> tuple[list[int], list[int]]:
        """The clients with something to hide: those in the sum, and those that were rejected."""
        weights, members = self.scene.setting.weights, self.coalition.members
        summed, rejected = (
            [one for one in clients if weights[one] and one not in members]
            for clients in (record.contributors(len(weights)), sorted(record.rejected))
        )
        return summed, rejected

    def raw(
        self, change: NDArray[Any] | None = None, shift: Shift | None = None, redraw: bool = False
    ) -> Words:
        """The view with other inputs, and with the secret coins shifted or drawn again."""
        salt = next(self._salts) if redraw else 0
        tampering = Tampering(lambda seed: salt if seed in self.secrets else 0, shift)
        records = self.scene.play(change, tampering)
        for one, first in zip(records, self.records, strict=True):
            if (one.rejected, one.abort) != (first.rejected, first.abort):
                raise Rejected
        if self.coalition.traffic(records) != self._traffic:
            raise Irregular
        numbers = numbers_of(self.ring, self.coalition.heard(records))
        self.wide |= numbers > self.ring.modulus - 1
        return numbers

    def moved(
        self, change: NDArray[Any] | None = None, shift: Shift | None = None, redraw: bool = False
    ) -> Words:
        """By how much that changes each number, modulo q."""
        return self.ring.subtract(self.ring.of(self.raw(change, shift, redraw)), self.view)

    def message_of(self, entries: Integers | int) -> Any:
        """The places in `messages` of these numbers of the view."""
        return np.searchsorted(self.starts, entries, side="right") - 1

    def spread(self, flags: Sequence[bool] | Flags) -> Flags:
        """From a flag for each message to one for each number."""
        return np.repeat(np.asarray(flags, bool), self.sizes)

    @functools.cached_property
    def longest(self) -> int:
        """The most words that any secret stream gave."""
        ends = (one.start + one.size for draws in self.secrets.values() for one in draws)
        return max(ends, default=0)

    def noise(self, first: int = 0, last: int | None = None, salt: int | None = None) -> "Noise":
        terms = ((1, next(self._salts) if salt is None else salt),)
        return Noise(self.ring, self.drawn, terms, first, last)

    def give_away_idle(self, numbers: Flags) -> None:
        """Count as known each kind of draw that moves none of these numbers, such as a nonce."""
        kinds: dict[Any, dict[tuple[Seed, int, int], int]] = defaultdict(dict)
        for (seed, start, size), stream in self.drawn.items():
            kinds[seed.label, len(seed.parties), start, size][seed, start, size] = stream
        for draws in list(kinds.values())[:MOST_KINDS]:
            (_, start, size), streams = next(iter(draws)), {seed for seed, _, _ in draws}
            # The same words may be drawn again in other portions.
            around = {key: at for key, at in self.drawn.items() if key[0] in streams}
            shifts = (replace(self.noise(start, start + size), drawn=around) for _ in range(2))
            if not any(self.moved(shift=one)[numbers].any() for one in shifts):
                self.drawn = {key: at for key, at in self.drawn.items() if key not in draws}
                for seed in streams:
                    self.secrets[seed] = self.secrets[seed] - {Draw(start, size)}


@dataclass(frozen=True)
class Noise:
    """A shift of every secret word in a range of positions, by a sum of uniform terms."""

    ring: Ring
    drawn: Mapping[tuple[Seed, int, int], int]  # a number for the stream of each secret draw
    terms: tuple[tuple[int, int], ...]  # each a factor and a salt
    first: int = 0
    last: int | None = None

    def __call__(self, seed: Seed, start: int, words: Words) -> None:
        first = max(self.first, start)
        part = words[first - start : None if self.last is None else max(self.last - start, 0)]
        if (stream := self.drawn.get((seed, start, words.size))) is None or not part.size:
            return
        for factor, salt in self.terms:
            bits = bits_of(f"{salt} {stream}")
            added = self.ring.of((bits.advance(first) if first else bits).random_raw(part.size))
            part[:] = self.ring.add(part, added if factor == 1 else self.ring.times(added, factor))


@dataclass(frozen=True)
class Places:
    """Some positions in each secret stream, as one list of words."""

    ring: Ring
    positions: Mapping[Seed, Integers]  # each sorted
    _slots: dict[tuple[Seed, int, int], tuple[Integers, slice]] = field(default_factory=dict)

    @functools.cached_property
    def _offsets(self) -> dict[Seed, int]:
        ends = itertools.accumulate(map(len, self.positions.values()), initial=0)
        return dict(zip(self.positions, ends, strict=False))

    @property
    def size(self) -> int:
        return sum(map(len, self.positions.values()))

    def shift(self, amounts: Words) -> Shift:
        """By (size,) amounts."""

        def shifted(seed: Seed, start: int, words: Words) -> None:
            if seed in self.positions:
                where, which = self._slot(seed, start, words.size)
                words[where] = self.ring.add(words[where], amounts[which])

        return shifted

    def _slot(self, seed: Seed, start: int, size: int) -> tuple[Integers, slice]:
        if (key := (seed, start, size)) not in self._slots:
            own, offset = self.positions[seed], self._offsets[seed]
            first, last = np.searchsorted(own, [start, start + size])
            self._slots[key] = own[first:last] - start, slice(offset + first, offset + last)
        return self._slots[key]


def numbers_of(ring: Ring, messages: Sequence[Message]) -> Words:
    """One word for each number, from which that number follows."""
    parts: list[Words] = [_words(ring, one.values.ravel()) for one in messages]
    return np.concatenate([NO_NUMBERS, *parts])


def _words(ring: Ring, values: NDArray[Any]) -> Words:
    if values.dtype.kind == "f":
        return np.asarray(values.astype(float) + 0.0).view(np.uint64)  # no negative zeros
    if values.dtype.kind == "i" and 2 * int(np.abs(values).max(initial=0)) <= ring.modulus:
        return ring.of(values)
    return values.astype(np.uint64, copy=False)


def bisect(moves: Callable[[int, int], bool], count: int) -> int:
    """A position that has an effect, given that the range [0, count) has one and effects add."""
    first, last = 0, count
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (first, middle) if moves(first, middle) else (middle, last)
    return first
