"""Each attack, through the runner, succeeds where theory says and fails where it says not."""

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.federation.settings import Dropout, Federation
from secagg_bench.workloads.images import ImageWorkload
from tests.attacks.helpers import attacked
from tests.helpers import scores, sparse_updates

SIGNED = sb.load_scheme("secagg", active=True)
MNIST = ImageWorkload()


@pytest.mark.parametrize(
    ("scheme", "attack", "options", "exposed"),
    [
        ("plain", "eavesdropper", {}, True),
        ("secagg", "eavesdropper", {}, False),
        ("secagg", "curious_server", {}, False),
        ("secagg", "collusion", {"colluders": 5}, False),
        ("secagg", "collusion", {"colluders": 6}, True),
        ("secagg_compressed", "collusion", {"colluders": 6}, True),
        ("ota_optimized", "collusion", {"colluders": 6}, False),
        ("ota_optimized", "collusion", {"colluders": 7}, True),
        ("ota_optimized", "eavesdropper", {"rounds": 4}, True),
        ("secagg", "eavesdropper", {"rounds": 4}, False),
        ("secagg_single_mask", "late_client", {}, True),
        ("secagg", "late_client", {}, False),
        ("secagg_single_mask", "split_view", {}, True),
        ("secagg", "split_view", {"colluders": 2}, False),
        ("secagg", "split_view", {"colluders": 3}, True),
        (SIGNED, "split_view", {"colluders": 3}, False),
        (SIGNED, "split_view", {"colluders": 4}, True),
        ("secagg", "fake_keys", {}, True),
        (SIGNED, "fake_keys", {}, False),
    ],
)
def test_who_exposes_a_client_of_eight(scheme, attack, options, exposed):
    error = scores(scheme, sb.load_attack(attack, **options))["client_nmse_worst_db"]
    assert error < -30 if exposed else error > -8


def test_a_client_refuses_fake_keys_when_they_are_unsigned_by_their_owners():
    assert scores(SIGNED, "fake_keys")["refusals"] == 1


def test_a_lie_about_masks_does_not_apply_to_the_air():
    with pytest.raises(sb.NotApplicable):
        scores("ota_optimized", "late_client")


def test_an_aborted_round_is_still_attacked():
    row = scores("secagg", "curious_server", dropout=Dropout(1.0, "unmasking"))
    assert (row["status"], row["attacker_rank"]) == ("aborted", 0)


@pytest.mark.slow
def test_forty_static_clients_reach_full_rank_near_round_forty_unless_grouped():
    updates = sparse_updates(40)

    def after(rounds, group_size=1):
        attack = sb.load_attack("disaggregation", rounds=rounds, participants=8)
        return attacked("secagg", attack, updates, federation=Federation(group_size=group_size))

    assert after(39)["attacker_rank"] < 40
    solved, grouped = after(46), after(46, group_size=4)
    assert (solved["attacker_rank"], grouped["attacker_rank"]) == (40, 10)
    assert solved["client_nmse_db"] < -60
    assert grouped["client_nmse_worst_db"] > -10


@pytest.mark.slow
def test_disaggregation_works_over_real_training():
    federation, workload = Federation(learning_rate=0.02), ImageWorkload(clients=8)
    row = attacked(
        "secagg", sb.load_attack("disaggregation", rounds=16), workload, federation=federation
    )
    assert -60 < row["client_nmse_db"] < -12
    assert row["images_attributed"] > 0.8


@pytest.mark.slow
def test_dead_models_isolate_a_client_unless_masks_are_bound_to_the_model():
    workload = ImageWorkload(clients=5, model="mlp")
    open_, bound = (
        scores(sb.load_scheme("secagg", bind_model=bind), "model_inconsistency", workload)
        for bind in (False, True)
    )
    assert open_["client_nmse_db"] < -25
    assert open_["images_identified"] == 1
    assert (bound["status"], bound["attacker_rank"]) == ("aborted", 0)


