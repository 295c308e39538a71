"""Runs the missing cells here, or as the jobs of a Hydra launcher, and shows their progress."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import joblib
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from secagg_bench.base import progress
from secagg_bench.base.errors import BenchError, describe
from secagg_bench.base.terminal import say
from secagg_bench.cli.configs import Configs, quote
from secagg_bench.cli.console import PlainConsole
from secagg_bench.cli.grid import Grid
from secagg_bench.cli.worker import REFRESH_SECONDS, Worker, end_with, order
from secagg_bench.experiment.planner import Job
from secagg_bench.results.store import Store

LONGEST_ARRAY = 1000  # Slurm's default MaxArraySize is 1001


def launch(configs: Configs, grid: Grid, jobs: Sequence[Job], worker: Worker) -> str | None:
    """Run `jobs`. If the launcher itself broke down, say how: the report is still worth writing."""
    workers = min(grid.config.study.workers, len(jobs), int(joblib.cpu_count()) // grid.threads)
    try:
        with _progress(worker.store, jobs):
            if not grid.config.hydra.launcher._target_.endswith(".BasicLauncher"):
                _submit(configs, grid, jobs, worker)
            elif workers > 1:
                pool = joblib.Parallel(
                    workers, batch_size=1, initializer=end_with, initargs=(os.getpid(),)
                )
                with tempfile.TemporaryDirectory() as folder:
                    run = joblib.delayed(replace(worker, shared=Path(folder)).run)
                    pool(run(order(job.entry)) for job in jobs)
            else:
                for job in jobs:
                    worker.run(order(job.entry))
    except (BenchError, SystemExit) as error:
        return str(error)
    except Exception as error:  # noqa: BLE001  a killed worker, a refused Slurm job
        return f"The launcher stopped: {describe(error)}."
    return None


def _submit(configs: Configs, grid: Grid, jobs: Sequence[Job], worker: Worker) -> None:
    logs, given = worker.store.folder / "jobs", grid.config.hydra.overrides
    config = configs.compose([*given.hydra, *given.task, f"hydra.sweep.dir={quote(str(logs))}"])
    with open_dict(config):
        config.hydra.mode = RunMode.MULTIRUN
    batch = _fit_to_machine(config.hydra.launcher, grid.threads) or len(jobs)
    _ask_for_gpu(config.hydra.launcher, jobs)
    HydraConfig.instance().set_config(config)
    callbacks = Callbacks(config)
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(configs.loader, callbacks), task_function=worker, config=config
    )
    if hasattr(launcher, "joblib"):  # its arguments to joblib.Parallel
        launcher.joblib |= {"initializer": end_with, "initargs": (os.getpid(),)}
    overrides = [[*given.task, f"+cell={quote(order(job.entry))}"] for job in jobs]
    logs.mkdir(0o700, exist_ok=True)  # a launcher's files name the user's paths
    try:
        callbacks.on_multirun_start(config=config, config_name="config")
        for start in range(0, len(jobs), batch):
            for finished in launcher.launch(overrides[start : start + batch], start):
                finished.return_value  # noqa: B018  raises what the job raised
        callbacks.on_multirun_end(config=config, config_name="config")
    finally:
        with contextlib.suppress(OSError):
            logs.rmdir()  # only if the launcher left nothing there


def _fit_to_machine(launcher: DictConfig, threads: int) -> int | None:
    """Keep cells times threads within the cores. Returns how many jobs to launch at a time."""
    at_once = max(1, int(joblib.cpu_count()) // threads)
    if launcher.get("n_jobs") == -1:
        launcher.n_jobs = at_once
    # submitit_local starts all that it is given at the same time.
    kind = launcher._target_.rpartition(".")[2]
    return {"LocalLauncher": at_once, "SlurmLauncher": LONGEST_ARRAY}.get(kind)


def _ask_for_gpu(launcher: DictConfig, jobs: Sequence[Job]) -> None:
    """A Slurm job gets no GPU unless it asks for one."""
    asked = any(launcher.get(key) for key in ("gpus_per_node", "gpus_per_task", "gres"))
    needed = any(job.entry.config["device"] != "cpu" for job in jobs)
    if needed and not asked and "Slurm" in launcher._target_:
        launcher.gpus_per_node = 1


@contextlib.contextmanager
def _progress(store: Store, jobs: Sequence[Job]) -> Iterator[None]:
    """Counts the cells' files as they appear, which works wherever the jobs run."""
    paths = [store.cell_path(job.entry.key) for job in jobs]

    def stamps() -> list[int | None]:
        return [path.stat().st_mtime_ns if path.exists() else None for path in paths]

    def steps() -> Iterator[str]:
        for job in jobs:
            with contextlib.suppress(OSError):
                yield store.step_path(job.entry.key).read_text(encoding="utf-8")

    console, cells = PlainConsole(), progress.Step("cells", len(jobs))
    before, logged = stamps(), cells.began
    words = TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold"))
    bar = Progress(
        BarColumn(20),
        words,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=len(jobs))

    def watch() -> None:
        nonlocal logged
        cells.reach(sum(now != then for now, then in zip(stamps(), before, strict=True)))
        count = f"{cells.done}/{len(jobs)} cells: {progress.timing([cells], time.monotonic())}"
        lines = [count, *[*filter(None, steps())][:2]]
        bar.update(task, completed=cells.done, description="\n".join(lines), refresh=True)
        if not console.is_terminal and time.monotonic() - logged >= progress.QUIET_SECONDS:
            say("; ".join(lines))  # a log shows no bar
            logged = time.monotonic()

    with bar, progress.every(REFRESH_SECONDS, watch):
        yield
