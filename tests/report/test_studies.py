"""Today's layouts say, of the committed results, what the committed reports say."""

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
from secagg_bench.protocol.server import SPLIT
from secagg_bench.report.document import Bullets, Plot, Table
from secagg_bench.report.publish import document
from secagg_bench.report.studies import LAYOUTS
from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS, TEXTS

REPORTS = Path(__file__).parents[2] / "reports"
STUDIES = ["default", "protocol", "paper", "leakage", "tradeoff", "radio", "text", "models"]
# results.csv has no series, and the protocol's layout needs one.
STAGE = dict.fromkeys(("uplink_bytes", "downlink_bytes", "client_seconds", "server_seconds"), 1)


@functools.cache
def committed(study):
    manifest = Store(REPORTS / study).load_manifest()
    table = pd.read_csv(REPORTS / study / "results.csv")
    cells = table[["status", "reason", *table.columns.intersection([*TEXTS, *COLUMNS])]].groupby(
        (table["trial"] == 0).cumsum()
    )
    series = {"stages": [{"stage": "all", **STAGE}]}
    trials = {
        entry.key: [Measured(row, series) for row in rows.to_dict("records")]
        for entry, (_, rows) in zip(manifest.cells, cells, strict=True)
    }
    return StoredRun(manifest, trials)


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
    assert [(one.part, one.config) for one in planned] == [
        (one.part, one.config) for one in manifest.cells
    ]


@pytest.mark.parametrize("study", STUDIES)
def test_committed_results_give_their_report_and_keep_their_verdicts(study):
    results = committed(study)
    blocks = [block for section in document(results).sections for block in section.blocks]
    assert sum(len(block.items) for block in blocks if isinstance(block, Bullets)) >= 3
    tables = {
        re.sub(r"[^\w]+", "-", block.name.lower()): block
        for block in blocks
        if isinstance(block, Table)
    }
    for file in (REPORTS / study).glob("tables/*verdicts.csv"):
        table, stored = tables[file.stem], pd.read_csv(file)
        shown = [[getattr(one, "text", one) for one in row] for row in table.rows]
        assert shown == stored[table.header].to_numpy().tolist()


def test_the_protocol_study_tells_apart_how_sparse_rounds_ended():
    results = committed("protocol")
    endings = [
        *[{"status": "ok", "excess_dropouts": 0}] * 1,
        *[{"status": "ok", "excess_dropouts": 3}] * 2,
        *[{"status": "aborted", "reason": f"{SPLIT} at masked_input"}] * 3,
        *[{"status": "aborted", "reason": "Only 1 shares"}] * 4,
    ]
    keys = results.full.query("part == 'dropouts' and scheme == 'secagg_plus'")["cell"]
    trials = results.trials | {key: [Measured(row) for row in endings] for key in keys}
    plot, table = LAYOUTS["protocol"](replace(results, trials=trials))[2].blocks
    assert ["30%", "1", "2", "3", "4"] in table.rows
    shares = {series.label: set(series.y) for series in plot.series}
    assert (shares["secagg_plus"], shares["secagg_plus, within bounds"]) == ({30}, {10})


def test_a_study_without_the_cells_that_it_needs_gets_the_general_report():
    results = committed("default")
    sections = document(replace(results, manifest=replace(results.manifest, layout="tradeoff")))
    assert {"Note", "What leaks, and to whom"} <= {section.title for section in sections.sections}


@pytest.mark.parametrize(
    ("argument", "reshaped"),
    [("trials=5", False), ("seed=0,1", False), ("scheme=secagg", True), ("scheme.bits=8,9", True)],
)
def test_a_command_line_that_reshapes_a_study_is_noticed(argument, reshaped):
    assert plan(Configs(None), ["experiment=smoke", argument]).reshaped == reshaped


def test_a_part_s_findings_name_the_options_that_set_it_apart():
    about_imprint = sorted(one for one in findings(committed("default")) if "imprint" in one)
    assert "mlp and federation.inspect_model=true: imprint exposed no" in about_imprint[0]
    assert about_imprint[-1].startswith("imprint exposes")


def test_a_variant_with_a_name_of_its_own_is_explained():
    blocks = (one for each in document(committed("tradeoff")).sections for one in each.blocks)
    (key,) = (one for one in blocks if isinstance(one, Table) and one.name == "key-schemes")
    lines = {name: line for name, _, line in key.rows}
    assert len(lines) == len(key.rows)
    assert "encrypted" not in lines["plain"]
    assert lines["plain_encrypted"].endswith("Here the uplink is encrypted against outsiders.")
    assert "active=true" in lines["secagg_signed"]


def test_a_chance_level_is_defined_only_for_a_score_that_is_shown():
    blocks = (one for each in document(committed("tradeoff")).sections for one in each.blocks)
    (key,) = (one for one in blocks if isinstance(one, Table) and one.name == "key-scores")
    assert [name for label, _, name in key.rows if label == "By chance"] == [
        "records_identified_chance"
    ]


def test_a_trend_is_drawn_over_the_number_that_its_part_sweeps():
    results = committed("text")
    rows = results.full[results.full["part"] == "cohort size"].sort_values("workload.clients")
    (plot,) = (one for one in LAYOUTS["trends"](results)[1].blocks if isinstance(one, Plot))
    (curve,) = (one for one in plot.series if one.label == "identified")
    assert list(curve.x) == list(rows["workload.clients"])
    assert list(curve.y) == pytest.approx(list(100 * rows["records_identified"]))


def test_the_caption_of_a_sweep_gives_the_honest_mean_s_whole_range():
    results = committed("models")
    shares = results.full.query("part == 'photos, by cohort size'")["records_identified_honest"]
    blocks = LAYOUTS["trends"](results)[1].blocks
    (matrix,) = (one for one in blocks if isinstance(one, Table) and one.name.endswith("verdicts"))
    assert f"{100 * shares.min():.0f} to {shares.max():.0%} of the records" in matrix.caption


def findings(results):
    sections = LAYOUTS[results.manifest.layout](results)
    if results.manifest.layout == "paper":  # its one list is of assumptions
        _, claims, conjecture = sections[0].blocks
        return {conjecture.text, *(text for _, text in claims.entries)}
    lists = (block for one in sections for block in one.blocks if isinstance(block, Bullets))
    return {item for block in lists for item in block.items}


def altered(row):
    """Other errors, shares and counts, for the same grid."""
    changes = {"dB": lambda x: x / 2 - 25, "%": lambda x: x / 3 + 0.4}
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
    found = findings(results)
    assert len(found) >= 3
    assert not found & findings(replace(results, trials=trials))


def test_the_readme_quotes_the_text_report():
    readme = (REPORTS.parent / "README.md").read_text(encoding="utf-8")
    table = pd.read_csv(REPORTS / "text/tables/cohort-size-records.csv")
    rows = table[table["From"] == "clients=16"].to_dict("records")
    assert sum(f"| {row['Private']} | {row['Recovered']} |" in readme for row in rows) == 2
    sixteen = committed("text").full.query("part == 'cohort size' and clients == 16")
    assert list(sixteen["records_exact"]) == [1]
