import math

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.federation.adversary import Plan
from secagg_bench.federation.loop import Loop
from secagg_bench.federation.settings import Federation
from tests.helpers import error_db, scores, sparse_updates, trial

SEALED = Federation(encrypted_uplink=True)


def heard(scheme, attack, training=True, **federation):
    """One round's evidence, and the server's result."""
    one = trial(scheme, attack)
    settings = {"federation": Federation(**federation), "training": training}
    loop = Loop(one.scheme, one.attack, one.draw_cohort(), 0, **settings)
    (played,) = loop.rounds([Plan()])
    return loop.evidence, played.result


@pytest.mark.parametrize("scheme", ["plain", "secagg", "secagg_compressed", "central_dp"])
def test_encryption_leaves_an_outsider_the_broadcast_and_then_nothing(scheme):
    evidence, result = heard(scheme, "eavesdropper", encrypted_uplink=True)
    assert np.array_equal(evidence.views[0].raw(), result.mean)
    assert evidence.views[0].linear().mixing == pytest.approx(np.full((1, 8), 1 / 8))
    both = {"encrypted_uplink": True, "encrypted_downlink": True}
    assert heard(scheme, "eavesdropper", **both)[0].views[0].heard is None
    assert np.array_equal(heard(scheme, "curious_client", **both)[0].views[0].raw(), result.mean)


def test_the_broadcast_gives_away_the_mean_that_masks_in_the_air_hid():
    def error(**options):
        evidence, result = heard("ota_masked", "eavesdropper", **options)
        return error_db(sb.load_attack("eavesdropper").infer(evidence, None).mean, result.mean)

    assert error() < -15
    assert error(encrypted_downlink=True) == error(training=False) > -1


@pytest.mark.parametrize(
    ("scheme", "attack", "sealed", "epsilon"),
    [
        ("secagg_dp", "eavesdropper", False, 4),  # the same sum on both links counts once
        ("secagg_dp", "eavesdropper", True, 4),
        ("central_dp", "eavesdropper", False, math.inf),
        ("central_dp", "eavesdropper", True, 4),
        ("ota_dp", "curious_client", False, 4.32),  # 7 of the 8 shares of noise are unknown to it
        ("ota_dp", "eavesdropper", False, None),
    ],
)
def test_epsilon_over_both_links(scheme, attack, sealed, epsilon):
    information = heard(scheme, attack, encrypted_uplink=sealed)[0].information()
    found = information and sb.load_scheme(scheme).guarantee(8, 200).epsilon_for(information)
    assert found == (epsilon and pytest.approx(epsilon, abs=0.01))


@pytest.mark.parametrize(
    "scheme",
    [
        sb.load_scheme("local_dp"),
        sb.load_scheme("secagg_dp", clip_quantile=0.5, clip_share=0.5),
        sb.load_scheme("central_dp"),
    ],
    ids=lambda scheme: type(scheme).__name__,
)
def test_the_broadcast_has_the_noise_that_it_declares(scheme):
    one = trial(scheme, "curious_client", np.zeros((6, 3000)))
    model = one.loop(one.draw_cohort()).play().views[0].linear()
    assert model.values.var() == pytest.approx(model.noise.item(), rel=0.08)


def test_a_median_of_noisy_uploads_earns_no_credit_for_their_average_noise():
    uploads = sb.ClearUploads((0, 1, 2), sparse_updates(3), noise_variance=1.0)
    shares = np.full(3, 1 / 3)
    assert uploads.mean_noise(uploads.uploads.mean(0), shares).information == pytest.approx(1 / 3)
    assert uploads.mean_noise(np.median(uploads.uploads, 0), shares).information.tolist() == [1] * 3


@pytest.mark.parametrize(("scheme", "messages"), [("plain", 1), ("secagg", 4)])
def test_encryption_is_paid_for_and_stops_no_server(scheme, messages):
    clear, sealed = (scores(scheme, "curious_server", federation=f) for f in (Federation(), SEALED))
    extra = 32 + 16 * messages
    assert sealed["uplink_bytes"] == clear["uplink_bytes"] + extra
    uses = 8 * 8 * extra / (math.log2(1 + 100) / 2)
    assert sealed["channel_uses"] - clear["channel_uses"] == pytest.approx(uses, abs=8)
    assert sealed["client_nmse_db"] == clear["client_nmse_db"]


def test_an_outsider_reads_nothing_of_a_sealed_uplink_though_it_does_on_the_control():
    row = scores("plain", "eavesdropper", federation=SEALED)
    assert (row["attacker_rank"], row["client_nmse_db"]) == (0, 0)
    assert row["client_nmse_plain_db"] < -100


def test_an_analogue_sum_cannot_be_encrypted():
    with pytest.raises(sb.NotApplicable, match="cannot be encrypted"):
        scores("ota_optimized", "none", federation=SEALED)


def test_a_clients_control_shows_what_it_would_make_of_clear_uploads():
    row = scores("secagg", "curious_client")
    assert row["client_nmse_plain_db"] < -100 < -5 < row["client_nmse_db"]
