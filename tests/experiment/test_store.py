"""A run's folder: its format, and what is never overwritten."""

import json
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from secagg_bench.base.errors import InputError
from secagg_bench.results.store import FORMAT_VERSION, Manifest, Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS, LABELS
from tests.experiment.helpers import TINY

# Written by the command in its manifest. Never regenerate it: it stands for users' old runs.
FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = FORMAT_1.with_name("format_2")
MEANS = [-200.0, -200.0, -69.49, -69.77, -105.76, -106.05]


def manifest(command="secagg-bench"):
    return Manifest("Title", "comparison", [command], [])


@pytest.mark.slow
def test_a_run_of_format_1_opens_whole(lab):
    results = StoredRun.load(Store(FORMAT_1))
    assert [entry.control for entry in results.manifest.cells] == [True, False, False]
    assert set(results.full["records_verdict"]) == {"copied"}
    assert not results.missing
    masked = results.full.query("scheme == 'secagg'")
    assert list(masked["scheme.bits"]) == [16, 16, 22, 22]
    assert set(results.series(masked, "stages")["stage"]) >= {"masked_input", "unmasking"}
    assert results.trials[masked["cell"].iloc[0]][0].gallery["private"].shape == (3, 1, 28, 28)

    lab.run("report", FORMAT_1, "out=run")
    assert list(lab.table()["mean_nmse_db"]) == pytest.approx(MEANS, abs=0.01)
    assert list(Path("run/figures").glob("*images*"))


@pytest.mark.slow
@pytest.mark.parametrize("left_out", [(), ("cells",), ("cells", "manifest.json")])
def test_a_run_of_format_2_opens_whole_and_from_its_table_alone(lab, no_figures, left_out):
    shutil.copytree(FORMAT_2, "old", ignore=shutil.ignore_patterns(*left_out))
    lab.run("report", "old", "out=run")
    table, stored = lab.table(), lab.table("old")
    same = [name for name in stored if name in (*LABELS, "verdict", *COLUMNS) and name != "epsilon"]
    assert_frame_equal(table[same], stored[same])
    found = ["copied", "copied", "identified", "copied", "limited", "none found"]
    assert list(table["records_verdict"]) == found  # colluders raise the last one's limit over 20%
    assert list(table["epsilon_target"][4:]) == list(stored["epsilon"][4:]) == [4, 4]
    assert list(table["epsilon"][4:]) == [4, stored["epsilon_analytic"][5]]
    assert table["epsilon"][5] > 5
    assert StoredRun.load(Store(Path("run"))).galleries == (0 if left_out else 6)
    assert "past max.epsilon=4" in lab.run("gate", "old", "max.epsilon=4", status=1).out


def test_a_table_that_lacks_planned_cells_is_not_judged(lab):
    shutil.copytree(FORMAT_2, "old", ignore=shutil.ignore_patterns("cells"))
    lab.table("old")[:-1].to_csv("old/results.csv", index=False)
    assert "does not hold the cells that were planned" in lab.refuse("gate", "old")


@pytest.mark.slow
def test_an_old_run_on_the_users_data_shows_its_records_only_on_request(lab, no_figures):
    shutil.copytree(FORMAT_2, "old")
    text = Path("old/manifest.json").read_text()
    lab.write("old/manifest.json", text.replace('"path": null', '"path": "/ward/scans.npz"'))
    for out, asked, galleries in ("a", [], 0), ("b", ["study.show_records=true"], 6):
        lab.run("report", "old", f"out={out}", *asked)
        assert StoredRun.load(Store(Path(out))).galleries == galleries
        assert ("ward" in Path(out, "manifest.json").read_text()) == bool(asked)


def test_a_newer_or_damaged_manifest_is_named(lab):
    stored = json.loads((FORMAT_1 / "manifest.json").read_text())
    lab.write("run/manifest.json", json.dumps({"format_version": FORMAT_VERSION + 1}))
    assert "Upgrade secagg-bench" in lab.refuse("report", "run")
    for text in ("", "[]", json.dumps(stored)[:-9], json.dumps(stored | {"cells": [{}]})):
        lab.write("run/manifest.json", text)
        assert "is damaged" in lab.refuse("report", "run")


def test_a_foreign_file_stops_the_run_before_any_cell(lab):
    lab.write("run/results.csv", "mine")
    lab.write("run/report.md", "mine")
    assert "results.csv, report.md" in lab.refuse(*lab.probe())
    assert lab.computed() == []
    assert {file.name: file.read_text() for file in Path("run").iterdir()} == {
        "results.csv": "mine",
        "report.md": "mine",
    }
    assert "is a file" in lab.refuse(*TINY, "scheme=plain", "out=u.npy")


def test_only_our_own_unedited_files_are_replaced_or_pruned(tmp_path):
    store = Store(tmp_path)
    store.write({f"figures/{name}": b"old" for name in ("kept", "stale", "edited")})
    (tmp_path / "figures/edited").write_bytes(b"theirs")
    (tmp_path / "figures/added").write_bytes(b"theirs")
    store.write({"figures/kept": b"new"}, prune=["figures"])
    for name in ("figures/edited", "figures/added"):
        with pytest.raises(InputError, match=name):
            store.write({"figures/kept": b"newer", name: b"new"})
    found = {file.name: file.read_bytes() for file in (tmp_path / "figures").iterdir()}
    assert found == {"kept": b"new", "edited": b"theirs", "added": b"theirs"}


def test_a_copy_without_the_ledger_can_be_written_again_unchanged(tmp_path):
    (tmp_path / "report.md").write_bytes(b"same")
    Store(tmp_path).write({"report.md": b"same", "results.csv": b"new"})
    assert (tmp_path / "results.csv").read_bytes() == b"new"


def test_two_runs_cannot_write_to_one_folder_at_once(tmp_path):
    with Store(tmp_path).holding(manifest("first")):
        with pytest.raises(InputError, match="Another run"), Store(tmp_path).holding(manifest()):
            pass
        assert Store(tmp_path).load_manifest().commands == ["first"]


def test_a_committed_report_is_replaced_only_by_its_own_command(lab, no_report):
    words = "scheme=plain", *TINY, "out=reports/default"
    lab.run(*words)
    shutil.rmtree("reports/default/cells")
    before = Path("reports/default/results.csv").read_bytes()
    assert "cannot be rebuilt whole" in lab.refuse("report", "reports/default")
    assert "only copy" in lab.refuse(*words, "seed=1")
    assert Path("reports/default/results.csv").read_bytes() == before
    lab.run(*words)
