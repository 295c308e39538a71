import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import secagg_bench as sb
from secagg_bench.ota import conditioning
from secagg_bench.ota.feasibility import (
    bound_probability,
    forward_operator,
    mean_operator_bound,
    perturbed_operator,
    sample_condition,
    sample_mean_condition,
    sigma_limit,
)
from secagg_bench.ota.matrices import build_matrix
from secagg_bench.ota.perturbation import KeptPerturbation, perturb
from tests.ota.helpers import gain_lists, matrices, seeds

PAPER = {"d": 7850, "s": 3925, "t": 10}


def bound(matrix, gains, sigma, t):
    largest, smallest = matrix.singular_range()
    shape = {"d": matrix.columns, "s": matrix.rows}
    return sb.feasibility_bound(
        sigma_max=largest, sigma_min=smallest, gains=gains, sigma=sigma, t=t, **shape
    )


def same_law(first, second):
    return stats.ks_2samp(first, second).pvalue > 0.001


@given(matrices(), gain_lists)
def test_proposition_1_holds_for_any_gains(matrix, gains):
    condition = np.linalg.cond(forward_operator(matrix, gains).dense())
    assert condition == pytest.approx(np.linalg.cond(matrix.dense()))
    assert condition == pytest.approx(bound(matrix, gains, sigma=0, t=10))


@settings(max_examples=15)
@given(matrices(), gain_lists, st.floats(0.01, 0.3), st.floats(1.5, 4), seeds)
def test_proposition_2_holds_at_its_probability(matrix, gains, share, t, rng):
    # A share of the σ at which the bound of one client becomes infinite.
    sigma = share * sigma_limit(matrix.singular_range()[1], 1, matrix.columns, matrix.rows, t)
    limit = bound(matrix, gains, sigma, t)
    draws = [
        np.linalg.cond(perturbed_operator(matrix, gains, sigma, rng).dense()) for _ in range(50)
    ]
    assert limit < math.inf
    assert np.mean(np.array(draws) <= limit) >= bound_probability(t)


@settings(max_examples=15)
@given(matrices(), st.integers(1, 8), st.floats(0.01, 0.9), st.floats(1.5, 4), seeds)
def test_bound_26_holds_at_its_probability(matrix, clients, share, t, rng):
    (largest, smallest), d, s = matrix.singular_range(), matrix.columns, matrix.rows
    root, deviation = math.sqrt(clients), math.sqrt(d) + math.sqrt(s) + t
    sigma = share * root * smallest / deviation
    limit = mean_operator_bound(largest, smallest, clients, d, s, sigma, t)
    assert limit == pytest.approx(
        (root * largest + sigma * deviation) / (root * smallest - sigma * deviation)
    )
    operators = (perturbed_operator(matrix, [1] * clients, sigma, rng) for _ in range(50))
    within = [np.linalg.cond(operator.averaged().dense()) <= limit for operator in operators]
    assert np.mean(within) >= bound_probability(t)


@pytest.mark.parametrize(
    ("largest", "smallest", "clients", "expected"),
    [
        (141.47, 141.42, 1000, "1.1378"),
        (141.47, 141.42, 10_000, "1.1352"),
        (151, 26, 1000, "9.467"),
        (151, 26, 10_000, "9.371"),
    ],
)
def test_the_bound_at_the_papers_numbers(largest, smallest, clients, expected):
    found = sb.feasibility_bound(
        sigma_max=largest, sigma_min=smallest, gains=[1.0] * clients, sigma=0.1, **PAPER
    )
    assert f"{found:.{len(expected) - 2}f}" == expected


def test_the_bound_for_unequal_gains_is_equation_15():
    shift, root = 0.1 * 3 * (math.sqrt(3 * 8) + 2 + 1.5), math.sqrt(1 + 4 + 9)
    found = sb.feasibility_bound(
        sigma_max=5, sigma_min=4, gains=[1, 3, 2], d=8, s=4, sigma=0.1, t=1.5
    )
    assert found == pytest.approx((root * 5 + shift) / (root * 4 - shift))
    assert bound_probability(2) == pytest.approx(1 - 2 / math.e**2)


@pytest.mark.parametrize(("smallest", "expected"), [(26, 0.286), (141.42, 1.556)])
def test_remark_3_is_where_the_bound_becomes_infinite(smallest, expected):
    limit = sigma_limit(smallest, 1000, **PAPER)
    assert limit == pytest.approx(expected, abs=5e-4)
    below, above = (
        sb.feasibility_bound(
            sigma_max=151, sigma_min=smallest, gains=[1] * 1000, sigma=factor * limit, **PAPER
        )
        for factor in (0.999, 1.001)
    )
    assert below < above == math.inf


