import copy

import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.local import local_update
from secagg_bench.workloads.models import build_model
from secagg_bench.workloads.options import MODELS
from secagg_bench.workloads.parameters import (
    flat_parameters,
    get_parameters,
    model_digest,
    with_parameters,
)
from tests.workloads.helpers import Net, literal_update

NET = {"_target_": "tests.workloads.helpers.Net"}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("model", [*MODELS, NET])
def test_both_paths_agree_with_literal_backpropagation(model, steps):
    cohort = ImageWorkload(model=model, samples=12, local_steps=steps, learning_rate=0.05).draw(1)
    network, clients = cohort.task.model, [7, 0, 7]
    before = model_digest(network)
    for client, update in zip(clients, cohort.updates(clients), strict=True):
        images = cohort.truth.private[client]
        expected = literal_update(network, images, steps, 0.05)
        tensors = torch.tensor(images.pixels), torch.tensor(images.labels)
        functional = local_update(network, flat_parameters(network), *tensors, steps, 0.05)
        assert len(update) - len(expected) == (12 if model is NET else 0)  # running statistics
        assert_close(update[: len(expected)], expected)
        assert_close(functional[: len(expected)], expected)
    assert model_digest(network) == before
    assert all(parameter.grad is None for parameter in network.parameters())


def test_clients_in_several_batches_keep_their_order():
    cohort = ImageWorkload(clients=20, samples=100).draw(2)
    expected = [literal_update(cohort.task.model, images) for images in cohort.truth.private]
    assert_close(cohort.updates(range(20)), np.array(expected))
    assert cohort.updates([]).shape == (0, 7850)


def test_each_client_trains_the_model_that_it_is_sent():
    cohort = ImageWorkload().draw(3)
    base = cohort.task.model
    scaled, frozen, hooked = (
        with_parameters(base, 5 * get_parameters(base)),
        *[copy.deepcopy(base) for _ in range(2)],
    )
    frozen[1].bias.requires_grad_(False)
    hooked[1].register_forward_hook(lambda layer, inputs, logits: 2 * logits)
    models = [base, scaled, scaled, frozen, hooked, base]
    with torch.no_grad():
        updates = cohort.updates(range(6), models=models)
    for update, model, images in zip(updates, models, cohort.truth.private[:6], strict=True):
        assert_close(update, literal_update(model, images))
    with pytest.raises(InputError, match="6 models for 2 clients"):
        cohort.updates([0, 1], models=models)


@pytest.mark.parametrize("network", [Net().eval(), Net().double()], ids=["evaluation", "float64"])
def test_a_models_mode_and_precision_are_kept(network):
    cohort = ImageWorkload().draw(4)
    expected = literal_update(network, cohort.truth.private[0])
    [update] = cohort.updates([0], models=[network])
    assert update.dtype == expected.dtype
    assert_close(update, expected)


def test_dropout_depends_on_the_seed_round_and_client_alone():
    workload = ImageWorkload(model={**NET, "dropout": 0.5})
    state = torch.get_rng_state()
    together = workload.draw(5).updates([0, 1])
    np.testing.assert_array_equal(workload.draw(5).updates([1])[0], together[1])
    assert not np.allclose(workload.draw(5).updates([1], round_index=1)[0], together[1])
    assert torch.equal(torch.get_rng_state(), state)


def test_batchnorm_on_one_image_is_explained():
    with pytest.raises(InputError, match="1 record"):
        ImageWorkload(model=NET, samples=1).draw(0).updates([0])


def test_the_update_is_differentiable_through_local_steps():
    model = build_model("linear", (1, 2, 2), 3).double()
    generator = torch.Generator().manual_seed(0)
    pixels = torch.rand(2, 1, 2, 2, generator=generator).double().requires_grad_()
    labels = torch.rand(2, 3, generator=generator).double().softmax(1).requires_grad_()
    inputs = (flat_parameters(model).requires_grad_(), pixels, labels)
    assert torch.autograd.gradcheck(lambda *given: local_update(model, *given, 3, 0.5), inputs)


def test_the_update_can_be_batched_through_batchnorm():
    model = nn.Sequential(nn.BatchNorm2d(1), *build_model("conv", (1, 4, 4), 3))
    pixels = torch.rand(2, 3, 1, 4, 4, generator=torch.Generator().manual_seed(0))

    def update(images):
        return local_update(model, flat_parameters(model), images, torch.arange(3), 2)

    assert_close(torch.func.vmap(update)(pixels), np.array([update(x).numpy() for x in pixels]))
