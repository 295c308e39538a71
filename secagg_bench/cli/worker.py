"""What one job does, in whichever process the launcher puts it."""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil
from joblib.externals.loky import process_executor
from omegaconf import DictConfig

from secagg_bench.base.progress import listening
from secagg_bench.base.shared import sharing
from secagg_bench.base.terminal import escaped
from secagg_bench.cli.configs import make_importable
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.keys import inputs_digest
from secagg_bench.results.measured import Measured
from secagg_bench.results.paths import shortened
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import Entry, Manifest, Store

SETTING = ("workload", "dropout", "federation", "poison", "device", "seed")
# Libraries that load during a cell size their pools from these.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
REFRESH_SECONDS = 1.0
CHANGED = (
    "An input file, a plug-in or a library is not what it was when the run began. Run it again."
)


@dataclass(frozen=True)
class Worker:
    """Hydra's task function. It is sent to other processes and machines."""

    store: Store
    import_paths: Sequence[str]
    threads: int
    manifest: Manifest  # without its cells
    hidden: Collection[str]  # the folders that results must not name
    shared: Path | None = None  # where the workers of one machine leave results for each other

    def __call__(self, config: DictConfig) -> None:
        self.run(config.cell)

    def run(self, order: str) -> None:
        make_importable(self.import_paths)
        entry = Entry(**json.loads(order))
        names = f"{entry.config['scheme']['name']} against {entry.config['attack']['name']}"
        with _thread_variables(self.threads), _reporting(self.store.step_path(entry.key), names):
            trials = [replace(one, row=shortened(one.row, self.hidden)) for one in self._run(entry)]
        try:
            self.store.save_cell(entry, trials, self.manifest.shows(entry.private))
        except OSError as error:
            # Hydra would catch an Exception and go on to cells that cannot be stored either.
            sys.exit(f"Cannot write to {self.store.folder}: {error.strerror}.")

    def _run(self, entry: Entry) -> list[Measured]:
        """The trials, unless they would be stored under a key that does not stand for them."""
        cell = Cell.from_config(entry.config)
        workload = cell.template.workload
        if inputs_digest(entry.config, fingerprint := workload.fingerprint()) == entry.inputs:
            setting = digest([entry.config[key] for key in SETTING], fingerprint)
            with sharing(self.shared and self.shared / setting):
                trials = cell.run(setting, self.threads)
            if inputs_digest(entry.config, workload.fingerprint()) == entry.inputs:
                return trials
        return [Measured({"status": "failed", "reason": CHANGED})] * cell.trials


def order(entry: Entry) -> str:
    """What a job is told of its cell, so that a config edited meanwhile cannot change it."""
    return json.dumps(asdict(replace(entry, reading=(), columns=(), about={}, labels={})))


def end_with(parent: int) -> None:
    """Make this worker of joblib's last as long as its parent.

    After `kill -9`, it would otherwise hold its core and memory for minutes.
    """

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    # joblib would take the work that cells share for a leak, and replace the worker.
    process_executor._USE_PSUTIL = False


@contextlib.contextmanager
def _reporting(path: Path, doing: str) -> Iterator[None]:
    """Leave word of a long step in a file, for the process that shows the progress."""

    def leave(step: str) -> None:
        with contextlib.suppress(OSError):
            path.write_text(escaped(step), encoding="utf-8")

    try:
        with listening(leave, doing, REFRESH_SECONDS):
            yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def _thread_variables(threads: int) -> Iterator[None]:
    before = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    try:
        yield
    finally:
        for name in THREAD_VARIABLES:
            del os.environ[name]
        os.environ.update(before)
