"""Channels and receivers against closed forms."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from secagg_bench import InputError
from secagg_bench.linear.combining import combine, combine_sum
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation, stack
from secagg_bench.ota.air import ClientNoise, Radio, transmit
from secagg_bench.ota.channels import Channel
from secagg_bench.ota.digital import digital_cost
from secagg_bench.ota.matrices import build_matrix

RAYLEIGH = Channel(fading="rayleigh")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def received(air, receiver, rng, antennas=1):
    """The eavesdropper's channel follows the same law as the server's."""
    matrix = Identity(air.symbols.shape[1])
    if receiver == "server":
        return air.at_server(matrix, rng)
    return air.at_eavesdropper(matrix, rng, channel=air.radio.channel, antennas=antennas)


def predicted(observation, symbols):
    """H·symbols, one channel use at a time."""
    if observation.paired:
        symbols = np.pad(symbols, ((0, 0), (0, symbols.shape[1] % 2)))
        symbols = symbols[:, 0::2] + 1j * symbols[:, 1::2]
    gains = observation.gains
    return np.stack([gains[use % len(gains)] @ column for use, column in enumerate(symbols.T)], 1)


def mixed(mixing, inputs, variance, rng):
    values = mixing @ inputs + rng.normal(0, math.sqrt(variance), (len(mixing), inputs.shape[1]))
    return Observation(values, mixing, Identity(inputs.shape[1]), variance * np.eye(len(mixing)))


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"fading": "positive"}, stats.expon()),
        ({"fading": "rayleigh"}, stats.expon()),
        ({"fading": "rician", "rician_k": 3}, stats.ncx2(2, 2 * 3, scale=1 / 8)),
    ],
)
def test_fading_has_its_law_on_every_subcarrier(options, law, rng):
    gains = Channel(**options, subcarriers=2).draw(2, 4000, rng).gains
    for power in np.abs(gains.reshape(4, -1)) ** 2:
        assert stats.kstest(power, law.cdf).pvalue > 0.001
    if options["fading"] == "positive":
        assert (gains > 0).all()
    else:
        assert (
            stats.kstest(np.angle(gains[0, 0]), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.001
        )
        line_of_sight = 0.75 if options["fading"] == "rician" else 0
        assert np.mean(gains[0] * gains[1].conj()) == pytest.approx(line_of_sight, abs=0.04)


def test_path_loss_is_that_of_clients_spread_over_a_ring(rng):
    distances = (Channel(path_loss_exponent=3).draw(1, 4000, rng).gains.ravel() ** 2) ** (-1 / 3)
    assert stats.kstest(distances, lambda r: (r**2 - 0.01) / 0.99).pvalue > 0.001


@pytest.mark.parametrize("correlation", [0, 0.6, 1])
def test_an_outsiders_fading_has_the_asked_correlation_with_the_servers(correlation, rng):
    radio = Radio(channel=RAYLEIGH, power_control="none", signalling="iq")
    air = transmit(np.ones((8000, 2)), radio, rng)
    outside = air.at_eavesdropper(
        Identity(2), rng, channel=RAYLEIGH, antennas=2, correlation=correlation
    ).mixing
    assert_allclose(outside @ air.link.gains[0, 0].conj() / 8000, correlation, atol=0.04)
    assert np.mean(np.abs(outside) ** 2) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("receiver", ["server", "eavesdropper"])
@pytest.mark.parametrize("signalling", ["real", "iq"])
@pytest.mark.parametrize("fading", ["none", "positive", "rayleigh", "rician"])
def test_a_receiver_gets_what_its_model_says(receiver, signalling, fading, rng):
    symbols = rng.normal(size=(5, 23))
    for subcarriers, loss, control in itertools.product(
        (1, 4, 50), (0, 3), ("ideal", "none", "truncated")
    ):
        channel = Channel(fading, subcarriers=subcarriers, path_loss_exponent=loss)
        radio = Radio(
            channel=channel,
            antennas=2,
            power_control=control,
            cutoff=0.3,
            signalling=signalling,
            noise_std=0,
        )
        air = transmit(symbols, radio, rng)
        observation = received(air, receiver, rng, antennas=2)
        assert_allclose(observation.values, predicted(observation, symbols), atol=1e-8)
        assert observation.values.shape[1] == air.channel_uses == (23, 12)[signalling == "iq"]
        if receiver == "server" and control != "none":
            assert_allclose(observation.gains[:, 0], air.precoder != 0, atol=1e-12)


@pytest.mark.parametrize("receiver", ["server", "eavesdropper"])
@pytest.mark.parametrize("signalling", ["real", "iq"])
@pytest.mark.parametrize("budget", [None, 5.0])
def test_measured_snr_is_the_asked_one(receiver, signalling, budget, rng):
    symbols = 3 * rng.choice([-1.0, 1.0], (1, 20_000))
    air = transmit(symbols, Radio(signalling=signalling, snr_db=7, power_budget=budget), rng)
    observation = received(air, receiver, rng)
    signal = predicted(observation, symbols)
    noise = observation.values - signal
    for part in (np.real, np.imag)[: 1 + observation.paired]:
        snr = np.mean(part(signal) ** 2) / np.mean(part(noise) ** 2)
        assert 10 * np.log10(snr) == pytest.approx(7, abs=0.2)
        assert part(noise).var() == pytest.approx(observation.noise_covariance.item(), rel=0.05)


def test_both_rows_of_a_complex_antenna_carry_noise(rng):
    air = transmit(np.zeros((3, 10_000)), Radio(), rng)
    heard = air.at_eavesdropper(Identity(10_000), rng, channel=RAYLEIGH, antennas=1, noise_std=2)
    assert_allclose(np.cov(heard.values), 4 * np.eye(2), atol=0.2)


@pytest.mark.parametrize("receiver", ["server", "eavesdropper"])
@pytest.mark.parametrize("signalling", ["real", "iq"])
@pytest.mark.parametrize(
    ("error", "power"),
    [({"estimate_error": 0.2}, 0.04), ({"phase_error": 0.3}, 2 - 2 * math.exp(-0.045))],
)
def test_estimate_and_phase_errors_leave_the_declared_mismatch(
    receiver, signalling, error, power, rng
):
    symbols = rng.normal(size=(1000, 400))
    radio = Radio(
        channel=Channel("rayleigh", **error),
        power_control="none",
        signalling=signalling,
        noise_std=0,
    )
    observation = received(transmit(symbols, radio, rng), receiver, rng)
    residual = observation.values - predicted(observation, symbols)
    assert np.sum(np.abs(residual) ** 2) / symbols.size == pytest.approx(power, rel=0.25)
    assert observation.mismatch.trace() / 1000 == pytest.approx(power, rel=0.01)


def test_truncated_inversion_silences_and_spends_as_theory_says(rng):
    symbols = np.ones((40_000, 2))
    air = transmit(symbols, Radio(channel=RAYLEIGH, power_control="truncated", cutoff=0.3), rng)
    assert 1 - air.active.mean() == pytest.approx(1 - math.exp(-0.3), abs=0.01)
    assert air.energy / symbols.size == pytest.approx(special.exp1(0.3), rel=0.02)


@pytest.mark.parametrize(("signalling", "width"), [("real", 1), ("iq", 2)])
def test_energy_is_what_is_radiated_and_the_neediest_client_meets_the_budget(
    signalling, width, rng
):
    symbols, channel = rng.normal(size=(6, 41)), Channel("rayleigh", subcarriers=3)
    air = transmit(
        symbols,
        Radio(channel=channel, power_control="truncated", power_budget=2.0, signalling=signalling),
        rng,
    )
    radiated = np.abs(air.precoder[np.arange(41) // width % 3].T * symbols) ** 2
    assert air.energy == pytest.approx(radiated.sum())
    assert radiated.mean(axis=1).max() == pytest.approx(2)


@pytest.mark.parametrize(
    ("fading", "signalling", "rank"),
    [("positive", "real", 3), ("rayleigh", "real", 6), ("rayleigh", "iq", 3)],
)
def test_the_rank_counts_the_equations_of_three_antennas(fading, signalling, rank, rng):
    air = transmit(np.ones((8, 4)), Radio(signalling=signalling), rng)
    heard = air.at_eavesdropper(Identity(4), rng, channel=Channel(fading), antennas=3)
    assert heard.rank() == rank


def test_the_condition_number_is_that_of_the_kronecker_product(rng):
    matrix, mixing = build_matrix("gaussian", 4, 9), rng.normal(size=(3, 5))
    heard = Observation(np.zeros((3, 4)), mixing, matrix, np.eye(3))
    assert heard.condition() == pytest.approx(np.linalg.cond(np.kron(mixing, matrix.dense())))


def test_without_noise_k_equations_leave_one_minus_k_over_m_of_the_sum(rng):
    errors = []
    for _ in range(150):
        inputs = rng.normal(size=(10, 400))
        found = combine(mixed(rng.normal(size=(4, 10)), inputs, 0, rng)).symbols
        errors.append(np.mean((found - inputs).sum(axis=0) ** 2) / 10)
    assert np.mean(errors) == pytest.approx(1 - 4 / 10, abs=0.05)


def test_the_sum_is_estimated_with_the_least_mean_square_error(rng):
    mixing, inputs = rng.normal(size=(4, 6)), rng.normal(size=(6, 40_000))
    found = combine(mixed(mixing, inputs, 2.0, rng)).symbols
    least = np.linalg.inv(np.eye(6) + mixing.T @ mixing / 2).sum()
    assert np.mean((found - inputs).sum(axis=0) ** 2) == pytest.approx(least, rel=0.02)


def test_with_little_noise_the_error_is_that_of_zero_forcing(rng):
    errors = []
    for _ in range(150):
        inputs = rng.normal(size=(4, 100))
        found = combine(mixed(rng.normal(size=(24, 4)), inputs, 1e-4, rng)).symbols
        errors.append(np.mean((found - inputs) ** 2))
    assert np.mean(errors) == pytest.approx(1e-4 / (24 - 4 - 1), rel=0.06)


def test_the_servers_combiner_reports_its_noise(rng):
    inputs = rng.normal(size=(4, 20_000))
    found, variance = combine_sum(mixed(np.ones((3, 4)), inputs, 0.5, rng), np.full(4, 0.25))
    assert variance == pytest.approx(0.5 / 3 / 16)
    assert np.mean((found - inputs.mean(axis=0)) ** 2) == pytest.approx(variance, rel=0.04)


def test_pairwise_noise_cancels_at_the_server_alone(rng):
    pairs, symbols = list(itertools.combinations(range(5), 2)), np.zeros((5, 20_000))
    for pair in pairs:
        symbols[list(pair)] += [[1], [-1]] * rng.normal(0, math.sqrt(3), 20_000)
    radio = Radio(channel=Channel("positive"), noise_std=0)
    air = transmit(symbols, radio, rng, noise=ClientNoise(np.zeros(5), pairwise=3))
    server, outside = (received(air, receiver, rng) for receiver in ("server", "eavesdropper"))
    assert np.abs(server.values).max() < 1e-12
    assert server.noise_covariance.item() < 1e-24
    expected = 3 * sum((outside.mixing[0, i] - outside.mixing[0, j]) ** 2 for i, j in pairs)
    assert outside.noise_covariance.item() == pytest.approx(expected)
    assert outside.values.var() == pytest.approx(expected, rel=0.04)

    # Two of five drop out, and each of the rest is left with two unmatched halves.
    air = transmit(symbols[2:], radio, rng, noise=ClientNoise(np.full(3, 2 * 3.0), pairwise=3))
    server = received(air, "server", rng)
    assert server.noise_covariance.item() == pytest.approx(2 * (5 - 2) * 3)
    assert server.values.var() == pytest.approx(2 * (5 - 2) * 3, rel=0.04)


def test_known_clients_leave_an_observation(rng):
    symbols = rng.normal(size=(4, 9))
    air = transmit(symbols, Radio(channel=RAYLEIGH, antennas=2, noise_std=0), rng)
    whole = air.at_server(Identity(9), rng)
    for rest in (air.at_server(Identity(9), rng, known=[1]), whole.without({1: symbols[1]})):
        assert not rest.gains[..., 1].any()
        assert_allclose(rest.values, np.delete(whole.mixing, 1, 1) @ np.delete(symbols, 1, 0))


def test_stacked_rounds_add_their_information(rng):
    inputs = rng.normal(size=(2, 5))
    first = mixed(np.array([[1.0, 2]]), inputs, 0.5, rng).embed([0, 2], 3)
    second = mixed(np.array([[3.0, 1]]), inputs, 2.0, rng).embed([0, 1], 3)
    assert_allclose(stack([first, second]).information(), [1 / 0.5 + 9 / 2, 1 / 2, 4 / 0.5])
    assert mixed(np.array([[1.0, 0]]), inputs, 0, rng).information().tolist() == [math.inf, 0]


def test_digital_cost_is_bits_over_capacity():
    snr_db = 10 * math.log10(3)  # one bit per real dimension alone, and two for five clients
    cost = digital_cost(np.full(5, 100), snr_db, noise_std=2)
    assert (cost.orthogonal_uses, cost.sum_capacity_uses) == pytest.approx((500, 250))
    assert cost.energy == pytest.approx(500 * 3 * 4)
    assert digital_cost(np.full(5, 100), snr_db, "iq").orthogonal_uses == pytest.approx(250)
    # No client can beat its own capacity, however little the otoutside send.
    assert digital_cost(np.array([1, 100, 0]), snr_db).sum_capacity_uses == pytest.approx(100)


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (Channel, "fading", "raleigh"),
        (Channel, "subcarriers", 0),
        (Channel, "phase_error", -1),
        (Radio, "power_control", "full"),
        (Radio, "power_budget", 0),
        (Radio, "snr_db", math.nan),
    ],
)
def test_a_bad_option_is_named(kind, option, value):
    with pytest.raises(InputError, match=option):
        kind(**{option: value})
