from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.stats import binom, norm
from torch import nn

import secagg_bench as sb
from secagg_bench.attacks.analyst import Inference
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.scoring.line_ups import LineUps
from secagg_bench.scoring.records import line_up_scores, questioned
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.images import ImageWorkload
from tests.helpers import encounter, scores, trial

SMALL = ImageWorkload(clients=10, samples=4)


@dataclass(frozen=True, kw_only=True)
class NoRecovery(sb.Attack):
    def invert(self, targets, evidence, rng):
        raise sb.NotApplicable("There is none.")


def normalised():
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 7, stride=7), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )


def attacked(scheme, attack, workload=SMALL, seed=0):
    """One cell without its controls."""
    one = trial(scheme, attack, workload, seed)
    loop = one.loop(one.draw_cohort())
    loop.play()
    return score_attack(one, loop).row


def facts(workload=SMALL):
    loop = encounter("plain", "curious_server", workload)
    return Facts(loop, loop.play().targets)


def test_a_secure_sum_identifies_records_as_the_honest_mean_does_and_attributes_none():
    row = scores("secagg", "curious_server", SMALL)
    assert row["records_scored"] == 40
    assert row["records_identified"] >= max(0.85, row["images_identified"])
    assert row["records_identified"] == pytest.approx(row["records_identified_honest"], abs=0.05)
    assert row["records_identified_plain"] == row["records_identified_bound"] == 1
    assert row["records_identified_chance"] <= 0.1
    assert row["records_attributed"] == 0
    assert row["member_auc"] > 0.99


@pytest.mark.parametrize("attack", ["imprint", "model_inconsistency"])
def test_the_attacker_tests_on_the_model_that_it_sent(attack):
    class Blind(type(sb.load_attack(attack))):
        invert = NoRecovery.invert

    row = attacked("secagg", Blind(), replace(SMALL, model="mlp", clients=5))
    assert row["records_identified"] >= 0.95


def test_a_fault_in_recovery_leaves_the_test_and_a_warning():
    class Faulty(sb.Attack):
        def invert(self, targets, evidence, rng):
            raise RuntimeError("singular")

    assert attacked("plain", Faulty())["records_attributed"] == 1
    (warning,) = Faulty().infer(facts().loop.evidence, np.random.default_rng(0)).warnings
    assert "RuntimeError: singular" in warning


def test_a_fault_in_the_test_leaves_the_other_scores_and_a_warning():
    class Faulty(sb.Attack):
        def identify(self, evidence, claims, question):
            raise RuntimeError("singular")

    claims = questioned(Faulty(), Inference(note="kept"), facts())
    assert (claims.membership, claims.note) == (None, "kept")
    assert "RuntimeError: singular" in claims.warnings[0]


def test_patches_identify_the_images_behind_an_update_through_batch_norm():
    workload = replace(SMALL, clients=3, model={"_target_": f"{__name__}.normalised"})
    assert attacked("plain", NoRecovery(), workload)["records_identified"] >= 0.9


@pytest.mark.parametrize("claim", ["clients", "reconstruction"])
def test_what_a_plug_in_gets_past_the_linear_view_counts(claim):
    clear = sb.Attack().infer(facts().loop.evidence, np.random.default_rng(0))

    class Lucky(sb.Attack):
        def infer(self, evidence, rng):
            return Inference(**{claim: getattr(clear, claim)})

    noisy = sb.load_scheme("local_dp", epsilon=1)
    assert attacked(noisy, Lucky())["records_identified"] >= 0.95
    assert attacked(noisy, NoRecovery())["records_identified"] <= 0.1


