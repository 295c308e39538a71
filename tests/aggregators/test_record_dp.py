"""DP-SGD at each client: its steps, its accounting, its audit and what it refuses."""

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn

import secagg_bench as sb
from secagg_bench.aggregators.record_dp import PrivateSGD
from secagg_bench.base.errors import InputError
from secagg_bench.base.holding import Holding, clipped_sum
from secagg_bench.experiment.measures.leakage import Leakage, score_attack
from secagg_bench.experiment.measures.training import Training
from secagg_bench.workloads.models import as_tensors
from tests.helpers import trial
from tests.tables.helpers import hospitals, workload


def five(folder, **options):
    return workload(folder, hospitals(), client="site", ignore="days", **options)


def scheme(**options):
    return sb.load_scheme("record_dp", shortcut=True, **options)


def loop_of(one):
    loop = one.loop(one.draw_cohort())
    loop.play()
    return loop


def normed():
    return nn.Sequential(nn.Linear(14, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))


def test_a_step_is_the_clipped_mean_of_a_plain_loop_with_all_the_noise_at_each_client(tmp_path):
    loop = loop_of(trial(scheme(noise_multiplier=2, clip_norm=2.5), "none", five(tmp_path)))
    (round, result), model = loop.ledger.first, loop.cohort.task.model
    gradients = []
    for row, label in zip(*as_tensors(loop.cohort.truth.private[0], model), strict=True):
        loss = nn.functional.cross_entropy(model(row[None]), label[None])
        gradients.append(
            torch.cat([*map(torch.ravel, torch.autograd.grad(loss, model.parameters()))])
        )
    factors = [min(1, 2.5 / float(one.norm())) for one in gradients]
    assert min(factors) < max(factors) == 1
    expected = np.array(factors) @ torch.stack(gradients).numpy() / len(factors)
    np.testing.assert_allclose(result.sent[0], expected, atol=1e-6)
    noise = result.mean - round.mean_of(result.sent, range(5))
    assert noise.std() == pytest.approx(2 * 2.5 * np.sqrt(5) / round.weights.sum(), rel=0.07)


def test_local_steps_without_clipping_or_noise_are_those_of_sgd(tmp_path):
    cohort = five(tmp_path, local_steps=3, learning_rate=0.5).draw(0)
    (holding,) = cohort.holdings([1], None, None)
    update, _ = PrivateSGD(1e6, 0, 1, 3)._train(holding, cohort.dimension, np.random.default_rng(0))
    np.testing.assert_allclose(update, cohort.updates([1])[0], atol=1e-6)


def test_batches_are_poisson_samples_and_the_divisor_is_public():
    sizes = []

    def gradients(rows, *_):
        sizes.append(len(rows))
        return [np.ones((len(rows), 1))]

    update, _ = PrivateSGD(1, 0, 0.2, 2000)._train(
        Holding(50, gradients), 1, np.random.default_rng(0)
    )
    assert (np.mean(sizes), np.var(sizes)) == pytest.approx((10, 8), rel=0.1)
    assert update == pytest.approx(np.mean(sizes) / 10)


def test_a_gradient_that_overflows_stays_within_the_norm():
    assert np.linalg.norm(clipped_sum([np.float32([[np.inf, np.nan, 3e38]])], 2)) == pytest.approx(
        2
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("epsilon", "batch", "rounds"), [(1, 21, 10), (8, 7, 3), (4, None, 5)])
def test_epsilon_counts_every_local_step_as_opacus_does(tmp_path, epsilon, batch, rounds):
    accountant = pytest.importorskip("opacus.accountants").PRVAccountant()
    table = five(tmp_path, batch_size=batch, local_epochs=2)
    bound = trial(scheme(epsilon=epsilon, rounds=rounds), "none", table).scheme
    guarantee, batches = bound.guarantee(5, 10), 210 // (batch or 210)
    accountant.history = [(guarantee.noise_multiplier, 1 / batches, rounds * 2 * batches)]
    assert guarantee.epsilon_for(1) <= guarantee.epsilon == epsilon
    assert accountant.get_epsilon(1e-5, eps_error=0.005) == pytest.approx(epsilon, rel=0.02)


