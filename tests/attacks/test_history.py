from dataclasses import replace

import numpy as np
import pytest

from secagg_bench.attacks.history import PastRound, from_models
from secagg_bench.attacks.membership.tally import Tally
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.training import LocalTraining
from tests.attacks.membership.test_tally import CLIENTS, DATA, PUBLIC, QUESTION, TASK

SHARES = np.full((1, CLIENTS), 1 / CLIENTS)


def played(task, step, rounds=4):
    """Federated averaging: its rounds as they are played, and the global models."""
    models, history = [task.model], []
    for _ in range(rounds):
        data = [DATA.take([row]) for row in range(CLIENTS)]
        mean = SHARES @ task.updates(models[-1], data, range(CLIENTS))
        seen = Observation(mean, SHARES, Identity(task.dimension), np.zeros((1, 1)))
        history.append(PastRound(models[-1], seen))
        models.append(task.with_parameters(task.parameters(models[-1]) - step * mean[0]))
    return history, [model.state_dict() for model in models]


@pytest.mark.parametrize(
    ("options", "step"), [({"local_steps": 2}, 0.2), ({"optimiser": "adam"}, 1)]
)
def test_saved_models_give_the_rounds_that_were_played(options, step):
    task = replace(TASK, training=LocalTraining(**options))
    history, states = played(task, step)
    saved = from_models(replace(PUBLIC, task=task), iter(states))
    for real, read in zip(history, saved, strict=True):
        np.testing.assert_array_equal(task.parameters(read.model), task.parameters(real.model))
        np.testing.assert_allclose(read.observation.values, real.observation.values, atol=1e-6)
        np.testing.assert_array_equal(read.observation.mixing, SHARES)


def test_members_are_found_from_saved_models_alone():
    tally = Tally(PUBLIC, QUESTION)
    for past in from_models(PUBLIC, played(TASK, 0.1)[1]):
        tally.follow(past)
    scores = tally.membership().scores[0]
    assert np.mean(scores[:CLIENTS, None] > scores[CLIENTS:]) > 0.9


def test_a_model_of_another_shape_is_refused():
    states = [TASK.model.state_dict(), {"1.weight": np.zeros((2, 3))}]
    with pytest.raises(InputError, match=r"Global model 1 does not fit.*1\.bias"):
        list(from_models(PUBLIC, states))
