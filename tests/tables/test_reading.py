import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.tables.numbers import number
from tests.tables.helpers import patients, workload

FRAME = patients()
CLEAN = FRAME.to_csv(index=False)


def test_the_encoding_is_that_of_pandas_and_scikit_learn(tmp_path):
    data = workload(tmp_path, FRAME).load()
    numbers = np.nan_to_num(StandardScaler().fit_transform(FRAME[["age", "income", "balance"]]))
    parts = [numbers, FRAME["balance"].isna(), pd.get_dummies(FRAME[["town", "smoker"]])]
    np.testing.assert_allclose(data.inputs, np.column_stack(parts), atol=1e-6)
    np.testing.assert_array_equal(data.labels, FRAME["label"] == "None")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(sep="\t", na_rep="N/A"),
        FRAME.assign(income=FRAME["income"].map("${:,.2f}".format)).to_csv(index=False),
        f"Patients, 2024\n\n{CLEAN},,,,,\nExported today\n9,9,9,,,Total\n",
        CLEAN.replace("\n", ",\n").replace("label", " Label "),
        FRAME.assign(name=[f"P{at}" for at in range(200)], year=2024).to_csv(index=False),
    ],
    ids=["windows", "european", "indexed", "money", "titled", "loose", "named"],
)
def test_saved_forms_read_the_same(tmp_path, text):
    expected, data = workload(tmp_path, CLEAN).load(), workload(tmp_path, text).load()
    np.testing.assert_array_equal(data.inputs, expected.inputs)
    np.testing.assert_array_equal(data.labels, expected.labels)


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("1,234.5", 1234.5, np.nan),
        ("1.234", 1.234, 1234),
        ("0,125", np.nan, 0.125),
        ("(1 200)", -1200, -1200),
        ("−5e-1 €", -0.5, -0.5),
        ("2024-01-02", np.nan, np.nan),
        ("1e999", np.nan, np.nan),
    ],
)
def test_numbers(text, point, comma):
    np.testing.assert_equal([number(text, "."), number(text, ",")], [point, comma])


def test_what_is_left_out_is_said(tmp_path):
    frame = FRAME.assign(id=range(200), name=[f"P{at}" for at in range(200)])
    frame.loc[:2, "label"] = ["", "?", "rare"]
    frame.loc[9, "smoker"] = "Yes."
    said = " ".join(workload(tmp_path, frame, ignore="id", categorical=["age"]).reading())
    for words in ("'age' (", "values: 'id', 'name'.", "label, left out: 2.", "5, left out: 1."):
        assert words in said
    assert "punctuation: 'smoker'." in said


def test_a_column_says_who_holds_each_row(tmp_path):
    sites = FRAME["age"] // 30
    cohort = workload(tmp_path, FRAME.assign(site=sites), client="site", clients=3, samples=99)
    cohort = cohort.draw(0)
    age = cohort.task.schema.columns[0]
    held = [
        set(np.rint(age.mean + age.deviation * rows.inputs[:, 0]) // 30)
        for rows in cohort.truth.private
    ]
    assert sorted(map(list, held)) == [[0], [1], [2]]
    assert np.ptp(cohort.weights) > 0


AMBIGUOUS = "x;label\n" + "".join(f"{1 + at}.{at:03};{at % 2}\n" for at in range(40)) + "999;0\n"


def test_the_decimal_mark_can_be_given(tmp_path):
    for decimal, largest in ("point", 40), ("comma", 39):
        assert workload(tmp_path, AMBIGUOUS, decimal=decimal).load().inputs.argmax() == largest


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (AMBIGUOUS, {}, r"line 2, has '1.000' .* workload.decimal"),
        (CLEAN + "4O,1,1,Ely,no,-\n", {}, "line 202, has '4O' among the numbers of 'age'"),
        (CLEAN + "40,1,1\n", {}, "line 202, has 3 fields"),
        (CLEAN + "40,1,234,1,Ely,no,-\n", {}, "line 202, has 7 fields"),
        (CLEAN, {"label": "smokes"}, "Did you mean 'smoker'"),
        (CLEAN, {"label": "income"}, "cut it into ranges"),
        (CLEAN, {"client": "town"}, "has no 'town'"),
        (CLEAN, {"ignore": list(FRAME)}, "no column of numbers"),
        ("", {}, "no column 'label'"),
    ],
    ids=range(9),
)
def test_what_is_unclear_is_refused(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        workload(tmp_path, text, **options).size()
