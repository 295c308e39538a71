import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.attacks.membership.axes import Basis
from secagg_bench.attacks.membership.gradients import Gradients
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.models import build_model, seeded
from secagg_bench.workloads.records import Records

RNG = np.random.default_rng(0)
IMAGES = Records(RNG.random((20, 1, 12, 12), np.float32), RNG.integers(3, size=20))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRU(12, 8, batch_first=True), nn.Linear(8, 3)

    def forward(self, images):
        return self.head(self.cell(images[:, 0])[0][:, -1])


def strided():
    first = nn.Conv2d(1, 4, 3, stride=2, padding=1, bias=False)
    return nn.Sequential(first, nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(144, 3))


def transposed():
    conv1d = pytest.importorskip("transformers.pytorch_utils").Conv1D
    return nn.Sequential(conv1d(5, 12), nn.Tanh(), nn.Flatten(), nn.Linear(60, 3))


@pytest.mark.parametrize(
    ("build", "layers"),
    [
        (lambda: build_model("linear", (1, 12, 12), 3), 1),
        (lambda: build_model("mlp", (1, 12, 12), 3), 2),
        (lambda: build_model("conv", (1, 12, 12), 3), 3),
        (strided, 2),
        (transposed, 2),
        (Recurrent, 2),
    ],
)
@pytest.mark.slow
def test_factors_multiply_to_the_update_of_each_record_alone(build, layers):
    with seeded(0):
        model = build()
    task = Task(model, IMAGES, 3, 1)
    alone = task.updates(model, [IMAGES.take([row]) for row in range(20)], range(20))
    gradients = Gradients(task, model)
    assert len(gradients.layers) == layers
    for layer, found in zip(gradients.layers, gradients.factors(IMAGES), strict=True):
        np.testing.assert_allclose(found.errors.mT @ found.inputs, layer.block(alone), atol=1e-5)


def test_a_layer_without_a_gradient_is_left_out():
    model = build_model("mlp", (1, 12, 12), 3)
    with torch.no_grad():
        model[3].weight.zero_()
    assert [layer.name for layer in Gradients(Task(model, IMAGES, 3, 1), model).layers] == ["3"]


@pytest.mark.parametrize("size", [30, 900])
def test_a_basis_keeps_dot_products_and_whitens_fresh_vectors(size):
    rng = np.random.default_rng(1)
    common = rng.normal(size=(5, size))
    vectors = (rng.normal(size=(600, 5)) @ common + rng.normal(size=(600, size))).astype("f")
    basis, fresh = Basis.of_samples(vectors[:300]), vectors[300:]
    np.testing.assert_allclose(basis(fresh) @ basis(fresh).T, fresh @ fresh.T, atol=0.05)
    white = basis(fresh) / np.sqrt(basis.powers)
    assert np.linalg.norm(white, 2) ** 2 < 0.1 * np.sum(white**2)
    assert np.linalg.norm(fresh, 2) ** 2 > 0.15 * np.sum(fresh**2)
