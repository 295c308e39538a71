import math

import dp_accounting
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm, skellam

import secagg_bench as sb
from secagg_bench.aggregators.privacy.skellam import skellam_epsilon
from secagg_bench.federation.settings import Dropout
from tests.helpers import encounter, scores, sparse_updates

ZEROS = np.zeros((10, 4000))


def gaussian_delta(epsilon, multiplier):
    """Balle and Wang's exact curve of the Gaussian mechanism."""
    middle, shift = 1 / (2 * multiplier), epsilon * multiplier
    return norm.cdf(middle - shift) - math.exp(epsilon) * norm.cdf(-middle - shift)


def test_local_noise_meets_the_exact_gaussian_curve():
    uploads = sb.load_scheme("local_dp", clip_norm=2).aggregate(ZEROS, seed=0).transcript
    assert uploads.uploads.var() == pytest.approx(uploads.noise_variance, rel=0.03)
    assert gaussian_delta(4, uploads.noise_variance**0.5 / 2) == pytest.approx(1e-5, rel=1e-3)


def test_the_budget_composes_over_rounds_as_a_numerical_accountant_says():
    scheme = sb.load_scheme("local_dp", rounds=30)
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    accountant.compose(dp_accounting.GaussianDpEvent(scheme.multiplier()), 30)
    assert accountant.get_epsilon(1e-5) == pytest.approx(4, abs=0.01)


def test_shared_noise_covers_the_stated_dropouts_and_colluders():
    scheme = sb.load_scheme("secagg_dp", tolerated_dropouts=2, tolerated_colluders=3)
    total = 10 * scheme.aggregate(ZEROS, seed=0).mean
    # Five of the ten shares must do. Rényi accounting asks for a little more than the exact curve.
    assert 1 < total.var() / 2 / scheme.multiplier() ** 2 < 1.3


@pytest.mark.parametrize("name", ["secagg_dp", "ota_dp"])
def test_epsilon_holds_up_to_the_tolerated_colluders_and_not_beyond(name):
    scheme = sb.load_scheme(name, tolerated_colluders=3)
    epsilons = [
        scores(scheme, sb.load_attack("collusion", colluders=count))["epsilon_analytic"]
        for count in (0, 3, 4)
    ]
    assert epsilons[0] < 3.5
    assert epsilons[1] == pytest.approx(4, abs=1e-3)
    assert epsilons[2] > 4.3


def test_colluders_leave_the_honest_share_of_the_noise():
    updates = np.zeros((10, 4000))
    updates[:, 0] = 1e-3

    def deviation(colluders):
        attack = sb.load_attack("collusion", colluders=colluders)
        seen = encounter("secagg_dp", attack, updates).play().views[0].among(10)
        return (seen.values[0] * (10 - colluders)).std()

    assert deviation(6) / deviation(0) == pytest.approx(math.sqrt(4 / 10), rel=0.05)


def test_the_skellam_bound_covers_the_true_divergence():
    variance, shift, delta = 60.0, 5, 1e-5
    support = np.arange(-150, 156)
    logs = [skellam.logpmf(support - at, variance / 2, variance / 2) for at in (0, shift)]

    def true_delta(epsilon):
        above = logs[1] > logs[0] + epsilon
        return np.exp(logsumexp(logs[1][above])) - np.exp(epsilon + logsumexp(logs[0][above]))

    bound = skellam_epsilon(shift - 0.5, 1, variance, 1, delta)
    assert true_delta(bound) <= delta < true_delta(0.75 * bound)


@pytest.mark.parametrize("matrix", ["harmonic", "gaussian"])
def test_sensitivity_is_taken_after_sparsifying_and_compressing(matrix):
    scheme = sb.load_scheme("ota_dp", matrix=matrix)
    updates = np.random.default_rng(0).normal(0, 5, (6, 200))
    sent = scheme.aggregate(updates, seed=0).sent
    norms = np.linalg.norm(sent @ scheme.operator(200).dense().T, axis=1)
    assert np.count_nonzero(sent, axis=1).tolist() == [20] * 6
    assert norms == pytest.approx(scheme.guarantee(6, 200).sensitivity)


def test_channel_noise_is_credited_only_to_the_receiver_who_suffers_it():
    scheme = sb.load_scheme("ota_dp", noise_std=10)
    quiet = sb.load_attack("eavesdropper", noise_std=0, channel={"fading": "none"})
    assert scores(scheme, "curious_server")["epsilon_analytic"] == pytest.approx(4, abs=1e-3)
    assert scores(scheme, quiet)["epsilon_analytic"] > 10


def test_an_array_faces_one_share_of_the_noise():
    alone = dp_accounting.get_epsilon_gaussian(
        dp_accounting.get_sigma_gaussian(4, 1e-5) / math.sqrt(8), 1e-5
    )
    assert scores("ota_dp", "eavesdropper_array")["epsilon_analytic"] == pytest.approx(alone, 1e-3)


