"""A protocol's randomness, which a replay can redraw or shift word by word."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISeedSequence

from secagg_bench.wire.ring import Ring, Words

Party: TypeAlias = int | str
SERVER = "server"
BIAS = 2**-28  # a draw this close to uniform modulo q counts as uniform


class Seed(NamedTuple):
    """Names one stream of coins."""

    parties: frozenset[Party]  # who holds it; everyone, if empty
    label: str
    round: int | None  # None if it lasts

    @property
    def key(self) -> "Seed":
        """The seed that it derives from: a lasting one without a label gives those with one."""
        return self if self.round is not None else Seed(self.parties, "", None)


class Draw(NamedTuple):
    """Uniform words, counted along their stream."""

    start: int
    size: int


# Changes, in place, the words that a stream gives from some position on.
Shift: TypeAlias = Callable[[Seed, int, Words], None]


class _Digest(ISeedSequence):
    """Seeds a generator from a hash, five times as fast as NumPy's own mixing."""

    def __init__(self, text: str) -> None:
        self._bytes = hashlib.sha256(text.encode()).digest()

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(self._bytes, dtype, n_words)


def bits_of(text: str) -> np.random.PCG64:
    return np.random.PCG64(_Digest(text))  # type: ignore[arg-type]


class Coins(np.random.Generator):
    """A generator that notes its `draws` of words that are uniform modulo q.

    Only those count as masks. Whatever else it gives, the judge takes to be no secret.
    """

    def __init__(
        self, entropy: str, seed: Seed, ring: Ring, draws: set[Draw], shift: Shift | None
    ) -> None:
        super().__init__(bits_of(entropy))
        self._seed, self._ring, self._draws, self._shift = seed, ring, draws, shift
        self._position = 0

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        drawn = super().integers(low, high, size, dtype, endpoint)
        low, high = (0, low) if high is None else (low, high)
        if not (isinstance(low, int | np.integer) and isinstance(high, int | np.integer)):
            return drawn
        low, modulus = int(low), self._ring.modulus
        span = int(high) + endpoint - low
        if min(span % modulus, -span % modulus) > BIAS * span:
            return drawn
        array = np.asarray(drawn)
        start, self._position = self._position, self._position + array.size
        self._draws.add(Draw(start, array.size))
        if self._shift is None:
            return drawn
        if low == 0 and span == modulus and array.dtype.itemsize == 8:
            self._shift(self._seed, start, array.reshape(-1).view(np.uint64))
            return array[()]
        above = array.astype(np.uint64).ravel() - np.uint64(low % 2**64)
        words = self._ring.of(above)
        above -= words
        self._shift(self._seed, start, words)
        return (above + words + np.uint64(low % 2**64)).astype(dtype).reshape(array.shape)[()]

    def bytes(self, length: Any) -> Any:
        word = np.dtype("<u4" if self._ring.binary and self._ring.bits <= 32 else "<u8")
        count = -(-length // word.itemsize)
        return self.integers(256**word.itemsize, size=count, dtype=word).tobytes()[:length]
