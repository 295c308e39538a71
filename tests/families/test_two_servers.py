from dataclasses import replace

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.pine.proof import Pine
from secagg_bench.wire.judge import Threat, judge
from secagg_bench.wire.scene import Coalition
from tests.families.helpers import UPDATES, WEIGHTS, D, N, cell, equations

SCHEME = sb.load_scheme("two_server_verified")
BOUNDED = sb.load_scheme("two_server_verified", norm_bound=1)


@pytest.fixture(scope="module")
def result():
    return SCHEME.aggregate(UPDATES, WEIGHTS, seed=0)


def test_bytes_and_message_rounds_are_the_closed_forms(result):
    top = 2**27 - 1
    pine = Pine(D, top + top // 4096 + 6)
    norm, other, *_ = pine.gadgets
    proofs = norm.proof_length + 3 * other.proof_length
    leader = 8 * (D + pine.bit_count + proofs) + 32
    verifier = 8 * (norm.width + 2 + 3 * (2 * other.width + 2)) + 32
    assert result.cost.uplink_bytes == leader + 64 + 2 * 64
    assert result.cost.helper_bytes == N * verifier + 8 * D
    assert result.transcript.scores(D)["server_bytes"] == N * verifier
    assert result.cost.message_rounds == 3


@pytest.mark.parametrize("scale", [0, 1e-9, 1e9])
def test_the_default_bound_shrinks_nobody_and_says_that_it_is_ideal(scale):
    updates = scale * UPDATES[:2] * [[1], [50]]
    result = SCHEME.aggregate(updates, [3, 1])
    assert np.allclose(result.mean, np.average(updates, 0, [3, 1]), 0, 1e-6 * scale)
    assert "set scheme.norm_bound" in result.transcript.warnings()[0]


def test_honest_clients_shrink_to_a_given_bound_whatever_their_weight():
    result = BOUNDED.aggregate(100 * UPDATES[:2], [1, 500])
    unit = UPDATES[:2] / np.linalg.norm(UPDATES[:2], axis=1, keepdims=True)
    assert np.allclose(result.mean, np.average(unit, 0, [1, 500]), atol=1e-7)
    assert result.transcript.warnings() == []
    assert result.transcript.scores(D)["quantisation_step"] == 1 / (2**27 - 1)


@pytest.mark.parametrize(
    ("forged", "accepted"),
    [([0.6, -0.79], True), ([0.6, -0.81], False), ([2**48 / (2**27 - 1), 2**-27], False)],
    ids=["within", "boosted", "wrapping"],
)
def test_a_poisoner_counts_only_within_the_bound(forged, accepted):
    updates = np.vstack([UPDATES[:2], np.pad(forged, (0, D - 2))])
    round = sb.Round(updates=updates, weights=WEIGHTS[:3], poisoners=frozenset([2]), seed=0)
    real, kept = BOUNDED.run_round(round), 2 + accepted
    for outcome in (real, BOUNDED.rehearse(round)):
        assert outcome.transcript.contributors == tuple(range(kept))
        assert np.allclose(outcome.mean, np.average(updates[:kept], 0, WEIGHTS[:kept]), atol=1e-7)
    (replayed,) = real.transcript.scene.play()
    assert replayed.rejected == real.transcript.record.rejected
    assert (replayed.total == real.transcript.record.total).all()
    assert SCHEME.widest(round) == SCHEME.widest(replace(round, updates=updates * [[1], [1], [0]]))


@pytest.mark.slow
def test_one_server_gets_the_sum_and_both_get_every_update(result):
    assert equations(result, sb.Outsider()) is None
    assert equations(result, sb.Insider()).rank() == 1
    assert equations(result, sb.Insider(helpers=frozenset(["helper"]))).rank() == N
    row = cell(SCHEME, "collusion", colluders=0, helpers="helper")
    assert row["verdict"] == "a client's update"


@pytest.mark.slow
@pytest.mark.parametrize("server", ["server", "helper"])
def test_the_judge_finds_that_either_server_learns_only_the_sum(server):
    scene = BOUNDED.aggregate(100 * UPDATES[:4], WEIGHTS[:4], seed=0).transcript.scene
    found = judge(scene, Threat(Coalition(frozenset([server])), rounds=6))
    assert found.status == "holds", found.reason
    assert "PINE's proof" in found.reason
