"""The reports that today's layouts write from the committed results."""

import functools
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from secagg_bench.base.errors import InputError
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.report.document import Bullets, Key, Plot, Table
from secagg_bench.report.frames import given
from secagg_bench.report.page import document
from secagg_bench.report.render import render
from secagg_bench.report.studies import LAYOUTS, protocol
from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Store
from secagg_bench.results.table import NAMED, StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from tests.report.render.test_browser import probes

REPORTS = Path(__file__).parents[2] / "reports"
STUDIES = sorted(path.parent.name for path in REPORTS.glob("*/manifest.json"))
pytestmark = pytest.mark.slow


@functools.cache
def committed(study):
    return StoredRun.load(Store(REPORTS / study))


@functools.cache
def page(study):
    return document(committed(study))


def blocks(shown, kind):
    return [one for section in shown.sections for one in section.blocks if isinstance(one, kind)]


def named(entry):
    names = [entry.config[group]["name"] for group in NAMED]
    return entry.part, names, entry.config["trials"], given(entry)


def test_the_index_and_the_makefile_name_every_report():
    index = (REPORTS / "README.md").read_text(encoding="utf-8")
    (made,) = re.findall(r"for study in (.*);", (REPORTS.parent / "Makefile").read_text())
    assert sorted(re.findall(r"\((\w+)/report.md\)", index)) == sorted(made.split()) == STUDIES


@pytest.mark.parametrize("study", STUDIES)
def test_the_command_on_a_committed_report_plans_its_cells(study):
    manifest = Store(REPORTS / study).load_manifest()
    (command,) = manifest.commands
    assert command in (REPORTS / study / "report.md").read_text(encoding="utf-8")
    program, *arguments = shlex.split(command)
    try:
        grid = plan(Configs(None), arguments)
    except InputError as error:
        if "Cannot fetch" not in str(error) and "[hf]" not in str(error):
            raise
        pytest.skip(f"The study needs a pretrained model. {error}")
    planned = [job.entry for job in grid.jobs]
    assert program == "secagg-bench"
    assert {one.part for one in planned} == set(grid.config.study.parts)
    assert grid.config.study.layout == manifest.layout in LAYOUTS
    assert [*map(named, planned)] == [*map(named, manifest.cells)]


@pytest.mark.parametrize("study", STUDIES)
def test_committed_results_give_their_report_and_keep_their_verdicts(study):
    stored = pd.read_csv(REPORTS / study / "results.csv", na_filter=False, dtype=str)["verdict"]
    assert list(committed(study).full["verdict"]) == list(stored)
    assert "Note" not in [section.title for section in page(study).sections]


def test_every_first_screen_has_the_answer_its_exhibit_and_what_would_help(tmp_path):
    pages = [render(replace(page(one), sections=page(one).sections[:1])) for one in STUDIES]
    script = """
        const screen = document.querySelector("section"), box = screen.querySelector(".scroll");
        const scrolls = box?.scrollWidth > box?.clientWidth;
        return {
            fits: screen.getBoundingClientRect().bottom <= 768 && !scrolls,
            leads: [...screen.querySelectorAll("p > b")].map(lead => lead.textContent),
            exhibits: screen.querySelectorAll("figure").length,
        };
    """
    expected = {"fits": True, "leads": ["Answer.", "What would help."], "exhibits": 1}
    seen = probes(tmp_path, [one["report.html"] for one in pages], script)
    assert dict(zip(STUDIES, seen, strict=True)) == dict.fromkeys(STUDIES, expected)


def test_the_default_report_leads_with_the_eavesdropper_s_numbers():
    matrix, frame = blocks(page("default"), Table)[0], committed("default").full
    rows = frame.query("scheme == 'ota_gaussian' and attack == 'eavesdropper'")
    (row,) = (one for one in matrix.rows if one[0].text == "ota_gaussian")
    means = rows[["cond_attacker", "client_sent_nmse_db", "mean_nmse_db"]].mean()
    assert [one.value for one in row[1:4]] == pytest.approx(list(means))
    assert "model=mlp, inspect_model=true" in [one[0].note for one in matrix.rows]