def test_line_ups_hold_each_record_once_and_score_as_a_loop_does():
    known = facts()
    line_ups = LineUps.draw(known)
    candidates, private = line_ups.question.candidates, line_ups.private
    assert len({record.tobytes() for record in candidates.inputs}) == len(candidates)
    given = np.random.default_rng(0).normal(size=(10, len(candidates)))
    given[private.clients, private.places] += 2.5
    wins, ranks = [], []
    for client, place, rivals in zip(private.clients, private.places, private.rivals, strict=True):
        held = known.data()[0].private[client].inputs
        assert any(np.array_equal(candidates.inputs[place], one) for one in held)
        assert len(set(rivals) - {-1, *private.places, *line_ups.strangers.places}) == 99
        assert (candidates.labels[rivals] == candidates.labels[place]).all()
        wins.append(given[client, place] > given[client, rivals].max())
        ranks.append(given[private.clients, private.places][:, None] > given[client, rivals])
    row = line_up_scores(given, line_ups, known)
    assert 0 < row["records_identified"] == np.mean(wins) < 1
    assert row["member_auc"] == pytest.approx(np.mean(ranks))


def test_knowing_the_labels_earns_nothing():
    known = facts(replace(SMALL, dirichlet=0.1))
    line_ups = LineUps.draw(known)
    labels = line_ups.question.candidates.labels
    given = np.array([np.isin(labels, own.labels) for own in known.data()[0].private], float)
    row = line_up_scores(given, line_ups, known)
    assert (row["records_identified"], row["member_auc"]) == (0, 0.5)


def test_too_few_records_leave_the_columns_empty_and_say_how_many_are_needed(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "few.npz", x=rng.random((95, 6, 6)), y=np.arange(95) % 2)
    few = replace(SMALL, dataset="npz", path=tmp_path / "few.npz", clients=4)
    assert "records_identified" not in attacked("plain", NoRecovery(), few)
    (warning,) = questioned(sb.Attack(), Inference(), facts(few)).warnings
    assert "need 20 records that nobody held" in warning


def test_the_gaussian_bound_is_the_closed_form_and_the_best_test_comes_near_it():
    scheme = sb.load_scheme("local_dp", epsilon=10, rounds=3)
    shift = 1 / np.sqrt((scheme.multiplier() * scheme.clip_norm) ** 2 / 3)
    bound = attacked(scheme, sb.load_attack("eavesdropper", rounds=3))["records_identified_bound"]
    assert bound == pytest.approx(norm.cdf(norm.ppf(0.01) + shift))
    draws = np.random.default_rng(0).normal(size=(20_000, 100))  # orthogonal candidates
    assert bound - 0.05 < np.mean(draws[:, 0] + shift > draws[:, 1:].max(axis=1)) < bound


def test_colluders_rounds_and_shared_records_raise_the_bound():
    def bound(attack, workload=SMALL, **options):
        class Quick(type(sb.load_attack(attack))):
            invert = NoRecovery.invert

        row = attacked(sb.load_scheme("secagg_dp", epsilon=2), Quick(**options), workload)
        return row["records_identified_bound"]

    alone = bound("curious_server")
    assert 0.01 < alone < bound("collusion") < 1
    assert alone < bound("eavesdropper", rounds=2)
    assert alone < bound("curious_server", replace(SMALL, overlap=True, samples=100))


@pytest.mark.parametrize(
    ("scheme", "attack", "options"),
    [
        ("local_dp", "curious_server", {}),
        ("local_dp", "eavesdropper", {"rounds": 2}),
        ("secagg_dp", "collusion", {}),
        ("secagg_dp", "disaggregation", {"rounds": 3, "participants": 8}),
        ("ota_dp", "curious_server", {}),
        ("ota_dp", "eavesdropper_array", {"antennas": 3}),
    ],
)
@pytest.mark.slow
def test_no_attack_passes_its_bound(scheme, attack, options):
    """One record a client and a binding clip bring the attacker nearest to it."""

    class Quick(type(sb.load_attack(attack))):
        invert = NoRecovery.invert

    workload = ImageWorkload(clients=30 if scheme == "local_dp" else 12, samples=1)
    rows = [
        attacked(sb.load_scheme(scheme, epsilon=4), Quick(**options), workload, seed)
        for seed in range(2)
    ]
    count = sum(row["records_scored"] for row in rows)
    wins = sum(row["records_scored"] * row["records_identified"] for row in rows)
    bound = np.mean([row["records_identified_bound"] for row in rows])
    assert bound < 0.9
    assert wins <= binom.ppf(0.999, count, bound)
