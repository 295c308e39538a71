"""The client's proof that ‖x‖ ≤ b, and the two servers' check of it.

One proof ties Σx² modulo q to a claimed value. Another, repeated, shows that the value is at most
b², and that x has small products with random vectors, which it cannot have if Σx² wrapped round q.
The lengths are those of draft-chen-cfrg-vdaf-pine-01. The hash differs, so the bytes do too.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secagg_bench.base.checks import check_count
from secagg_bench.pine import field
from secagg_bench.pine.field import Elements, Q
from secagg_bench.pine.gadget import Gadget

WRAP_CHECKS = 100  # each catches a wrap with a chance of at least a half
SLACK = 8.7  # an honest product is within this many times b, but for a chance under 2⁻¹⁰⁰
LARGEST_BOUND = 2**28  # far inside what the draft's conditions on q allow
SEED = 2  # elements, so 16 bytes
BLOCK = 4096  # entries whose products are summed at once, exactly, in float64
# A random byte gives four entries: −1, 0 and 1 with the chances ¼, ½ and ¼.
SIGNS = np.array([-1.0, 0, 0, 1])[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


@dataclass(frozen=True)
class Share:
    """What one server holds of a client's report."""

    vector: Elements  # (d,)
    bits: Elements  # of Σx² and b² − Σx², and then of each wrap check
    proofs: Elements
    blinds: Elements  # (2 · SEED,) its own, which hide its share in the two stages' hashes


