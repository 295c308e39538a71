"""The page that opens a report on a user's own grid."""

import re
from dataclasses import replace

import pytest

from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.report.document import Document, Section
from secagg_bench.report.page import document
from secagg_bench.report.render import render
from secagg_bench.report.sections import method, summary
from secagg_bench.results.measured import Measured
from secagg_bench.results.table import StoredRun
from tests.experiment.helpers import FILE, open_lab
from tests.report.cells import CELLS, entry, run_of
from tests.report.render.helpers import run
from tests.report.render.test_browser import chromium

lab = pytest.fixture(open_lab)


def test_it_says_what_came_out_worst_first_and_what_is_unknown():
    results = run_of("control", "mean", "aborted", "update", "inapplicable", "missing", "doubtful")
    _, tested, _, table, _, actions, _, untested, _, warnings = summary.section(results).blocks
    assert tested.items[0] == (
        "mean, aborted, update, doubtful against curious_server, beside the control control."
    )
    assert [(row[0], row[2].text, row[3]) for row in table.rows] == [
        ("update", "a client's update", "records not tested"),
        ("doubtful", "inconclusive", "records not tested"),
        ("mean", "only the mean", "records not tested"),
        ("aborted", "only the mean", "1 of 3 trials aborted; records not tested"),
    ]
    assert actions.items[0] == "The gate fails: 1 passed, 4 failed, 2 skipped."
    assert actions.items[1].startswith("In place of update, scheme=mean stops")
    text = " ".join(untested.items)
    assert "a curious server" not in text
    for words in ("an outsider", "colluding", "drop out", "records", "1 not applicable and 1 not"):
        assert words in text
    assert warnings.items[:2] == [
        "aborted: Too few.",
        "doubtful: " + results.full["verdict_reason"].iloc[-1],
    ]


def test_it_gives_the_day_and_the_most_that_a_private_scheme_spent():
    results = run_of("overspent")
    page = summary.section(replace(results, manifest=replace(results.manifest, date="2001-02-03")))
    assert page.title.endswith("2001-02-03")
    assert "ε = 5.98" in page.blocks[3].rows[0][3]


@pytest.mark.parametrize("kind", ["unattacked", "inapplicable"])
def test_a_run_without_verdicts_reassures_nobody(kind):
    assert "nothing about privacy" in str(summary.section(run_of("control", kind)))


def test_it_opens_the_reports_of_users_grids_alone(lab):
    grids = ["experiment=smoke", "trials=1"], ["experiment=smoke", *FILE], ["scheme=plain", *FILE]
    assert [plan(Configs(None), words).own for words in grids] == [False, True, True]
    own = run_of("control", "mean")
    study = StoredRun(replace(own.manifest, own_grid=False), own.trials)
    assert [document(one).sections[1].own_page for one in (own, study)] == [True, False]


@pytest.mark.slow
def test_the_largest_summary_prints_as_one_page(tmp_path):
    """On paper as narrow as A4 and as short as US Letter."""
    cells, trials = [], {}
    long = "Sample Warning: many words, some of them wide. " * 5
    for number, kind in enumerate(["data", "update", "more", "doubtful", "mean", "failed"] * 2):
        for attack in range(2 if number else 9):
            key = f"{number} {attack}"
            cell = entry(key, f"scheme_{number % 7}_{'n' * 90}", f"{attack}_{number}_{'a' * 19}")
            cell.config["scheme"]["option"] = long
            cells.append(replace(cell, overridden=["scheme.option"], about={"scheme": long}))
            scores = {
                "records_identified": 0.4,
                "records_identified_bound": 1,
                "records_scored": 80,
            }
            row = scores | CELLS[kind][-1] | {"warnings": f"{key} {long[:60]}"}
            trials[key] = [Measured(row)]
    manifest = replace(
        run_of().manifest, cells=[*cells, entry("gap", "a", "b")], show_records=False
    )
    results = StoredRun(manifest, trials)
    sections = [Section("First", []), summary.section(results), Section("Overleaf", [])]
    page = render(Document(long[:100], method.summary(results), sections, ["results.csv"]))
    html = page["report.html"].decode().replace("</style>", "@page { size: 210mm 279mm }</style>")
    chromium(tmp_path, html, f"--print-to-pdf={tmp_path / 'page.pdf'}")
    first, second = run("pdftotext", tmp_path / "page.pdf", "-").split("\f")[1:3]
    assert re.search(r"And \d+ more, in the notes", first)
    assert "not shown" in first
    assert "Overleaf" not in first
    assert "more, in" not in second
    assert "Overleaf" in second
