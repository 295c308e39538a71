import copy

import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.models import (
    accuracy,
    build_model,
)
from secagg_bench.workloads.options import MODELS, check_device
from secagg_bench.workloads.parameters import get_parameters, model_digest, with_parameters
from secagg_bench.workloads.records import Records
from tests.workloads.helpers import Net

MNIST = (1, 28, 28)


def test_dimensions_on_mnist():
    convolutions = (9 + 1) * 8 + (8 * 9 + 1) * 16
    assert {name: len(get_parameters(build_model(name, MNIST, 10))) for name in MODELS} == {
        "linear": 7850,
        "mlp": 785 * 64 + 650,
        "conv": convolutions + (16 * 784 + 1) * 10,
        "conv_pooled": convolutions + (16 * 49 + 1) * 64 + 650,
    }


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 7, 5), (3, 2, 9), (1, 1, 1)])
@pytest.mark.parametrize("name", MODELS)
def test_built_in_models_take_any_image_shape(name, shape):
    assert build_model(name, shape, 4)(torch.zeros(2, *shape)).shape == (2, 4)


def test_a_long_seed_fixes_the_model_and_spares_the_global_generator():
    state = torch.get_rng_state()
    first, again, other = (build_model("mlp", MNIST, 10, 2**256 - n) for n in (1, 1, 2))
    assert model_digest(first) == model_digest(again) != model_digest(other)
    assert torch.equal(torch.get_rng_state(), state)


def test_with_parameters_copies():
    model = build_model("conv", (1, 3, 3), 2)
    before = get_parameters(model)
    vector = np.arange(len(before), dtype=np.float64)
    changed = with_parameters(model, vector)
    np.testing.assert_array_equal(get_parameters(changed), vector.astype(np.float32), strict=True)
    np.testing.assert_array_equal(get_parameters(model), before)
    with pytest.raises(InputError, match=f"{len(before)} parameters"):
        with_parameters(model, vector[1:])


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.first.weight.data[0, 0].add_(1e-6),
        lambda model: model.first.weight.requires_grad_(False),
        lambda model: model.rest[0].running_mean.add_(1),
        lambda model: model.rest[0].eval(),
        lambda model: model.rest.__setitem__(1, nn.ReLU()),
    ],
    ids=["weight", "frozen", "buffer", "mode", "layer"],
)
def test_the_digest_sees_what_a_server_could_change(change):
    model = Net()
    sent = copy.deepcopy(model)
    assert model_digest(sent) == model_digest(model)
    change(sent)
    assert model_digest(sent) != model_digest(model)


def test_accuracy_is_measured_without_dropout():
    identity = with_parameters(nn.Linear(2, 2, bias=False), np.eye(2).ravel())
    model = nn.Sequential(nn.Flatten(), nn.Dropout(1.0), identity)
    pixels = np.tile(np.float32([0, 1]), (1200, 1, 1, 1))
    assert accuracy(model, Records(pixels, (np.arange(1200) < 900).astype(int))) == 0.75
    assert model.training


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"_target_": "no_such_module.Net"}, "Cannot import.*PYTHONPATH"),
        ({"_target_": "tests.workloads.helpers.Missing"}, "Cannot import"),
        ({"_target_": "tests.workloads.helpers.Net", "depth": 3}, "Cannot build.*depth"),
        ({"_target_": "tests.workloads.helpers.Net", "outputs": 3}, r"but gives \(2, 3\)"),
        ({"_target_": "torch.nn.Linear", "in_features": 3, "out_features": 3}, "but fails"),
        ({"_target_": "torch.nn.Flatten"}, "no trainable parameters"),
        ({"_target_": "builtins.dict"}, "not a torch.nn.Module"),
    ],
)
def test_an_unusable_model_is_explained(config, message):
    with pytest.raises(InputError, match=message):
        build_model(config, MNIST, 10)


@pytest.mark.parametrize(
    ("gpus", "device", "message"),
    [(0, "cuda", "finds none. Use device=cpu"), (1, "cuda:1", "finds 1"), (1, "gpu", "Unknown")],
)
def test_a_missing_device_is_explained(monkeypatch, gpus, device, message):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    with pytest.raises(InputError, match=message):
        check_device(device)
