"""The examples, copied out of the checkout as a user would."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.experiment.helpers import ROOT, open_lab, run_python, skip_figures

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)


@pytest.fixture(autouse=True)
def examples(lab):
    shutil.copytree(ROOT / "examples", "examples")


def test_the_schemes_keep_the_contract(lab):
    out = lab.run("--config-dir", "examples", "check-scheme", "jammed,quantised").out
    assert {line.split()[0] for line in out.splitlines()} == {
        *("scheme=jammed", "scheme=quantised", "ok")
    }


def test_the_schemes_and_the_attack_meet_the_built_in_ones(lab, no_figures):
    grid = "scheme=jammed,quantised,secagg", "attack=eavesdropper_array,differencing"
    size = "workload.clients=4", "workload.samples=1", "trials=1"
    lab.run("--config-dir", "examples", *grid, *size, "out=run")
    table = lab.table().set_index(["scheme", "attack"])
    assert set(table["status"]) == {"ok"}
    errors = table["client_sent_nmse_db"]
    # Masks hide a client within one round, but not between two.
    assert errors["secagg", "differencing"] < -60 < -10 < errors["secagg", "eavesdropper_array"]
    assert -25 < errors["jammed", "eavesdropper_array"] < -5
    assert table["images_identified"]["quantised", "differencing"] == 1
    assert table["uplink_bytes"]["quantised", "differencing"] == 7850 * 4 / 8


def test_the_notebook_ends_in_a_report_of_its_sweep(lab):
    ran = run_python([sys.executable, "examples/notebook.py"])
    assert ran.returncode == 0, ran.stderr
    errors = lab.table("runs/notebook").groupby("scheme.jamming")["client_sent_nmse_db"].mean()
    assert len(errors) == 3
    assert errors.is_monotonic_increasing
    assert list(Path("runs/notebook/figures").glob("*-by-scheme-jamming.pdf"))
