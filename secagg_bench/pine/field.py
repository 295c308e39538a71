"""Arithmetic on uint64 arrays modulo the prime q = 2⁶⁴ − 2³² + 1, the VDAF draft's Field64."""

import functools
import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

Elements = NDArray[np.uint64]

Q = 2**64 - 2**32 + 1
LOW = 2**32 - 1  # a word's low half, and also 2⁶⁴ modulo q
HALF = np.uint64(32)  # bits
GENERATOR = 7  # of the multiplicative group


def elements(values: ArrayLike) -> Elements:
    """At least one axis, since NumPy warns when scalars wrap."""
    return np.atleast_1d(np.asarray(values, np.uint64))


def subtract(a: Elements, b: Elements) -> Elements:
    return a - b + (a < b) * np.uint64(Q)


def add(a: Elements, b: Elements) -> Elements:
    return subtract(a, Q - b)


def multiply(a: Elements, b: Elements) -> Elements:
    a_low, a_high, b_low, b_high = a & LOW, a >> 32, b & LOW, b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & LOW)
    return _reduce(a_high * b_high + (first >> 32) + (second >> 32), a * b)


def _reduce(high: Elements, low: Elements) -> Elements:
    """high · 2⁶⁴ + low, where 2⁶⁴ = 2³² − 1 and 2⁹⁶ = −1."""
    return add(subtract(np.minimum(low, low - Q), high >> HALF), (high & LOW) * LOW)


def join(high: Elements, low: Elements) -> Elements:
    """high · 2³² + low, for any words."""
    return add(_reduce(high >> HALF, high << HALF), np.minimum(low, low - Q))


def total(a: Elements) -> Elements:
    """The sum along the last axis, which is kept."""
    return join((a >> 32).sum(-1, keepdims=True), (a & LOW).sum(-1, keepdims=True))


def dot(a: Elements, b: Elements) -> Elements:
    return total(multiply(a, b))


def from_signed(values: NDArray[np.int64]) -> Elements:
    return values.astype(np.uint64) - (values < 0) * np.uint64(LOW)


def powers(base: int, count: int) -> Elements:
    """1, base, base², and so on."""
    found = elements(1)
    while len(found) < count:
        found = np.concatenate([found, multiply(found, elements(pow(base, len(found), Q)))])
    return found[:count]


def evaluate(coefficients: Elements) -> Elements:
    """The number-theoretic transform: polynomials along the last axis, at the roots of unity."""
    size = coefficients.shape[-1]
    values = coefficients[..., None, :]  # (..., points, polynomials)
    while (points := values.shape[-2]) < size:
        even, odd = np.split(values, 2, axis=-1)
        odd = multiply(odd, roots(2 * points)[:points, None])
        values = np.concatenate([add(even, odd), subtract(even, odd)], axis=-2)
    return values[..., 0]


def interpolate(values: Elements) -> Elements:
    """The inverse of `evaluate`."""
    backwards = np.roll(evaluate(values)[..., ::-1], 1, axis=-1)
    return multiply(backwards, elements(pow(values.shape[-1], -1, Q)))


@functools.cache
def roots(order: int) -> Elements:
    """The roots of unity of this order, which is a power of two."""
    return powers(pow(GENERATOR, (Q - 1) // order, Q), order)


def stream(purpose: str, size: int, *words: Elements) -> bytes:
    """SHAKE128 of the words, kept apart from its other uses by `purpose`."""
    data = np.concatenate(words).astype("<u8").tobytes()
    return hashlib.shake_128(purpose.encode() + b"\0" + data).digest(size)


def hashed(purpose: str, count: int, *words: Elements) -> Elements:
    """Uniform elements, by rejection. A word is rejected once in 2³², so eight spares suffice."""
    drawn = np.frombuffer(stream(purpose, 8 * (count + 8), *words), "<u8")
    return elements(drawn[drawn < Q][:count])
