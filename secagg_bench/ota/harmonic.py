"""W* as a harmonic frame: chosen rows of the real Fourier basis, applied by FFT."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.cache import Arrays, on_disk
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng
from secagg_bench.linear.compression import Compression, float_type

# Longer vectors are shuffled and cut into blocks of this length. Each FFT then fits in the cache
# and has a fast length whatever the factors of d, so the time is linear in d.
BLOCK = 2**16
FEWEST_BLOCK_ROWS = 1024
# The search for frequencies makes at most this many swaps, and fewer on long blocks.
SWAPS = 4000
SWAP_BUDGET = 32_000_000


@dataclass(frozen=True)
class _Block:
    """Orthonormal rows of the real Fourier basis of one length."""

    length: int
    pairs: Integers  # frequencies that give a cosine and a sine row
    singles: Integers  # the constant and the alternating row, where needed

    def apply(self, vectors: Floats) -> Floats:
        spectrum = scipy.fft.rfft(vectors, norm="ortho")
        waves = spectrum.take(self.pairs, axis=-1).view(vectors.dtype) * math.sqrt(2)
        return np.concatenate([waves, spectrum[..., self.singles].real], axis=-1)

    def adjoint(self, symbols: Floats) -> Floats:
        kind = np.result_type(symbols, np.complex64)
        split = 2 * len(self.pairs)
        spectrum = np.zeros((*symbols.shape[:-1], self.length // 2 + 1), kind)
        waves = np.multiply(symbols[..., :split], math.sqrt(0.5), order="C")
        spectrum[..., self.pairs] = waves.view(kind)
        spectrum[..., self.singles] = symbols[..., split:]
        return np.asarray(scipy.fft.irfft(spectrum, self.length, norm="ortho", overwrite_x=True))

    def coherence(self) -> float:
        """The Gram matrix is circulant, and its first row is the inverse FFT of the chosen set."""
        chosen = np.zeros(self.length // 2 + 1)
        chosen[self.pairs] = chosen[self.singles] = 1
        gram = scipy.fft.irfft(chosen, self.length)
        return float(np.abs(gram[1:]).max(initial=0) / gram[0])


class HarmonicFrame(Compression):
    """A tight frame with equal column norms and low coherence, in O(d) memory."""

    tight = True

    def __init__(self, rows: int, columns: int, entry_power: float, seed: int) -> None:
        self.rows, self.columns, self.entry_power = rows, columns, entry_power
        rng = derive_rng(seed, "harmonic columns")
        self._order = rng.permutation(columns)
        self._places = np.empty_like(self._order)
        self._places[self._order] = np.arange(columns)
        self._signs = rng.choice(np.array([-1, 1], np.int8), columns)
        count = max(1, columns // BLOCK) if rows * BLOCK >= FEWEST_BLOCK_ROWS * columns else 1
        edges = [*range(0, count * BLOCK, BLOCK), columns]
        self._blocks: list[tuple[slice, slice, _Block]] = []
        for start, stop in itertools.pairwise(edges):
            first, last = rows * start // columns, rows * stop // columns
            block = _block(last - first, stop - start, seed)
            self._blocks.append((slice(first, last), slice(start, stop), block))

    def apply(self, vectors: Floats) -> Floats:
        kind = float_type(vectors)
        symbols = np.empty((*vectors.shape[:-1], self.rows), kind)
        for source, target in zip(*self._batches(vectors, symbols), strict=True):
            for rows, columns, block in self._blocks:
                shuffled = source.take(self._order[columns], axis=-1).astype(kind, copy=False)
                shuffled *= self._signs[columns]
                target[:, rows] = block.apply(shuffled)
        symbols *= math.sqrt(self.row_power)
        return symbols

    def adjoint(self, symbols: Floats) -> Floats:
        kind = float_type(symbols)
        vectors = np.empty((*symbols.shape[:-1], self.columns), kind)
        for source, target in zip(*self._batches(symbols, vectors), strict=True):
            shuffled = np.empty_like(target)
            for rows, columns, block in self._blocks:
                scaled = source[:, rows].astype(kind, copy=False) * math.sqrt(self.row_power)
                np.multiply(block.adjoint(scaled), self._signs[columns], out=shuffled[:, columns])
            # The default mode would copy the output first.
            shuffled.take(self._places, axis=-1, out=target, mode="clip")
        return vectors

    def coherence(self) -> float:
        return max(block.coherence() for _, _, block in self._blocks)

    def _batches(self, *arrays: Floats) -> list[list[Floats]]:
        """Each array as batches of a few vectors, which bounds the temporaries."""
        size = max(1, 2**18 // self.columns)
        flat = [array.reshape(-1, array.shape[-1]) for array in arrays]
        return [[rows[i : i + size] for i in range(0, len(rows), size)] for rows in flat]


@functools.lru_cache(maxsize=32)
def _block(rows: int, length: int, seed: int) -> _Block:
    pairs = min(rows // 2, (length - 1) // 2)
    singles = np.array([0, length // 2][: rows - 2 * pairs], int)
    search = on_disk(_frequencies) if length > 1000 else _frequencies
    return _Block(length, search(pairs, singles, length, seed)["pairs"], singles)


def _frequencies(pairs: int, singles: Integers, length: int, seed: int) -> Arrays:
    """Lower the coherence of a random set by swaps that follow the gradient of its 8-norm."""
    rng = derive_rng(seed, "harmonic frequencies")
    candidates = rng.permutation(np.arange(1, (length + 1) // 2))
    inside, outside = candidates[:pairs], candidates[pairs:]
    chosen = np.zeros(length // 2 + 1)
    chosen[inside] = chosen[singles] = 1
    best, lowest = inside.copy(), math.inf
    swaps = min(SWAPS, length, SWAP_BUDGET // length) if len(inside) and len(outside) else 0
    # The Gram matrix's first row. A swap changes it by two cosines, which cost less than an FFT.
    gram, lags = scipy.fft.irfft(chosen, length), np.arange(length)
    cosine = 2 / length * np.cos(2 * np.pi / length * lags)
    for _ in counted(range(swaps), "building the matrix, swap"):
        gram[0] = 0
        peak = np.abs(gram).max()
        if peak < lowest:
            best, lowest = inside.copy(), peak
        unit = gram / peak
        cube = unit * unit * unit
        slope = scipy.fft.rfft(cube * cube * unit).real
        # Noise on the slope keeps the search from undoing its last swap for ever.
        slope += 0.3 * slope[1:].std() * rng.random(len(slope))
        leaving, entering = slope[inside].argmax(), slope[outside].argmin()
        gram += cosine[outside[entering] * lags % length] - cosine[inside[leaving] * lags % length]
        inside[leaving], outside[entering] = outside[entering], inside[leaving]
    return {"pairs": np.sort(best)}
