from dataclasses import replace

import numpy as np
import pytest
from torch import nn

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.dropped import drop_levels
from secagg_bench.attacks.recovery.images.labels import round_counts
from secagg_bench.attacks.recovery.images.prior import prior_for
from secagg_bench.attacks.recovery.images.separation import lone_inputs
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.workloads.records import Records
from tests.attacks.recovery.helpers import (
    attack,
    degraded,
    each,
    mean_of,
    mnist,
    run,
    small,
    small_score,
)


def true_counts(cohort):
    return np.stack([np.bincount(own.labels, minlength=10) for own in cohort.truth.private])


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_one_image_is_a_weight_row_over_its_bias(model):
    cohort = mnist(model, 3, 1)
    targets, units = each(cohort), cohort.task.model[1].out_features
    found = run(cohort.task, targets)
    for update, pixels, own in zip(
        targets.updates, found.pixels, cohort.truth.private, strict=True
    ):
        weights, biases = update[: 784 * units].reshape(units, 784), update[784 * units :][:units]
        row = np.abs(biases).argmax()
        np.testing.assert_allclose(pixels.ravel(), weights[row] / biases[row], atol=1e-4)
        np.testing.assert_allclose(pixels, own.pixels[0], atol=1e-4)


def test_inputs_alone_in_their_units_are_read_off_a_mixture():
    rng = np.random.default_rng(0)
    inputs = np.hstack([rng.standard_normal((5, 30)), np.ones((5, 1))])
    errors = rng.standard_normal((5, 8))
    errors[1:, :2] = 0
    np.testing.assert_allclose(lone_inputs(errors.T @ inputs, 0.0), inputs[:1])


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("gain", [1.0, 0.01])
def test_small_batches_come_out_exactly_at_any_scale(model, gain):
    cohort = mnist(model)
    targets = each(cohort)
    assert true_counts(cohort).max() > 1
    scores = attack(cohort, replace(targets, updates=gain * targets.updates, scaled=gain != 1))
    assert min(scores.exact, scores.attributed) > 0.95  # rounding decides an image or two
    assert scores.identified == scores.label_overlap == 1


# The linear model's predictions vary enough between images to blur a count by about a third.
@pytest.mark.parametrize(("model", "slack"), [("mlp", 0), ("conv_pooled", 0), ("linear", 1)])
@pytest.mark.slow
def test_label_counts_are_exact_at_batch_320(model, slack):
    cohort = mnist(model, 2, 320)
    counts = run(cohort.task, each(cohort)).label_counts
    assert np.abs(counts - true_counts(cohort)).max() <= slack


def test_label_counts_work_on_a_sum():
    cohort = mnist()
    found = run(cohort.task, mean_of(each(cohort)))
    np.testing.assert_array_equal(found.label_counts[0], true_counts(cohort).sum(axis=0))


def test_labels_survive_sparsification_and_noise():
    scores = attack(mnist(), degraded(each(mnist()), 1.0, keep=0.1))
    assert scores.label_overlap > 0.85 > 2 * scores.label_overlap_baseline


def test_counts_are_rounded_to_their_total():
    assert round_counts(np.array([0.45, 0.35, 0.2]), 2).tolist() == [1, 1, 0]


@pytest.mark.parametrize("channels", [1, 3])
def test_a_batch_larger_than_the_classes_in_grey_and_colour(channels):
    task, private, targets = small("mlp", [[0, 0, 0, 1, 2], [1, 1, 1, 1, 1]], channels)
    scores = small_score(task, private, run(task, targets))
    assert scores.exact >= 0.8
    assert scores.identified == scores.label_overlap == 1


def test_several_local_steps():
    cohort = mnist(local_steps=3)
    scores = attack(cohort, each(cohort))
    assert scores.identified > 0.95
    assert scores.psnr_db > 40


def test_the_drop_level_is_the_smallest_entry_sent():
    targets = Targets(np.array([[0, -3.0, 0, 2, 0, 0, 0, 0]]), 1, np.zeros(1))
    assert drop_levels(targets) == 0
    assert drop_levels(replace(targets, keep=0.25)) == 2
    assert drop_levels(replace(targets, keep=0.5)) == 2  # a decoder found too few entries
    assert drop_levels(replace(targets, delta=1.5)) == 1.5


@pytest.mark.slow
def test_equal_targets_get_equal_images():
    task, _, targets = small("linear", [[0, 1], [1, 2]])
    found = run(task, degraded(targets, 0.1).take(np.array([0, 1, 0])), "matching", 5)
    first, second, third = (found.pixels[found.owners == owner] for owner in range(3))
    np.testing.assert_array_equal(first, third)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("method", ["analytic", "matching"])
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
@pytest.mark.parametrize("options", [{}, {"keep": 0.1, "scaled": True}])
def test_a_useless_estimate_gives_valid_images(method, value, options):
    task, _, targets = small("mlp", [[0, 1]])
    updates, noise = np.full_like(targets.updates, value), np.full(1, value)
    pixels = run(task, replace(targets, updates=updates, noise=noise, **options), method, 5).pixels
    assert 0 <= pixels.min() <= pixels.max() <= 1


def test_bad_input_is_named():
    task, _, targets = small("linear", [[0, 1]])
    with pytest.raises(InputError, match="analytic"):
        run(task, targets, "magic")
    with pytest.raises(InputError, match=r"\(targets, 195\)"):
        run(task, replace(targets, updates=targets.updates[:, 1:]))
    model = nn.Sequential(nn.Conv2d(1, 3, 8), nn.Flatten())
    with pytest.raises(NotApplicable, match="no linear layer"):
        run(replace(task, model=model), targets)


def test_a_prior_is_not_reused_after_the_public_images_or_the_model_change():
    task = small("linear", [[0]])[0]
    darker = Records(task.auxiliary.pixels / 2, task.auxiliary.labels)
    prior = prior_for(task)
    assert prior_for(replace(task)) is prior
    np.testing.assert_allclose(prior_for(replace(task, auxiliary=darker)).images, prior.images / 2)
    task.model[1].bias.data[0] += 1
    assert prior_for(task).errors[1, 0] > prior.errors[1, 0]
