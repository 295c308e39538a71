import numpy as np
import pytest

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.dead_model import complete_update, dead_model
from secagg_bench.attacks.recovery.images.imprint import imprint_model, invert_imprint
from secagg_bench.base.errors import InputError, NotApplicable
from tests.attacks.recovery.helpers import attack, each, mean_of, mnist, run, score


def imprinted(cohort, bins, seed):
    model = imprint_model(cohort.task, bins, np.random.default_rng(seed))
    return model, cohort.updates(range(cohort.clients), 0, [model] * cohort.clients).mean(axis=0)


@pytest.mark.slow
def test_imprint_copies_the_images_that_are_alone_in_their_bins():
    cohort, fractions = mnist(clients=16), []
    for seed in range(8):
        found = invert_imprint(cohort.task, *imprinted(cohort, 128, seed), 0.0)
        fractions.append(score(cohort, found).exact)
    assert np.mean(fractions) == pytest.approx((1 - 1 / 128) ** 63, abs=0.07)


def test_imprint_identifies_more_than_the_honest_sum():
    cohort = mnist()
    found = invert_imprint(cohort.task, *imprinted(cohort, 128, 0), 0.0)
    honest = attack(cohort, mean_of(each(cohort))).identified
    assert score(cohort, found).identified > max(0.8, honest)


def test_imprint_survives_local_steps_an_unknown_scale_and_noise():
    cohort = mnist(clients=4, local_steps=3)
    model, update = imprinted(cohort, 128, 0)
    noise = 1e-6 * np.random.default_rng(0).standard_normal(len(update))
    found = invert_imprint(cohort.task, model, 0.01 * update + noise, 1e-12)
    assert (found.labels < 0).sum() <= 18
    assert score(cohort, found).exact >= 0.7


def test_imprint_finds_nothing_in_zeros_and_refuses_another_model():
    cohort = mnist(clients=4)
    model, update = imprinted(cohort, 8, 0)
    assert invert_imprint(cohort.task, model, 0 * update, 0.0).pixels.shape == (0, 1, 28, 28)
    with pytest.raises(InputError, match="imprint_model"):
        invert_imprint(cohort.task, cohort.task.model, update, 0.0)


@pytest.mark.parametrize("name", ["mlp", "conv", "conv_pooled"])
@pytest.mark.slow
def test_dead_models_make_the_sum_the_targets_update_but_for_the_last_bias(name):
    cohort = mnist(name, 4)
    model = cohort.task.model
    total = cohort.updates(range(4), 0, [model, *[dead_model(model)] * 3]).sum(axis=0)
    target = cohort.updates([0])[0]
    live = np.arange(len(target)) >= len(target) - 10  # the last bias
    assert np.flatnonzero(live).tolist() == list(range(len(target) - 10, len(target)))
    np.testing.assert_array_equal(total[~live], target[~live])
    assert np.abs(total - target)[live].max() > 0.1

    completed = complete_update(cohort.task, total)
    assert np.linalg.norm(completed - target) < 0.2 * np.linalg.norm(target[live])
    found = run(cohort.task, Targets(completed[None], 4, np.zeros(1)))
    assert sorted(found.labels[:4]) == sorted(cohort.truth.private[0].labels)


def test_a_model_without_relus_cannot_be_killed():
    with pytest.raises(NotApplicable, match="no ReLU"):
        dead_model(mnist().task.model)
