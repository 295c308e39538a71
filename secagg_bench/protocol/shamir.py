"""Shamir's secret sharing. Client i holds a polynomial's value at i + 1; the secret is at 0."""

import math
import struct
from collections.abc import Iterable, Mapping

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol.keys import SECRET_BYTES
from secagg_bench.protocol.masks import Entropy

PRIME = 2**256 + 297  # the least prime above every 32-byte secret
SHARE_BYTES = 33
# 128 spare bits make a coefficient uniform to within 2^−128.
_DRAW_BYTES = 48


def split(
    secret: bytes, threshold: int, holders: Iterable[int], entropy: Entropy
) -> dict[int, bytes]:
    """A share for each holder. Any `threshold` of them fix the secret; fewer say nothing of it."""
    draws = struct.iter_unpack(f"{_DRAW_BYTES}s", entropy(_DRAW_BYTES * (threshold - 1)))
    coefficients = [int.from_bytes(draw) % PRIME for (draw,) in draws]
    coefficients.append(int.from_bytes(secret))
    shares = {}
    for holder in holders:
        # Horner's rule. The point is small, so one reduction at the end is the cheapest.
        point, value = holder + 1, 0
        for coefficient in coefficients:
            value = value * point + coefficient
        shares[holder] = (value % PRIME).to_bytes(SHARE_BYTES)
    return shares


class Combiner:
    """Rebuilds secrets, computing the Lagrange basis once per set of holders."""

    def __init__(self, threshold: int) -> None:
        self._threshold = threshold
        self._bases: dict[tuple[int, ...], list[int]] = {}

    def combine(self, shares: Mapping[int, bytes], name: str) -> bytes:
        """The secret called `name`. A wrong share gives a wrong secret, so check the result."""
        if len(shares) < self._threshold:
            raise RoundAborted(
                f"Only {len(shares)} shares of {name} arrived; the threshold is {self._threshold}."
            )
        holders = tuple(sorted(shares)[: self._threshold])
        if holders not in self._bases:
            self._bases[holders] = _basis_at_zero([holder + 1 for holder in holders])
        terms = zip(holders, self._bases[holders], strict=True)
        secret = sum(int.from_bytes(shares[holder]) * weight for holder, weight in terms) % PRIME
        return secret.to_bytes(SHARE_BYTES)[-SECRET_BYTES:]


def _basis_at_zero(points: list[int]) -> list[int]:
    """For each point x, the product of y / (y − x) over the other points y."""
    product = math.prod(points)
    return [
        product // x * pow(math.prod(y - x for y in points if y != x), -1, PRIME) % PRIME
        for x in points
    ]