@pytest.mark.parametrize("name", ["secagg_dp", "ota_dp"])
def test_settings_that_void_the_guarantee_are_refused(name):
    with pytest.raises(sb.NotApplicable, match="equal weight"):
        sb.load_scheme(name).aggregate(sparse_updates(), weights=range(1, 9))
    with pytest.raises(sb.InputError, match="none of the 8"):
        sb.load_scheme(name, tolerated_dropouts=8).aggregate(sparse_updates())


@pytest.mark.parametrize("attack", ["curious_server", sb.load_attack("audit", canaries=8)])
def test_dropouts_beyond_the_tolerance_raise_epsilon(attack):
    assert scores("ota_dp", attack, dropout=Dropout(0.5))["epsilon_analytic"] > 4.3


@pytest.mark.parametrize("level", [{"power_budget": 1.0}, {"snr_db": 10}])
@pytest.mark.parametrize(
    "radio",
    [
        {},
        {"power_control": "truncated", "channel": {"fading": "rayleigh", "subcarriers": 4}},
        {"signalling": "iq", "channel": {"fading": "rician", "estimate_error": 0.1}},
    ],
)
def test_no_gain_or_noise_level_depends_on_the_data(level, radio):
    scheme = sb.load_scheme("ota_dp", **level, **radio)
    updates = np.random.default_rng(0).normal(size=(8, 200))

    def seen(updates):
        air = scheme.aggregate(updates, seed=0).transcript.transmission
        rng, matrix = np.random.default_rng(0), scheme.operator(200)
        outside = air.at_eavesdropper(matrix, rng, channel=scheme.channel, antennas=2)
        heard = air.at_server(matrix, rng), outside
        return [(one.gains.tolist(), one.disturbance.tolist()) for one in heard]

    assert seen(updates) == seen(0 * updates) == seen(updates * (np.arange(8) > 0)[:, None])


def test_the_budget_and_the_snr_hold_for_a_client_at_the_clip():
    updates = np.random.default_rng(0).normal(size=(200, 200))
    # A clipped client's symbols have the power 1, and its share of the noise 100·σ²/200.
    power = 1 + dp_accounting.get_sigma_gaussian(4, 1e-5) ** 2 / 2
    budget, snr = (
        sb.load_scheme("ota_dp", **level).aggregate(updates, seed=0).transcript.transmission
        for level in ({"power_budget": 1.0}, {"snr_db": 10})
    )
    assert budget.precoder == pytest.approx(power**-0.5)
    assert budget.energy / budget.symbols.size == pytest.approx(1, rel=0.02)
    assert snr.noise_std**2 == pytest.approx(power / 10)


def test_an_unpaired_last_symbol_is_covered_by_noise_in_both_halves():
    scheme = sb.load_scheme("ota_dp", signalling="iq", noise_std=0)
    air = scheme.aggregate(np.zeros((400, 10)), seed=0).transcript.transmission
    assert air.channel_uses == 3
    assert air.symbols.var(axis=0) == pytest.approx([air.noise.variances[0]] * 6, rel=0.25)


@pytest.mark.parametrize("shape", [(8, 200), (10, 8, 200)], ids=["static", "changing"])
def test_epsilon_adds_each_rounds_best_subcarrier(shape):
    updates = np.random.default_rng(0).normal(size=shape)
    channel = {"fading": "rayleigh", "subcarriers": 16}
    attack = sb.load_attack("eavesdropper", rounds=10, channel=channel)
    views = encounter("ota_dp", attack, updates).play().views
    gains = np.array([view.among(8).gains for view in views])  # round, subcarrier, row, client
    share = (100 * dp_accounting.get_sigma_gaussian(4, 1e-5) ** 2 - 0.01**2) / 8
    noise = share * gains @ gains.swapaxes(2, 3) + 0.01**2 * np.eye(2)
    information = np.sum(gains * np.linalg.solve(noise, gains), axis=2).max(axis=1).sum(axis=0)
    expected = dp_accounting.get_epsilon_gaussian(1 / (10 * information.max() ** 0.5), 1e-5)
    assert scores("ota_dp", attack, updates)["epsilon_analytic"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["local_dp", "secagg_dp", "ota_dp"])
def test_the_budget_is_spent_after_the_stated_rounds(name):
    attack = sb.load_attack("disaggregation", rounds=20, participants=8)
    changing = np.random.default_rng(0).normal(size=(20, 8, 40))
    row = scores(sb.load_scheme(name, rounds=20), attack, changing)
    assert row["epsilon_analytic"] == pytest.approx(4, abs=0.01)


def test_no_epsilon_is_claimed_under_channel_error():
    scheme = sb.load_scheme("ota_dp", channel={"fading": "rician", "estimate_error": 0.3})
    assert "epsilon_analytic" not in scores(scheme, "curious_server")
