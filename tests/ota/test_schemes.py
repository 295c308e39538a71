"""Whole rounds, through the public interface."""

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.checks import game
from secagg_bench.linear.estimation import estimate_clients
from secagg_bench.ota.channels import Channel
from tests.ota.helpers import error_db, sparse_updates

pytestmark = pytest.mark.filterwarnings("error")

SCHEMES = ("ota_gaussian", "ota_optimized", "ota_perturbed")
UPDATES = sparse_updates(4, 400, 30)
MEAN = UPDATES.mean(axis=0)


def play(name="ota_optimized", updates=UPDATES, seed=0, **options):
    return sb.load_scheme(name, **options).aggregate(updates, seed=seed)


@pytest.mark.parametrize("decoder", ["message_passing", "lasso"])
@pytest.mark.parametrize("name", SCHEMES)
class TestEdges:
    def limit(self, name):
        return -15 if name == "ota_perturbed" else -70

    def test_zero_noise(self, name, decoder):
        assert error_db(play(name, decoder=decoder, noise_std=0).mean, MEAN) < self.limit(name)

    def test_one_client(self, name, decoder):
        result = play(name, UPDATES[:1], decoder=decoder, noise_std=0)
        assert error_db(result.mean, UPDATES[0]) < self.limit(name)

    def test_as_many_symbols_as_entries(self, name, decoder):
        result = play(name, decoder=decoder, compression=1, noise_std=0)
        assert error_db(result.mean, MEAN) < self.limit(name)

    def test_more_symbols_than_entries(self, name, decoder):
        with pytest.raises(sb.InputError, match="compression must be a finite number at least 1"):
            play(name, decoder=decoder, compression=0.5)

    @pytest.mark.parametrize(
        "options", [{}, {"noise_std": 0}, {"snr_db": 10}, {"power_budget": 1.0}]
    )
    def test_all_zero_updates(self, name, decoder, options):
        mean = play(name, np.zeros((4, 400)), decoder=decoder, **options).mean
        # Below the noise in one symbol of the mean, spread over the entries.
        assert np.linalg.norm(mean) <= (0.01 / 4 if options.get("noise_std", 1) else 0)

    def test_every_client_silenced(self, name, decoder):
        fading = {"channel": {"fading": "rayleigh"}, "power_control": "truncated", "cutoff": 50}
        with pytest.raises(sb.RoundAborted, match="silenced every client"):
            play(name, decoder=decoder, **fading)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ota_gaussian", {}),
        ("ota_perturbed", {"matrix": "gaussian"}),
        ("ota_optimized", {"matrix": "dense"}),
    ],
)
def test_a_dense_matrix_that_cannot_fit_is_refused(name, options):
    with pytest.raises(sb.BenchError, match="ota_optimized"):
        play(name, np.ones((2, 1_000_000), np.float32), **options)


CHANNELS = [
    {"fading": "positive"},
    {"fading": "rayleigh"},
    {"fading": "rayleigh", "subcarriers": 8},
    {"fading": "rician", "path_loss_exponent": 3},
    {"fading": "rician", "subcarriers": 1000},
]


@pytest.mark.parametrize("signalling", ["real", "iq"])
@pytest.mark.parametrize("channel", CHANNELS)
def test_the_server_decodes_and_an_array_separates_on_every_channel(channel, signalling):
    result = play(channel=channel, signalling=signalling, power_budget=30.0)
    assert error_db(result.mean, MEAN) < -40
    rng = np.random.default_rng(0)
    heard = result.transcript.at_eavesdropper(rng, Channel(**channel), 6, 0.5, None)
    assert error_db(estimate_clients(heard).clients, UPDATES).max() < -30


@pytest.mark.parametrize("error", ["estimate_error", "phase_error"])
def test_channel_errors_cost_the_server_and_an_outsider_alike(error):
    servers, outsiders = [], []
    for size in (0, 0.02, 0.2):
        channel, rng = {"fading": "rician", error: size}, np.random.default_rng(0)
        servers.append(error_db(play(channel=channel, signalling="iq").mean, MEAN))
        heard = play().transcript.at_eavesdropper(rng, Channel(**channel), 6, 0, None)
        outsiders.append(np.median(error_db(estimate_clients(heard).clients, UPDATES)))
    for errors in (servers, outsiders):
        assert np.diff(errors).min() > 10
        assert errors[-1] < -8


def test_truncation_gives_the_mean_of_the_clients_that_sent():
    result = play(channel={"fading": "rayleigh"}, power_control="truncated", cutoff=1.2)
    gains = result.transcript.transmission.link.gains.ravel()
    assert result.contributors == tuple(np.flatnonzero(np.abs(gains) ** 2 >= 1.2))
    assert 1 < len(result.contributors) < 4
    assert error_db(result.mean, UPDATES[list(result.contributors)].mean(axis=0)) < -50


@pytest.mark.parametrize("decoder", ["message_passing", "lasso"])
def test_without_power_control_the_estimate_is_the_mean_weighted_by_the_gains(decoder):
    result = play(channel={"fading": "positive"}, power_control="none", decoder=decoder)
    gains = result.transcript.transmission.link.gains.ravel()
    assert error_db(result.mean, gains @ UPDATES / gains.sum()) < -50
    assert error_db(result.mean, MEAN) > -15


def test_the_servers_antennas_remove_that_bias():
    result = play(channel={"fading": "positive"}, power_control="none", antennas=6)
    assert error_db(result.mean, MEAN) < -40


@pytest.mark.parametrize(("antennas", "separates"), [(1, False), (4, True)])
@pytest.mark.slow
def test_a_curious_server_separates_clients_with_its_antennas(antennas, separates, monkeypatch):
    monkeypatch.setattr(game, "ROUNDS", 0)  # the verdict is not at issue
    scheme = sb.load_scheme("ota_optimized", channel={"fading": "rayleigh"}, antennas=antennas)
    table = sb.evaluate([scheme], ["curious_server"], updates=UPDATES, trials=1)
    assert table["attacker_rank"].item() == (4 if separates else 1)
    error = table["client_sent_nmse_db"].item()
    assert error < -30 if separates else error > -5


def test_on_the_servers_own_channel_an_outsider_holds_only_the_sum():
    result, rng = play(channel={"fading": "rayleigh"}), np.random.default_rng(0)
    heard = result.transcript.at_eavesdropper(rng, Channel("rayleigh"), 8, 1.0, None)
    assert heard.rank() == 1
    assert error_db(estimate_clients(heard).mean, MEAN) < -40