def test_the_protocol_study_counts_sparse_rounds_beyond_their_bounds_apart():
    results = committed("protocol")
    endings = [
        *[{"status": "ok", "excess_dropouts": 0}] * 1,
        *[{"status": "ok", "excess_dropouts": 3}] * 2,
        *[{"status": "aborted", "reason": "Only 1 shares"}] * 7,
    ]
    keys = results.full.query("part == 'dropouts' and scheme == 'secagg_plus'")["cell"]
    trials = results.trials | {key: [Measured(row) for row in endings] for key in keys}
    (plot,) = protocol.sections(replace(results, trials=trials))[3].blocks
    shares = {series.label: set(series.y) for series in plot.series}
    assert (shares["secagg_plus"], shares["secagg_plus, within bounds"]) == ({30}, {10})


def test_a_study_without_the_cells_that_it_needs_gets_the_general_report():
    results = committed("default")
    sections = document(replace(results, manifest=replace(results.manifest, layout="tradeoff")))
    assert {"Note", "What leaks, and to whom?"} <= {section.title for section in sections.sections}


@pytest.mark.parametrize(
    ("argument", "reshaped"),
    [("trials=5", False), ("seed=0,1", False), ("scheme=secagg", True), ("scheme.bits=8,9", True)],
)
def test_a_command_line_that_reshapes_a_study_is_noticed(argument, reshaped):
    assert plan(Configs(None), ["experiment=smoke", argument]).reshaped == reshaped


def test_a_variant_with_a_name_of_its_own_is_explained():
    entries = blocks(page("tradeoff"), Key)[0].entries
    lines = dict(entries)
    assert len(lines) == len(entries)
    assert "encrypted" not in lines["plain"]
    assert lines["plain_encrypted"].endswith("Here the uplink is encrypted against outsiders.")
    assert "active=true" in lines["secagg_signed"]


def test_a_chance_level_is_defined_only_for_a_score_that_is_shown():
    entries = blocks(page("text"), Key)[-1].entries
    chances = [line.split()[0] for label, line in entries if label == "By chance"]
    assert chances == ["records_identified_chance", "tokens_in_place_chance"]


def test_a_trend_is_drawn_over_the_number_that_its_part_sweeps():
    rows = committed("text").full.query("part == 'cohort size'").sort_values("workload.clients")
    plot = blocks(page("text"), Plot)[0]
    (curve,) = (one for one in plot.series if one.label == "Records identified")
    assert list(curve.x) == list(rows["workload.clients"])
    assert list(curve.y) == pytest.approx(list(100 * rows["records_identified"]))


def test_each_cell_of_a_sweep_opens_to_its_own_honest_mean():
    rows = committed("models").full.query("part == 'photos, by cohort size'")
    cells = blocks(page("models"), Table)[0].rows[0][1:4]
    for cell, share in zip(cells, rows["records_identified_honest"], strict=True):
        assert f"from an honest mean, {share:.0%}" in " ".join(cell.more)


def findings(shown):
    """What a study says of its results, without the sections that every report has."""
    own = [one for one in shown.sections if not one.folded]
    first, shown = own[0].blocks[0].text, replace(shown, sections=own)
    lists = [one.items for one in blocks(shown, Bullets)]
    lists += [[text for _, text in one.entries] for one in blocks(shown, Key)]
    return {*re.split(r"(?<=\.) (?=[A-Z])", first), *(item for one in lists for item in one)}


def altered(row):
    """Other errors, shares and counts, for the same grid."""
    changes = {"dB": lambda x: x / 2 - 25, "%": lambda x: x / 2 if x > 0.5 else x + 0.4}
    return row | {
        name: changes.get(COLUMNS[name].unit, lambda x: 2 * x + 1)(value)
        for name, value in row.items()
        if name in COLUMNS and name not in ("clients", "dimension") and "_scored" not in name
    }


@pytest.mark.parametrize("study", STUDIES)
def test_every_finding_changes_with_the_results(study):
    results = committed(study)
    trials = {
        key: [replace(one, row=altered(one.row)) for one in own]
        for key, own in results.trials.items()
    }
    found = findings(page(study))
    assert len(found) >= 3
    assert not found & findings(document(replace(results, trials=trials)))


def test_the_readme_quotes_the_text_report():
    readme = (REPORTS.parent / "README.md").read_text(encoding="utf-8")
    table = pd.read_csv(REPORTS / "text/tables/cohort-size-records.csv")
    rows = table[table["From"] == "clients=16"].to_dict("records")
    assert sum(f"| {row['Private']} | {row['Recovered']} |" in readme for row in rows) == 2
    sixteen = committed("text").full.query("part == 'cohort size' and clients == 16")
    assert list(sixteen["records_exact"]) == [1]
