"""Can other coins make up for other inputs? If the view is linear, elimination decides it.

The changes that the secret words cause span a module. Every change of the inputs that keeps their
sum must lie in it. If one does not, some combination of the view's numbers is free of coins and
not of inputs.

A long vector is tested at some entries, together with all that share their coins. Coins that make
up for a change prove it hidden, whichever other coins exist. A combination that leaks counts only
once all coins have been drawn again.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.wire import changes
from secagg_bench.wire.coins import Draw, Seed
from secagg_bench.wire.elimination import eliminate
from secagg_bench.wire.replays import Places, Replays, bisect
from secagg_bench.wire.ring import Signed, Words
from secagg_bench.wire.survey import CONFIRMING

SPARE = 4  # samples of the coins beyond the rank that they can have
NUDGES = 8
MOST_STEPS = 24  # searches for a word or an entry that the test lacks
MOST_KINDS = 16  # of numbers in a message; with more, each is taken to be like the others
MOST_NUMBERS, MOST_LEAKS = 20_000, 512
MOST_TAKEN = 4  # entries that are added in order to name a leak
COUPLINGS = 16


class Unsettled(Exception):
    """Too many entries share their coins for the elimination to end."""


@dataclass(frozen=True)
class Combinations:
    """Of some numbers of the view."""

    numbers: Integers  # (k,)
    factors: Words  # (combinations, k)


@dataclass(frozen=True)
class _Sample:
    numbers: Integers  # that moved
    amounts: Words


class Span:
    """Only the `usable` numbers take part. Without `entries`, every entry and word is tested."""

    def __init__(self, replays: Replays, usable: Flags, entries: Iterable[int] | None) -> None:
        self.replays, self.ring, self._usable = replays, replays.ring, usable
        self.whole = entries is None
        self.entries: set[int] = set(range(replays.scene.dimension)) if self.whole else set()
        self._probes = set(entries or ())  # entries, whose words are guessed
        self._found: set[int] = set()  # positions that a search gave
        self._coins: list[_Sample] = []
        self._inputs: list[_Sample] = []
        self._sampled: tuple[Places, set[int]] = Places(self.ring, {}), set()
        self._steps = 0
        for entry in self._probes:
            self._take(entry)

    def add_inputs(self, moves: Iterable[Words]) -> None:
        """How some changes of the inputs moved the view."""
        self._inputs += map(self._sample, moves)

    def cover(self, shifted: Flags) -> Flags:
        """Widen the test to each kind of number, and to the inputs of the `shifted` ones in it.

        Returns the numbers that it then moves.
        """
        replays = self.replays
        kinds, masked = self._kinds()
        while True:
            by_coins = self._moved_twice(self._places())
            nudges = [replays.moved(self._nudge()) for _ in range(NUDGES // 2)]
            moved = by_coins | np.any(nudges, axis=0)
            lacking = masked & ~np.isin(kinds, kinds[by_coins])
            unfed = by_coins & self._usable & shifted & ~np.any(nudges, axis=0)
            if lacking.any():
                self._widen(self._single(int(lacking.argmax())))
            elif unfed.any():
                self._step()
                self._feed(self._single(int(unfed.argmax())), changes.nudge(replays))
            else:
                return np.asarray(moved)

    def leaks(self) -> tuple[Combinations, bool] | None:
        """Combinations that inputs move and secret words do not, and whether other coins do."""
        while (suspects := self._suspects()) is not None:
            steady = np.ones(len(suspects.factors), bool)
            for _ in range(CONFIRMING):
                if steady.any():
                    steady &= self.apply(suspects, self.replays.moved(redraw=True)) == 0
            if steady.any():
                return Combinations(suspects.numbers, suspects.factors[steady]), False
            first = Combinations(suspects.numbers, suspects.factors[:1])
            if not self._widen(first):
                return first, True
        return None

    def apply(self, combinations: Combinations, view: Words) -> Words:
        return self.ring.combine(combinations.factors, view[combinations.numbers, None])[:, 0]

    def take_in(self, leaks: Combinations) -> None:
        """Add the entries on which the first of the leaks depends, if they are few."""
        first = Combinations(leaks.numbers, leaks.factors[:1])
        for _ in range(0 if self.whole else MOST_TAKEN):
            step = changes.nudge(self.replays)
            step[..., sorted(self.entries)] = 0
            if not self._feed(first, step):
                return

    def determines(self, others: Flags) -> Flags:
        """Which of the `others` stay as they are whenever the usable numbers do."""
        replays, ring, places = self.replays, self.ring, self._places()
        steps = [self._nudge() for _ in range(NUDGES)]
        count = self._rank_limit(places) + SPARE + COUPLINGS
        amounts = ring.random(replays.rng, (count, places.size))
        moves = [replays.moved(step) for step in steps]
        moves += [replays.moved(shift=places.shift(one)) for one in amounts]
        matrix = self._matrix([*map(self._sample, moves)])[1].T
        rows = np.hstack([matrix, np.eye(len(moves), dtype=np.uint64)])
        unseen = eliminate(ring, rows, matrix.shape[1])[0]
        inputs = ring.of(np.reshape(steps, (NUDGES, -1)))
        steady = others.copy()
        for mix in ring.combine(ring.random(replays.rng, (COUPLINGS, len(unseen))), unseen):
            change = ring.combine(mix[None, :NUDGES], inputs).reshape(steps[0].shape)
            shift = places.shift(ring.combine(mix[None, NUDGES:], amounts)[0])
            steady &= replays.raw(change, shift) == replays.numbers
        return steady

    def _suspects(self) -> Combinations | None:
        self._draw_samples()
        numbers, matrix = self._matrix(self._coins + self._inputs)
        left, pivots = eliminate(self.ring, matrix, len(self._coins))
        if not left.any():
            return None
        rows = np.union1d(pivots, np.flatnonzero(left.any(axis=1))[:MOST_LEAKS])
        traced = np.hstack([matrix[rows], np.eye(len(rows), dtype=np.uint64)])
        left = eliminate(self.ring, traced, len(self._coins))[0]
        factors = left[left[:, : len(self._inputs)].any(axis=1), len(self._inputs) :]
        order = np.argsort(np.count_nonzero(factors, axis=1), kind="stable")
        return Combinations(numbers[rows], factors[order])

    def _draw_samples(self) -> None:
        """Of the words and entries that are new, or some more of the same if none is."""
        replays, (old, entries), places = self.replays, self._sampled, self._places()
        if self.entries != entries:
            self.add_inputs(replays.moved(self._nudge()) for _ in range(NUDGES))
        new, count = places, 0
        if places.size > old.size:
            own = places.positions.items()
            fresh = {seed: np.setdiff1d(at, old.positions[seed]) for seed, at in own if old.size}
            new = Places(self.ring, fresh) if old.size else places
            count = self._rank_limit(new)
        self._coins += [self._sample(self._shake(new)) for _ in range(count + SPARE)]
        self._sampled = places, set(self.entries)

    def _rank_limit(self, places: Places) -> int:
        samples = [self._sample(self._shake(places)) for _ in range(1 + 32 // self.ring.bits)]
        self._coins += samples
        return min(len(self._matrix(samples)[0]), places.size)

    def _shake(self, places: Places) -> Words:
        amounts = self.ring.random(self.replays.rng, places.size)
        return self.replays.moved(shift=places.shift(amounts))

    def _moved_twice(self, places: Places) -> Flags:
        return np.asarray((self._shake(places) | self._shake(places)) != 0)

    def _nudge(self) -> Signed:
        return changes.nudge(self.replays, np.array(sorted(self.entries), int))

    def _sample(self, moved: Words) -> _Sample:
        numbers = np.flatnonzero((moved != 0) & self._usable)
        return _Sample(numbers, moved[numbers])

    def _matrix(self, samples: list[_Sample]) -> tuple[Integers, Words]:
        """The numbers that moved, without copies, and a row of (samples,) amounts for each."""
        numbers = np.unique(np.concatenate([one.numbers for one in samples]))
        if len(numbers) * len(samples) > 1000 * MOST_NUMBERS:
            raise Unsettled
        matrix = np.zeros((len(numbers), len(samples)), np.uint64)
        for column, one in enumerate(samples):
            matrix[np.searchsorted(numbers, one.numbers), column] = one.amounts
        first = np.sort(np.unique(matrix, axis=0, return_index=True)[1])
        if len(first) > MOST_NUMBERS:
            raise Unsettled
        return numbers[first], matrix[first]

    def _kinds(self) -> tuple[Integers, Flags]:
        """A label for each number, and whether it is usable and masked.

        If all words of a stream shift by the same amount, numbers that are made alike move alike.
        """
        replays, ring = self.replays, self.ring
        amounts = {seed: ring.random(replays.rng, 1) for seed in replays.secrets}

        def level(seed: Seed, start: int, words: Words) -> None:
            words[:] = ring.add(words, amounts.get(seed, 0))

        moved = replays.moved(changes.nudge(replays, level=True), level)
        kinds = np.zeros(len(moved), int)
        for start, size in zip(replays.starts, replays.sizes, strict=True):
            values, labels = np.unique(moved[start : start + size], return_inverse=True)
            kinds[start : start + size] = start + labels * (len(values) <= MOST_KINDS)
        return kinds, self._usable & (replays.moved(shift=replays.noise()) != 0)

    @staticmethod
    def _single(number: int) -> Combinations:
        return Combinations(np.array([number]), np.ones((1, 1), np.uint64))

    def _widen(self, combination: Combinations) -> bool:
        """Take in a word that moves it, if there is one."""
        replays = self.replays
        self._step()
        for _ in range(CONFIRMING // 2):
            salt = replays.noise().terms[0][1]

            def moves(first: int, last: int, salt: int = salt) -> bool:
                moved = replays.moved(shift=replays.noise(first, last, salt))
                return bool(self.apply(combination, moved).any())

            if moves(0, replays.longest):
                if not self.whole:
                    self._found.add(bisect(moves, replays.longest))
                return True
        return False

    def _feed(self, combination: Combinations, step: Signed) -> bool:
        """Take in an entry at which this change of the inputs moves it, if there is one."""
        dimension = self.replays.scene.dimension

        def moves(first: int, last: int) -> bool:
            part = np.zeros_like(step)
            part[..., first:last] = step[..., first:last]
            return bool(self.apply(combination, self.replays.moved(part)).any())

        if found := moves(0, dimension):
            self._take(bisect(moves, dimension))
        return found

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise Unsettled

    def _take(self, entry: int) -> None:
        self.entries |= {entry} | self._aligned(entry, self.replays.scene.dimension)

    def _aligned(self, entry: int, size: int) -> set[int]:
        """A guess that saves searches: the same column, if `size` numbers are cut into rows."""
        widths = (one for one in self._widths if size <= 2 * self.replays.scene.clients * one)
        return {at for width in widths for at in range(entry % width, size, width)}

    @functools.cached_property
    def _widths(self) -> set[int]:
        replays = self.replays
        moved = (replays.moved(shift=replays.noise()) != 0) & self._usable
        masked = np.unique(replays.message_of(np.flatnonzero(moved)))
        sent = (replays.messages[at].values for at in masked)
        widths = {values.shape[-1] for values in sent if values.ndim}
        return widths | {replays.scene.dimension}

    def _places(self) -> Places:
        @functools.cache
        def positions(draws: frozenset[Draw]) -> Integers:
            chosen: set[int] = set()
            for start, size in draws:
                if self.whole:
                    chosen.update(range(start, start + size))
                for entry in self._probes:
                    if size >= min(self._widths):
                        chosen.update(start + at for at in self._aligned(entry, size))
                    elif start <= entry < start + size:  # a vector that is drawn in portions
                        chosen.add(entry)
                chosen.update(at for at in self._found if start <= at < start + size)
            return np.array(sorted(chosen), int)

        secrets = self.replays.secrets.items()
        return Places(self.ring, {seed: positions(frozenset(draws)) for seed, draws in secrets})
