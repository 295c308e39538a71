import math
from statistics import NormalDist

import dp_accounting
import numpy as np
import pytest
from scipy.special import logit, ndtr
from scipy.stats import beta, binomtest
from sklearn.metrics import roc_curve

from secagg_bench.scoring.privacy import (
    epsilon_from_guesses,
    epsilon_lower,
    epsilon_lower_gaussian,
    true_positive_rate,
)


def test_a_thousand_perfect_guesses_give_the_known_ceiling():
    assert epsilon_from_guesses(1000, 1000, 1000, 0, 0.05) == pytest.approx(5.81, abs=0.005)


@pytest.mark.parametrize("right", [70, 90, 99])
def test_without_delta_the_bound_is_clopper_pearson_on_the_log_odds(right):
    expected = logit(beta.ppf(0.05, right, 100 - right + 1))
    assert epsilon_from_guesses(500, 100, right, 0, 0.05) == pytest.approx(expected, abs=1e-5)
    assert epsilon_from_guesses(500, 100, right, 1e-4, 0.05) < expected


def test_coin_flips_show_nothing():
    assert epsilon_from_guesses(100, 100, 55, 0, 0.05) == 0


@pytest.mark.parametrize("mechanism", ["gaussian", "randomised response"])
def test_the_bound_exceeds_the_truth_no_more_often_than_its_confidence_allows(mechanism):
    rng, epsilon = np.random.default_rng(0), 1.0
    deviation = dp_accounting.get_sigma_gaussian(epsilon, 1e-5)
    bounds = []
    for _ in range(150):
        present = rng.random(300) < 0.5
        if mechanism == "gaussian":
            heard = rng.normal(present - 0.5, deviation)
        else:  # the bound is tight for this one
            heard = np.where(rng.random(300) < 1 / (1 + math.exp(-epsilon)), 1, -1) * (
                present - 0.5
            )
        bounds.append(epsilon_lower(heard, present, 1e-5, 0.8))
    assert np.mean(np.array(bounds) > epsilon) <= 0.2
    assert max(bounds) > (0.3 if mechanism == "gaussian" else epsilon)


def test_the_gaussian_bound_is_the_epsilon_of_the_least_likely_shift():
    epsilon = epsilon_lower_gaussian(np.ones(1000), np.arange(1000) < 700, 1e-5, 0.95)
    rate = binomtest(700, 1000, alternative="greater").proportion_ci(0.95).low
    shift = 2 * NormalDist().inv_cdf(rate)
    delta = ndtr(shift / 2 - epsilon / shift) - math.exp(epsilon) * ndtr(
        -shift / 2 - epsilon / shift
    )
    assert delta == pytest.approx(1e-5, rel=1e-3)


@pytest.mark.parametrize(
    ("epsilon", "canaries", "bias"), [(1, 300, 0), (4, 300, 0.5), (4, 30_000, 0)]
)
def test_the_gaussian_bound_keeps_its_confidence(epsilon, canaries, bias):
    rng, deviation = np.random.default_rng(0), dp_accounting.get_sigma_gaussian(epsilon, 1e-5)
    bounds = np.array(
        [
            epsilon_lower_gaussian(rng.normal(present - 0.5 + bias, deviation), present, 1e-5, 0.9)
            for present in (rng.random(canaries) < 0.5 for _ in range(200))
        ]
    )
    assert binomtest(np.sum(bounds > epsilon), 200, 0.1, "greater").pvalue > 0.01
    assert bounds.mean() > (0.95 if canaries > 300 else 0.1) * epsilon


def test_the_gaussian_bound_at_its_edges():
    present = np.arange(100) < 50
    assert epsilon_lower_gaussian(np.zeros(100), present, 1e-5, 0.95) == 0
    assert epsilon_lower_gaussian(0.5 - present, present, 1e-5, 0.95) == 0
    assert 10 < epsilon_lower_gaussian(present - 0.5, present, 1e-5, 0.95) < math.inf
    assert math.isnan(epsilon_lower_gaussian(present - 0.5, present, 0, 0.95))


@pytest.mark.parametrize("rate", [0.01, 0.001])
@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_true_positives_agree_with_scikit_learn_even_when_scores_tie(rate, decimals):
    rng = np.random.default_rng(decimals)
    present = rng.random(5000) < 0.5
    heard = rng.normal(2 * present).round(decimals)
    false, true, _ = roc_curve(present, heard, drop_intermediate=False)
    assert true_positive_rate(heard, present, rate) == pytest.approx(true[false <= rate].max())


def test_too_few_canaries_give_no_rate():
    assert math.isnan(true_positive_rate(np.arange(100.0), np.arange(100) > 50, 0.01))
