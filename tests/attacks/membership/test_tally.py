import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from torch import nn

from secagg_bench.aggregators.base import Disclosure
from secagg_bench.attacks.membership.axes import Axes, Basis, factored
from secagg_bench.attacks.membership.background import background_for
from secagg_bench.attacks.membership.gradients import Factors
from secagg_bench.attacks.membership.judge import weigh
from secagg_bench.attacks.membership.ratio import measure, statistics
from secagg_bench.attacks.membership.reading import read
from secagg_bench.attacks.membership.tally import BLINDED, Tally
from secagg_bench.federation.adversary import Public
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.models import build_model
from secagg_bench.workloads.records import Question, Records

CLIENTS = 4
RNG = np.random.default_rng(0)
DATA = Records(RNG.normal(size=(500, 1, 5, 6)).astype("f"), RNG.integers(2, size=500))
TASK = ImageTask(build_model("linear", (1, 5, 6), 2), DATA.take(slice(200, 500)), 2, 1)
PUBLIC = Public(CLIENTS, TASK.dimension, np.ones(CLIENTS), Disclosure(), TASK)
QUESTION = Question(range(CLIENTS), DATA.take(slice(200)))  # client m holds candidate m


def heard(model, mixing, deviation, rng):
    updates = TASK.updates(model, [DATA.take([row]) for row in range(CLIENTS)], range(CLIENTS))
    values = rng.normal(mixing @ updates, deviation)
    return Observation(values, mixing, Identity(TASK.dimension), deviation**2 * np.eye(len(mixing)))


@pytest.mark.parametrize("mixing", [RNG.normal(size=(3, 4)), np.array([[1.0, 1, 2, 0]])])
def test_the_ratio_is_that_of_two_gaussians_over_the_rows(mixing):
    observation = heard(TASK.model, mixing, 0.3, np.random.default_rng(1))
    background = background_for(TASK, TASK.model)
    crowd, suspects = background.crowd(Disclosure()), background.suspects(QUESTION.candidates)
    reading = read(observation, PUBLIC.weights, crowd.power, None)
    hosts = np.full(background.holders.max() + 1, -1)
    found = measure(background, crowd, reading, reading.group_of[[1]], suspects, hosts).found
    match, energy = found[0, :2, 0, suspects.rows[0][0]]

    axes, layer = background.parts[0].axes, background.layers[0]
    gradient = TASK.updates(TASK.model, [DATA.take(suspects.rows[0][:1])], [0])
    values = axes.of_blocks(layer.block(observation.values))
    values = (values - np.multiply.outer(mixing.sum(1), crowd.means[0])).reshape(len(mixing), -1).T
    shifts = axes.of_blocks(layer.block(gradient)).ravel()
    literal = 0
    for value, shift, variance in zip(values, shifts, crowd.variances[0].ravel(), strict=True):
        law = multivariate_normal(cov=variance * mixing @ mixing.T + observation.noise_covariance)
        literal += law.logpdf(value - shift * mixing[:, 1]) - law.logpdf(value)
    assert match - energy / 2 == pytest.approx(literal, rel=1e-3)


@pytest.mark.slow
def test_evidence_grows_over_rounds_on_changing_models_and_memory_does_not():
    tally, rng, ranks, sizes = Tally(PUBLIC, QUESTION), np.random.default_rng(2), [], []
    for round in range(30):
        model = build_model("linear", (1, 5, 6), 2, seed=round)
        tally.add(heard(model, np.eye(CLIENTS), 4.0, rng), model)
        if round in (0, 29):
            scores = tally.membership().scores
            ranks.append(np.mean(scores > np.diag(scores)[:, None]))
            sizes.append(len(pickle.dumps(tally)))
    assert ranks[0] > 0.1 > 0.01 > ranks[1]
    assert sizes[0] == pytest.approx(sizes[1], abs=50)


def test_the_same_company_counts_again_in_each_round_and_new_company_does_not():
    tally, first = Tally(PUBLIC, QUESTION), np.arange(CLIENTS) == 0
    assert [tally._repeats(first, np.ones((1, 4))) for _ in range(3)] == [1, 3, 5]
    assert tally._repeats(first, np.array([[1.0, -1, 1, -1]])) == 1


