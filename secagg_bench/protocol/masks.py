"""Masks: a 32-byte seed, stretched by AES-128 in counter mode into a vector of uniform words."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from secagg_bench.base.seeds import derive_seed
from secagg_bench.protocol.keys import KeyPair, derive_key
from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.words import Words

Entropy: TypeAlias = Callable[[int], bytes]  # returns that many random bytes

_AES_BLOCK = 16
# A chunk of keystream and of the vector stay in the core's cache together.
_CHUNK_BYTES = 1 << 17
# A longer vector is cut into spans for threads: the cipher and NumPy both release the GIL.
_SPAN_BYTES = 1 << 22
_ZEROS = memoryview(bytes(_CHUNK_BYTES))


class Mask(NamedTuple):
    """sign · PRG(seed)."""

    seed: bytes
    sign: int


def keystream(seed: bytes, offset: int = 0) -> CipherContext:
    """The stream from byte `offset` on. The seed's halves are the key and the first counter."""
    counter = (int.from_bytes(seed[_AES_BLOCK:]) + offset // _AES_BLOCK) % 2**128
    mode = modes.CTR(counter.to_bytes(_AES_BLOCK))
    return Cipher(algorithms.AES(seed[:_AES_BLOCK]), mode).encryptor()


def entropy_source(seed: int | None, *labels: str | int) -> Entropy:
    """The operating system's randomness, or a keystream that `seed` and `labels` fix.

    NumPy's generators will not do: shares reveal outputs, and their outputs reveal their state.
    """
    if seed is None:
        return os.urandom
    stream = keystream(derive_seed(seed, *labels).to_bytes(32))
    return lambda count: stream.update(bytes(count))


def pair_seed(parameters: Parameters, key: KeyPair, public: bytes, context: bytes) -> bytes:
    """s_uv, from either client's mask key and the other's public key."""
    return derive_key(key.exchange(public), parameters.label("pair mask") + context)


def pair_sign(client: int, peer: int) -> int:
    """Of two clients, the lower adds their mask and the higher subtracts it."""
    return 1 if client < peer else -1


def apply_masks(words: Words, masks: Sequence[Mask]) -> None:
    """Add the masks to `words` in place, never holding a whole mask in memory."""
    span = _SPAN_BYTES // words.itemsize
    if len(words) <= span:
        _apply_to_span(words, masks, 0)
        return

    def apply_from(start: int) -> None:
        _apply_to_span(words[start : start + span], masks, start * words.itemsize)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(apply_from, range(0, len(words), span)))


def _apply_to_span(words: Words, masks: Sequence[Mask], offset: int) -> None:
    streams = [
        (keystream(seed, offset), np.add if sign > 0 else np.subtract) for seed, sign in masks
    ]
    buffer = bytearray(min(words.nbytes, _CHUNK_BYTES) + _AES_BLOCK)
    size = _CHUNK_BYTES // words.itemsize
    for start in range(0, len(words), size):
        chunk = words[start : start + size]
        zeros, mask = _ZEROS[: chunk.nbytes], np.frombuffer(buffer, words.dtype, len(chunk))
        for stream, combine in streams:
            stream.update_into(zeros, buffer)
            combine(chunk, mask, out=chunk)
