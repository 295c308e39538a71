"""Vectors modulo R = 2^bits: held in machine words, which may wrap, and packed for the wire."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Words: TypeAlias = NDArray[np.unsignedinteger[Any]]

MAX_MODULUS_BITS = 64


def word_type(bits: int) -> np.dtype[Any]:
    """The little-endian machine word that holds a residue. R divides its range."""
    return np.dtype("<u4" if bits <= 32 else "<u8")


def reduce(words: Words, bits: int) -> Words:
    """Reduce modulo 2^bits in place."""
    words &= (1 << bits) - 1
    return words


def packed_size(length: int, bits: int) -> int:
    """The bytes that `pack` returns."""
    return bits // 8 * length + bits % 8 * -(-length // 8)


def pack(words: Words, bits: int) -> bytes:
    """The low `bits` bits of each word: a plane per whole byte, then a plane per remaining bit.

    Planes take a few vector operations, where packing word after word would shift every one.
    """
    columns = words.view(np.uint8).reshape(-1, words.itemsize).T
    whole, remaining = divmod(bits, 8)
    planes = [column.tobytes() for column in columns[:whole]]
    if remaining:
        top = columns[whole].copy()
        planes += [np.packbits(top & (1 << bit)).tobytes() for bit in range(remaining)]
    return b"".join(planes)


def unpack(data: bytes, length: int, bits: int) -> Words:
    """The inverse of `pack`."""
    words = np.zeros(length, word_type(bits))
    columns = words.view(np.uint8).reshape(-1, words.itemsize).T
    whole, remaining = divmod(bits, 8)
    raw = np.frombuffer(data, np.uint8)
    for byte in range(whole):
        columns[byte] = raw[byte * length : (byte + 1) * length]
    if remaining:
        top = np.zeros(length, np.uint8)
        for plane in raw[whole * length :].reshape(remaining, -(-length // 8))[::-1]:
            top += top
            top |= np.unpackbits(plane, count=length)
        columns[whole] = top
    return words
