"""The field's arrays against Python's integers."""

import numpy as np
import pytest

from secagg_bench.pine import field
from secagg_bench.pine.field import Q

EDGES = [0, 1, 2, 2**32 - 1, 2**32, 2**32 + 1, 2**63, Q - 2**32, Q - 2, Q - 1]
VALUES = [*EDGES, *np.random.default_rng(0).integers(Q, size=54, dtype=np.uint64).tolist()]
WORDS = field.elements(VALUES)


@pytest.mark.parametrize(
    ("fast", "plain"),
    [
        (field.add, lambda a, b: a + b),
        (field.subtract, lambda a, b: a - b),
        (field.multiply, lambda a, b: a * b),
        (field.join, lambda a, b: a * 2**32 + b),
    ],
)
def test_every_pair(fast, plain):
    expected = [[plain(a, b) % Q for b in VALUES] for a in VALUES]
    assert fast(WORDS[:, None], WORDS).tolist() == expected


def test_sums_powers_and_signs():
    assert field.total(WORDS).tolist() == [sum(VALUES) % Q]
    assert field.powers(Q - 5, 11).tolist() == [pow(-5, k, Q) for k in range(11)]
    assert field.from_signed(np.array([-(2**62), -1, 0, 3])).tolist() == [Q - 2**62, Q - 1, 0, 3]


@pytest.mark.parametrize("size", [1, 2, 16])
def test_the_transform_evaluates_at_distinct_roots_of_unity(size):
    points, rows = field.roots(size).tolist(), WORDS.reshape(-1, size)
    assert len(set(points)) == size
    assert {pow(point, size, Q) for point in points} == {1}
    expected = [
        [sum(c * point**k for k, c in enumerate(row)) % Q for point in points]
        for row in rows.tolist()
    ]
    assert field.evaluate(rows).tolist() == expected
    assert (field.interpolate(field.evaluate(rows)) == rows).all()
