import csv
import functools
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.tables import reader
from secagg_bench.workloads.tables.numbers import number
from tests.tables.helpers import patients, workload

FRAME = patients()
CLEAN = FRAME.to_csv(index=False)
WHOLE = FRAME[["age", "smoker", "label"]].assign(amount=lambda frame: 37 * frame["age"])
CODED = WHOLE.assign(label=(FRAME["label"] == "None").astype(int))
REGIONS = WHOLE.assign(label=np.resize(["EU", "NA", "SA"], 200))


def respelt(frame, column, spell, step=3):
    cells = [spell(cell) if at % step == 0 else str(cell) for at, cell in enumerate(frame[column])]
    return frame.assign(**{column: cells})


def with_notes(notes, sep=",", quoting=csv.QUOTE_NONE):
    frame = WHOLE.copy()
    frame.insert(1, "note", [notes.get(at, f"visit {at}") for at in range(200)])
    quote = "~" if quoting == csv.QUOTE_NONE else '"'
    return frame.to_csv(index=False, sep=sep, quoting=quoting, quotechar=quote)


def workbook(path, frame=FRAME, sheets=("Patients",), **placing):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        for sheet in sheets:
            frame.to_excel(book, sheet_name=sheet, index=False, **placing)


def assert_same(data, expected):
    np.testing.assert_array_equal(data.inputs, expected.inputs)
    np.testing.assert_array_equal(data.labels, expected.labels)
    np.testing.assert_array_equal(data.owners, expected.owners)


def test_the_encoding_is_that_of_pandas_and_scikit_learn(tmp_path):
    data = workload(tmp_path, FRAME).load()
    numbers = np.nan_to_num(StandardScaler().fit_transform(FRAME[["age", "income", "balance"]]))
    parts = [numbers, FRAME["balance"].isna(), pd.get_dummies(FRAME[["town", "smoker"]])]
    np.testing.assert_allclose(data.inputs, np.column_stack(parts), atol=1e-6)
    np.testing.assert_array_equal(data.labels, FRAME["label"] == "None")


