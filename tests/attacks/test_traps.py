"""Trap weights, against the share 1 − (1 − 1/(e·n))^u that independent traps would copy."""

import math
from dataclasses import replace

import numpy as np
import pytest
from torch import nn

import secagg_bench as sb
from secagg_bench.attacks.recovery.images.peeling import peel
from secagg_bench.attacks.recovery.images.traps import best_trap_model, invert_traps, trap_model
from secagg_bench.base.errors import NotApplicable
from secagg_bench.federation.settings import Federation
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.models import seeded
from tests.attacks.recovery.helpers import mnist, score
from tests.helpers import scores


def predicted(units, images=80):
    return 1 - (1 - 1 / (math.e * images)) ** units


class Standardised(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.hidden = nn.Linear(128, 10), nn.Linear(784, 128)

    def forward(self, pixels):
        return self.head(self.hidden((pixels.flatten(1) - 0.13) / 0.31).relu())


def network(*middle, bias=True):
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 128, bias), *middle, nn.Linear(128, 10, bias))


MODELS = {
    "standardised": Standardised,
    "deep": lambda: network(nn.ReLU(True), nn.Linear(128, 128), nn.ReLU(True)),
    "dropout": lambda: network(nn.ReLU(), nn.Dropout(0.2)),
    "no bias": lambda: network(nn.ReLU(), bias=False),
    "layer norm": lambda: network(nn.ReLU(), nn.LayerNorm(128)),
    "batch norm": lambda: network(nn.ReLU(), nn.Linear(128, 128), nn.BatchNorm1d(128), nn.ReLU()),
}


def copied(task, cohort):
    model = best_trap_model(task, 80, np.random.default_rng(0))
    updates = task.updates(model, cohort.truth.private, range(cohort.clients))
    assert str(model) == str(task.model)
    assert np.abs(updates).max() < sb.load_scheme("secagg").clip
    return score(cohort, invert_traps(task, model, updates.mean(axis=0), 0.0)).exact


@pytest.mark.slow
def test_images_come_out_of_a_correct_sum_though_clients_inspect_the_model():
    wary, workload = (
        Federation(inspect_model=True),
        ImageWorkload(model="mlp", clients=8, samples=10),
    )
    rows = [scores("secagg", "trap_weights", workload, seed, federation=wary) for seed in range(2)]
    assert all(row["mean_max_error"] <= row["quantisation_step"] for row in rows)
    assert np.mean([row["images_exact"] for row in rows]) > predicted(64)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_users_own_layers_are_trapped(name):
    cohort = mnist("mlp")
    with seeded(0):
        task = replace(cohort.task, model=MODELS[name]())
    assert copied(task, cohort) > predicted(128) / 2


def test_a_wide_layer_gives_up_more():
    wide = nn.Sequential(nn.Flatten(), nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 10))
    assert copied(replace(mnist("mlp").task, model=wide), mnist("mlp")) > predicted(512)


def test_local_steps_do_not_spoil_the_traps():
    cohort = mnist("mlp", local_steps=5)
    assert copied(cohort.task, cohort) > predicted(64) / 2


@pytest.mark.parametrize("model", ["linear", "conv", "conv_pooled", network(nn.Tanh())])
def test_a_model_without_such_a_layer_is_told_which_to_use(model):
    task = mnist(model, 2).task if isinstance(model, str) else replace(mnist().task, model=model)
    with pytest.raises(NotApplicable, match=r"workload\.model=mlp"):
        trap_model(task, 80, 1, np.random.default_rng(0))


def test_nothing_comes_out_of_zeros():
    task = mnist("mlp").task
    model = trap_model(task, 80, 1, np.random.default_rng(0))
    assert not len(invert_traps(task, model, np.zeros(task.dimension), 0.0).labels)


def test_peeling_follows_a_chain_and_leaves_a_knot():
    images = np.column_stack([np.random.default_rng(0).integers(256, size=(5, 30)) / 255, [1] * 5])
    fires = np.array([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 1]])
    weighted = images * np.array([[0.5], [-0.3], [0.7], [0.2], [0.9]])
    alone, rest = peel(fires @ weighted, (fires - 0.5) @ np.linalg.pinv(images).T)
    np.testing.assert_allclose(alone, weighted[:3], atol=1e-9)
    np.testing.assert_allclose(rest, [weighted[3] + weighted[4]], atol=1e-9)
