"""Today's layouts say, of the committed results, what the committed reports say."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.protocol.server import SPLIT
from secagg_bench.report.document import Bullets, Table
from secagg_bench.report.publish import document
from secagg_bench.report.studies import LAYOUTS
from secagg_bench.results.measured import Measured
from secagg_bench.results.store import Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS, TEXTS

REPORTS = Path(__file__).parents[2] / "reports"
# results.csv has no series, and the protocol's layout needs one.
STAGE = dict.fromkeys(("uplink_bytes", "downlink_bytes", "client_seconds", "server_seconds"), 1)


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


@pytest.mark.parametrize("study", ["default", "protocol", "paper", "leakage"])
def test_committed_results_give_their_report_and_keep_their_verdicts(study):
    results = committed(study)
    blocks = [block for section in document(results).sections for block in section.blocks]
    assert sum(len(block.items) for block in blocks if isinstance(block, Bullets)) >= 3
    tables = {block.name: block for block in blocks if isinstance(block, Table)}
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
    rows = results.full
    for key in rows["cell"][(rows["part"] == "dropouts") & (rows["scheme"] == "secagg_plus")]:
        results.trials[key] = [Measured(row) for row in endings]
    plot, table = LAYOUTS["protocol"](replace(results))[2].blocks
    assert ["30%", "1", "2", "3", "4"] in table.rows
    shares = {series.label: set(series.y) for series in plot.series}
    assert (shares["secagg_plus"], shares["secagg_plus, within bounds"]) == ({30}, {10})


def test_a_study_without_the_cells_that_it_needs_gets_the_general_report():
    results = committed("default")
    sections = document(replace(results, manifest=replace(results.manifest, layout="tradeoff")))
    assert [section.title for section in sections.sections][:2] == [
        "Note",
        "What leaks, and to whom",
    ]


@pytest.mark.parametrize(
    ("argument", "reshaped"),
    [("trials=5", False), ("seed=0,1", False), ("scheme=secagg", True), ("scheme.bits=8,9", True)],
)
def test_a_command_line_that_reshapes_a_study_is_noticed(argument, reshaped):
    assert plan(Configs(None), ["experiment=smoke", argument]).reshaped == reshaped


def test_the_committed_tradeoff_gives_a_report():
    """Results from before attacks watched the training get the general one."""
    sections = document(committed("tradeoff")).sections
    names = [one.name for section in sections for one in section.blocks if isinstance(one, Table)]
    assert {"advice", "attacks-verdicts"} & set(names)


def findings(results):
    sections = LAYOUTS[results.manifest.layout](results)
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


@pytest.mark.parametrize("study", ["default", "protocol", "leakage"])
def test_every_finding_changes_with_the_results(study):
    results = committed(study)
    trials = {
        key: [replace(one, row=altered(one.row)) for one in own]
        for key, own in results.trials.items()
    }
    found = findings(results)
    assert len(found) >= 3
    assert not found & findings(replace(results, trials=trials))
