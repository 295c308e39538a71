"""Exact arithmetic on uint64 arrays, modulo a power of two or a prime of up to 64 bits."""

import functools
import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from secagg_bench.base.errors import InputError

Words: TypeAlias = NDArray[np.uint64]
Signed: TypeAlias = NDArray[np.int64]

HALF = 2**32  # the product of two numbers under this fits a word
WITNESSES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)  # Miller-Rabin is exact with these


@dataclass(frozen=True)
class Ring:
    """Operands are words under the modulus, or Python ints, and they broadcast."""

    modulus: int

    def __post_init__(self) -> None:
        if not (2 < self.modulus <= 2**64 and (self.binary or _is_prime(self.modulus))):
            raise InputError(
                f"modulus must be a power of two or a prime, from 3 to 2^64, not {self.modulus}."
            )

    @functools.cached_property
    def binary(self) -> bool:
        return self.modulus.bit_count() == 1

    @property
    def bits(self) -> int:
        """What a word costs."""
        return (self.modulus - 1).bit_length()

    def of(self, integers: ArrayLike) -> Words:
        """Any integers, negative ones too, as words."""
        if isinstance(integers, int):
            return np.asarray(integers % self.modulus, np.uint64)
        given = np.asarray(integers, None if isinstance(integers, np.ndarray) else object)
        if given.dtype == object:
            words = [int(one) % self.modulus for one in given.flat]
            return np.array(words, np.uint64).reshape(given.shape)
        if self.binary or given.dtype.kind != "i":
            return self._reduced(given.astype(np.uint64))
        size = self._reduced(np.abs(given.astype(np.int64)).astype(np.uint64))
        return np.where(given < 0, self.subtract(0, size), size)

    def signed(self, words: Words) -> Signed:
        """The integers nearest to zero that these words stand for."""
        over = words > (self.modulus - 1) // 2
        return np.subtract(words, over * np.uint64(self.modulus % 2**64)).astype(np.int64)

    def random(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> Words:
        return rng.integers(self.modulus, size=size, dtype=np.uint64)

    def add(self, one: Words | int, other: Words | int) -> Words:
        one, other = self._word(one), self._word(other)
        total: Words = np.add(one, other)
        if self.binary:
            return self._reduced(total)
        return self._plus_modulus(total, (total < one) | (total >= self.modulus), -1)

    def subtract(self, one: Words | int, other: Words | int) -> Words:
        one, other = self._word(one), self._word(other)
        rest: Words = np.subtract(one, other)
        return self._reduced(rest) if self.binary else self._plus_modulus(rest, one < other, 1)

    def times(self, one: Words | int, other: Words | int) -> Words:
        one, other = self._word(one), self._word(other)
        if self.binary or self.modulus <= HALF:
            return self._reduced(np.multiply(one, other))
        high = self._times_half(self._times_half(one, self._word(HALF)), other >> np.uint64(32))
        return self.add(high, self._times_half(one, other & np.uint64(HALF - 1)))

    def sum(self, rows: Any) -> Words:
        """Of an array's rows, or of any iterable of arrays."""
        return functools.reduce(self.add, rows, self._word(0))

    def combine(self, matrix: Words, rows: Words) -> Words:
        """The matrix product of (m, k) and (k, d)."""
        if self.binary:
            return self._reduced(matrix @ rows)
        # Doubles hold the sums of products of 16-bit limbs exactly, and multiply fastest.
        limbs = range(0, self.bits, 16)
        left = [(matrix >> shift & 0xFFFF).astype(float) for shift in limbs]
        right = [(rows >> shift & 0xFFFF).astype(float) for shift in limbs]
        total = self._word(0)
        for place in reversed(range(2 * len(limbs) - 1)):
            pairs = (at for at in range(len(limbs)) if 0 <= place - at < len(limbs))
            part = sum(left[at] @ right[place - at] for at in pairs)
            words = np.asarray(part).astype(np.uint64)
            if self.bits < 48:
                total = self._reduced((total << 16) + words)
            else:
                total = self.add(self._times_half(total, self._word(2**16)), self._reduced(words))
        return total

    def divisor(self, word: int) -> int:
        """Its greatest common divisor with the modulus: 1 if it has an inverse."""
        return math.gcd(int(word), self.modulus)

    def _word(self, operand: Words | int) -> Words:
        if isinstance(operand, np.ndarray) and operand.dtype == np.uint64:
            return operand
        return self.of(operand)

    def _reduced(self, words: Words) -> Words:
        if self.binary:
            return words & np.uint64(self.modulus - 1)
        modulus = np.uint64(self.modulus)
        return words - words // modulus * modulus  # NumPy's division is the faster by far

    def _plus_modulus(self, words: Words, where: NDArray[np.bool_], sign: int) -> Words:
        moved: Words = np.add(words, where * np.uint64(sign * self.modulus % 2**64))
        return moved

    def _times_half(self, words: Words, small: Words) -> Words:
        """For factors up to 2³², doubles give the quotient, and wrapping words the remainder."""
        exact = words.astype(float) * (small.astype(float) / self.modulus)
        quotient = np.rint(exact)
        whole = np.multiply(quotient.astype(np.uint64), np.uint64(self.modulus))
        rest: Words = np.subtract(np.multiply(words, small), whole)
        excess = exact - quotient
        return self._plus_modulus(rest, np.where(abs(excess) > 0.25, excess < 0, rest >= 2**63), 1)


@functools.cache
def _is_prime(number: int) -> bool:
    if any(number % one == 0 for one in WITNESSES):
        return number in WITNESSES
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(one, odd, number) == 1
        or any(pow(one, odd << step, number) == number - 1 for step in range(twos))
        for one in WITNESSES
    )
