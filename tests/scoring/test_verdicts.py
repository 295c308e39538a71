import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from secagg_bench.scoring.errors import nmse_db
from secagg_bench.scoring.intervals import mean_interval
from secagg_bench.scoring.verdicts import Verdict, verdict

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
    assert verdict(pd.DataFrame(QUIET | changes, index=range(3))) is expected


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
