"""Training other than SGD, held against the same training written out with torch alone."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.base.errors import BenchError, InputError
from secagg_bench.workloads.adapters import adapt
from secagg_bench.workloads.local import Client, local_batches
from secagg_bench.workloads.models import build_model, seeded, users_model
from secagg_bench.workloads.parameters import (
    get_parameters,
    model_digest,
    sent_parameters,
    with_parameters,
)
from secagg_bench.workloads.records import Records
from secagg_bench.workloads.training import LocalTraining

RECORDS = Records(np.random.default_rng(0).random((8, 5), np.float32), np.arange(8) % 3)
TENSORS = torch.tensor(RECORDS.inputs), torch.tensor(RECORDS.labels)


def network(patterns=()):
    with seeded(0):
        layers = nn.Linear(5, 4, bias=False), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 3)
    return adapt(nn.Sequential(*layers), patterns, None, 0, statistics=True)


def own(function):
    return Client(LocalTraining(client_train=f"{__name__}.{function.__name__}"))


def descend(model, optimiser, batches):
    for inputs, labels in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimiser.step()


def with_adam(model, dataset):
    batches = torch.utils.data.DataLoader(dataset, 4)
    descend(model, torch.optim.Adam(model.parameters(), 0.01), batches)


def by_hand(model, dataset):
    inputs, labels = dataset[:]
    nn.functional.cross_entropy(model(inputs), labels).backward()
    for parameter in model.parameters():
        parameter.data -= 0.5 * parameter.grad


def at_random(model, dataset):
    inputs, _ = dataset[:]
    inputs += random.random() + np.random.rand() + torch.rand(5)  # noqa: NPY002
    with_adam(model, dataset)


def everything(model, dataset):
    with_adam(model.requires_grad_(), dataset)


def on_a_copy(model, dataset):
    with_adam(copy.deepcopy(model), dataset)


def with_another_layer(model, dataset):
    with_adam(model.append(nn.Linear(3, 3)), dataset)


def without_a_dataset(model):
    raise AssertionError


def to_nan(model, dataset):
    model[0].weight.data /= 0


def with_sparse_adam(model, dataset):
    descend(model, torch.optim.SparseAdam(model.parameters()), [dataset[:]])


def assert_is_the_change_in_the_state(update, before, after):
    names = list(sent_parameters(before))
    assert set(names) == set(before.state_dict()) - {"1.num_batches_tracked"}
    changes = [before.state_dict()[name] - after.state_dict()[name] for name in names]
    assert all(change.any() for change in changes)
    np.testing.assert_allclose(update, np.concatenate([c.ravel() for c in changes]), atol=5e-7)


@pytest.mark.parametrize(
    ("name", "kind"), [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)]
)
def test_adam_sends_the_change_in_weights_and_statistics(name, kind):
    model, literal = network(), network()
    client = Client(LocalTraining(optimiser=name, local_epochs=2, batch_size=4))
    batches = [[one[rows] for one in TENSORS] for rows in local_batches(8, 2, 4, 7)]
    descend(literal, kind(literal.parameters(), 0.001), batches)
    (update,) = client.updates(model, [RECORDS], [7])
    assert_is_the_change_in_the_state(update, model, literal)
    np.testing.assert_array_equal(client.train(model, RECORDS, 7).update, update)
    assert model_digest(model) == model_digest(network())


def test_sgd_sends_the_change_in_weights_and_statistics_over_its_rate_and_steps():
    model, literal = adapt(network(), (), None, 0), network()
    client = Client(LocalTraining(local_epochs=2, batch_size=4, momentum=0.5))
    batches = [[one[rows] for one in TENSORS] for rows in local_batches(8, 2, 4, 7)]
    descend(literal, torch.optim.SGD(literal.parameters(), 0.1, 0.5), batches)
    (update,) = client.updates(model, [RECORDS], [7])
    assert_is_the_change_in_the_state(0.1 * 4 * update, model, literal)
    assert model_digest(model) == model_digest(network())


@pytest.mark.parametrize("function", [with_adam, by_hand])
def test_a_users_function_sends_what_it_changed(function):
    model, literal = network(), network()
    function(literal, torch.utils.data.TensorDataset(*TENSORS))
    trained = own(function).train(model, RECORDS, 0)
    assert_is_the_change_in_the_state(trained.update, model, literal)
    assert (trained.second_moment is None) == (function is by_hand)
    stepped = with_parameters(model, get_parameters(model) - trained.update)
    torch.testing.assert_close(stepped[1].running_var, literal[1].running_var)


@pytest.mark.parametrize("client", [Client(LocalTraining(optimiser="adam")), own(with_adam)])
def test_the_second_moment_after_one_step_is_the_gradient_squared(client):
    model, records = network(), RECORDS.take(slice(4))
    plain = Client(LocalTraining()).train(model, records, 0)
    assert plain.second_moment is None
    moment = client.train(model, records, 0).second_moment
    np.testing.assert_allclose(moment[:-8], plain.update[:-8] ** 2, rtol=1e-3, atol=1e-12)
    assert not moment[-8:].any()  # the running statistics


def test_a_users_function_is_seeded_and_leaves_no_trace():
    model, before = network(), RECORDS.inputs.copy()
    states = random.getstate(), torch.get_rng_state()
    first, again, other = own(at_random).updates(model, [RECORDS] * 3, [1, 1, 2])
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    np.testing.assert_array_equal(RECORDS.inputs, before)
    assert random.getstate() == states[0]
    assert torch.equal(torch.get_rng_state(), states[1])


@pytest.mark.parametrize(
    ("patterns", "sent"),
    [(["3"], "3.weight 3.bias"), (["1"], "1.weight 1.bias 1.running_mean 1.running_var")],
)
def test_a_part_is_sent_with_its_own_statistics_and_the_rest_is_kept(patterns, sent):
    model = network(patterns)
    assert list(sent_parameters(model)) == sent.split()
    assert own(everything).train(model, RECORDS, 0).update.all()
    torch.testing.assert_close(model.state_dict(), network().state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (on_a_copy, "in place, not a copy"),
        (with_another_layer, "adds or removes parameters"),
        (without_a_dataset, r"failed as train\(model, dataset\): TypeError"),
    ],
)
def test_a_function_that_does_not_train_the_model_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        own(function).updates(network(), [RECORDS], [0])


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("rate", [1e30, 1e300])
def test_an_update_that_is_not_finite_names_the_learning_rate(optimiser, rate):
    client = Client(LocalTraining(optimiser=optimiser, learning_rate=rate, local_steps=3))
    with pytest.raises(BenchError, match=r"diverged.*workload\.learning_rate, now 1e\+30"):
        client.updates(build_model("mlp", (5,), 3), [RECORDS], [0])


def test_a_users_function_that_diverges_is_named():
    with pytest.raises(BenchError, match=r"diverged.*learning rate in .*to_nan"):
        own(to_nan).train(network(), RECORDS, 0)


@pytest.mark.parametrize(
    "client",
    [Client(LocalTraining()), Client(LocalTraining(optimiser="adam")), own(with_sparse_adam)],
)
@pytest.mark.parametrize(("layer", "shape"), [("Embedding", (2,)), ("EmbeddingBag", (2, 1))])
def test_sparse_gradients_give_dense_updates(client, layer, shape):
    sizes = {"num_embeddings": 5, "embedding_dim": 3}
    with seeded(0):
        model = users_model({"_target_": f"torch.nn.{layer}", "sparse": True, **sizes})
    (update,) = client.updates(model, [Records(np.reshape([1, 3], shape), np.arange(2))], [0])
    assert update.reshape(5, 3).any(axis=1).tolist() == [False, True, False, True, False]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({}, "one pass of SGD at a learning rate of 0.1, and send the mean direction"),
        (
            {"optimiser": "adamw", "local_epochs": 2, "batch_size": 20},
            "2 passes of AdamW in batches of 20 at a learning rate of 0.001, and send the change",
        ),
        ({"client_train": "app.train"}, "train with app.train"),
    ],
)
def test_the_training_is_named_and_only_sgd_is_modelled(options, named):
    training = LocalTraining(**options)
    assert named in training.describe_training()
    assert bool(training.unmodelled) == bool(options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimiser": "lion"}, "adamw"),
        ({"optimiser": "adam", "momentum": 0.9}, "momentum is for SGD"),
        ({"client_train": "app.train", "batch_size": 8}, "Leave batch_size out"),
        ({"client_train": "no_such_module.train"}, "Cannot import client_train"),
        ({"client_train": "math.pi"}, "no class or function"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        LocalTraining(**options).training_files()