@dataclass(frozen=True)
class Pine:
    """For vectors of `dimension` whole numbers. `chunks` default to the shortest proofs."""

    dimension: int
    bound: int
    repeats: int = 3
    chunks: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        check_count("The proof's bound", self.bound, at_most=LARGEST_BOUND)

    @property
    def norm_bits(self) -> int:
        return (self.bound**2).bit_length()

    @property
    def window(self) -> int:
        """W: each product must lie in (−W, W]."""
        return 1 << math.ceil(SLACK * self.bound).bit_length()

    @property
    def bit_count(self) -> int:
        return 2 * self.norm_bits + WRAP_CHECKS * (self.window.bit_length() + 1)

    @cached_property
    def gadgets(self) -> tuple[Gadget, ...]:
        """The norm's, and then that of each repeat of the other proof."""

        def norm(width: int) -> Gadget:
            return Gadget(width, math.ceil(self.dimension / width), squares=True)

        def checks(width: int) -> Gadget:
            calls = math.ceil(self.bit_count / width) + math.ceil(WRAP_CHECKS / width)
            return Gadget(width, calls, squares=False)

        if self.chunks:
            return norm(self.chunks[0]), *[checks(self.chunks[1])] * self.repeats
        first, other = (
            min(map(make, range(1, 4 * math.isqrt(size) + 1)), key=lambda one: one.proof_length)
            for make, size in ((norm, self.dimension), (checks, self.bit_count))
        )
        return first, *[other] * self.repeats

    @property
    def lengths(self) -> tuple[int, int, int]:
        """Of a share's bits, proofs and blinds."""
        return self.bit_count, sum(gadget.proof_length for gadget in self.gadgets), 2 * SEED

    def random_share(self, vector: np.random.Generator, proof: np.random.Generator) -> Share:
        """The helper's share, which it expands from two seeds."""
        rest = (proof.integers(Q, size=size, dtype=np.uint64) for size in self.lengths)
        return Share(vector.integers(Q, size=self.dimension, dtype=np.uint64), *rest)

    def prove(
        self, vector: Elements, helper: Share, nonce: int, rng: np.random.Generator
    ) -> tuple[Share, Elements]:
        """The leader's share, and the hashes of both shares, which both servers get.

        For a vector that is too long it is a cheater's try, and the servers reject it.
        """
        blinds = rng.integers(Q, size=2 * SEED, dtype=np.uint64)
        rest = field.subtract(vector, helper.vector)

        def leader(bits: Elements, proofs: Elements) -> Share:
            return Share(rest, field.subtract(bits, helper.bits[: len(bits)]), proofs, blinds)

        def hashes(stage: int, bits: Elements) -> Elements:
            shares = leader(bits, bits[:0]), helper
            return np.concatenate([self._hash(share, stage, nonce) for share in shares])

        bits = self.encode_norm(vector)
        first = hashes(0, bits)
        products = self._products(vector, first)
        bits = np.concatenate([bits, self.encode_checks(products)])
        second = hashes(1, bits)

        calls = [self._norm_inputs(vector)]
        calls += [self._check_inputs(bits, products, 1, one) for one in self._challenges(second)]
        proofs = [
            gadget.prove(inputs, rng.integers(Q, size=gadget.arity, dtype=np.uint64))
            for gadget, inputs in zip(self.gadgets, calls, strict=True)
        ]
        shared = field.subtract(np.concatenate(proofs), helper.proofs)
        return leader(bits, shared), np.concatenate([first, second])

    def encode_norm(self, vector: Elements) -> Elements:
        square = field.dot(vector, vector)
        room = field.subtract(field.elements(self.bound**2), square)
        return _bits(np.concatenate([square, room]), self.norm_bits).ravel()

    def encode_checks(self, products: Elements) -> Elements:
        """For each, the bits of its place in the window, and a bit that says that it is inside."""
        places = field.add(products, field.elements(self.window - 1))
        inside = places < 2 * self.window
        return np.column_stack([_bits(places, self.window.bit_length()), inside]).ravel()

    def query(
        self, share: Share, leads: bool, hashes: Elements, nonce: int, key: Elements
    ) -> Elements:
        """What one server tells the other. `key` is the servers' own, and no client knows it."""
        first, second = np.split(hashes, 2)
        products, one = self._products(share.vector, first), int(leads)
        points = field.hashed("query", len(self.gadgets), key, field.elements(nonce)).tolist()
        proofs = _split(share.proofs, [gadget.proof_length for gadget in self.gadgets])

        norm, other = self.gadgets[0], self.gadgets[-1]
        square, room = _numbers(share.bits[: 2 * self.norm_bits].reshape(2, -1))
        told = [field.subtract(field.total(norm.outputs(proofs[0])), square)]
        told += [norm.query(self._norm_inputs(share.vector), proofs[0], points[0])]

        inside = field.total(self._checks(share.bits)[:, -1])
        linear = field.subtract(
            np.concatenate([field.add(square, room), inside]),
            field.elements([one * self.bound**2, one * WRAP_CHECKS]),
        )
        bit_calls = math.ceil(self.bit_count / other.width)
        for proof, point, challenge in zip(
            proofs[1:], points[1:], self._challenges(second), strict=True
        ):
            sums = map(field.total, np.split(other.outputs(proof), [bit_calls]))
            zeros = np.concatenate([*sums, linear])  # all four, for an honest client
            inputs = self._check_inputs(share.bits, products, one, challenge)
            told += [field.dot(zeros, field.powers(challenge[2], len(zeros)))]
            told += [other.query(inputs, proof, point)]
        return np.concatenate([*told, *(self._hash(share, stage, nonce) for stage in (0, 1))])

    def accepts(self, leader: Elements, helper: Elements, hashes: Elements) -> bool:
        """On the two servers' queries."""
        seen = np.stack([one[-2 * SEED :].reshape(2, SEED) for one in (leader, helper)], axis=1)
        summed = field.add(leader, helper)[: -2 * SEED]
        answers = _split(summed, [gadget.arity + 2 for gadget in self.gadgets])
        return np.array_equal(seen.ravel(), hashes) and all(
            answer[0] == 0 and gadget.accepts(answer[1:])
            for gadget, answer in zip(self.gadgets, answers, strict=True)
        )

    def _hash(self, share: Share, stage: int, nonce: int) -> Elements:
        """Fiat-Shamir: a stage's challenge follows from all that the client has fixed by then."""
        bits = share.bits if stage else share.bits[: 2 * self.norm_bits]
        blind = share.blinds.reshape(2, SEED)[stage]
        return field.hashed(
            f"stage {stage}", SEED, blind, field.elements(nonce), share.vector, bits
        )

    def _challenges(self, hashes: Elements) -> list[list[int]]:
        """For each repeat, the bases that combine the bits, the wrap checks, and all the tests."""
        drawn = field.hashed("challenges", 3 * self.repeats, hashes)
        return [row.tolist() for row in drawn.reshape(-1, 3)]

    def _products(self, vector: Elements, hashes: Elements) -> Elements:
        """With each wrap check's random vector."""
        drawn = field.stream("wrap checks", self.dimension * WRAP_CHECKS // 4, hashes)
        codes = np.frombuffer(drawn, np.uint8).reshape(self.dimension, -1)
        halves = np.stack([vector >> 32, vector & field.LOW]).astype(float)
        sums = np.zeros((2, WRAP_CHECKS), np.int64)
        for start in range(0, self.dimension, BLOCK):
            signs = SIGNS.take(codes[start : start + BLOCK], axis=0).reshape(-1, WRAP_CHECKS)
            sums += (halves[:, start : start + BLOCK] @ signs).astype(np.int64)
        high, low = field.from_signed(sums)
        return field.join(high, low)

    def _checks(self, bits: Elements) -> Elements:
        return bits[2 * self.norm_bits :].reshape(WRAP_CHECKS, -1)

    def _norm_inputs(self, vector: Elements) -> Elements:
        return _rows(vector, self.gadgets[0].width)

    def _check_inputs(
        self, bits: Elements, products: Elements, one: int, challenge: list[int]
    ) -> Elements:
        """Pairs whose products are all zero for an honest client. `one` is the share of 1."""
        checks, width = self._checks(bits), self.gadgets[-1].width
        places = field.add(products, field.elements(one * (self.window - 1)))
        pairs = (
            (bits, field.subtract(bits, field.elements(one))),
            (field.subtract(_numbers(checks[:, :-1])[:, 0], places), checks[:, -1]),
        )
        return np.block(
            [
                [_rows(field.multiply(a, field.powers(base, len(a))), width), _rows(b, width)]
                for (a, b), base in zip(pairs, challenge, strict=False)
            ]
        )


def _bits(numbers: Elements, count: int) -> Elements:
    return numbers[:, None] >> np.arange(count, dtype=np.uint64) & np.uint64(1)


def _numbers(bits: Elements) -> Elements:
    """(rows, bits) in, and (rows, 1) out."""
    return field.dot(bits, np.uint64(1) << np.arange(bits.shape[1], dtype=np.uint64))


def _rows(values: Elements, width: int) -> Elements:
    return np.pad(values, (0, -len(values) % width)).reshape(-1, width)


def _split(values: Elements, sizes: list[int]) -> list[Elements]:
    return np.split(values, np.cumsum(sizes)[:-1])
