import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.protocol import STAGES
from tests.helpers import error_db, scores, sparse_updates

UPDATES = sparse_updates(dimension=2000)


@pytest.mark.parametrize("stage", [None, *STAGES])
def test_masks_cancel_at_the_server_whenever_clients_drop(stage):
    dropouts = dict.fromkeys([1, 6], stage) if stage else {}

    def run(name, **options):
        scheme = sb.load_scheme(name, noise_std=0, **options)
        return scheme.aggregate(UPDATES, None, dropouts, seed=0)

    whole = run("ota_masked", matrix="identity", compression=1, keep=1, decoder="linear")
    assert len(whole.contributors) == (8 if stage in (None, "unmasking") else 6)
    assert error_db(whole.mean, UPDATES[list(whole.contributors)].mean(axis=0)) < -120
    # The sparse decoder's own error, near −80 dB, depends on the processor. Masks must add none.
    assert run("ota_masked").mean == pytest.approx(run("ota_optimized").mean, abs=1e-8)


def test_too_many_dropouts_abort():
    with pytest.raises(sb.RoundAborted):
        sb.load_scheme("ota_masked").aggregate(UPDATES, None, dict.fromkeys(range(3), STAGES[2]))


def test_masks_fit_in_the_unmasked_power_and_cost_that_much_snr():
    masked, bare = (
        sb.load_scheme(name).aggregate(UPDATES, seed=0) for name in ("ota_masked", "ota_optimized")
    )
    energies = [result.transcript.transmission.energy for result in (masked, bare)]
    errors = [error_db(result.mean, UPDATES.mean(axis=0)) for result in (masked, bare)]
    assert energies[0] == pytest.approx(energies[1], rel=0.05)
    assert errors[0] - errors[1] == pytest.approx(10 * np.log10(101), abs=1.5)


def test_an_array_gets_the_mean_but_no_client():
    masked, bare = (
        scores(name, "eavesdropper_array", UPDATES) for name in ("ota_masked", "ota_optimized")
    )
    assert bare["client_nmse_db"] < -40
    assert masked["client_nmse_worst_db"] > -3
    assert masked["attacker_mean_nmse_db"] < -20


def test_channel_error_lets_the_masks_through_to_the_server():
    channel = {"fading": "rician", "estimate_error": 0.01}
    masked, bare = (
        scores(sb.load_scheme(name, channel=channel), "none", UPDATES)["decode_nmse_db"]
        for name in ("ota_masked", "ota_optimized")
    )
    assert masked > bare + 5


def test_the_last_honest_client_is_exposed_to_colluders():
    row = scores("ota_masked", sb.load_attack("collusion", colluders=7), UPDATES)
    assert row["client_nmse_db"] < -30
