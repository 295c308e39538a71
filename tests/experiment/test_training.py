import math
import weakref
from dataclasses import dataclass, replace

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.measures.training import Training
from secagg_bench.experiment.tuning import compass_search, imitation
from secagg_bench.federation.settings import Federation
from secagg_bench.workloads.images import ImageWorkload
from tests.helpers import trial


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """Two classes of 6 × 6 images, which are cheap to attack."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("data") / "images.npz"
    labels = np.arange(1200) % 2
    images = rng.random((1200, 6, 6)) * (rng.random((1200, 6, 6)) < 0.4)
    images[np.arange(1200), labels] += 0.5
    np.savez(path, images=(images * 170).astype(np.uint8), labels=labels)
    return ImageWorkload(dataset="npz", path=str(path), clients=12, samples=2)


def train(workload, scheme, attack, federation=None, **options):
    settings = {"rounds": 6, "optimiser": "sgd", "learning_rate": 0.5, "recover": False}
    one = trial(scheme, attack, workload, federation=federation or Federation())
    measure = Training(**settings | options)
    measure.check(one)
    return measure.run(one)


def column(measured, name):
    return [point[name] for point in measured.series["training"]]


@pytest.mark.parametrize("scheme", ["plain", "ota_optimized", sb.load_scheme("local_dp", rounds=3)])
def test_watching_does_not_change_the_run(digits, scheme):
    alone, watched = (train(digits, scheme, one, participants=6) for one in ("none", "collusion"))
    assert column(alone, "accuracy") == column(watched, "accuracy")
    assert column(watched, "records_identified")[-1] == watched.row["records_identified"]
    assert "records_identified" not in alone.row


def test_evidence_grows_over_the_rounds_and_stays_under_its_bound(digits):
    scheme = sb.load_scheme("local_dp", noise_multiplier=0.6, rounds=8, clip_norm=0.5)
    measured = train(replace(digits, clients=100, samples=1), scheme, "curious_server", rounds=8)
    found, bound = (column(measured, f"records_identified{one}") for one in ("", "_bound"))
    assert found[-1] > found[0] + 0.2
    assert all(leak <= most + 0.05 for leak, most in zip(found, bound, strict=True))
    assert column(measured, "epsilon_analytic")[-1] == pytest.approx(measured.row["epsilon_target"])


@pytest.mark.slow
def test_sums_over_changing_cohorts_give_away_clients_only_once_pooled(digits):
    few, many = (
        train(digits, "secagg", "curious_server", rounds=rounds, participants=4, recover=True,
              learning_rate=0.001).row
        for rounds in (2, 24)
    )  # fmt: skip
    assert (few["attacker_rank"], many["attacker_rank"]) == (2, 12)
    assert many["client_sent_nmse_db"] < -20 < few["client_sent_nmse_db"]
    assert many["records_identified"] > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"name": "central_dp", "noise": "correlated", "clip_quantile": 0.5},
        {"name": "secagg_dp", "tolerated_colluders": 1},  # for the client's own share of the noise
    ],
    ids=lambda options: options["name"],
)
def test_a_schedule_spends_the_budget_on_a_clients_turns(digits, options):
    scheme = sb.load_scheme(**options, rounds=2)
    measured = train(digits, scheme, "curious_client", participants=4)
    spent = column(measured, "epsilon_analytic")
    assert spent[0] < 3.5
    assert spent[-1] == pytest.approx(4, abs=0.01) == measured.row["epsilon_target"]
    assert 0.08 < measured.row["records_identified_bound"] < 0.1
    assert measured.row["aborted_rounds"] == 0
    with pytest.raises(sb.InputError, match=r"scheme\.rounds=3"):
        train(digits, scheme, "none", participants=5)


@pytest.mark.parametrize(("participants", "turns"), [(2, 1), (5, 3), (None, 6)])
def test_a_scheme_without_a_limit_gets_as_few_turns_as_fill_the_run(digits, participants, turns):
    fitted, given = (
        train(digits, sb.load_scheme("local_dp", rounds=one), "none", participants=participants).row
        for one in (None, turns)
    )
    assert fitted | {"seconds": 0} == given | {"seconds": 0}


def test_the_server_does_not_train_on_the_one_upload_that_its_lie_opened(digits):
    lied, forged = (
        column(train(digits, "secagg", one, rounds=1, learning_rate=50), "accuracy")
        for one in ("split_view", sb.load_attack("imprint", bins=2))
    )
    assert lied == forged


@dataclass(frozen=True, kw_only=True)
class Insistent(sb.Attack):
    def plan(self, public, rng):
        return [sb.Plan(participants=(0, 1, 2, 3))] * 6


def test_a_server_that_picks_participants_is_bound_by_their_turns(digits):
    row = train(digits, sb.load_scheme("secagg_dp", rounds=2), Insistent(), participants=4).row
    assert row["epsilon_analytic"] == pytest.approx(4, abs=0.01)
    assert (row["aborted_rounds"], row["records_scored"]) == (4, 8)


def test_a_lie_in_one_round_is_not_blurred_by_the_honest_ones(digits):
    row = train(digits, "secagg", "fake_keys", participants=4).row
    assert row["client_sent_nmse_db"] < -60
    assert (row["records_scored"], row["records_identified"]) == (2, 1)
    with pytest.raises(sb.NotApplicable, match="no masked uploads"):
        train(digits, "plain", "fake_keys")


def test_a_model_of_its_own_copies_images_and_training_goes_on(digits):
    attack = sb.load_attack("imprint", participants=3, bins=64)
    measured = train(digits, "secagg", attack, rounds=3)
    assert measured.row["records_exact"] >= 0.5
    assert len(set(column(measured, "accuracy"))) > 1


def test_an_outsider_who_hears_nothing_is_left_with_chance(digits):
    federation = Federation(encrypted_uplink=True, encrypted_downlink=True)
    outsider, client = (
        train(digits, "plain", one, federation, participants=2).row
        for one in ("eavesdropper", "curious_client")
    )
    assert (outsider["records_identified"], outsider["records_identified_bound"]) == (0, 0.01)
    assert client["records_identified"] > 0.4
    assert client["records_identified_bound"] == 1


def test_the_audit_runs_beside_the_training(digits):
    attack = sb.load_attack("audit", canaries=24, rounds=2)
    row = train(digits, sb.load_scheme("local_dp", rounds=2), attack, rounds=2).row
    assert row["epsilon_lower"] < row["epsilon_analytic"] == pytest.approx(4)
    assert 0 <= row["accuracy"] <= 1


def test_views_are_not_kept(digits):
    uploads, alive = [], []

    @dataclass(frozen=True, kw_only=True)
    class Counting(sb.Attack):
        def revise(self, plan, earlier, rng):
            uploads.extend(weakref.ref(view.heard.uploads) for view in earlier.views)
            alive.append(sum(one() is not None for one in uploads))
            return plan

    train(digits, "plain", Counting(), recover=True)
    assert alive == [0, 1, 2, 2, 2, 2]  # the first, and the latest


@pytest.mark.parametrize(("axes", "peak"), [(1, (2.5, 0)), (2, (-2, 1))])
def test_the_search_climbs_within_its_budget(axes, peak):
    tried = compass_search(lambda point: -math.dist(point, peak), axes, 10)
    assert len(tried) == 10
    assert max(tried, key=tried.get) == peak


def test_the_search_walks_out_of_divergence():
    tried = compass_search(lambda point: -math.inf if point[0] > -3 else 1, 2, 4)
    assert max(tried, key=tried.get) == (-3, 0)


def test_tuning_helps_gives_each_scheme_as_many_runs_and_sees_no_private_record(digits):
    private = sb.load_scheme("secagg_dp", rounds=6, epsilon=20)
    runs = [train(digits, one, "none", learning_rate=0.01, tuning=7) for one in ("plain", private)]
    assert [len(one.series["tuning"]) for one in runs] == [7, 7]
    untuned = train(digits, "plain", "none", learning_rate=0.01)
    assert runs[0].row["accuracy"] > untuned.row["accuracy"] + 0.1
    assert runs[1].row["tuned_clip_norm"] != private.clip_norm
    task = digits.draw(0).task
    truth, public = (
        imitation(task, 12, None).truth,
        {one.tobytes() for one in task.auxiliary.inputs},
    )
    held = {one.tobytes() for share in truth.private for one in share.inputs}
    judged = {one.tobytes() for one in truth.test.inputs}
    assert held | judged <= public
    assert not held & judged


def test_the_cheaper_that_is_tuned_on_has_the_schemes_noise():
    scheme, zeros = sb.load_scheme("secagg_dp", rounds=3, tolerated_dropouts=4), np.zeros((8, 4000))
    real, cheaper = (
        one.aggregate(zeros, seed=0).mean for one in (scheme, scheme.for_tuning(8, 4000))
    )
    assert cheaper.std() == pytest.approx(real.std(), rel=0.05)


def test_a_round_of_colluders_alone_leaves_the_bound_standing(digits):
    row = train(digits, "local_dp", "collusion", participants=1).row
    assert row["records_identified_bound"] == pytest.approx(0.081, abs=0.001)
