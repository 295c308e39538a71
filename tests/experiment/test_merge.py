"""`report` on several runs."""

import numpy as np
import pytest

from secagg_bench.report.frames import varying
from secagg_bench.results.measured import Measured
from secagg_bench.results.merge import merge
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import Entry, Manifest
from secagg_bench.results.table import StoredRun
from tests.experiment.helpers import updates


def run(scheme="a", inputs="", trials=2, status="ok", clients=5, **options):
    config = {group: {"name": group} for group in ("attack", "measure")} | {"trials": trials}
    config |= {"scheme": {"name": scheme, **options}, "workload": {"name": "w", "clients": clients}}
    entry = Entry(digest(config, inputs), "grid", config, [], [], inputs)
    stored = [Measured({"status": status, "reason": ""})] * trials
    return StoredRun(Manifest("Title", "comparison", [], [entry]), {entry.key: stored})


def test_no_trial_counts_twice():
    merged = merge({"x": run(), "y": run(trials=5), "z": run(trials=5)})
    assert list(merged.table["trial"]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("statuses", [("ok", "failed"), ("failed", "ok")])
def test_a_finished_cell_wins_over_a_failed_one(statuses):
    merged = merge({status: run(status=status) for status in statuses})
    assert list(merged.table["status"]) == ["ok", "ok"]


@pytest.mark.parametrize(
    ("other", "key"),
    [({"bits": 8}, "scheme.bits"), ({"clients": 9}, "workload.clients"), ({"inputs": "2"}, "run")],
)
def test_whatever_differs_between_namesakes_becomes_a_swept_key(other, key):
    merged = merge({"x": run(bits=4), "y": run(**{"bits": 4} | other)})
    assert merged.swept == varying(merged, merged.full) == [key]
    assert set(merged.table["part"]) == {"grid"}


def test_schemes_share_a_table_only_if_they_met_the_same_conditions():
    assert set(merge({"x": run(bits=1), "y": run("b", bits=2)}).table["part"]) == {"grid"}
    apart = merge({"x": run(), "y": run("b", clients=9)}).table
    assert set(apart["part"]) == {"grid of x", "grid of y"}


@pytest.mark.slow
def test_report_joins_runs_into_a_new_folder(lab, no_figures):
    lab.run(*lab.probe("1,2"), "out=first")
    lab.run(*lab.probe("2,3"), "out=second")
    before = lab.table("first")
    out = lab.run("report", "first", "second").out.rpartition("Report: ")[2].rpartition("/")[0]
    assert out.startswith("runs/combined-")
    assert list(lab.table(out)["scheme.level"]) == [1, 1, 2, 2, 3, 3]
    assert lab.table("first").equals(before)

    np.save("u.npy", updates(seed=1))
    lab.run(*lab.probe("1"), "out=third")
    lab.run("report", "first", "third", "out=both")
    assert list(lab.table("both")["run"]) == ["first"] * 4 + ["third"] * 2