@pytest.mark.slow
def test_imprint_copies_images_out_of_a_correct_sum_unless_clients_inspect_the_model():
    workload = ImageWorkload(clients=16)
    trusting, wary = (
        scores("secagg", "imprint", workload, federation=Federation(inspect_model=inspect))
        for inspect in (False, True)
    )
    assert trusting["mean_max_error"] <= trusting["quantisation_step"]
    assert trusting["images_exact"] == pytest.approx((1 - 1 / 128) ** 63, abs=0.2)
    assert (wary["status"], wary["images_exact"]) == ("aborted", 0)


@pytest.mark.parametrize("scheme", ["ota_optimized", "ota_perturbed"])
@pytest.mark.slow
def test_sixteen_antennas_recover_single_clients_and_one_does_not(scheme):
    array, single = (
        attacked(scheme, name, MNIST) for name in ("eavesdropper_array", "eavesdropper")
    )
    assert array["client_sent_nmse_db"] < -15
    assert array["images_identified"] >= 0.8
    assert single["client_sent_nmse_db"] > -5


@pytest.mark.slow
def test_secagg_leaks_what_the_ideal_aggregator_does():
    row = scores("secagg", "curious_server", MNIST)
    assert row["client_nmse_db"] == pytest.approx(row["client_nmse_ideal_db"], abs=0.01)
    assert row["images_identified"] == pytest.approx(row["images_identified_ideal"], abs=0.03)
    assert row["images_identified_chance"] < 0.06 < 0.95 < row["images_identified_plain"]


@pytest.mark.slow
def test_a_sum_too_dense_for_the_server_does_not_look_private():
    row = scores("secagg_compressed", "curious_server", MNIST)
    assert row["attacker_mean_nmse_db"] < row["mean_nmse_db"] - 0.5
    assert row["images_identified"] > 0.6 * row["images_identified_ideal"]


@pytest.mark.slow
def test_an_array_under_masks_falls_back_on_the_mean():
    array, server = (
        attacked("ota_masked", one, MNIST) for one in ("eavesdropper_array", "curious_server")
    )
    assert array["images_identified"] > server["images_identified"] - 0.1


def test_under_heavy_noise_the_attacker_does_no_worse_than_guessing_zero():
    updates = np.random.default_rng(0).normal(size=(8, 5000))
    assert scores("local_dp", "curious_server", updates)["client_sent_nmse_db"] < 0.1


def test_clients_that_resemble_their_mean_are_not_exposed_by_it_nor_hide_the_others():
    updates = sparse_updates()
    alike = scores("secagg", "curious_server", updates[0] + 0.01 * updates)
    assert alike["client_nmse_db"] < -30 < 0 < alike["client_exposure_db"]
    updates[0] = 1.01 * updates[1:].mean(axis=0)
    assert scores("ota_perturbed", "eavesdropper_array", updates)["client_exposure_db"] < -10


def test_clients_that_fading_silenced_are_not_scored():
    radio = {"channel": {"fading": "rayleigh"}, "power_control": "truncated", "cutoff": 0.7}
    row = scores(sb.load_scheme("ota_optimized", **radio), "curious_server")
    assert row["contributors"] < 8
    assert row["attacker_mean_nmse_db"] < -30


@pytest.mark.slow
def test_aborted_rounds_are_scored_against_what_was_sent():
    updates = np.random.default_rng(0).normal(0, 0.2, (8, 200))
    attack = sb.load_attack("disaggregation", rounds=60, participants=4)
    row = scores("secagg_compressed", attack, updates, dropout=Dropout(0.25, "unmasking"))
    assert row["aborted_rounds"] > 0
    assert row["client_sent_nmse_db"] < -60


@pytest.mark.slow
def test_a_counter_does_not_swamp_the_scores():
    states = [{"w": row, "steps": np.array(500)} for row in sparse_updates()]
    table = sb.evaluate(["secagg"], ["curious_server"], updates=states, trials=1)
    assert table["client_nmse_db"].item() > -2