GERMAN = FRAME.assign(
    income=FRAME["income"].map("{:_.2f} €".format).replace(r"\.", ",", regex=True)
)
GERMAN["income"] = GERMAN["income"].str.replace("_", ".")
FORMS = {
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "european": (
        "sep=;\n" + GERMAN.to_csv(index=False, sep=";", decimal=","),
        {"separator": "semicolon", "header_line": 2},
    ),
    "tabs": (FRAME.to_csv(sep="\t", na_rep="N/A"), {"name": "rows.tsv"}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "money": (FRAME.assign(income=FRAME["income"].map("${:,.2f}".format)), {}),
    "some money": (respelt(FRAME, "income", "£{}".format), {}),
    "units": (FRAME.assign(age=FRAME["age"].map("{} years".format)), {}),
    "titled": (
        f"Patients, 2024\n\n{CLEAN},,,,,\nExported today\n9,9,9,,,Total\n",
        {"header_line": 3},
    ),
    "loose": (CLEAN.replace("\n", ",\n").replace("label", " Label "), {}),
    "joined": ("".join(FRAME[at : at + 20].to_csv(index=False) for at in range(0, 200, 20)), {}),
    "named": (FRAME.assign(name=[f"P{at}" for at in range(200)], year=2024), {}),
    "index": (FRAME.assign(**{"Unnamed: 0.1": 7 * np.arange(200) % 200}), {}),
    "row numbers": (FRAME.assign(no=range(1, 201)), {}),
    "gap code": (FRAME.fillna({"balance": -999}), {"missing": [-999]}),
    "gzip": (FRAME, {"name": "rows.csv.gz"}),
    "zip": (FRAME, {"name": "rows.zip"}),
    "parquet": (FRAME.set_index("label").to_parquet, {"name": "rows.parquet"}),
    "parquet with lists": (
        FRAME.assign(tags=[[1]] * 200).astype({"age": "Int8", "town": "category"}).to_parquet,
        {"name": "rows.parquet"},
    ),
    "workbook": (functools.partial(workbook, na_rep="n/a"), {"name": "rows.xlsx"}),
    "sheets": (
        functools.partial(workbook, sheets=("2023", "2024"), startrow=2, startcol=1),
        {"name": "rows.xlsx", "sheet": 2024, "header_line": 3},
    ),
}


@pytest.mark.parametrize(("content", "options"), FORMS.values(), ids=FORMS)
def test_saved_forms_read_the_same(tmp_path, content, options):
    expected = workload(tmp_path, CLEAN).load()
    assert_same(workload(tmp_path, content, **options).load(), expected)


POINTS = WHOLE.assign(amount=[f"{one:,}".replace(",", ".") for one in WHOLE["amount"]])
COMMAS = WHOLE.assign(age=WHOLE["age"].map("{},000".format))
TYPED_BY_HAND = respelt(WHOLE, "smoker", str.title)
AMBIGUOUS = {
    "points": (POINTS, "workload.decimal", {"decimal": "comma"}),
    "commas": (COMMAS, "'[0-9]+,000' as its 'age'.*workload.decimal", {"decimal": "comma"}),
    "thousands": (respelt(WHOLE, "amount", "{:,}".format), "two ways", {"decimal": "point"}),
    "two quotes": (
        with_notes({9: '"urgent', 90: '6"'}),
        "row 10.*quotes=plain",
        {"quotes": "plain"},
    ),
    "close quotes": (with_notes({9: '"urgent', 10: '6"'}), "quotes=plain", {"quotes": "plain"}),
    "one quote": (with_notes({9: '"urgent'}), "workload.quotes=plain", {"quotes": "plain"}),
    "rows in a note": (
        with_notes({9: "a,b,c,d\ne,f"}, quoting=csv.QUOTE_MINIMAL),
        "workload.quotes=enclose",
        {"quotes": "enclose"},
    ),
    "case": (TYPED_BY_HAND, "'smoker'.*workload.spellings=join", {"spellings": "join"}),
    "full stop": (
        respelt(WHOLE, "label", lambda x: x + "." * (x != "-")),
        "'None.'",
        {"spellings": "join"},
    ),
    "pipes": (WHOLE.to_csv(index=False, sep="|"), "workload.separator", {"separator": "pipe"}),
    "title": (
        "Visits,,,\n" + WHOLE.to_csv(index=False),
        "workload.header_line",
        {"header_line": 2},
    ),
    "encoding": (WHOLE.to_csv().encode("utf-16"), "workload.encoding", {"encoding": "utf-16"}),
}


@pytest.mark.parametrize(("content", "message", "options"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_option_settles_what_is_ambiguous(tmp_path, content, message, options):
    expected = workload(tmp_path, WHOLE).load()
    with pytest.raises(InputError, match=message):
        workload(tmp_path, content).load()
    assert_same(workload(tmp_path, content, **options).load(), expected)


def test_notes_of_several_lines_are_one_value(tmp_path):
    notes = {3: "Dear all,\r\nfine, thanks", 50: 'a 6" pipe\n\nleaks', 70: "a,b,c,d\ne,f"}
    data = workload(tmp_path, with_notes(notes, quoting=csv.QUOTE_MINIMAL)).load()
    assert_same(data, workload(tmp_path, WHOLE).load())


def test_rows_after_the_first_can_leave_the_mark_open_or_settle_it(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "FIRST_CELLS", 0)
    rows = "".join(f"{at + 5},{at % 2}\n" for at in range(40))
    with pytest.raises(InputError, match=r"row 41, has '1\.250'"):
        workload(tmp_path, f"x,label\n{rows}1.250,0\n").load()
    for settling, largest in ("0.5", 39), ('"0,5"', 40):
        data = workload(tmp_path, f"x,label\n{rows}1.250,0\n{settling},1\n").load()
        assert data.inputs.argmax() == largest


@pytest.mark.parametrize("column", ["label", "site"])
def test_whole_numbers_with_a_point_are_the_same_class_or_client(tmp_path, column):
    frame = CODED.assign(site=np.arange(200) % 11)
    data = workload(tmp_path, respelt(frame, column, "{}.0".format), client="site").load()
    assert (data.classes, len(set(data.owners))) == (2, 11)
    assert_same(data, workload(tmp_path, frame, client="site").load())


def test_the_user_says_whether_na_is_a_class(tmp_path):
    with pytest.raises(InputError, match=r"'NA' as its 'label'.*workload.missing=\[\]"):
        workload(tmp_path, REGIONS).load()
    assert np.bincount(workload(tmp_path, REGIONS, missing=[]).load().labels).tolist() == [
        67,
        67,
        66,
    ]
    assert np.bincount(workload(tmp_path, REGIONS, missing="NA").load().labels).tolist() == [67, 66]
    among_numbers = respelt(CODED, "label", lambda _: "NA", step=10)
    assert len(workload(tmp_path, among_numbers).load().labels) == 180


def test_codes_that_only_look_alike_stay_apart(tmp_path):
    groups = {"blood": ["AB+", "AB-", "A+", "A-"], "deck": ["1st", "2nd"], "id": ["1.1", "1.2"]}
    frame = WHOLE.assign(**{name: np.resize(codes, 200) for name, codes in groups.items()})
    said = workload(tmp_path, frame, categorical="id").reading()
    assert "Categories: 'smoker' (2), 'blood' (4), 'deck' (2), 'id' (2)." in said
    assert "'smoker' (4)" in workload(tmp_path, TYPED_BY_HAND, spellings="apart").reading()[2]


def test_rows_under_both_labels_are_kept_in_any_order(tmp_path):
    frame = pd.concat([FRAME.assign(label="ill"), FRAME.assign(label="well")])
    for rows in frame, frame[::-1]:
        data = workload(tmp_path, rows).load()
        used = np.concatenate([data.decoys, data.auxiliary, data.test, data.pool])
        assert np.bincount(data.labels[used]).tolist() == [200, 200]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    table = workload(tmp_path, workbook, "rows.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"pip install .*\[tables\]"):
        table.load()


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
    said = " ".join(
        workload(tmp_path, frame, ignore="id", categorical=["age"], missing="?").reading()
    )
    for words in ("'age' (", "values: 'id', 'name'.", "label, left out: 2.", "5, left out: 1."):
        assert words in said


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


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "4O,1,1,Ely,no,-\n", {}, "row 201, has '4O' as its 'age'"),
        (CLEAN + "forty,1,1,Ely,no,-\n", {}, "'forty' as its 'age', among numbers"),
        (CLEAN + "inf,1,1,Ely,no,-\n", {}, "row 201, has 'inf' as its 'age'"),
        (CLEAN + '40,"1,5",1,Ely,no,-\n', {}, "'1,5' .* set workload.decimal"),
        (
            WHOLE.assign(age=np.where(WHOLE["age"] > 70, WHOLE["age"], "secret")),
            {},
            "workload.missing",
        ),
        (CLEAN + "40,1,1\n", {}, "row 201, has 3 fields"),
        (CLEAN + "40,1,234,1,Ely,no,-\n", {}, "line 202, saw 7"),
        (CLEAN.replace("age,", "", 1), {}, "do not fit its header"),
        (respelt(WHOLE, "age", "{}%".format), {}, "their unit.*workload.categorical"),
        (WHOLE.assign(mass=[f"{at} {'lb' if at % 9 else 'kg'}" for at in range(200)]), {}, "kg'"),
        (respelt(CODED, "label", "0{}".format), {}, "'00'.*workload.spellings"),
        (CLEAN, {"label": "smokes"}, "Did you mean 'smoker'"),
        (CLEAN.replace("smoker", "label"), {}, "2 columns named 'label'"),
        (CLEAN, {"label": "income"}, "set workload.task=regression"),
        (CLEAN, {"client": "town"}, "has nothing as its 'town'"),
        (REGIONS, {"client": "label", "label": "smoker"}, "'NA' .*workload.missing"),
        (CLEAN, {"ignore": list(FRAME)}, "no column of numbers"),
        (CLEAN, {"encoding": "ansii"}, "Unknown encoding"),
        (CLEAN, {"name": "rows.csv.gz"}, "damaged or not in the format"),
        (functools.partial(workbook, sheets="ab"), {"name": "rows.xlsx"}, "workload.sheet"),
        ("age,label\n", {}, "0 labelled rows"),
        ("", {}, "is empty"),
    ],
    ids=lambda value: "",
)
def test_what_is_unclear_is_refused(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        workload(tmp_path, content, **options).load()