def test_the_echo_is_the_share_of_whitened_inputs_in_the_span_of_the_rows():
    rng = np.random.default_rng(4)
    factors = Factors(
        rng.normal(size=(1, 3, 4)).astype("f"), rng.normal(size=(1, 3, 9)).astype("f")
    )
    factors.errors[0, 2] = 0  # padding
    rows, scales = rng.normal(size=(4, 9)), rng.uniform(0.5, 2, 9)
    precisions = np.outer(rng.uniform(0.5, 2, 4), scales**2)[None].astype("f")
    white = (rows * precisions).astype("f")
    _, energy, echo = statistics(factors, white, precisions, np.ones(1)).ravel()
    basis, inputs = np.linalg.qr((rows * scales).T)[0], factors.inputs[0, :2] * scales
    shares = np.sum((inputs @ basis) ** 2, axis=1) / np.sum(inputs**2, axis=1)
    assert echo / np.sqrt(energy) == pytest.approx(np.log(shares * 9 / 4).mean(), abs=0.01)


@pytest.mark.parametrize(("records", "few"), [(0, True), (3, True), (8, True), (9, False)])
def test_the_gradients_of_few_records_are_turned_as_factors_to_the_same_values(records, few):
    rng = np.random.default_rng(6)
    errors, inputs = (rng.normal(size=(5, records, size)).astype("f") for size in (40, 50))
    blocks = (errors * np.logspace(0, -2, records, dtype="f")[:, None]).mT @ inputs
    axes = Axes(*(Basis.of_samples(rng.normal(size=(99, n)).astype("f")) for n in (40, 50)), 1)
    assert isinstance(factored(blocks), Factors) == few
    rows = blocks @ axes.inputs.leading
    np.testing.assert_allclose(axes.of_rows(factored(blocks)), rows, atol=1e-4)
    np.testing.assert_allclose(
        axes.of_blocks(factored(blocks)), axes.errors.leading.T @ rows, atol=1e-4
    )


def test_groups_that_share_one_block_of_precisions_fare_as_with_their_own():
    rng = np.random.default_rng(7)
    factors = Factors(*(rng.normal(size=(6, 2, size)).astype("f") for size in (4, 9)))
    white, shared = rng.normal(size=(3, 4, 9)).astype("f"), rng.uniform(1, 2, (1, 4, 9)).astype("f")
    multiples = np.array([0.5, 1, 3], "f")
    literal = statistics(factors, white, multiples[:, None, None] * shared, np.ones(3))
    np.testing.assert_allclose(statistics(factors, white, shared, multiples), literal, atol=1e-3)


@pytest.mark.parametrize(("shifts", "chosen"), [([3, 0, 0], 0), ([0, 0, 3], 2), ([0, 0, 0], 0)])
def test_the_attacker_keeps_the_ratio_unless_another_statistic_wins_its_rehearsal(shifts, chosen):
    records = np.arange(120)
    rehearsed = np.random.default_rng(5).normal(size=(30, 120, 3))
    rehearsed[records % 30, records] += shifts
    weights, won = weigh(rehearsed, records % 30, records // 20)
    assert weights[chosen] > 0.8 * np.abs(weights).sum()
    assert won == pytest.approx(0.85 if any(shifts) else 0.05, abs=0.1)


def test_a_candidates_score_does_not_depend_on_the_others():
    observation = heard(TASK.model, np.ones((1, CLIENTS)), 0.1, np.random.default_rng(3))
    rows, scores = np.arange(199, 100, -3), []
    for question in (QUESTION, replace(QUESTION, candidates=DATA.take(rows))):
        tally = Tally(PUBLIC, question)
        tally.add(observation, TASK.model)
        scores.append(tally.membership().scores)
    np.testing.assert_allclose(scores[0][:, rows], scores[1], atol=1e-3)


def test_a_client_that_the_attacker_never_heard_gets_zeros():
    tally = Tally(PUBLIC, QUESTION)
    tally.add(None, TASK.model)
    tally.add(heard(TASK.model, np.eye(CLIENTS)[:2], 0.0, RNG), TASK.model)
    scores = tally.membership().scores
    assert scores[:2].argmax(axis=1).tolist() == [0, 1]
    assert not scores[2:].any()


@pytest.mark.parametrize(
    ("units", "training", "warned"), [(8, True, True), (8, False, False), (24, True, False)]
)
def test_narrow_layers_under_batch_norm_are_warned_of(units, training, warned):
    layers = nn.Flatten(), nn.Linear(30, units), nn.BatchNorm1d(units), nn.Linear(units, 2)
    task = replace(TASK, model=nn.Sequential(*layers).train(training), samples=4)
    tally = Tally(replace(PUBLIC, dimension=task.dimension, task=task), QUESTION)
    values = np.random.default_rng(0).normal(size=(1, task.dimension))
    tally.add(Observation(values, np.ones((1, 4)), Identity(task.dimension), np.eye(1)), task.model)
    assert (BLINDED in tally.membership().failures) == warned
