from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from secagg_bench.attacks.history import PastRound
from secagg_bench.attacks.membership.background import background_for
from secagg_bench.attacks.membership.gradients import Gradients
from secagg_bench.attacks.membership.rehearsal import calibrated
from secagg_bench.attacks.membership.tally import Tally
from secagg_bench.linear.observation import Observation
from secagg_bench.wire.transcript import Entries
from secagg_bench.workloads.adapters import adapt
from secagg_bench.workloads.models import build_model, seeded
from secagg_bench.workloads.records import Question
from secagg_bench.workloads.training import LocalTraining
from tests.attacks.membership.test_tally import DATA, PUBLIC, QUESTION, TASK

HELD = 40  # by 4 clients


def by_signs(model, dataset):
    inputs, labels = dataset[:]
    nn.functional.cross_entropy(model(inputs), labels).backward()
    for parameter in model.parameters():
        parameter.data -= 0.01 * parameter.grad.sign()


def auc(task, assumed=None):
    shares = np.arange(HELD).reshape(4, -1)
    mean = task.updates(task.model, map(DATA.take, shares), range(4)).mean(axis=0)
    public = replace(PUBLIC, dimension=task.dimension, task=assumed or task)
    tally = Tally(public, Question([0], DATA.take(slice(200))))
    tally.follow(PastRound.saved(task.model, mean[None], np.full((1, 4), 0.25)))
    (scores,) = tally.membership().scores
    return np.mean(scores[:HELD, None] > scores[HELD:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"optimiser": "adam", "batch_size": 5, "local_epochs": 2},
        {"client_train": f"{__name__}.by_signs"},
    ],
)
def test_rehearsing_the_real_training_beats_taking_it_for_a_gradient(options):
    plain = replace(TASK, model=build_model("mlp", (1, 5, 6), 2), samples=10)
    task = replace(plain, training=LocalTraining(**options))
    assert 1 - auc(task) < min(0.1, 0.8 * (1 - auc(task, assumed=plain)))


def normalised(*ahead):
    with seeded(0):
        layers = nn.Flatten(), *ahead, nn.BatchNorm1d(30), nn.Linear(30, 2)
    return replace(TASK, model=adapt(nn.Sequential(*layers), (), None, 0), samples=10)


def test_a_records_effect_on_the_running_statistics_is_its_deviation_from_the_batch():
    gradients, records = Gradients(task := normalised(), task.model), DATA.take(slice(10))
    moved = gradients.factors(records)[-1].whole()[:, 0]
    centred = records.inputs.reshape(10, 30) - records.inputs.reshape(10, 30).mean(axis=0)
    literal = np.hstack([-centred, centred.var(axis=0) - centred**2])
    np.testing.assert_allclose(moved, literal, atol=1e-5)
    # At a momentum and a learning rate of 0.1, from a running mean of zero:
    sent = gradients.statistics.block(task.updates(task.model, [records], [0]))[0, 0]
    np.testing.assert_allclose(sent[:30], -records.inputs.mean(axis=0).ravel(), atol=1e-5)


@pytest.mark.slow
def test_members_are_found_from_the_running_statistics_alone():
    task = normalised()
    with torch.no_grad():
        task.model[-1].weight.zero_()
    task.model[-1].requires_grad_(False)  # so that every gradient is zero
    assert auc(task) > 0.7


@pytest.mark.parametrize(("scale", "noise"), [(1, 0), (0.01, 0), (30, 2)])
def test_the_scale_and_the_noise_of_a_saved_round_are_fitted(scale, noise):
    rng = np.random.default_rng(0)
    variances = np.outer(np.logspace(-1, 1, 50), np.logspace(-1, 1, 200))
    mean, stretch = rng.normal(size=variances.shape), np.ones(())
    deviation = rng.normal(0, np.sqrt(variances + noise))
    rest, fitted = calibrated(scale * (7 * mean + deviation)[None], mean, variances, stretch)
    assert np.linalg.norm(rest[0] - deviation) < 0.07 * np.linalg.norm(deviation)
    assert fitted.mean() == pytest.approx(noise, rel=0.15, abs=0.005)


def test_a_part_that_shows_some_entries_does_not_displace_the_whole_sum():
    updates = TASK.updates(TASK.model, [DATA.take([row]) for row in range(4)], range(4))
    total = PastRound.saved(TASK.model, updates.sum(axis=0)[None], np.ones((1, 4))).observation
    few = Entries(np.arange(3), TASK.dimension)
    tail = Observation(few.apply(updates), np.eye(4), few, np.zeros((4, 4)), others=(total,))
    scores = []
    for observation in (total, tail):
        (tally := Tally(PUBLIC, QUESTION)).add(observation, TASK.model)
        scores.append(tally.membership().scores)
    np.testing.assert_allclose(*scores)


def test_a_training_that_a_notebook_redefines_is_rehearsed_again(monkeypatch):
    task = replace(TASK, training=LocalTraining(client_train=f"{__name__}.by_signs"))
    first = background_for(task, task.model)
    assert background_for(task, task.model) is first
    monkeypatch.setitem(globals(), "by_signs", lambda model, dataset: None)
    assert background_for(task, task.model) is not first