@pytest.mark.parametrize(
    "wrong", [{"gains": []}, {"gains": [0]}, {"gains": [math.nan]}, {"s": 9}, {"sigma_min": 3}]
)
def test_the_bound_refuses_impossible_parameters(wrong):
    right = {"sigma_max": 2, "sigma_min": 1, "gains": [1], "d": 8, "s": 4, "sigma": 0.1, "t": 1}
    with pytest.raises(sb.InputError):
        sb.feasibility_bound(**right | wrong)


@pytest.mark.parametrize(
    ("kind", "columns", "gains"),
    [
        ("gaussian", 12, [1] * 5),
        ("harmonic", 12, [1] * 5),
        ("harmonic", 8, [1]),  # too few degrees of freedom for Bartlett's decomposition
        ("gaussian", 12, [0.3, 2, 2, 0, 1]),
    ],
)
def test_sampled_conditions_follow_the_dense_operators(kind, columns, gains):
    matrix, rng = build_matrix(kind, 6, columns), np.random.default_rng(0)
    dense = [
        np.linalg.cond(perturbed_operator(matrix, gains, 0.7, rng).dense()) for _ in range(600)
    ]
    assert same_law(dense, [sample_condition(matrix, gains, 0.7, rng) for _ in range(600)])
    assert not same_law(dense, [sample_condition(matrix, gains, 0.35, rng) for _ in range(600)])


def test_sampled_mean_conditions_follow_the_dense_operators():
    matrix, rng = build_matrix("harmonic", 6, 12), np.random.default_rng(0)
    operators = (perturbed_operator(matrix, [1] * 4, 0.7, rng) for _ in range(600))
    dense = [np.linalg.cond(operator.averaged().dense()) for operator in operators]
    assert same_law(dense, [sample_mean_condition(matrix, 4, 0.7, rng) for _ in range(600)])


@pytest.mark.parametrize("kind", ["gaussian", "harmonic"])
def test_the_sampler_for_large_matrices_follows_the_dense_operator(kind, monkeypatch):
    monkeypatch.setattr(conditioning, "suits_lanczos", lambda *shape: True)
    matrix, rng = build_matrix(kind, 110, 220), np.random.default_rng(0)
    dense = [
        np.linalg.cond(perturbed_operator(matrix, [1, 1], 0.3, rng).dense()) for _ in range(60)
    ]
    assert same_law(dense, [sample_condition(matrix, [1, 1], 0.3, rng) for _ in range(60)])


def test_fresh_perturbations_follow_dense_ones():
    rng, updates = np.random.default_rng(0), np.array([[3, 0, -4, 0.0], [0, 0.1, 0, 0], [0] * 4])
    fast = np.array([perturb(updates, 3, 0.5, rng) for _ in range(2000)])
    dense = np.einsum("nmsd,md->nms", rng.normal(0, 0.5, (2000, 3, 3, 4)), updates)
    assert all(same_law(fast[:, client].ravel(), dense[:, client].ravel()) for client in (0, 1))
    assert np.abs(np.corrcoef(fast[:, :2].reshape(2000, -1).T) - np.eye(6)).max() < 0.1
    assert not fast[:, 2].any()


def test_kept_perturbations_follow_one_dense_matrix_across_rounds():
    rng, inputs = np.random.default_rng(0), np.array([[1, 2, 0.0], [1, 1, 1], [0, 3, -1]])
    # The rows of G are independent, so one tall matrix gives many draws.
    kept = KeptPerturbation(5000, 0.5)
    fast = np.array([kept.apply(vector, rng) for vector in inputs])
    dense = inputs @ rng.normal(0, 0.5, (3, 5000))
    for weights in ([1, 0, 0], [1, -1, 0], [1, 0, -1], [1, 1, 1]):
        assert same_law(weights @ fast, weights @ dense)
    np.testing.assert_allclose(kept.apply([2, -1, 5] @ inputs, rng), [2, -1, 5] @ fast, atol=1e-10)


@pytest.mark.parametrize(("perturbation", "repeats"), [("kept", True), ("fresh", False)])
@pytest.mark.parametrize("matrix", ["gaussian", "harmonic"])
def test_only_a_kept_perturbation_repeats(matrix, perturbation, repeats):
    run = sb.load_scheme("ota_perturbed", matrix=matrix, perturbation=perturbation).start(0)
    updates = np.random.default_rng(0).normal(size=(3, 40))
    first, second = (run.aggregate(updates).transcript.transmission.symbols for _ in range(2))
    assert np.allclose(first, second) == repeats
