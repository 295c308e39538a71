import numpy as np
import pytest

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.attacks.estimation import pooled
from secagg_bench.attacks.recovery.grouping import (
    back_projected,
    heard_alone,
    joined,
    recover_by_group,
    unshrunk,
)
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.estimation import Estimates
from secagg_bench.linear.groups import estimate_groups, inseparable
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.records import Reconstruction

UPDATES = np.random.default_rng(0).standard_normal((4, 50))
THREE_AND_ONE = [[1, 1, 1, 0], [0, 0, 0, 1]]


def observed(mixing, noise=1e-12):
    mixing = np.array(mixing, float)
    return Observation(mixing @ UPDATES, mixing, Identity(50), noise * np.eye(len(mixing)))


def recovered(mixing, targets):
    """The result, and what was inverted. Each group gives two images, and shortlists the second."""
    asked, observation = [], observed(mixing)

    def invert(groups):
        asked.append(groups)
        count = len(groups.updates)
        owners, second = np.indices((count, 2)).reshape(2, -1)
        pixels = groups.updates[owners, :1, None, None]
        counts = np.full((count, 1), groups.samples)
        return Reconstruction(pixels, second, owners, counts, second == 1)

    disclosure = Disclosure(keep=0.5, clip_norm=1.0)
    estimates = estimate_groups(observation)
    return recover_by_group(invert, estimates, observation, targets, 5, disclosure), asked


def test_equal_columns_group_clients_but_unheard_ones_stay_alone():
    assert inseparable(observed([[1, 2, 1, 2]]), 4) == [[0, 2], [1, 3]]
    assert inseparable(observed([[1, 0, 1, 0]]), 4) == [[0, 2], [1], [3]]
    assert inseparable(None, 2) == [[0], [1]]


def test_members_get_their_groups_mean_and_the_overall_mean_counts_them_all():
    estimates = estimate_groups(observed(THREE_AND_ONE))
    expected = [*[UPDATES[:3].mean(axis=0)] * 3, UPDATES[3]]
    np.testing.assert_allclose(estimates.clients, expected, atol=1e-3)
    np.testing.assert_allclose(estimates.mean, UPDATES.mean(axis=0), atol=1e-3)


def test_a_sum_is_one_large_batch_that_belongs_to_nobody():
    found, (asked,) = recovered([[1, 1, 1, 1]], range(4))
    assert (asked.samples, len(asked.updates), asked.keep, asked.scaled) == (20, 1, 0.5, True)
    assert found.owners.tolist() == [-1, -1]
    assert found.listed.tolist() == [False, True]
    assert found.label_counts.tolist() == [[20]]


def test_a_groups_images_go_to_its_members_alone():
    found, asked = recovered(THREE_AND_ONE, [3, 1])
    assert [groups.samples for groups in asked] == [15, 5]
    for owner, update in enumerate([UPDATES[3], UPDATES[:3].mean(axis=0)]):
        assert found.pixels[found.owners == owner].ravel() == pytest.approx([update[0]] * 2, 1e-2)
    assert found.label_counts is None  # the group's counts include clients that are not scored


def test_unshrinking_undoes_a_wiener_filter():
    rng = np.random.default_rng(0)
    heard = rng.standard_normal((1, 100_000)) + 3 * rng.standard_normal((1, 100_000))
    updates, noise = unshrunk(heard / 10, np.array([0.9]))
    np.testing.assert_allclose(updates, heard, rtol=0.02)
    assert noise == pytest.approx(9, rel=0.02)
    assert not unshrunk(np.zeros((1, 3)), np.ones(1))[0].any()


def test_rows_that_hold_one_group_alone_are_read_without_denoising():
    observation = observed([[2, 2, 0, 0], [1, 1, 0, 0], [0, 0, 1, 2]], noise=5)
    update, noise = heard_alone(observation, [0, 1])
    np.testing.assert_allclose(update, UPDATES[:2].mean(axis=0))
    assert noise == pytest.approx(5 / (4**2 + 2**2))
    assert heard_alone(observation, [2]) is None
    assert heard_alone(observed([[1, 0, 0, 0]], noise=0), [0]) is None


def test_the_mean_is_pooled_only_if_it_is_clean_and_the_clients_are_not_told_apart():
    close = [[1, 1, 1, 1], [1, 1.01, 0.99, 1]]
    alike = Estimates(UPDATES[0], np.tile(UPDATES[0], (4, 1)), np.ones(4))
    mean = pooled(observed(close), alike)
    np.testing.assert_allclose(mean.values[0], UPDATES.mean(axis=0), atol=1e-3)
    assert pooled(observed(close), Estimates(UPDATES[0], UPDATES, np.ones(4))) is None
    assert pooled(observed(close[:1]), alike) is None
    assert pooled(observed(close, noise=100), alike) is None


def test_joining_keeps_both_shortlists():
    first, _ = recovered([[1, 1, 1, 1]], range(4))
    second = Reconstruction(first.pixels, first.labels, np.array([0, 1]))
    both = joined(first, second)
    assert both.listed.tolist() == [False, True, True, True]
    assert both.owners.tolist() == [-1, -1, 0, 1]


def test_only_drowned_clients_are_back_projected_and_without_bias():
    updates, errors = np.random.default_rng(1).standard_normal((2, 2, 50_000))
    variances = np.array([0.01, 4.0])
    values = updates + np.sqrt(variances)[:, None] * errors
    found = back_projected(Observation(values, np.eye(2), Identity(50_000), np.diag(variances)))
    assert list(found) == [1]
    update, noise = found[1]
    assert update @ updates[1] / 50_000 == pytest.approx(1, abs=0.1)
    assert noise == pytest.approx(np.mean((update - updates[1]) ** 2), rel=0.1)
