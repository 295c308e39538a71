"""Other processes give the serial run's results, within the machine's cores."""

import re
import signal
from pathlib import Path

import pytest

# Importing it closes the streams of old log handlers, which must not happen under `capsys`.
import submitit  # noqa: F401
from omegaconf import OmegaConf
from pandas.testing import assert_frame_equal

from secagg_bench.cli.launch import _fit_to_machine
from tests.experiment.helpers import FILE, untimed

pytestmark = [pytest.mark.usefixtures("no_report"), pytest.mark.slow]

# Fails the cell if any thread pool, loaded now or later, is larger than asked for.
COUNT_THREADS = """
import threadpoolctl
assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
assert os.environ["OMP_NUM_THREADS"] == os.environ["OPENBLAS_NUM_THREADS"] == "1"
Path(f"{os.getpid()}.pid").touch()
"""


@pytest.mark.parametrize(
    "launcher", ["hydra/launcher=cores", "hydra/launcher=submitit_local", "study.workers=2"]
)
def test_results_equal_the_serial_runs(lab, monkeypatch, launcher):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    words = *lab.probe("2"), *FILE, "scheme=probe,ota_perturbed", "attack=eavesdropper_array"
    lab.write("fault.py", COUNT_THREADS)
    lab.run(*words)
    lab.run(*words, launcher, "out=é (1), b")
    assert len(list(Path().glob("*.pid"))) == 2
    assert_frame_equal(untimed(lab.table()), untimed(lab.table("é (1), b")), check_exact=True)


@pytest.mark.parametrize(("threads", "at_once"), [(1, 8), (3, 2), (16, 1)])
def test_cells_times_threads_fit_the_cores(monkeypatch, threads, at_once):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    joblib = OmegaConf.create({"_target_": "x.JoblibLauncher", "n_jobs": -1})
    _fit_to_machine(joblib, threads)
    local = OmegaConf.create({"_target_": "x.LocalLauncher"})
    assert joblib.n_jobs == _fit_to_machine(local, threads) == at_once


def test_a_dead_worker_does_not_lose_the_report(lab):
    lab.run(*lab.probe("1"))
    lab.write("fault.py", "os.kill(os.getpid(), signal.SIGKILL)")
    ran = lab.run(*lab.probe("1,2"), "hydra/launcher=cores", "hydra.launcher.n_jobs=2", status=1)
    assert "The launcher stopped" in ran.err
    assert "no results yet: 1" in ran.out
    assert list(lab.table()["scheme.level"]) == [1, 1]


def test_workers_do_not_outlive_a_killed_run(lab):
    lab.write(
        "fault.py",
        "os.kill(os.getppid(), signal.SIGKILL)\ntime.sleep(20); Path('survived').touch()",
    )
    ran = lab.spawn(*lab.probe("2"), "hydra/launcher=cores", "hydra.launcher.n_jobs=2")
    assert ran.returncode == -signal.SIGKILL
    assert not Path("survived").exists()


def test_a_worker_that_holds_much_shared_work_is_not_replaced(lab, monkeypatch):
    """joblib looks for a leak of 300 MB after a cell, once a second has passed."""
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    lab.write(
        "fault.py",
        """
        os.held = [*getattr(os, "held", []), b"x" * 320_000_000]
        Path(f"{os.getpid()}.pid").touch()
        time.sleep(1.1)
        """,
    )
    lab.run(*lab.probe("2"), "trials=1", "seed=range(5)", "study.workers=2")
    assert len(list(Path().glob("*.pid"))) <= 2


@pytest.mark.parametrize("workers", [1, 2])
def test_a_log_hears_of_a_long_cell_that_counts_nothing(lab, monkeypatch, workers):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr("secagg_bench.base.progress.QUIET_SECONDS", 0.1)
    monkeypatch.setattr("secagg_bench.cli.launch.REFRESH_SECONDS", 0.1)
    lab.write("fault.py", "time.sleep(1.2)")
    out = lab.run(*lab.probe("1,2"), f"study.workers={workers}").out
    assert re.search(r"1/2 cells: .*; probe against none, trial \d/2.* 0:00:\d\d left", out), out
