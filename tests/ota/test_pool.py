"""Rounds together: the pooled statistic against all rows, and what more rounds give."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import secagg_bench as sb
from secagg_bench.attacks.recovery.grouping import back_projected, heard_alone
from secagg_bench.linear.combining import combine
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.groups import estimate_groups
from secagg_bench.linear.observation import Observation, stack
from secagg_bench.linear.pool import Pool
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.ota.air import ClientNoise, Radio, transmit
from secagg_bench.ota.channels import Channel
from secagg_bench.ota.harmonic import HarmonicFrame
from secagg_bench.ota.matrices import build_matrix
from tests.helpers import error_db, scores

UPDATES = np.random.default_rng(0).normal(size=(6, 300))
SPARSE = sparsify(UPDATES)


@dataclass(frozen=True, kw_only=True)
class Fresh(sb.OverTheAir):
    """A new matrix each round. The rounds in `aborted` end before anything is sent."""

    aborted: tuple[int, ...] = ()

    def run_round(self, round):
        if round.index in self.aborted:
            raise sb.RoundAborted("Not this round.")
        return sb.OverTheAir.run_round(replace(self, matrix_seed=round.index), round)


def heard(rng, matrix, noise_std, antennas=1, signalling="real", masks=0.0, **channel):
    noise = ClientNoise(np.zeros(6), masks)
    air = transmit(matrix.apply(SPARSE), Radio(signalling=signalling), rng, noise=noise)
    channel = Channel(**{"fading": "rayleigh", **channel})
    return air.at_eavesdropper(matrix, rng, channel=channel, antennas=antennas, noise_std=noise_std)


def pooled(rounds, **options):
    pool = Pool(**options)
    for round in rounds:
        pool.add(round)
    return pool.observation()


def client_error(scheme, updates, **options):
    row = scores(scheme, sb.load_attack("eavesdropper", **options), updates)
    return row["client_sent_nmse_db"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fading": "none"},
        {"masks": 1.0},
        {"signalling": "iq", "subcarriers": 4},
        {"antennas": 5, "subcarriers": 3, "estimate_error": 0.1},
    ],
)
@pytest.mark.parametrize("levels", [(3, 3), (1, 30), (0, 3), (0, 0)])
def test_the_pool_holds_all_that_the_stacked_rows_do(options, levels):
    rng, matrix = np.random.default_rng(0), build_matrix("harmonic", 150, 300)
    rounds = [heard(rng, matrix, levels[at % 9 > 0], **options) for at in range(27)]
    few, every = pooled(rounds), stack(rounds)
    assert len(few.values) <= 12
    assert few.rank() == every.rank()
    assert few.condition() == pytest.approx(every.condition())
    if all(levels) and every.mismatch is None:
        assert_allclose(few.information(), every.information())
    assert error_db(combine(few).symbols, combine(every).symbols) < -35


def test_a_repeated_sum_stays_one_equation():
    mixing = np.random.default_rng(0).random((1, 6))
    sums = Observation(mixing @ UPDATES, mixing, Identity(300), np.ones((1, 1)))
    seen = pooled([sums] * 1000)
    assert seen.rank() == 1
    assert_allclose(seen.information(), 1000 * mixing[0] ** 2)


def test_pooled_uploads_are_still_read_one_by_one():
    uploads = [Observation(UPDATES + at, np.eye(6), Identity(300), np.eye(6)) for at in range(5)]
    update, noise = heard_alone(pooled(uploads), [2])
    assert_allclose(update, UPDATES[2] + 2)
    assert noise == pytest.approx(1 / 5)


def test_equal_matrices_are_pooled_and_others_kept_apart():
    rng = np.random.default_rng(0)
    rounds = [heard(rng, HarmonicFrame(150, 300, 1.0, seed), 1) for seed in (0, 1, 0)]
    assert [len(part.values) for part in pooled(rounds).parts] == [4, 2]
    assert pooled(rounds).rank() == 6
    with pytest.raises(sb.InputError, match="same clients, matrix"):
        stack(rounds)
    with pytest.raises(sb.InputError, match="same length"):
        pooled([rounds[0], Observation(np.ones((1, 3)), np.ones((1, 6)), Identity(3), np.eye(1))])


def test_drowned_rounds_under_fresh_matrices_are_back_projected_together():
    rng = np.random.default_rng(0)
    rounds = [heard(rng, build_matrix("harmonic", 150, 300, seed=at), 100, 8) for at in range(8)]
    one, eight = (back_projected(pooled(rounds[:count]))[0][0] for count in (1, 8))
    assert error_db(eight, SPARSE[0]) < error_db(one, SPARSE[0]) - 6


@pytest.mark.parametrize("seed", range(12))
def test_any_rounds_together_give_as_much_as_the_best_of_them(seed):
    rng = np.random.default_rng(seed)
    kinds = [("harmonic", 150), ("harmonic", 75), ("harmonic", 300), ("gaussian", 150)]
    rounds = [
        heard(
            rng,
            build_matrix(*kinds[rng.integers(4)], 300, seed=int(rng.integers(2))),
            rng.choice([0, 0.1, 3, 30, 1000]),
            int(rng.choice([1, 2, 8])),
            rng.choice(["real", "iq"]),
            subcarriers=int(rng.choice([1, 3])),
        )
        for _ in range(4)
    ]
    *alone, together = (
        error_db(estimate_groups(seen).clients, SPARSE) for seen in (*rounds, pooled(rounds))
    )
    assert together < max(min(alone), -50) + 0.5


@pytest.mark.parametrize("matrix", ["harmonic", "gaussian"])
def test_the_attacker_gains_from_every_fresh_matrix(matrix):
    scheme = Fresh(matrix=matrix, aborted=(2,))
    assert client_error(scheme, UPDATES, antennas=16, rounds=8) < -56
    assert client_error(scheme, UPDATES, rounds=1) > -3
    assert client_error(scheme, UPDATES, rounds=8) < -50
    one, two = (client_error(scheme, UPDATES, antennas=16, noise_std=8, rounds=n) for n in (1, 2))
    assert two < one - 2


@pytest.mark.parametrize("scheme", ["plain", "ota_optimized", Fresh(aborted=(0, 2))])
def test_changing_updates_that_are_read_each_round_are_read_together(scheme):
    changing = np.random.default_rng(1).normal(size=(5, 6, 300))
    assert client_error(scheme, changing, antennas=16, rounds=5) < -56


def test_changing_sums_are_decoded_one_by_one():
    rng, matrix = np.random.default_rng(0), build_matrix("harmonic", 150, 300)
    sums = sparsify(rng.normal(size=(10, 300)))[:, None]
    rounds = [
        Observation(matrix.apply(one), np.ones((1, 6)), matrix, np.eye(1) / 1e4) for one in sums
    ]
    found = estimate_groups(pooled(rounds, drifting=True))
    assert error_db(6 * found.mean, sums.mean(axis=0)[0]) < -56


def test_a_first_round_of_zeros_does_not_hide_the_drift():
    changing = np.random.default_rng(1).normal(size=(4, 6, 300))
    changing[0] = 0
    assert client_error("plain", changing, rounds=4) < -100


@pytest.mark.parametrize("seed", range(4))
def test_a_large_drift_is_not_blown_up_by_a_square_channel(seed):
    changing = UPDATES + np.random.default_rng(seed).normal(size=(3, 6, 300))
    attack = sb.load_attack("eavesdropper", rounds=3)
    assert scores("ota_optimized", attack, changing, seed)["client_sent_nmse_db"] < 0
