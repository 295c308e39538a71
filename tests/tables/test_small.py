"""A few uneven clients, a number to predict, and a hidden column."""

import numpy as np
import pytest
from scipy.stats import norm

import secagg_bench as sb
from secagg_bench.base.errors import InputError
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.measures.training import Training
from secagg_bench.scoring.line_ups import LineUps
from secagg_bench.scoring.records import line_up_scores
from secagg_bench.scoring.score import Facts
from tests.helpers import trial
from tests.tables.helpers import hospitals, workload

QUICK = sb.Attack(iterations=1)


def five(folder, sizes=(30, 60, 120, 200, 300), **options):
    options = {"client": "site", "ignore": "days"} | options
    return workload(folder, hospitals(sizes), **options)


def played(table, scheme="plain", attack=QUICK, seed=0):
    one = trial(scheme, attack, table, seed)
    loop = one.loop(one.draw_cohort())
    loop.play()
    return one, loop


def rows_of(*parts):
    return {row.tobytes() for part in parts for row in part.inputs}


@pytest.mark.parametrize("sizes", [(30,) * 5, (30, 60, 120, 200, 300), (300,) * 5])
def test_every_client_keeps_70_percent_and_no_row_is_public_and_tested(tmp_path, sizes):
    first, second = (five(tmp_path, sizes).draw(seed) for seed in (0, 1))
    assert sorted(map(len, first.truth.private)) == [round(0.7 * size) for size in sizes]
    held, public, tested = rows_of(*first.truth.private), first.task.auxiliary, first.truth.test
    assert (
        len(held | rows_of(public, tested)) == sum(sizes) == len(held) + len(public) + len(tested)
    )
    assert held == rows_of(*second.truth.private)
    assert rows_of(public) != rows_of(second.task.auxiliary)


def test_a_line_up_is_as_large_as_its_class_allows_and_chance_follows(tmp_path):
    _, loop = played(five(tmp_path))
    facts = Facts(loop, range(5))
    line_ups, counts = LineUps.draw(facts), np.bincount(loop.cohort.truth.test.labels)
    labels = line_ups.question.candidates.labels
    for pairs in (line_ups.private, line_ups.strangers):
        for place, rivals in zip(pairs.places, pairs.rivals, strict=True):
            decoys = set(rivals) - {-1, place, *line_ups.private.places}
            assert len(decoys) == counts[labels[place]] - 1
    rng = np.random.default_rng(0)
    guesses = [line_up_scores(rng.random((5, len(labels))), line_ups, facts) for _ in range(150)]
    for name in ("records_identified", "records_identified_chance"):
        assert np.mean([row[name] for row in guesses]) == pytest.approx(1 / line_ups.size, rel=0.25)
    row = line_up_scores(np.tile(labels, (5, 1)).astype(float), line_ups, facts)
    assert row["member_auc"] == pytest.approx(0.5)
    assert counts.min() < row["line_up_size"] < counts.max()


def test_knowing_whose_population_a_row_is_from_earns_strangers_as_much(tmp_path):
    frame = hospitals().assign(age=lambda rows: 100.0 * rows["site"])
    _, loop = played(workload(tmp_path, frame, client="site", ignore="days"))
    line_ups = LineUps.draw(Facts(loop, range(5)))
    ages = line_ups.question.candidates.inputs[:, 12]
    for pairs in (line_ups.private, line_ups.strangers):
        own = [loop.cohort.truth.private[client].inputs[0, 12] for client in pairs.clients]
        np.testing.assert_array_equal(ages[pairs.places], own)
    assert len(line_ups.private.places) == len(line_ups.strangers.places)


@pytest.mark.slow
def test_five_clients_of_30_get_scores_and_a_limit_for_their_line_up(tmp_path):
    table = five(tmp_path, (30,) * 5)
    assert score_attack(*played(table)).row["member_auc"] > 0.8
    scheme = sb.load_scheme("local_dp", noise_multiplier=2)
    row = score_attack(*played(table, scheme)).row
    assert row["line_up_size"] < 15
    limit = norm.cdf(norm.ppf(1 / row["line_up_size"]) + 1 / 2)
    assert row["records_identified_bound"] == pytest.approx(limit)


@pytest.mark.slow
def test_a_hidden_coin_is_inferred_for_members_only(tmp_path):
    table = five(tmp_path, (30,) * 20, hidden="hiv")
    row = score_attack(*played(table)).row
    assert row["hidden_right"] > 0.85
    assert 0.35 < row["hidden_right_others"] < 0.65


def test_what_the_population_gives_away_is_no_excess(tmp_path):
    frame = hospitals().assign(hiv=lambda rows: np.digitize(rows["test5"], [-0.5, 0.5]))
    _, loop = played(workload(tmp_path, frame, client="site", hidden="hiv"))
    facts = Facts(loop, range(5))
    line_ups = LineUps.draw(facts)
    row = line_up_scores(np.zeros((5, len(line_ups.question.candidates))), line_ups, facts)
    assert min(row["hidden_right"], row["hidden_right_others"]) > 0.7


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hidden": "age"}, "2 to 20 values"),
        ({"hidden": "label"}, "cannot be the label"),
        ({"task": "regression"}, "must hold numbers"),
        ({"label": "test0"}, "set workload.task=regression"),
    ],
)
def test_columns_that_do_not_fit_their_role_are_refused(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        five(tmp_path, **options).size()


def test_a_regression_sends_the_gradient_of_squared_error(tmp_path):
    cohort = five(tmp_path, task="regression", label="days", ignore="label", model="linear").draw(0)
    own, weights = cohort.truth.private[0], cohort.task.parameters(cohort.task.model)
    inputs = np.column_stack([own.inputs, np.ones(len(own))])
    expected = 2 * (inputs @ weights - own.labels) @ inputs / len(own)
    np.testing.assert_allclose(cohort.updates([0])[0], expected, atol=1e-5)


@pytest.mark.slow
def test_a_regression_trains_and_its_rows_are_identified_and_copied(tmp_path):
    options = {"task": "regression", "label": "days", "ignore": "label"}
    trained = Training(rounds=25).run(trial("plain", "none", five(tmp_path, **options)))
    assert trained.row["accuracy"] > 0.85  # of the 0.94 that the noise allows
    row = score_attack(*played(five(tmp_path, samples=2, **options), attack=sb.Attack())).row
    assert row["records_identified"] >= 0.8
    assert row["records_exact"] >= 0.8 > 0.1 > row["records_exact_chance"]
