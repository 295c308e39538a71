from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch
from torch import nn

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.deep import project
from secagg_bench.attacks.recovery.images.recover import recover
from secagg_bench.base.errors import NotApplicable
from secagg_bench.workloads.images import ImageWorkload


def deep(norm="BatchNorm2d"):
    widths, strides, layers = [1, 32, 64, 16, 8, 8, 8, 8], [1, 2, 1, 1, 1, 1, 1], []
    for inputs, units, stride in zip(widths, widths[1:], strides, strict=False):
        layers += [nn.Conv2d(inputs, units, 3, stride, 1), getattr(nn, norm)(units), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10))


def cohort_of(**options):
    model = {"_target_": f"{__name__}.deep", **options}
    return ImageWorkload(model=model, side=12, samples=1).draw(0)


def test_the_projection_is_onto_the_null_space():
    rng, layer = np.random.default_rng(0), nn.Conv2d(2, 1, 3, 2, 1)
    span = np.linalg.qr(rng.normal(size=(18, 14)))[0].T
    patches = nn.functional.unfold(torch.eye(32).view(32, 2, 4, 4), 3, 1, 1, 2).double().numpy()
    outside = (np.eye(18) - span.T @ span) @ (patches - patches.mean(axis=2, keepdims=True))
    free, inputs = scipy.linalg.null_space(outside.reshape(32, -1).T), rng.normal(size=32)
    found = project(torch.tensor(inputs).view(1, 2, 4, 4), layer, torch.tensor(span))
    np.testing.assert_allclose(found.ravel(), free @ free.T @ inputs, atol=1e-3)


@pytest.mark.parametrize("norm", ["BatchNorm2d", "Identity"])
@pytest.mark.slow
def test_a_lone_image_comes_out_of_a_deep_network(norm):
    cohort = cohort_of(norm=norm)
    targets = Targets(0.01 * cohort.updates([0, 1]), 1, np.zeros(2), scaled=True)
    found = recover(cohort.task, targets, "matching", 150, np.random.default_rng(0))
    for pixels, private in zip(found.pixels, cohort.truth.private, strict=False):
        assert np.corrcoef(pixels.ravel(), private.pixels.ravel())[0, 1] > 0.95


def test_no_recovery_is_said_and_not_scored(monkeypatch):
    cohort, rng = cohort_of(), np.random.default_rng(0)
    targets = Targets(cohort.updates([0]), 1, np.zeros(1))
    with pytest.raises(NotApplicable, match="recovery=matching"):
        recover(cohort.task, targets, "analytic", 1, rng)
    monkeypatch.setattr(f"{recover.__module__}.MOST_MATCHED", 10)
    with pytest.raises(NotApplicable, match="Other attacks may recover more"):
        recover(cohort.task, replace(targets, samples=4), "matching", 1, rng)
