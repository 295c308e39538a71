"""Runs the missing cells as the jobs of a Hydra multirun, under the launcher that it names."""

import contextlib
import copy
import os
import threading
import time
from collections.abc import Iterator, Sequence

import joblib
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from secagg_bench.base.errors import BenchError, describe
from secagg_bench.cli.configs import Configs, quote
from secagg_bench.cli.grid import Grid, Job
from secagg_bench.cli.worker import Worker, end_with
from secagg_bench.results.store import Store

LONGEST_ARRAY = 1000  # Slurm's default MaxArraySize is 1001
LOG_SECONDS = 60  # the longest that a log goes without a line


def launch(configs: Configs, grid: Grid, jobs: Sequence[Job], console: Console) -> str | None:
    """Run `jobs`. If the launcher itself broke down, say how: the report is still worth writing."""
    store = Store(grid.out.resolve())
    logs = store.folder / "jobs"
    had_logs, given = logs.exists(), grid.config.hydra.overrides
    config = configs.compose([*given.hydra, *given.task, f"hydra.sweep.dir={quote(str(logs))}"])
    config = copy.deepcopy(config)
    with open_dict(config):
        config.hydra.mode = RunMode.MULTIRUN
    batch = _fit_to_machine(config.hydra.launcher, grid.threads) or len(jobs)
    _ask_for_gpu(config.hydra.launcher, jobs)
    HydraConfig.instance().set_config(config)
    # A job names its cell in the manifest, so a config that is edited meanwhile cannot change it.
    overrides = [[*given.task, f"+cell={quote(job.entry.key)}"] for job in jobs]
    worker = Worker(store, configs.import_paths, grid.threads)
    workers = min(grid.config.study.workers, len(jobs), int(joblib.cpu_count()) // grid.threads)
    try:
        if workers > 1 and config.hydra.launcher._target_.endswith(".BasicLauncher"):
            pool = joblib.Parallel(
                workers, batch_size=1, initializer=end_with, initargs=(os.getpid(),)
            )
            with _progress(store, jobs, console):
                pool(joblib.delayed(worker.run)(job.entry.key) for job in jobs)
            return None
        callbacks = Callbacks(config)
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(configs.loader, callbacks),
            task_function=worker,
            config=config,
        )
        if hasattr(launcher, "joblib"):  # its arguments to joblib.Parallel
            launcher.joblib |= {"initializer": end_with, "initargs": (os.getpid(),)}
        callbacks.on_multirun_start(config=config, config_name="config")
        with _progress(store, jobs, console):
            for start in range(0, len(jobs), batch):
                for finished in launcher.launch(overrides[start : start + batch], start):
                    finished.return_value  # noqa: B018  raises what the job raised
        callbacks.on_multirun_end(config=config, config_name="config")
    except (BenchError, SystemExit) as error:
        return str(error)
    except Exception as error:  # noqa: BLE001  a killed worker, a refused Slurm job
        return f"The launcher stopped: {describe(error)}."
    finally:
        if not had_logs:
            with contextlib.suppress(OSError):
                logs.rmdir()  # only if the launcher left nothing there
    return None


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
def _progress(store: Store, jobs: Sequence[Job], console: Console) -> Iterator[None]:
    """Counts the cells' files as they appear, which works wherever the jobs run."""
    paths = [store.cell_path(job.entry.key) for job in jobs]

    def stamps() -> list[int | None]:
        return [path.stat().st_mtime_ns if path.exists() else None for path in paths]

    def steps() -> str:
        said = []
        for job in jobs:
            with contextlib.suppress(OSError):
                said.append(store.step_path(job.entry.key).read_text(encoding="utf-8"))
        return "; ".join(filter(None, said[:2]))

    before, over = stamps(), threading.Event()
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    step = TextColumn("{task.fields[step]}", markup=False)
    with Progress(*columns, step, console=console, auto_refresh=False) as bar:
        task = bar.add_task("Cells", total=len(jobs), step="")

        def watch() -> None:
            last, said, logged = False, "", time.monotonic()
            while not last:
                last = over.wait(1)
                done = sum(now != then for now, then in zip(stamps(), before, strict=True))
                earlier, said = said, steps()
                bar.update(task, completed=done, step=said, refresh=True)
                due = said not in ("", earlier) or time.monotonic() - logged > LOG_SECONDS
                if due and not console.is_terminal:  # a log shows no bar
                    console.print(f"{done}/{len(jobs)} cells; {said}".rstrip("; "), markup=False)
                    logged = time.monotonic()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