def test_the_limit_is_the_gaussian_one_without_sampling_and_lower_with_it():
    whole, sampled = (
        scheme(noise_multiplier=3, steps=4, sampling_rate=rate).guarantee(5, 10)
        for rate in (1, 0.2)
    )
    assert whole.success_bound(0.03, 1) == pytest.approx(norm.cdf(norm.ppf(0.03) + 2 / 3), rel=2e-3)
    # The likelihood ratio's test, on draws with and without the record, comes near the limit.
    rng = np.random.default_rng(0)
    absent = rng.normal(0, 3, (400_000, 4))
    ratios = [
        np.log(0.8 + 0.2 * np.exp((2 * one - 1) / 18)).sum(axis=1)
        for one in (absent, absent + (rng.random(absent.shape) < 0.2))
    ]
    best = np.mean(ratios[1] > np.quantile(ratios[0], 0.97))
    assert sampled.success_bound(0.03, 1) == pytest.approx(best, rel=0.03)


@pytest.mark.slow
def test_turns_beyond_the_budget_are_counted(tmp_path):
    attack = sb.load_attack("eavesdropper", rounds=3, iterations=1)
    one = trial(scheme(noise_multiplier=4), attack, five(tmp_path))
    row = score_attack(one, loop_of(one)).row
    assert row["epsilon_analytic"] == pytest.approx(
        scheme(noise_multiplier=4, rounds=3).guarantee(5, 1).epsilon
    )


@pytest.mark.slow
@pytest.mark.parametrize("share", [1, 0.1])
def test_record_canaries_catch_a_tenth_of_the_noise(tmp_path, monkeypatch, share):
    train = PrivateSGD._train

    def quiet(*arguments):
        signal, noise = train(*arguments)
        return signal, share * noise

    monkeypatch.setattr(PrivateSGD, "_train", quiet)
    table = five(tmp_path, batch_size=105, model="mlp")
    one = trial(scheme(epsilon=2), sb.load_attack("audit", canaries=1500), table)
    row = score_attack(one, loop_of(one)).row
    assert row["epsilon_analytic"] == pytest.approx(2, rel=1e-3)
    assert (row["epsilon_lower"] > 2) == (share < 1)


@pytest.mark.slow
def test_it_trains_unequal_clients_under_a_limit_and_leaks_without_noise(tmp_path):
    training, table = (
        Training(rounds=10, recover=False, learning_rate=0.1),
        five(tmp_path, model="linear"),
    )
    row = training.run(trial(scheme(rounds=None), "curious_server", table)).row
    assert row["accuracy"] > 0.8
    assert row["records_identified"] < row["records_identified_bound"] < 0.2
    assert row["privacy_unit"] == "a record, in up to 10 of the rounds"
    few = five(tmp_path, samples=5)
    one = trial(scheme(noise_multiplier=0.01, clip_norm=0.1), sb.Attack(iterations=1), few)
    (row,) = Leakage().review([one], [{"status": "ok"} | Leakage().run(one).row])
    assert row["records_identified"] >= 0.8 * row["records_identified_honest"] > 0.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"client_train": "my.train"}, "Leave out workload.client_train"),
        ({"optimiser": "adam"}, "its own SGD"),
        ({"model": {"_target_": f"{__name__}.normed"}}, "Under BatchNorm"),
    ],
)
def test_training_that_it_cannot_bound_is_refused(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        trial(scheme(), "none", five(tmp_path, **options)).draw_cohort()


def test_updates_without_records_are_refused():
    with pytest.raises(InputError, match="without their records"):
        trial(scheme(), "none", np.ones((5, 3))).draw_cohort()
    with pytest.raises(InputError, match="without their records"):
        scheme().aggregate(np.ones((5, 3)))
