import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.measures.distortion import Distortion
from secagg_bench.scoring.catalogue import COLUMNS
from tests.helpers import trial

SHAPE = np.ones((6, 20_000))


def measured(scheme, attack="eavesdropper", seed=0, shape=SHAPE):
    return Distortion().run(trial(scheme, attack, shape, seed)).row


def test_the_servers_error_and_sign_errors_are_the_textbook_ones():
    row = measured(sb.load_scheme("ota_uncompressed", snr_db=-3), "curious_server")
    snr = 6 * 10**-0.3
    assert row["server_mse_closed_db"] == pytest.approx(-10 * np.log10(1 + snr), abs=1e-4)
    assert row["server_sign_errors"] == pytest.approx(np.arctan(snr**-0.5) / np.pi, rel=0.04)
    assert row["gaussian_bits_mean"] == pytest.approx(np.log2(1 + snr) / 2, rel=1e-4)
    assert row["gaussian_bits_client"] == pytest.approx(-np.log2(1 - snr / 6 / (1 + snr)) / 2, 1e-4)
    assert row["mse_gap_db"] == 0


@pytest.mark.slow
def test_without_noise_k_equations_leave_one_less_k_over_m():
    scheme, attack = sb.load_scheme("ota_uncompressed", noise_std=0), "eavesdropper"
    rows = [measured(scheme, attack, seed, SHAPE[:, :50]) for seed in range(150)]
    errors = [10 ** (row["attacker_mse_closed_db"] / 10) for row in rows]
    assert np.mean(errors) == pytest.approx(1 - 2 / 6, abs=0.05)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ota_uncompressed", {"snr_db": 5, "signalling": "iq"}),
        ("ota_optimized", {"snr_db": 5}),
        ("ota_sign", {"snr_db": -3}),
        ("ota_zero_forced", {"snr_db": 12}),
        ("ota_modulo", {"snr_db": 42}),
    ],
)
def test_simulation_meets_the_closed_forms(name, options):
    attack = sb.load_attack("eavesdropper", antennas=5, channel={"subcarriers": 2})
    row = measured(sb.load_scheme(name, **options), attack)
    for whose in ("server", "attacker"):
        assert row[f"{whose}_mse_db"] == pytest.approx(row[f"{whose}_mse_closed_db"], abs=0.2)
        assert row[f"{whose}_mse_db"] < -2
        rates = row[f"{whose}_sign_errors"], row[f"{whose}_sign_errors_closed"]
        assert rates[0] == pytest.approx(rates[1], rel=0.1, abs=0.002)


def test_undeclared_noise_parts_them():
    class Jamming(sb.OverTheAir):
        def precode(self, symbols, state, round):
            return sb.Signal(round.rng("noise").normal(symbols, symbols.std()))

    row = measured(Jamming(snr_db=20))
    assert row["server_mse_db"] > row["server_mse_closed_db"] + 10


def test_the_interval_of_an_auc_stops_at_1():
    assert COLUMNS["member_auc"].interval([0.9, 0.99, 1]).high == 1


def test_the_interval_of_a_condition_number_stops_at_1():
    assert COLUMNS["cond_attacker"].interval([1.1, 1.5, 40]).low == 1
