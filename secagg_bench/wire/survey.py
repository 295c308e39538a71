"""Tests of every number in a view: is it masked, uniformly, by a mask of its own, and linearly?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.wire import changes
from secagg_bench.wire.coins import Shift
from secagg_bench.wire.findings import name_numbers
from secagg_bench.wire.replays import Irregular, Rejected, Replays
from secagg_bench.wire.ring import Ring, Signed, Words

CONFIRMING = 32  # redraws of the coins that an accusation must survive
SIGMAS = 8.0
MIXER = np.uint64(0x9E3779B97F4A7C15)
TERMS = 3  # shifts of the coins that are combined, and as many combinations


@dataclass(frozen=True)
class Pair:
    """Two cohorts with one sum, as changes of the scene's inputs, and their views."""

    start: Signed
    step: Signed
    before: Words
    after: Words

    @property
    def cohorts(self) -> tuple[Signed, Signed]:
        return self.start, self.start + self.step


class Survey:
    """Raises `Irregular` if the secret coins decide which messages are heard."""

    def __init__(self, replays: Replays) -> None:
        self.replays, self.ring = replays, replays.ring
        self.pairs: list[Pair] = []
        self.rejections = False  # whether some inputs changed who is left out
        self.reshaped = False  # whether some changed which messages are heard
        self.curved = np.zeros(len(replays.view), bool)  # not linear in the inputs
        self.redrawn = np.zeros_like(replays.view)  # the bits that other coins have changed
        self._masks = np.zeros((2, len(replays.view)), np.uint64)  # see `_redraw`
        self._first: Words | None = None
        self._redraws = 0

    def vary_gently(self) -> None:
        start = np.zeros(self.replays.scene.shape, np.int64)
        self._pair(start, self.replays.numbers, changes.nudge(self.replays))

    def vary_widely(self) -> None:
        """Also from a start of zeros, and at all sizes that the encoding reaches."""
        replays, scene = self.replays, self.replays.scene
        real, zeros = np.zeros(scene.shape, np.int64), changes.cleared(replays)
        weights = np.maximum(scene.setting.weights, 1)[:, None]
        usual = np.median(np.abs(scene.inputs) / weights, axis=0)
        top = np.full(scene.dimension, float(scene.setting.top))
        every = replays.rng.permutation(top ** np.linspace(0, 1, scene.dimension))
        half, full, varied = (changes.opposed(replays, one) for one in (usual / 2, top, every))
        mean = changes.averaged(replays)
        small = changes.nudge(replays)
        from_real = [self._pair(real, replays.numbers, step) for step in (mean, small)]
        if (at_zero := self._view(zeros)) is None:
            zeros, at_zero = real, replays.numbers
        steps = mean, small, half, half + small, varied, full, -full
        found = [self._pair(zeros, at_zero, step) for step in steps]
        nothing = np.zeros_like(at_zero)
        for left, right in (
            ([from_real[0], nothing], [found[0], nothing]),
            ([from_real[1], nothing], [found[1], nothing]),
            ([found[1], found[2]], [found[3], nothing]),
            ([found[5], found[6]], [nothing, nothing]),
        ):
            if not any(one is None for one in left + right):
                self.curved |= self.ring.sum(left) != self.ring.sum(right)

    @property
    def shifted(self) -> Flags:
        """The numbers that some change of the inputs has moved."""
        moved = np.zeros(len(self.curved), bool)
        for pair in self.pairs:
            moved |= pair.before != pair.after
        return moved

    def suspects(self) -> list[Integers]:
        """After few replays: a number that seems bare, or two that seem to share a mask.

        Shifts leave all coins but the words as they are, and so show a mask that chance left out.
        """
        replays = self.replays
        shaken = replays.spread([bool(one.assumed) for one in replays.messages])
        self._redraw()
        for _ in range(max(32 // self.ring.bits, 1)):
            shaken |= self._redraw(replays.noise()) != 0
        bare = (self.shifted & one for one in (self.redrawn == 0, ~shaken))
        found = [*(np.flatnonzero(one)[:1] for one in bare), self._repeats()]
        return [one for one in found if len(one)]

    def leaks(self) -> Iterator[str]:
        """The faults by which the view depends on more than the sum, in words."""
        if self.reshaped:
            yield "the inputs decide which messages it gets, or their length"
        self._redraw()
        while self._redraws < CONFIRMING and (self._open_bits().any() or len(self._repeats())):
            self._redraw()
        yield from self._bare()
        yield from self._narrow()
        if len(repeats := self._repeats()):
            one, other = (name_numbers(self.replays, [at]) for at in repeats[:2])
            yield f"{one} has the same mask as {other}"
        yield from self._bare_bits()

    def tangled(self) -> Flags:
        """The numbers that are not linear in the secret words, with factors that no input moves."""
        replays, ring = self.replays, self.ring
        shifts = [replays.noise() for _ in range(TERMS)]
        moves = np.stack([replays.moved(shift=one) for one in shifts])
        found = (self.redrawn != 0) & ~moves.any(axis=0)
        for factors in ring.random(replays.rng, (TERMS, TERMS)):
            terms = [(int(f), one.terms[0][1]) for f, one in zip(factors, shifts, strict=True)]
            mixed = replays.moved(shift=replace(shifts[0], terms=tuple(terms)))
            found |= mixed != ring.combine(factors[None], moves)[0]
        for pair in self.pairs[:1] + self.pairs[-2:-1]:
            for change, view in zip(pair.cohorts, (pair.before, pair.after), strict=True):
                if change.any():
                    there = ring.of(replays.raw(change, shifts[0]))
                    found |= ring.subtract(there, ring.of(view)) != moves[0]
        return np.asarray(found | replays.wide)

    def _view(self, start: Signed) -> Words | None:
        """At another sum, which may decide the messages, though nothing else about inputs may."""
        replays = self.replays
        try:
            return replays.raw(start)
        except Rejected:
            self.rejections = True
        except Irregular:
            there = replace(replays.scene, inputs=replays.scene.inputs + start[0])
            other = Survey(Replays(there, replays.coalition))
            other.vary_gently()
            if start.any():
                other.vary_widely()
            self.reshaped |= other.reshaped
        return None

    def _pair(self, start: Signed, before: Words, step: Signed) -> Words | None:
        """How the step moves the view, modulo q."""
        try:
            after = self.replays.raw(start + step)
        except Rejected:
            self.rejections = True
            return None
        except Irregular:
            self.reshaped = True
            return None
        self.pairs.append(Pair(start, step, before, after))
        return self.ring.subtract(self.ring.of(after), self.ring.of(before))

    def _redraw(self, shift: Shift | None = None) -> Words:
        """`_masks` holds a hash of how each number has moved so far, and one of the opposite."""
        numbers = self.replays.raw(shift=shift, redraw=shift is None)
        self.redrawn |= numbers ^ self.replays.numbers
        moved = self.ring.subtract(self.ring.of(numbers), self.replays.view)
        self._masks = (self._masks ^ self._masks >> 29) * MIXER
        self._masks += np.stack([moved, self.ring.subtract(0, moved)])
        self._first = moved if self._first is None else self._first
        self._redraws += shift is None
        return moved

    def _open_bits(self) -> Words:
        """Those that inputs have changed and no coins have."""
        changed = np.zeros_like(self.redrawn)
        for pair in self.pairs:
            changed |= pair.before ^ pair.after
        return changed & ~self.redrawn

    def _steady(self, pair: Pair, bits: Words) -> Words:
        """Of these bits, those that tell the two cohorts apart whatever the coins."""
        bits = bits & (pair.before ^ pair.after)
        for change, view in zip(pair.cohorts, (pair.before, pair.after), strict=True):
            for _ in range(CONFIRMING * bool(change.any())):
                if bits.any():
                    bits &= ~(self.replays.raw(change, redraw=True) ^ view)
        return bits

    def _bare(self) -> Iterator[str]:
        unmasked = np.where(self.redrawn == 0, ~np.uint64(0), np.uint64(0))
        for pair in self.pairs:
            if (bits := self._steady(pair, unmasked)).any():
                found = np.flatnonzero(bits | self._open_bits() & unmasked)
                where = name_numbers(self.replays, found)
                yield f"no secret coin masks {where}"

    def _bare_bits(self) -> Iterator[str]:
        for pair in self.pairs:
            if (bits := self._steady(pair, ~self.redrawn)).any():
                where = name_numbers(self.replays, np.flatnonzero(bits))
                yield f"the masks leave some bits bare in {where}"

    def _narrow(self) -> Iterator[str]:
        """A mask that favours one arc of the ring cannot hide a shift."""
        if self._first is None:
            return
        replays = self.replays
        usable = np.flatnonzero(self.shifted & (self.redrawn != 0) & ~replays.wide)
        linear = usable[~replays.spread([bool(one.assumed) for one in replays.messages])[usable]]
        by_message = np.split(linear, np.flatnonzero(np.diff(replays.message_of(linear))) + 1)
        for own in (linear, *by_message):
            if is_narrow(self.ring, self._first[own]) and self._follows_inputs(own):
                yield f"the masks are not uniform in {name_numbers(replays, own)}"

    def _follows_inputs(self, numbers: Integers) -> bool:
        """Whether inputs add the same to these numbers under other coins."""
        pair, shift = self.pairs[0], self.replays.noise()
        before, after = (self.replays.raw(change, shift)[numbers] for change in pair.cohorts)
        first = self.ring.subtract(pair.after[numbers], pair.before[numbers])
        return bool(first.any() and (self.ring.subtract(after, before) == first).all())

    def _repeats(self) -> Integers:
        """Two numbers that coins move alike or oppositely, and the first change does not."""
        if not self.pairs:
            return np.zeros(0, int)
        ring, pair = self.ring, self.pairs[0]
        masked = np.flatnonzero((self._masks[0] != self._masks[1]) & ~self.replays.wide)
        moved = ring.subtract(ring.of(pair.after), ring.of(pair.before))[masked]
        plus, minus = self._masks[:, masked]
        keys = np.minimum(plus, minus)
        moved = np.where(plus < minus, moved, ring.subtract(0, moved))
        order = np.argsort(keys, kind="stable")
        clash = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(moved[order]) != 0))
        if not len(clash):
            return clash
        first = clash[order[clash].argmin()]
        return masked[order[[first, first + 1]]]


def is_narrow(ring: Ring, differences: Words) -> bool:
    """Whether these differences between draws cluster round zero. Copies count once."""
    angles = 2 * np.pi * np.unique(np.abs(ring.signed(differences) / ring.modulus))
    return bool(np.cos(angles).sum() > SIGMAS * np.sqrt(len(angles) / 2))
