import itertools

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.wire.elimination import eliminate, simplified
from secagg_bench.wire.ring import Ring
from tests.wire.helpers import FIELD64, PRIME

MODULI = [8, 251, PRIME, 2**32, 2**32 + 15, 2**47 - 115, 2**61 - 1, FIELD64, 2**64 - 59, 2**64]


@pytest.mark.parametrize("q", MODULI)
def test_arithmetic_agrees_with_pythons_integers(q):
    ring, rng = Ring(q), np.random.default_rng(0)
    words = np.append(ring.of([0, 1, -1, -2, q // 2, q // 2 + 1]), ring.random(rng, 60))
    exact = words.astype(object)
    assert (ring.add(words[:, None], words) == (exact[:, None] + exact) % q).all()
    assert (ring.subtract(words[:, None], words) == (exact[:, None] - exact) % q).all()
    assert (ring.times(words[:, None], words) == (exact[:, None] * exact) % q).all()
    product = ring.combine(words.reshape(6, 11), words.reshape(11, 6))
    assert (product == exact.reshape(6, 11) @ exact.reshape(11, 6) % q).all()
    signed = ring.signed(words)
    assert (signed.astype(object) % q == exact).all()
    assert (2 * abs(signed.astype(object)) <= q).all()
    assert (ring.of(signed) == words).all()


@pytest.mark.parametrize("q", [1, 2, 1000, 2**32 + 1, 3215031751, 2**65])
def test_other_moduli_are_refused(q):
    with pytest.raises(sb.InputError, match="a power of two or a prime"):
        Ring(q)


def spanned(rows, q):
    factors = np.array([*itertools.product(range(q), repeat=len(rows))], int)
    return {tuple(row) for row in factors @ rows.astype(int) % q}


@pytest.mark.parametrize("q", [5, 8])
def test_elimination_agrees_with_trying_every_combination(q):
    ring, rng = Ring(q), np.random.default_rng(0)
    for _ in range(25):
        matrix = ring.times(ring.random(rng, (3, 4)), ring.of(rng.choice([1, 2, 4], (3, 4))))
        everything = spanned(matrix, q)
        left, _ = eliminate(ring, matrix, 2)
        assert spanned(left, q) == {row[2:] for row in everything if not any(row[:2])}
        assert spanned(simplified(ring, matrix), q) == everything
