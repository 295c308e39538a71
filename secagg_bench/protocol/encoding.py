"""Real vectors as residues, with a modulus so large that their weighted sum cannot wrap."""

import hashlib
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from functools import cached_property

import numpy as np

from secagg_bench.base.arrays import Extremes, Flags, Floats, Integers
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.protocol.words import MAX_MODULUS_BITS, Words, reduce, word_type

# A float64 holds every integer up to this magnitude.
MAX_INTEGER = 2**53
# Beyond this, float64's own rounding could move a value to the next level.
MAX_BITS = 48
UNSTAMPED = bytes(9)


class BeyondClip(InputError):
    """An entry is too large to encode."""


def stamped(words: Words, stamp: bytes) -> Words:
    """The same residues, whose dtype says which `FixedPoint` made them."""
    return words.view(np.dtype(words.dtype.str, metadata={"stamp": stamp}))


def stamp_of(words: Words) -> bytes:
    """The stamp on an encoded vector, or on a sum of such. Other vectors claim no encoding."""
    metadata = np.asarray(words).dtype.metadata
    return bytes(metadata.get("stamp", UNSTAMPED)) if metadata else UNSTAMPED


def clip_advice(clip: float, needed: float, name: str = "clip") -> str:
    """The way out of `BeyondClip`, with `needed` rounded up."""
    enough = float(Context(2, ROUND_CEILING).create_decimal(str(needed)))
    return f"That is beyond {name}={clip:g}: set {name}={enough:g} or more, or set saturate."


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """The public encoding of one round.

    An entry in [−clip, clip] becomes the nearest of the levels −L..L, L = 2^(bits−1) − 1, times
    the client's weight, in two's complement. An entry flagged in `integers` (d,) is instead cut
    into digits no larger than L. The encoded vector is the d entries (the lowest digit of an
    integer stands in its place), the higher digits, and last the weight.

    `ranges` gives each tensor a range of its own, no wider than `clip`, with as many levels.
    """

    clients: int
    dimension: int
    clip: float = 8.0
    bits: int = 22
    max_weight: int = 1
    integers: Flags | None = field(default=None, repr=False)
    saturate: bool = False
    ranges: Extremes = field(default=(), repr=False)

    def __post_init__(self) -> None:
        check_count("clients", self.clients)
        check_count("dimension", self.dimension)
        check_number("clip", self.clip, above=0)
        check_count("bits", self.bits, at_least=2, at_most=MAX_BITS)
        check_count("The largest weight", self.max_weight)
        if self.step < np.finfo(np.float64).tiny:
            raise InputError(f"clip={self.clip:g} is too small to cut into steps. Raise it.")
        if self.integers is not None and np.shape(self.integers) != (self.dimension,):
            raise InputError(f"integers must hold one flag for each of {self.dimension} entries.")
        if self.ranges and (
            sum(size for size, _ in self.ranges) != self.dimension
            or not all(0 < limit <= self.clip for _, limit in self.ranges)
        ):
            raise InputError(f"ranges must cover {self.dimension} entries, from above 0 to clip.")
        if self.modulus_bits > MAX_MODULUS_BITS:
            raise InputError(
                f"The sum of {self.clients} inputs of {self.bits} bits with weights up to "
                f"{self.max_weight} needs {self.modulus_bits} bits, and {MAX_MODULUS_BITS} is the "
                "limit. Lower bits, or scale the weights down."
            )

    @property
    def step(self) -> float:
        """The largest distance between levels. A decoded mean is within half of it."""
        return float(self.clip) / self._top_level

    @property
    def rounding_variance(self) -> float:
        """Of one client's entry, in the mean over the entries."""
        shares = [size / self.dimension * (limit / self.clip) ** 2 for size, limit in self.ranges]
        return (sum(shares) or 1) * self.step**2 / 12

    @property
    def length(self) -> int:
        """The number of residues in an encoded vector."""
        return self.dimension + len(self._integer_entries) * (self._digits - 1) + 1

    @property
    def modulus_bits(self) -> int:
        """log₂R: enough for every sum from −n·max_weight·L to n·max_weight·L."""
        return (2 * int(self.clients) * int(self.max_weight) * self._top_level).bit_length()

    @property
    def _top_level(self) -> int:
        return (1 << (int(self.bits) - 1)) - 1

    @property
    def _digits(self) -> int:
        return -(-MAX_INTEGER.bit_length() // (self.bits - 1))

    @cached_property
    def _integer_entries(self) -> Integers:
        return np.flatnonzero([] if self.integers is None else self.integers)

    @cached_property
    def stamp(self) -> bytes:
        """log₂R in one byte, then a digest of every field: parties compare it."""
        fields = self.clients, self.dimension, self.clip, self.bits, self.max_weight, self.saturate
        text = repr([float(field) for field in fields] + self._integer_entries.tolist())
        text += "".join(f"{size}:{float(limit)!r} " for size, limit in self.ranges)
        return bytes([self.modulus_bits]) + hashlib.sha256(text.encode()).digest()[:8]

    def magnitudes(self, update: Floats) -> Floats:
        """What `clip` must cover in each entry of `update` (d,): nothing, in an integer."""
        sizes: Floats = np.abs(update, dtype=np.float64)
        sizes[self._integer_entries] = 0
        self._stretch(sizes)
        return sizes

    def saturated(self, update: Floats) -> int:
        """How many entries of `update` (d,) saturation cuts back to ±clip."""
        return int((self.magnitudes(update) > self.clip).sum())

    def any_levels(self, update: Floats) -> Integers:
        """The nearest levels (d,) with no regard to the range, as a poisoner may send them."""
        values = update.astype(np.float64)
        self._stretch(values)
        return np.asarray(np.rint(values / self.step).clip(-(2.0**62), 2.0**62), np.int64)

    def encode(self, client: int, update: Floats, weight: int = 1, honest: bool = True) -> Words:
        """The residues (length,) of one client's `update` (d,). Unless `honest`, they may wrap."""
        check_count(f"Client {client}'s weight", weight, at_least=0, at_most=self.max_weight)
        update = np.asarray(update)
        if update.shape != (self.dimension,) or update.dtype.kind not in "fiub":
            raise InputError(
                f"Client {client}'s update must be {self.dimension} real numbers in a row, not "
                f"{update.dtype} of shape {update.shape}."
            )
        word = word_type(self.modulus_bits)
        levels = np.empty(self.length, f"<i{word.itemsize}")
        if honest:
            values = update.astype(np.float64)
            values[self._integer_entries] = 0
            self._stretch(values)
            self._bring_into_range(client, values)
            values /= self.step
            levels[: self.dimension] = np.rint(values, out=values)
        else:
            levels[: self.dimension] = self.any_levels(update)
        digits = self._split_integers(client, update[self._integer_entries])
        levels[self._integer_entries] = digits[0]
        levels[self.dimension : -1] = digits[1:].ravel()
        levels[-1] = 1
        levels *= int(weight)
        return stamped(reduce(levels.view(word), self.modulus_bits), self.stamp)

    def decode(self, total: Words, count: int) -> tuple[Floats, int]:
        """The weighted mean (d,) and total weight, from the sum (length,) of `count` inputs.

        The mean of an integer entry is not rounded.
        """
        check_count("count", count, at_most=self.clients)
        if np.shape(total) != (self.length,):
            raise InputError(f"The total must have shape ({self.length},), not {np.shape(total)}.")
        if stamp_of(total) not in (self.stamp, UNSTAMPED):
            raise RoundAborted("The clients and the server disagree on the encoding.")
        spare = MAX_MODULUS_BITS - self.modulus_bits
        sums = np.asarray(total).astype(np.int64)
        sums <<= spare
        sums >>= spare  # extends the sign
        weight = int(sums[-1])
        if weight == 0:
            raise InputError("The contributors' weights are all zero, so they have no mean.")
        if not 0 < weight <= count * self.max_weight:
            raise InputError(f"This is no sum of {count} encoded inputs: its weight is {weight}.")

        mean = sums[: self.dimension] / weight
        mean *= self.step
        self._stretch(mean, power=-1)
        # Python's integers, since a weighted sum of these can exceed 64 bits.
        digits = np.concatenate([sums[self._integer_entries], sums[self.dimension : -1]])
        rows = digits.astype(object).reshape(self._digits, -1)
        exact = sum(row << (place * (self.bits - 1)) for place, row in enumerate(rows))
        mean[self._integer_entries] = exact / weight
        return mean, weight

    def _stretch(self, values: Floats, power: int = 1) -> None:
        """Scale each tensor of `values` (d,) in place, from its own range to `clip`, or back."""
        start = 0
        for size, limit in self.ranges:
            values[start : start + size] *= (self.clip / limit) ** power
            start += size

    def _bring_into_range(self, client: int, values: Floats) -> None:
        if -self.clip <= values.min() and values.max() <= self.clip:  # False for a NaN
            return
        _require(np.isfinite(values), client, values, "Every entry must be finite.")
        if not self.saturate:
            entry = np.abs(values).argmax()
            raise BeyondClip(
                f"Client {client}'s update has {values[entry]} at entry {entry}. "
                + clip_advice(self.clip, abs(values[entry]))
            )
        np.clip(values, -self.clip, self.clip, out=values)

    def _split_integers(self, client: int, values: Floats) -> Integers:
        """Digits (digits, integer entries) in base L + 1, lowest first, with the value's sign."""
        # Integer arrays are compared as they are: the cast would round 2^53 + 1 into range.
        exact = values if values.dtype.kind in "iu" else values.astype(np.float64)
        valid = (exact >= -MAX_INTEGER) & (exact <= MAX_INTEGER) & (np.floor(exact) == exact)
        fix = "An integer entry must be a whole number within ±2^53."
        _require(valid, client, values, fix, self._integer_entries)
        whole = values.astype(np.int64)
        shifts = np.arange(self._digits)[:, None] * (self.bits - 1)
        digits: Integers = np.sign(whole) * ((np.abs(whole) >> shifts) & self._top_level)
        return digits


def _require(
    valid: Flags, client: int, values: Floats, fix: str, entries: Integers | None = None
) -> None:
    if not valid.all():
        first = int(valid.argmin())
        entry = first if entries is None else entries[first]
        raise InputError(f"Client {client}'s update has {values[first]} at entry {entry}. {fix}")
