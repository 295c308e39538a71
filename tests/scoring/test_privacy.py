import math

import dp_accounting
import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import beta
from sklearn.metrics import roc_curve

from secagg_bench.scoring.privacy import epsilon_from_guesses, epsilon_lower, true_positive_rate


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
