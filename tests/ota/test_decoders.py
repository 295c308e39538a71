import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Lasso

from secagg_bench.linear.combining import combine, combine_sum
from secagg_bench.linear.denoising import ScaleMixture
from secagg_bench.linear.estimation import DECODERS, decode_mean, estimate_clients
from secagg_bench.linear.lasso import choose_beta, lasso
from secagg_bench.linear.message_passing import recover_each
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.separation import whiteners
from secagg_bench.ota.matrices import build_matrix
from tests.ota.helpers import KINDS, error_db, matrices, seeds, sparse_updates

pytestmark = pytest.mark.filterwarnings("error")


def observed(matrix, mixing, updates, noise_std, seed=0):
    values = mixing @ matrix.apply(updates)
    values += np.random.default_rng(seed).normal(0, noise_std, values.shape)
    return Observation(values, mixing, matrix, noise_std**2 * np.eye(len(mixing)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.3, 5e-3, 1e-4])
def test_the_lasso_reaches_scikit_learns_objective(kind, share):
    matrix = build_matrix(kind, 60, 120)
    symbols = observed(matrix, np.ones((1, 1)), sparse_updates(1, 120, 25), 0.1).values[0]
    beta, entries = share * np.abs(matrix.adjoint(symbols)).max(), matrix.dense()
    peer = Lasso(beta / 60, fit_intercept=False, tol=1e-9, max_iter=10**6).fit(entries, symbols)
    ours, theirs = (
        np.sum((symbols - entries @ found) ** 2) / 2 + beta * np.abs(found).sum()
        for found in (lasso(symbols, matrix, beta), peer.coef_)
    )
    assert ours == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("kind", ["gaussian", "harmonic"])
@pytest.mark.parametrize("noise_std", [0.1, 2])
def test_held_out_beta_is_nearly_the_best_and_message_passing_is_better(kind, noise_std):
    matrix, truth = build_matrix(kind, 400, 800), sparse_updates(1, 800, 70)
    observation = observed(matrix, np.ones((1, 1)), truth, noise_std)
    symbols = observation.values[0]
    best = min(error_db(lasso(symbols, matrix, beta), truth[0]) for beta in np.logspace(-1, 3, 9))
    chosen = lasso(symbols, matrix, choose_beta(symbols, matrix, noise_std**2))
    assert error_db(chosen, truth[0]) < best + 1
    assert error_db(decode_mean(observation, np.ones(1)), truth[0]) < best - 3


@pytest.mark.parametrize("kind", ["gaussian", "harmonic"])
def test_message_passing_nears_least_squares_on_the_true_support_and_knows_its_error(kind):
    matrix, truth = build_matrix(kind, 400, 800), sparse_updates(1, 800, 150)
    symbols = observed(matrix, np.ones((1, 1)), truth, 0.05).values
    found, support = recover_each(symbols, np.array([0.05**2]), matrix), truth[0] != 0
    oracle = np.linalg.lstsq(matrix.dense()[:, support], symbols[0])[0]
    assert error_db(found.vectors[0], truth[0]) < error_db(oracle, truth[0, support]) + 2
    assert 0.5 < found.variance[0] / np.mean((found.vectors - truth) ** 2) < 2


def test_one_row_is_combined_as_it_is_beside_a_row_of_noise_alone():
    matrix, shares = build_matrix("harmonic", 20, 40), np.array([0.2, 0.3, 0.5])
    mixing, updates = np.array([[1, 2, 0.5], [0, 0, 0]]), sparse_updates(3, 40, 9)
    one, two = (combine_sum(observed(matrix, mixing[:n], updates, 0.3), shares) for n in (1, 2))
    assert one[0] == pytest.approx(two[0])
    assert [one[1], two[1]] == pytest.approx([(0.3 / 3.5) ** 2] * 2)


def test_the_denoiser_is_bayes_rule():
    prior, noisy = ScaleMixture(np.array([2.0]), shared=False), np.linspace(-20, 20, 41)[:, None]
    variances, weights = prior.variances[0], prior.weights[0, 0]
    posterior = weights * stats.norm.pdf(noisy, 0, np.sqrt(variances + 0.3))
    posterior /= posterior.sum(axis=1, keepdims=True)
    shrink = variances / (variances + 0.3)
    mean = np.sum(posterior * shrink * noisy, axis=1)
    square = np.sum(posterior * (shrink * 0.3 + (shrink * noisy) ** 2), axis=1)
    means, errors = prior.denoise(noisy.T, np.array([[0.3]]))
    np.testing.assert_allclose([means[0], errors[0]], [mean, square - mean**2], atol=1e-9)


def test_whiteners_are_inverse_cholesky_factors():
    roots = np.random.default_rng(0).normal(size=(7, 4, 6))
    covariances = roots @ roots.swapaxes(1, 2)
    found = whiteners(covariances.transpose(1, 2, 0)).transpose(2, 0, 1)
    np.testing.assert_allclose(found, np.linalg.inv(np.linalg.cholesky(covariances)), atol=1e-10)


@pytest.mark.slow
@settings(max_examples=100)
@given(
    matrices(("gaussian", "harmonic")) | st.just(build_matrix("harmonic", 100, 200)),
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
    st.sampled_from([0, 1e-20, 1, 1e20]),
    st.sampled_from([0, 1e-12, 1, 1e6]),
    seeds,
)
def test_decoders_are_always_finite(matrix, shape, size, noise_std, rng):
    updates = size * rng.standard_cauchy((shape[1], matrix.columns))
    mixing = rng.normal(size=shape) * (rng.random(shape[1]) < 0.8)
    observation = observed(matrix, mixing, updates, noise_std)
    found = estimate_clients(observation)
    means = [decode_mean(observation, np.ones(shape[1]), decoder) for decoder in DECODERS]
    assert all(np.isfinite(x).all() for x in (found.mean, found.clients, found.noise, *means))


@pytest.mark.parametrize("kind", ["gaussian", "harmonic"])
@pytest.mark.parametrize("rows", [6, 4])
def test_sparse_clients_are_separated_even_from_too_few_mixtures(kind, rows):
    matrix, truth = build_matrix(kind, 400, 800), sparse_updates(6, 800, 30, common=False)
    mixing = np.random.default_rng(0).normal(size=(rows, 6))
    assert (
        error_db(estimate_clients(observed(matrix, mixing, truth, 0.01)).clients, truth).max() < -30
    )


@pytest.mark.parametrize("kind", ["gaussian", "harmonic"])
@pytest.mark.parametrize(("rows", "noise_std"), [(1, 0.01), (2, 0.01), (4, 5), (8, 30)])
def test_the_attackers_estimate_beats_the_best_linear_one(kind, rows, noise_std):
    matrix, truth = build_matrix(kind, 200, 400), sparse_updates(8, 400, 40, common=False)
    mixing = np.random.default_rng(0).normal(size=(rows, 8))
    observation = observed(matrix, mixing, truth, noise_std)
    linear = combine(observation).symbols @ np.linalg.pinv(matrix.dense()).T
    found = estimate_clients(observation).clients
    assert error_db(found.ravel(), truth.ravel()) < error_db(linear.ravel(), truth.ravel())
