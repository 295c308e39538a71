from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.attacks.recovery.images import matching
from secagg_bench.attacks.recovery.images.analytic import estimate
from secagg_bench.attacks.recovery.images.descent import ImagePrior, descend
from secagg_bench.attacks.recovery.images.matching import Matcher
from secagg_bench.attacks.recovery.images.misfit import MODEL_ERROR, FeatureMisfit, GradientMisfit
from secagg_bench.attacks.recovery.images.prior import prior_for
from secagg_bench.attacks.recovery.images.surrogates import with_curved_relus, with_soft_pools
from secagg_bench.workloads.models import build_model, seeded
from secagg_bench.workloads.records import Reconstruction
from tests.attacks.recovery.helpers import (
    attack,
    degraded,
    each,
    mean_of,
    mnist,
    run,
    score,
    small,
    small_score,
)

LABELS = [[0, 1], [1, 2], [0, 2]]


def matcher_for(task):
    prior = prior_for(task)
    with seeded(0):
        return Matcher(task, prior, ImagePrior(prior, task.device), np.random.default_rng(0))


def candidates(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def literal_misfit(task, update, noise, level, scaled, pixels, labels):
    """One target, with plain autograd."""
    pixels = pixels.clone().requires_grad_()
    named, gradients = dict(task.model.named_parameters()), []
    for _ in range(task.steps):
        logits = torch.func.functional_call(task.model, named, (pixels,))
        loss = nn.functional.cross_entropy(logits, torch.tensor(labels))
        parts = torch.autograd.grad(loss, list(named.values()), create_graph=True)
        named = {n: named[n] - task.training.rate * g for n, g in zip(named, parts, strict=True)}
        gradients.append(torch.cat([part.flatten() for part in parts]))
    gradient, update = torch.stack(gradients).mean(dim=0), torch.tensor(update).float()
    sent = update.abs() >= level
    if scaled:
        gain = gradient[sent] @ update[sent] / gradient[sent].square().sum()
        gradient = gradient * gain.detach().clamp(min=0)
    errors = ((gradient - update).abs() - level * ~sent).relu()
    variance = noise + level**2 / 50 + MODEL_ERROR * update.square().mean()
    value = errors.square().sum() / (2 * variance)
    return value.detach(), torch.autograd.grad(value, pixels)[0]


@pytest.mark.parametrize("norm", [nn.Identity, nn.BatchNorm2d])
@pytest.mark.parametrize(
    ("steps", "delta", "scaled"), [(1, None, False), (3, None, False), (1, 0.05, True)]
)
def test_the_batched_misfit_equals_a_loop_over_targets(steps, delta, scaled, norm):
    task, _, targets = small("linear", LABELS, local_steps=steps)
    with seeded(0):
        trunk = nn.Conv2d(1, 2, 3), norm(2), nn.Tanh(), nn.Flatten()
        task = replace(task, model=nn.Sequential(*trunk, nn.Linear(72, 3)))
    dimension = sum(parameter.numel() for parameter in task.model.parameters())
    updates = 0.05 * np.random.default_rng(0).standard_normal((3, dimension))
    targets = replace(targets, updates=updates, noise=np.array([0, 1e-3, 1e-2]))
    targets = replace(targets, delta=delta, scaled=scaled)
    rough, pixels = estimate(prior_for(task), targets), candidates(3, 2, 1, 8, 8)
    values, slopes = GradientMisfit(task, prior_for(task), targets, rough)(pixels)
    assert slopes.any()
    # Under torch.func, BatchNorm's higher derivatives are slightly off.
    tolerance = 1e-4 if norm is nn.Identity else 0.02
    for at in range(3):
        known = updates[at], targets.noise[at], delta or 0, scaled
        value, slope = literal_misfit(task, *known, pixels[at], rough.labels[at])
        torch.testing.assert_close(values[at], value, rtol=1e-3, atol=0)
        assert (slopes[at] - slope).norm() <= tolerance * slope.norm()


def test_targets_in_a_batch_descend_as_they_do_alone():
    task, _, targets = small("mlp", LABELS)
    matcher, start = matcher_for(task), candidates(3, 2, 1, 8, 8)
    rough, weights = estimate(matcher.prior, targets), torch.tensor([0.1, 1.0, 10.0])
    together, _ = matcher.run(targets, rough, weights, start, 5)
    for row in np.arange(3)[:, None]:
        alone, _ = matcher.run(targets.take(row), rough.take(row), weights[row], start[row], 5)
        torch.testing.assert_close(together[row], alone, atol=2e-3, rtol=0)


@pytest.mark.parametrize("surrogate", [with_curved_relus, with_soft_pools])
def test_surrogates_keep_the_models_values(surrogate):
    model, pixels = build_model("conv_pooled", (1, 8, 8), 3), candidates(4, 1, 8, 8)
    torch.testing.assert_close(surrogate(model)(pixels), model(pixels))


@pytest.mark.slow
def test_gradient_matching_alone_recovers_a_batch_with_inferred_labels():
    cohort = mnist("conv", 1, 4)
    targets, matcher = each(cohort), matcher_for(cohort.task)
    rough = estimate(matcher.prior, targets)
    pixels = matcher.match_gradients(targets, rough, 1.0, 200)[0]
    scores = score(cohort, Reconstruction(pixels, rough.labels[0], np.zeros(4, int)))
    assert scores.psnr_db > 30
    assert scores.identified == 1


@pytest.mark.slow
def test_feature_matching_breaks_the_pooled_network():
    cohort = mnist("conv_pooled", 4, 1)
    analytic, matched = (attack(cohort, each(cohort), way, 200) for way in ("analytic", "matching"))
    assert matched.psnr_db > max(20, analytic.psnr_db + 2)
    assert matched.identified == 1


@pytest.mark.parametrize(
    ("model", "labels", "channels", "steps"),
    [
        ("conv", [[0, 1]], 3, 1),
        ("conv", [[0, 1]], 1, 3),
        ("batch_norm", [[0, 1], [1, 2]], 1, 1),
    ],
)
def test_colour_local_steps_and_training_batch_norm(model, labels, channels, steps):
    task, private, targets = small(model, labels, channels, steps)
    before = {name: value.clone() for name, value in task.model.state_dict().items()}
    scores = small_score(task, private, run(task, targets, "matching"))
    assert scores.psnr_db > scores.psnr_baseline_db + 8
    assert scores.identified == scores.label_overlap == 1
    torch.testing.assert_close(task.model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.slow
def test_matching_allows_for_sparsification_and_noise():
    cohort = mnist("mlp", 4)
    targets = degraded(each(cohort), 0.01, keep=0.03)
    aware = attack(cohort, targets, "matching")
    assert aware.psnr_db > attack(cohort, targets).psnr_db + 1
    assert aware.psnr_db > attack(cohort, replace(targets, keep=None), "matching").psnr_db + 1
    assert aware.identified > 0.9


@pytest.mark.slow
def test_matching_improves_on_a_sum():
    cohort = mnist("mlp", 8)
    targets = mean_of(each(cohort))
    analytic, matched = attack(cohort, targets), attack(cohort, targets, "matching", 200)
    assert matched.psnr_db > analytic.psnr_db + 3
    assert matched.identified >= analytic.identified


def test_each_target_keeps_the_start_with_the_least_misfit(monkeypatch):
    task, private, targets = small("conv", LABELS)
    matcher = matcher_for(task)
    truth = torch.tensor(np.stack([images.pixels for images in private]))
    good = torch.tensor([True, False, True]).view(3, 1, 1, 1, 1)
    starts = iter([truth.where(good, 1 - truth), truth.where(~good, 1 - truth)])
    monkeypatch.setattr(Matcher, "_start", lambda *_: next(starts))
    monkeypatch.setattr(matching, "descend", lambda misfit, images, weights, start, *_: start)
    found = matcher.match_gradients(targets, estimate(matcher.prior, targets), 1.0, 10)
    np.testing.assert_array_equal(found, truth)


@pytest.mark.slow
def test_the_rehearsal_rejects_a_ruinous_weight_without_seeing_the_updates(monkeypatch):
    task, _, targets = small("conv", LABELS)
    rough = estimate(prior_for(task), targets)
    blank = replace(targets, updates=np.zeros_like(targets.updates))
    monkeypatch.setattr(matching, "PRIOR_WEIGHTS", (1e6, 0.25, 1e7))
    weight, gain_db = matcher_for(task).rehearse(blank, rough, 40)
    assert weight == 1
    assert gain_db > 0
    monkeypatch.setattr(matching, "PRIOR_WEIGHTS", (1e6, 1e7))
    assert matcher_for(task).rehearse(blank, rough, 20)[1] < 0


@pytest.mark.slow
def test_a_seed_fixes_the_result_and_torchs_generator_is_left_alone():
    task, _, targets = small("mlp", LABELS)
    targets, state = degraded(targets, 0.01, keep=0.3), torch.get_rng_state()
    first, second = (run(task, targets, "matching", 20).pixels for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert torch.equal(state, torch.get_rng_state())


def test_every_tensor_of_the_search_moves_to_the_tasks_device(monkeypatch):
    # The meta device computes nothing, but like a GPU it refuses tensors left on the CPU.
    task, _, targets = small("conv_pooled", LABELS)
    targets = replace(degraded(targets, 0.01, keep=0.3), scaled=True)
    task, adam = replace(task, device="meta"), torch.optim.Adam
    monkeypatch.setattr(torch.optim, "Adam", lambda *given, betas, fused: adam(*given, betas=betas))
    matcher = matcher_for(task)
    rough = estimate(matcher.prior, targets)
    start = matcher._start(rough, 0.1)
    for misfit in (
        GradientMisfit(task, matcher.prior, targets, rough),
        FeatureMisfit(task, matcher.prior, rough),
    ):
        assert descend(misfit, matcher.images, torch.ones(3), start, rough.labels, 1).is_meta
    assert all(parameter.is_cpu for parameter in task.model.parameters())
