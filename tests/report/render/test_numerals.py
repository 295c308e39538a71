"""One format down a column."""

import math

import pandas as pd
import pytest

from secagg_bench.report.document import Number, Table, TableCell
from secagg_bench.report.frames import score_table
from secagg_bench.report.render.numerals import written
from secagg_bench.report.render.tables import columns_of
from tests.report.render.helpers import DECIBELS, SHARE


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1, 8.853, 573.009, -1523.4], ["1.00", "8.85", "573.01", "−1,523.40"]),
        ([3945, 1509134.2, 0], ["3,945", "1,509,134", "0"]),
        ([1.509e8, 1.549e10, 20], ["1.51e+08", "1.55e+10", "2.00e+01"]),
        ([1.2e-7, 0.25], ["1.2e−07", "2.5e−01"]),
        ([1e-5, 0.001, math.inf], ["0.00001", "0.00100", "∞"]),
    ],
)
def test_numbers_take_the_format_of_the_finest(values, texts):
    cells = written([Number(value) for value in values])
    assert [cell.text for cell in cells] == texts


def test_words_stay_as_they_are_and_each_unit_has_its_own_format():
    kept = [TableCell("100% identified", 6.9), TableCell("5%"), TableCell("not up to 19", math.inf)]
    numbers = [
        Number(0.003, SHARE),
        Number(0.4875, SHARE),
        Number(-3.04, DECIBELS),
        Number(math.nan),
    ]
    cells = written([*numbers, *kept])
    assert [cell.text for cell in cells[:4]] == ["0.3%", "48.8%", "−3.0 dB", "–"]
    assert cells[4:] == kept


def test_a_table_of_scores_has_one_format_for_settings_shares_and_intervals():
    frame = pd.DataFrame(
        {
            "sigma": [0.03, 0.03, 0.1, 0.1, 1, 1],
            "records_identified": [0.5, 0.51, 0, 1 / 160, 1, 1],
            "records_scored": 160,
        }
    )
    (table,) = score_table("t", "", frame, {"σ": "sigma"}, ["records_identified"])
    sigma, shares = columns_of(table)
    assert [cell.text for cell in sigma.cells] == ["0.03", "0.10", "1.00"]
    assert [(cell.text, cell.note) for cell in shares.cells] == [
        ("50.5%", "44.1 to 56.9"),
        ("0.3%", "1 of 320"),
        ("100.0%", ""),
    ]
    assert (sigma.alignment, sigma.is_key, shares.is_key) == ("right", True, False)


def test_text_is_never_taken_for_a_number():
    (column,) = columns_of(Table("t", "", ["a"], [["12"], ["3.5%"]]))
    assert [(cell.value, cell.is_number) for cell in column.cells] == [(None, False)] * 2
