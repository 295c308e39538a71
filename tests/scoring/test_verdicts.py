import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from secagg_bench.base.intervals import mean_interval, rate_interval
from secagg_bench.scoring import warnings
from secagg_bench.scoring.catalogue import COLUMNS, as_table
from secagg_bench.scoring.errors import nmse_db
from secagg_bench.scoring.outcome import Level, Outcome, records_verdict
from secagg_bench.scoring.shares import TESTS
from secagg_bench.scoring.verdicts import Verdict, judge, verdict

QUIET = {
    "status": "ok",
    "client_exposure_db": 9,
    "client_nmse_worst_plain_db": -200,
    "attacker_mean_nmse_db": 0,
    "records_scored": 80,
    "records_identified": 0.01,
    "records_identified_chance": 0.01,
    "records_identified_honest": 0.6,
    "records_identified_plain": 1,
    "records_attributed": 0,
    "records_attributed_chance": 0.05,
    "records_exact": 0,
}
NO_RECORDS = {key: math.nan for key in QUIET if key.startswith("records")}
CHECKED = {"model_check": "passed", "same_sum_game": "not won", "same_sum_advantage": 0}


def cell(changes, trials=3):
    return as_table(pd.DataFrame(QUIET | changes, index=range(trials)).to_dict("records"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Verdict.NOTHING),
        (NO_RECORDS, Verdict.NOTHING),
        ({"attacker_mean_nmse_db": -50}, Verdict.MEAN),
        ({"records_identified": 0.65}, Verdict.MEAN),
        ({"records_identified": 0.9}, Verdict.DATA),
        ({"records_identified": 0.4, "records_attributed": 0.1}, Verdict.DATA),
        ({"records_identified": 0.4, "records_attributed": 0.06}, Verdict.MEAN),
        ({"records_exact": [0, 0, 1 / 80]}, Verdict.DATA),
        ({"client_exposure_db": -50, "records_identified": 0.6}, Verdict.DATA),
        ({"client_exposure_db": -50}, Verdict.UPDATE),
        ({"client_exposure_db": -50, **NO_RECORDS}, Verdict.UPDATE),
        ({"client_exposure_db": [-50, 9, 9]}, Verdict.INCONCLUSIVE),
        ({"records_identified": 1, "records_scored": 4}, Verdict.INCONCLUSIVE),
        ({"client_nmse_worst_plain_db": -2}, Verdict.INCONCLUSIVE),
        ({"records_identified_plain": 0.02}, Verdict.INCONCLUSIVE),
        ({"status": ["ok", "failed", "ok"]}, Verdict.FAILED),
        ({"status": "not_applicable"}, Verdict.NOT_APPLICABLE),
    ],
)
def test_each_rule(changes, expected):
    assert verdict(cell(CHECKED | changes)) is expected


@pytest.mark.parametrize("test", TESTS)
def test_each_test_of_records_can_expose_a_client(test):
    row = {key.replace("records", test): value for key, value in QUIET.items()}
    assert verdict(as_table([row | CHECKED | {f"{test}_identified": 0.9}] * 3)) is Verdict.DATA


@pytest.mark.parametrize(
    ("changes", "expected", "why"),
    [
        ({"same_sum_advantage": 0.2, "same_sum_game": "shift"}, Verdict.MORE, "total energy"),
        ({"protocol_check": "leaks", "protocol_reason": "a + b"}, Verdict.MORE, "a + b"),
        ({"protocol_check": "unsure", "protocol_reason": "Odd."}, Verdict.INCONCLUSIVE, "Odd."),
        ({"protocol_check": "holds", "protocol_reason": "If so."}, Verdict.NOTHING, "If so."),
        ({"model_check": "It lied."}, Verdict.INCONCLUSIVE, "It lied."),
        ({"model_check": "not needed"}, Verdict.INCONCLUSIVE, "not checked"),
        ({"same_sum_game": "Too large."}, Verdict.INCONCLUSIVE, "Too large."),
        ({"model_check": math.nan}, Verdict.INCONCLUSIVE, "not checked"),
        ({"client_nmse_db": 20}, Verdict.INCONCLUSIVE, "worse than a guess"),
        ({"client_nmse_db": 20, "client_nmse_ideal_db": 19}, Verdict.NOTHING, ""),
        ({"client_part_exposure_db": -30}, Verdict.UPDATE, "a part"),
        # One lucky round holds many records, but is one draw.
        ({"records_attributed": [0.4, 0, 0]}, Verdict.INCONCLUSIVE, "too few trials"),
    ],
)
def test_the_checks_decide_and_say_why(changes, expected, why):
    found = judge(cell(CHECKED | changes))
    assert found.verdict is expected
    assert why in found.why


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"status": ["ok", "aborted", "aborted"]}, "2 of 3 trials aborted"),
        ({"status": ["ok", "ok", "failed"]}, "1 of 3 trials failed"),
        ({"aborted_rounds": 2}, "Some rounds aborted"),
        ({"saturated": [0, 0, 5]}, "encoding's range"),
        ({"clipped": 3}, "clipped"),
        ({"epsilon_lower": 3, "epsilon_analytic": 2}, "accounting is wrong"),
        (
            {"epsilon_lower": 3, "epsilon_analytic": 9, "epsilon_target": 2},
            "scheme claims",
        ),
        (
            {"records_identified": 0.3, "records_scored": 80, "records_identified_bound": 0.1},
            "proven limit",
        ),
    ],
)
def test_each_warning(changes, words):
    assert not list(warnings.of_cell(cell(CHECKED), Verdict.NOTHING))
    (found,) = warnings.of_cell(cell(CHECKED | changes), Verdict.NOTHING)
    assert words in found


