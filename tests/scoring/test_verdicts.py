import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from secagg_bench.scoring import warnings
from secagg_bench.scoring.catalogue import COLUMNS, as_table
from secagg_bench.scoring.errors import nmse_db
from secagg_bench.scoring.intervals import mean_interval
from secagg_bench.scoring.verdicts import Verdict, judge, verdict

QUIET = {
    "status": "ok",
    "client_exposure_db": 9,
    "client_nmse_worst_plain_db": -200,
    "attacker_mean_nmse_db": 0,
    "images_scored": 80,
    "images_identified": 0.01,
    "images_identified_chance": 0.01,
    "images_identified_honest": 0.6,
    "images_identified_plain": 1,
    "images_attributed": 0,
    "images_attributed_chance": 0.05,
    "images_exact": 0,
}
NO_IMAGES = {key: math.nan for key in QUIET if key.startswith("images")}
CHECKED = {"model_check": "passed", "same_sum_game": "not won", "same_sum_advantage": 0}


def cell(changes, trials=3):
    return as_table(pd.DataFrame(QUIET | changes, index=range(trials)).to_dict("records"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Verdict.NOTHING),
        (NO_IMAGES, Verdict.NOTHING),
        ({"attacker_mean_nmse_db": -50}, Verdict.MEAN),
        ({"images_identified": 0.65}, Verdict.MEAN),
        ({"images_identified": 0.9}, Verdict.DATA),
        ({"images_identified": 0.4, "images_attributed": 0.1}, Verdict.DATA),
        ({"images_identified": 0.4, "images_attributed": 0.06}, Verdict.MEAN),
        ({"images_exact": [0, 0, 1 / 80]}, Verdict.DATA),
        ({"client_exposure_db": -50, "images_identified": 0.6}, Verdict.DATA),
        ({"client_exposure_db": -50}, Verdict.UPDATE),
        ({"client_exposure_db": -50, **NO_IMAGES}, Verdict.UPDATE),
        ({"client_exposure_db": [-50, 9, 9]}, Verdict.INCONCLUSIVE),
        ({"images_identified": 1, "images_scored": 4}, Verdict.INCONCLUSIVE),
        ({"client_nmse_worst_plain_db": -2}, Verdict.INCONCLUSIVE),
        ({"images_identified_plain": 0.02}, Verdict.INCONCLUSIVE),
        ({"status": ["ok", "failed", "ok"]}, Verdict.FAILED),
        ({"status": "not_applicable"}, Verdict.NOT_APPLICABLE),
    ],
)
def test_each_rule(changes, expected):
    old, new = cell(changes), cell(CHECKED | changes)
    records = new.drop(columns=[one for one in COLUMNS if one.startswith("records")])
    records = records.rename(columns=lambda name: name.replace("images_", "records_"))
    assert {verdict(old), verdict(new), verdict(as_table(records.to_dict("records")))} == {expected}


@pytest.mark.parametrize(
    ("changes", "expected", "why"),
    [
        ({"same_sum_advantage": 0.2, "same_sum_game": "shift"}, Verdict.MORE, "total energy"),
        ({"model_check": "It lied."}, Verdict.INCONCLUSIVE, "It lied."),
        ({"model_check": "not needed"}, Verdict.INCONCLUSIVE, "not checked"),
        ({"same_sum_game": "Too large."}, Verdict.INCONCLUSIVE, "Too large."),
        ({"client_nmse_db": 20}, Verdict.INCONCLUSIVE, "worse than a guess"),
        ({"client_nmse_db": 20, "client_nmse_ideal_db": 19}, Verdict.NOTHING, ""),
        ({"client_part_exposure_db": -30}, Verdict.UPDATE, "a part"),
        # One lucky round holds many records, but is one draw.
        ({"images_attributed": [0.4, 0, 0]}, Verdict.INCONCLUSIVE, "too few trials"),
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
        ({"epsilon_lower": 3, "epsilon_analytic": 9, "epsilon": 2}, "that the scheme claims"),
        (
            {"records_identified": 0.3, "records_scored": 80, "records_identified_bound": 0.1},
            "proven limit",
        ),
        ({"model_check": math.nan}, "stored before"),
    ],
)
def test_each_warning(changes, words):
    assert not list(warnings.of_cell(cell(CHECKED), Verdict.NOTHING))
    (found,) = warnings.of_cell(cell(CHECKED | changes), Verdict.NOTHING)
    assert words in found


def test_one_trial_can_reassure_but_warns():
    assert verdict(cell(CHECKED, 1)) is Verdict.NOTHING
    assert "fewer than 3 trials" in next(warnings.of_cell(cell(CHECKED, 1), Verdict.NOTHING))


@pytest.mark.parametrize(
    ("shares", "text"),
    [([0, 1 / 80, 0], "1 of 240"), (0, "0 of 240"), (0.5, "50%"), (math.nan, "–")],
)
def test_small_counts_print_as_counts(shares, text):
    assert COLUMNS["images_identified"].mean_text(cell({"images_identified": shares})) == text


def test_intervals_are_students():
    sample = [1.0, 4.0, 2.5, 3.0]
    found = mean_interval([*sample, math.nan])
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(sample, 0).confidence_interval()
    )
    assert math.isnan(mean_interval([1.0]).low)


def test_errors_in_decibels():
    truth = np.array([[3.0, 4.0], [3.0, 4.0], [0.0, 0.0]])
    found = nmse_db(np.array([[3.0, 4.5], [3.0, 4.0], [1.0, 1.0]]), truth)
    assert found == pytest.approx([-20, -200, math.nan], nan_ok=True)
