"""The checks' parts against closed forms and literal counterparts."""

import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest

import secagg_bench as sb
from secagg_bench.experiment.checks.game import _hands
from secagg_bench.experiment.checks.guessing import MOST_FOR_TREES, _advantage, _telling, _traits
from secagg_bench.experiment.checks.residuals import Residuals
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.scoring.errors import largest_entries
from secagg_bench.scoring.same_sum import swap_advantage


@pytest.mark.parametrize("honest", [2, 3, 5])
def test_the_cohorts_have_one_sum_however_they_are_shaped(honest):
    hands = _hands(5, honest, 8, np.random.default_rng(honest))
    for shape in (
        lambda rows: rows,
        lambda rows: sparsify(rows, keep=0.3, delta=None),
        lambda rows: rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1),
        lambda rows: np.floor(rows * 7),
    ):
        plain, swapped, shifted = (shape(hand).sum(axis=0) for hand in hands)
        assert swapped == pytest.approx(plain)
        assert shifted == pytest.approx(plain)
    assert (hands[1:, honest:] == hands[0, honest:]).all()
    assert (hands[1, :honest] != hands[0, :honest]).all()


def test_the_advantage_at_the_real_size_is_that_of_a_played_ratio_test():
    rng = np.random.default_rng(0)
    mixing, root, updates = (
        rng.normal(size=(3, 2)),
        rng.normal(size=(3, 3)),
        rng.normal(size=(2, 6)),
    )
    noise = 30 * (root @ root.T + np.eye(3))
    seen = sb.Observation(mixing @ updates, mixing, Identity(6), noise)
    means = mixing @ updates, mixing @ updates[::-1]
    views = means[0].T + rng.multivariate_normal(np.zeros(3), noise, (40_000, 6))
    one, other = (stats.multivariate_normal(cov=noise).logpdf(views - m.T).sum(1) for m in means)
    found = swap_advantage(seen, np.ones(2), dict(enumerate(updates)))
    assert 0.1 < found < 0.9
    assert found == pytest.approx(2 * np.mean(one > other) - 1, abs=0.015)


def test_a_weighted_sum_gives_no_advantage():
    weights, updates = np.array([1.0, 3, 7]), np.random.default_rng(0).normal(size=(3, 6))
    shares = weights[None] / weights.sum()
    seen = sb.Observation(shares @ updates, shares, Identity(6), np.zeros((1, 1)))
    assert swap_advantage(seen, weights, dict(enumerate(updates))) == 0


def test_the_bound_on_guesses_is_clopper_and_pearsons():
    right = np.arange(400) % 4 > 0
    low = [
        stats.binomtest(hits, 400, alternative="greater").proportion_ci(1 - 1e-4).low
        for hits in (400, 300)
    ]
    assert _advantage(right, np.zeros(400), 1e-4) == pytest.approx(low[0] * (2 * low[1] - 1))
    assert _advantage(np.arange(400) % 2 > 0, np.zeros(400), 1e-4) == 0


def test_traits_chosen_kind_by_kind_are_the_best_of_the_whole_table():
    rng = np.random.default_rng(0)
    raw, equalised = rng.normal(0, 1e6, (60, 200)), rng.normal(size=(60, 70))
    picks, training, later = rng.integers(3, size=60), np.arange(60) < 40, np.arange(60) % 2 > 0
    both, change = np.hstack([raw, equalised]), (raw - np.roll(raw, 1, axis=0)) * later[:, None]
    sizes = [np.abs(both), np.sort(raw, axis=1), np.sum(raw**2, axis=1, keepdims=True)]
    whole = np.hstack([both, *sizes, np.cos(np.pi * raw), np.sin(2 * np.pi * raw), change])
    best = SelectKBest(k=MOST_FOR_TREES).fit(whole[training], picks[training]).transform(whole)
    kinds = [_telling(one, picks, training) for one in _traits(raw, equalised, later)]
    assert _telling(np.hstack(kinds), picks, training) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("law", ["normal", "laplace", "uniform"])
@pytest.mark.parametrize(("rows", "length"), [(1, 8), (6, 50), (20, 3000)])
def test_true_declarations_pass_and_false_ones_fail(law, rows, length):
    def fault(factor, seed):
        rng, residuals = np.random.default_rng(seed), Residuals()
        sent, root = rng.normal(size=(rows, length)), 10 * rng.normal(size=(rows, rows))
        for replica in range(32):
            for index in range(2):
                noise = getattr(stats, law.replace("normal", "norm"))()
                white = (noise.rvs((rows, length), rng) - noise.mean()) / noise.std()
                values = sent + factor * root @ white
                seen = sb.Observation(values, np.eye(rows), Identity(length), root @ root.T)
                residuals.add(seen, sent, replica, index)
            if residuals.enough:
                break
        return residuals.fault()

    assert [fault(1, seed) for seed in range(3)] == [None] * 3
    assert fault(2, 0)
    assert fault(0.4, 0)


def test_colluders_take_their_share_of_declared_masks_away():
    rng = np.random.default_rng(0)
    updates, masks = rng.normal(size=(2, 4, 20_000))
    masks = 3 * (masks - masks.mean(axis=0))
    told = sb.ClearUploads((0, 1, 2, 3), updates + masks, noise_covariance=9 * (np.eye(4) - 1 / 4))
    own = {2: updates[2], 3: updates[3]}
    seen = sb.View((0, 1, 2, 3), np.ones(4), 20_000, told, own, own).linear()
    assert seen.values.sum(axis=0) == pytest.approx(updates[:2].sum(axis=0))
    assert seen.noise_covariance == pytest.approx(np.array([[4.5, -4.5], [-4.5, 4.5]]))
    assert np.cov(seen.values - updates[:2]) == pytest.approx(seen.noise_covariance, rel=0.05)


@pytest.mark.parametrize(
    ("covariance", "cause"),
    [(np.eye(3), "each of 2"), (-np.eye(2), "negative"), (np.tri(2), "symmetric")],
)
def test_a_covariance_that_is_none_is_refused(covariance, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.ClearUploads((0, 1), np.zeros((2, 5)), noise_covariance=covariance)


def test_the_largest_entries_are_a_hundredth_of_those_that_are_there():
    vector = np.r_[np.zeros(5000), -np.arange(1, 251)]
    assert vector[largest_entries(vector)].tolist() == [-248, -249, -250]