LIMITED = {"records_identified_bound": 0.1}
WON = {"same_sum_advantage": 0.2, "same_sum_game": "swap"}
LUCKY = {"records_exact": 1 / 80, "records_exact_chance": 2 / 240}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "none found"),
        (NO_RECORDS, "not tested"),
        (NO_RECORDS | {"records_scored": 0}, "not tested"),
        ({"analysis_failed": 1}, "not tested"),
        ({"records_identified": 0.95}, "identified"),
        ({"records_identified": 0.025}, "none found"),
        ({"records_exact": [0, 0, 1 / 80]}, "copied"),
        (LUCKY, "none found"),
        (LUCKY | {"records_exact": 0.1}, "copied"),
        (LIMITED, "limited"),
        (LIMITED | {"records_identified": 0.11}, "limited"),
        (LIMITED | {"records_identified": 0.5}, "identified"),
        (LIMITED | {"records_exact": [0, 0, 1 / 80]}, "limited"),
        (LIMITED | {"records_exact": 0.1}, "copied"),
        ({"records_identified_bound": 0.21}, "none found"),
        # Not even three of three would stand clear of chance, and four of six do not.
        ({"records_scored": 1, "records_identified": 0}, "not tested"),
        ({"records_scored": 2, "records_identified": [1, 0.5, 0.5]}, "not tested"),
    ],
)
def test_what_became_of_the_records(changes, expected):
    assert records_verdict(cell(CHECKED | changes)) == expected


def test_copies_that_chance_explains_are_no_verdict():
    assert verdict(cell(CHECKED | LUCKY)) is Verdict.NOTHING


@pytest.mark.parametrize("changes", [{}, {"records_identified": 0.6}, LIMITED, LIMITED | WON, WON])
def test_an_analysis_that_crashed_cannot_reassure(changes):
    crashed = cell(CHECKED | changes | {"analysis_failed": [0, 1, 0]})
    assert verdict(crashed) is Verdict.INCONCLUSIVE
    assert Outcome.of(crashed.assign(client_nmse_db=0, accuracy=0.5)).level >= Level.INCONCLUSIVE
    assert verdict(crashed.assign(client_exposure_db=-50)) in (Verdict.UPDATE, Verdict.DATA)


def test_the_worse_answer_leads():
    worst_first = [
        ({"records_exact": 0.5}, "records copied"),
        ({"client_exposure_db": -50, "records_identified": 0.3}, "a client's update"),
        (WON | {"records_identified": 0.6}, "records identified"),
        (WON, "more than the mean"),
        (WON | LIMITED | {"model_check": "It lied."}, "inconclusive"),
        (NO_RECORDS, "records not tested"),
        (WON | LIMITED, "records limited"),
        ({}, "nothing found"),
    ]
    found = [Outcome.of(cell(CHECKED | {"client_nmse_db": 0} | one)) for one, _ in worst_first]
    assert [one.level for one in found] == sorted(Level, reverse=True)[:-1]
    assert [one.answers[0] for one in found] == [words for _, words in worst_first]


def test_one_trial_can_reassure_but_warns():
    assert verdict(cell(CHECKED, 1)) is Verdict.NOTHING
    assert "fewer than 3 trials" in next(warnings.of_cell(cell(CHECKED, 1), Verdict.NOTHING))


@pytest.mark.parametrize(
    ("shares", "text"),
    [([0, 1 / 80, 0], "1 of 240"), (0, "0 of 240"), (0.5, "50%"), (math.nan, "–")],
)
def test_small_counts_print_as_counts(shares, text):
    assert COLUMNS["records_identified"].mean_text(cell({"records_identified": shares})) == text


def test_intervals_are_students():
    sample = [1.0, 4.0, 2.5, 3.0]
    found = mean_interval([*sample, math.nan])
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(sample, 0).confidence_interval()
    )
    assert math.isnan(mean_interval([1.0]).low)


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (4, 4), (3, 240), (77, 80)])
def test_shares_have_wilsons_interval(hits, count):
    found = rate_interval(hits, count)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(hits, count).proportion_ci(method="wilson")
    )


def test_errors_in_decibels():
    truth = np.array([[3.0, 4.0], [3.0, 4.0], [0.0, 0.0]])
    found = nmse_db(np.array([[3.0, 4.5], [3.0, 4.0], [1.0, 1.0]]), truth)
    assert found == pytest.approx([-20, -200, math.nan], nan_ok=True)
