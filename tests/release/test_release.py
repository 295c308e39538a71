"""Programs and configs written against release 0.1 (a0b3aa8) run unchanged. Never edit `0.1/`."""

import pkgutil
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import secagg_bench as sb
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from tests.experiment.helpers import FILE, open_lab, run_python, skip_figures

RELEASE = Path(__file__).parent / "0.1"
EXPORTED = """
    Aggregator Attack BenchError ClearUploads Disclosure Evidence Inference InputError Insider
    NotApplicable Outcome Outsider OverTheAir Plan Result Round RoundAborted check_feasibility
    evaluate feasibility_bound graph_parameters load_attack load_scheme write_report
"""
DOCUMENTED = """
    attacks.wire.late_client.late_client attacks.wire.unmask.unmask cli.main conf
    ota.feasibility.feasibility_bound ota.feasibility.mean_operator_bound
    ota.feasibility.sigma_limit protocol.FixedPoint protocol.Parameters protocol.Server
    protocol.messages protocol.run_round protocol.rounds.make_clients protocol.words.unpack
    workloads.file.ArrayWorkload workloads.file.FileWorkload workloads.images.ImageWorkload
"""

lab = pytest.fixture(open_lab)
no_figures = pytest.fixture(skip_figures)


def test_its_names_resolve():
    assert set(EXPORTED.split()) <= set(sb.__all__)
    configs = "".join(file.read_text() for file in (RELEASE / "conf").rglob("*.yaml"))
    targets = set(re.findall(r"_target_: secagg_bench\.(\S+)", configs))
    assert len(targets) == 30
    for name in (*sb.__all__, *DOCUMENTED.split(), *targets):
        assert pkgutil.resolve_name(f"secagg_bench.{name}")


def test_its_examples_run(lab, no_figures):
    shutil.copytree(RELEASE / "examples", "examples")
    lab.run("--config-dir", "examples", "check-scheme", "jammed,quantised")
    grid = "scheme=jammed,quantised", "attack=eavesdropper_array,differencing"
    lab.run("--config-dir", "examples", *grid, *FILE, "trials=1", "out=run")
    assert (lab.table()["client_sent_nmse_db"] < -3).all()
    ran = run_python([sys.executable, "examples/notebook.py"])
    assert ran.returncode == 0, ran.stderr


def renamed(group):
    """The release's files under names that today's do not hide."""
    for file in sorted((RELEASE / "conf" / group).glob("*.yaml")):
        Path("my", group).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, f"my/{group}/old_{file.name}")
        yield f"old_{file.stem}"


def test_its_schemes_attacks_and_columns_run(lab, no_figures):
    schemes, attacks = (f"{group}={','.join(renamed(group))}" for group in ("scheme", "attack"))
    for grid in (schemes, "attack=none"), ("scheme=plain", attacks, "attack.canaries=20"):
        lab.run("--config-dir", "my", *grid, *FILE, "trials=1", "out=run")
        assert len(lab.table()) == 12
    assert set(pd.read_csv(RELEASE / "columns.csv")) <= set(lab.table())


def test_its_workloads_measures_and_studies_plan(lab):
    Path("my").mkdir()
    configs = Configs(Path("my"))
    for group in ("workload", "measure"):
        for name in renamed(group):
            assert configs.group(group, name)["_target_"]
    cells = {
        name: len(plan(configs, [f"experiment={name}"]).jobs) for name in renamed("experiment")
    }
    assert cells == {
        "old_default": 35,
        "old_grid": 15,
        "old_leakage": 163,
        "old_paper": 102,
        "old_protocol": 157,
        "old_smoke": 12,
        "old_tradeoff": 314,
    }
