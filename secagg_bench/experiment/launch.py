"""Runs the missing cells as the jobs of a Hydra multirun, under the launcher that it names."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from secagg_bench.errors import BenchError
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.configs import Configs, make_importable
from secagg_bench.experiment.grid import Grid, Job, quote
from secagg_bench.experiment.keys import digest
from secagg_bench.experiment.store import Store
from secagg_bench.experiment.trial import Measured, describe

SETTING = ("workload", "dropout", "federation", "device", "seed")


@dataclass(frozen=True)
class Worker:
    """Hydra's task function. It is sent to other processes and machines."""

    store: Store
    jobs: Sequence[Job]
    import_paths: Sequence[str]

    def __call__(self, config: DictConfig) -> None:
        make_importable(self.import_paths)
        job = self.jobs[int(HydraConfig.get().job.num)]
        # The planned config is the one that the key stands for, even if a file has changed since.
        cell = Cell.from_config(job.entry.config)
        setting = digest([job.entry.config[key] for key in SETTING], job.fingerprint)
        trials = cell.run(setting, config.threads)
        if cell.template.workload.fingerprint() != job.fingerprint:
            reason = "The input files changed during the run. Run it again."
            trials = [Measured({"status": "failed", "reason": reason})] * len(trials)
        try:
            self.store.save_cell(job.entry.key, trials)
        except OSError as error:
            # Hydra would catch an Exception and go on to cells that cannot be stored either.
            sys.exit(
                f"secagg-bench: error: cannot write to {self.store.folder}: {error.strerror}. "
                "Finished cells are kept. Run the same command to go on."
            )


def launch(configs: Configs, grid: Grid, jobs: Sequence[Job], console: Console) -> str | None:
    """Run `jobs`. If the launcher itself broke down, say how: the report is still worth writing."""
    store = Store(grid.out.resolve())
    logs = store.folder / "jobs"
    config = configs.compose(
        [
            *grid.config.hydra.overrides.hydra,
            *grid.config.hydra.overrides.task,
            f"hydra.sweep.dir={quote(str(logs))}",
        ]
    )
    with open_dict(config):
        config.hydra.mode = RunMode.MULTIRUN
    HydraConfig.instance().set_config(config)
    callbacks = Callbacks(config)
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(configs.loader, callbacks),
        task_function=Worker(store, jobs, configs.import_paths),
        config=config,
    )
    callbacks.on_multirun_start(config=config, config_name="config")
    try:
        with _progress(store, jobs, console):
            for finished in launcher.launch([list(job.overrides) for job in jobs], 0):
                finished.return_value  # noqa: B018  raises what the job raised
    except Exception as error:  # noqa: BLE001  a killed worker, a refused Slurm job
        return str(error) if isinstance(error, BenchError) else describe(error)
    finally:
        with contextlib.suppress(OSError):
            logs.rmdir()  # only if the launcher left nothing there
    callbacks.on_multirun_end(config=config, config_name="config")
    return None


@contextlib.contextmanager
def _progress(store: Store, jobs: Sequence[Job], console: Console) -> Iterator[None]:
    """Counts the cells' files as they appear, which works wherever the jobs run."""
    paths = [store.cell_path(job.entry.key) for job in jobs]

    def stamps() -> list[int | None]:
        return [path.stat().st_mtime_ns if path.exists() else None for path in paths]

    before, over = stamps(), threading.Event()
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, auto_refresh=False) as bar:
        task = bar.add_task("Cells", total=len(jobs))

        def watch() -> None:
            last = False
            while not last:
                last = over.wait(1)
                done = sum(now != then for now, then in zip(stamps(), before, strict=True))
                bar.update(task, completed=done, refresh=True)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
