"""The proof's sizes, honest clients, and cheating ones."""

from dataclasses import fields, replace

import numpy as np
import pytest

from secagg_bench.pine import field
from secagg_bench.pine.field import Q
from secagg_bench.pine.proof import SIGNS, WRAP_CHECKS, Pine, Share

PINE = Pine(40, 1000)
KEY = field.elements([11, 12])
WRAPS = [2**48, 1]  # (2⁴⁸)² is −1, so the squares add up to zero


def padded(values):
    return field.elements([one % Q for one in values] + [0] * (PINE.dimension - len(values)))


def report(values, prover=PINE, seed=0):
    rng = np.random.default_rng(seed)
    helper = prover.random_share(rng, rng)
    leader, hashes = prover.prove(padded(values), helper, 5, rng)
    return leader, helper, hashes


def accepted(leader, helper, hashes, nonce=5):
    told = [PINE.query(one, one is leader, hashes, nonce, KEY) for one in (leader, helper)]
    return PINE.accepts(*told, hashes)


def test_sizes_are_those_of_the_closed_forms():
    pine, rng = Pine(50_000, 2**15, chunks=(394, 37)), np.random.default_rng(0)
    share = pine.random_share(rng, rng)
    assert share.proofs.nbytes == 10_016
    assert sum(getattr(share, one.name).nbytes for one in fields(Share)) == 427_344
    assert pine.query(share, True, np.zeros(8, np.uint64), 0, KEY).nbytes == 5_024
    assert Pine(50_000, 2**15).random_share(rng, rng).proofs.nbytes <= 10_016


@pytest.mark.parametrize("values", [[], [600, -800], [-1000], [158] * 40])
def test_a_vector_within_the_bound_is_accepted_and_its_shares_add_up(values):
    leader, helper, hashes = report(values)
    assert accepted(leader, helper, hashes)
    assert (field.add(leader.vector, helper.vector) == padded(values)).all()
    assert hashes.nbytes == 64


@pytest.mark.parametrize("values", [[600, -800, 1], [1001], [2**40], WRAPS])
def test_a_longer_one_is_rejected(values):
    assert not accepted(*report(values))


class ClaimsLess(Pine):
    def encode_norm(self, vector):
        return super().encode_norm(vector[:1])


class SendsWordsForBits(Pine):
    def encode_norm(self, vector):
        bits, square = np.zeros((2, self.norm_bits), np.uint64), int(field.dot(vector, vector)[0])
        bits[:, 0] = square, (self.bound**2 - square) % Q
        return bits.ravel()


class ClaimsInside(Pine):
    def encode_checks(self, products):
        return super().encode_checks(np.zeros_like(products))


class SendsWordsForPlaces(Pine):
    def encode_checks(self, products):
        bits = np.zeros((WRAP_CHECKS, self.window.bit_length() + 1), np.uint64)
        bits[:, 0], bits[:, -1] = field.add(products, field.elements(self.window - 1)), 1
        return bits.ravel()


@pytest.mark.parametrize(
    ("cheat", "values"),
    [
        (ClaimsLess, [5, 1000]),
        (SendsWordsForBits, [5, 1000]),
        (ClaimsInside, WRAPS),
        (SendsWordsForPlaces, WRAPS),
    ],
)
def test_a_prover_that_lies_about_one_thing_is_rejected(cheat, values):
    assert field.dot(padded(WRAPS), padded(WRAPS)) == 0
    assert not accepted(*report(values, cheat(PINE.dimension, PINE.bound)))


def test_a_proof_that_is_bent_to_give_the_claimed_norm_is_rejected():
    leader, helper, hashes = report([5, 1000], ClaimsLess(PINE.dimension, PINE.bound))
    norm, proofs = PINE.gadgets[0], leader.proofs.copy()
    proofs[norm.arity] = (int(proofs[norm.arity]) - 1000**2 * pow(norm.calls, -1, Q)) % Q
    told = [
        PINE.query(share, leads, hashes, 5, KEY)
        for share, leads in ((replace(leader, proofs=proofs), True), (helper, False))
    ]
    assert field.add(*told)[0] == 0  # the claimed outputs now add up
    assert not PINE.accepts(*told, hashes)


@pytest.mark.parametrize("part", [one.name for one in fields(Share)])
def test_a_changed_share_is_rejected(part):
    leader, helper, hashes = report([3, 4])
    words = getattr(leader, part).copy()
    words[-1] ^= 1
    assert not accepted(replace(leader, **{part: words}), helper, hashes)


def test_a_replay_under_another_nonce_is_rejected():
    assert not accepted(*report([3, 4]), nonce=6)


def test_the_products_are_with_vectors_of_signs():
    pine, rng = Pine(5000, 9), np.random.default_rng(0)
    vector = rng.integers(Q, size=5000, dtype=np.uint64)
    codes = np.frombuffer(field.stream("wrap checks", 25 * 5000, KEY), np.uint8)
    signs = SIGNS[codes].reshape(5000, 100).astype(int).astype(object)
    assert pine._products(vector, KEY).tolist() == list(vector.astype(object) @ signs % Q)
    assert list(np.unique(SIGNS, return_counts=True)[1]) == [256, 512, 256]
