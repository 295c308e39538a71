from itertools import pairwise

import numpy as np
import pytest
import torch

import secagg_bench as sb
from secagg_bench.base.seeds import derive_seed
from secagg_bench.experiment.measures.breaking_point import BreakingPoint, least
from secagg_bench.experiment.measures.training import Training
from secagg_bench.federation.settings import Dropout
from secagg_bench.workloads.images import ImageWorkload
from tests.helpers import scores, sparse_updates, trial

CLIENTS = ImageWorkload(clients=10, samples=100)


def train(scheme, workload=CLIENTS, dropout=None, **options):
    return Training(**options).run(trial(scheme, "none", workload, dropout=dropout or Dropout()))


def test_plain_training_is_full_batch_descent_on_the_pooled_data():
    cohort = CLIENTS.draw(derive_seed(0, "workload"))
    model, private, test = cohort.task.model, cohort.truth.private, cohort.truth.test
    pixels = torch.tensor(np.concatenate([private[one].pixels for one in range(10)]))
    labels = torch.tensor(np.concatenate([private[one].labels for one in range(10)]))
    found = train("plain", rounds=5, optimiser="sgd", learning_rate=0.5).row["accuracy"]
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(5):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(pixels), labels).backward()
        optimiser.step()
    right = model(torch.tensor(test.pixels)).argmax(dim=1).numpy() == test.labels
    assert found == pytest.approx(right.mean(), abs=0.0011)


@pytest.mark.slow
def test_secagg_and_the_air_with_error_feedback_track_plain():
    air = sb.load_scheme("ota_optimized", snr_db=20)
    plain, secagg, ota = (train(scheme).row["accuracy"] for scheme in ("plain", "secagg", air))
    assert plain > 0.85
    assert abs(secagg - plain) <= 0.002
    assert ota >= plain - 0.02


def test_an_aborted_round_is_counted_paid_for_and_skipped():
    measured = train("secagg", dropout=Dropout(0.35), rounds=10, participants=6)
    curve = measured.series["training"]
    skipped = sum(a["accuracy"] == b["accuracy"] for a, b in pairwise(curve))
    assert 0 < measured.row["aborted_rounds"] < 10
    assert skipped >= measured.row["aborted_rounds"] - 1
    assert np.all(np.diff([point["channel_uses"] for point in curve]) > 0)


@pytest.mark.parametrize("threshold", range(1, 35))
def test_the_search_is_right_in_few_probes(threshold):
    probes = []
    found = least(lambda amount: probes.append(amount) or amount >= threshold, 1, 32)
    assert found == (threshold if threshold <= 32 else None)
    assert len(probes) <= 6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "attack", "resource", "amounts"),
    [
        ("ota_optimized", "eavesdropper", "antennas", range(1, 9)),
        ("secagg", "eavesdropper", "antennas", range(1, 4)),
        ("secagg", "collusion", "colluders", range(8)),
        ("secagg", "split_view", "colluders", range(8)),
        ("secagg", "disaggregation", "rounds", range(1, 13)),
    ],
)
def test_the_search_agrees_with_a_full_sweep(scheme, attack, resource, amounts):
    def exposes(amount):
        return (
            scores(scheme, sb.load_attack(attack, **{resource: amount}))["client_exposure_db"] < 0
        )

    row = BreakingPoint(resource=resource, limit=amounts[-1]).run(trial(scheme, attack)).row
    assert row["breaking_point"] == next(filter(exposes, amounts), None)
    assert row["probes"] < len(amounts)


@pytest.mark.slow
def test_images_attributed_to_clients_break_a_scheme_whose_updates_stay_noisy():
    scheme, workload = sb.load_scheme("ota_perturbed", sigma=1), ImageWorkload(clients=6)
    measured = BreakingPoint(limit=8).run(trial(scheme, "eavesdropper", workload))
    assert measured.row["breaking_point"] <= 4
    assert min(probe["exposure_db"] for probe in measured.series["probes"]) > 0


def test_a_search_over_rounds_stops_where_the_recording_does():
    recorded = trial("secagg", "disaggregation", np.stack([sparse_updates()] * 3))
    assert BreakingPoint(resource="rounds").run(recorded).row["searched_up_to"] == 3
    audit = sb.load_attack("audit", canaries=80)
    assert scores("plain", audit, recorded.workload)["canaries"] == 80


def test_training_may_not_outlast_a_privacy_budget():
    with pytest.raises(sb.InputError, match=r"scheme\.rounds=50"):
        Training().check(trial("local_dp", "none", CLIENTS))


@pytest.mark.parametrize(("scheme", "analogue"), [("plain", 0), ("ota_uncompressed", 1)])
def test_a_training_run_says_whether_it_was_over_the_air(scheme, analogue):
    assert train(scheme, rounds=1).row["analogue"] == analogue


def test_a_failed_key_exchange_is_paid_for():
    row = train("ota_masked", dropout=Dropout(0.6), rounds=1).row
    assert row["aborted_rounds"] == 1
    assert row["channel_uses"] > 1000


def test_energy_without_a_unit_is_empty_and_not_zero():
    assert np.isnan(train(sb.load_scheme("ota_optimized", noise_std=0), rounds=2).row["energy"])
