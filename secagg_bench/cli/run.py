"""Running a grid."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import listening
from secagg_bench.base.terminal import complain, say
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.results.paths import folders_to_hide, without_folders
from secagg_bench.results.store import TITLE, Manifest, Store, readings


def run(arguments: Sequence[str], config_dir: Path | None, command: str, dry_run: bool) -> int:
    configs = Configs(config_dir)
    with listening(complain, "reading the inputs"):
        grid = plan(configs, arguments)

    # A grid that is refused does not wait for these.
    from secagg_bench.cli.launch import launch
    from secagg_bench.cli.report import conclude
    from secagg_bench.cli.worker import Worker
    from secagg_bench.results.table import StoredRun

    study, store = grid.config.study, Store(grid.out)
    manifest = Manifest(
        str(study.title or TITLE),
        # A study's own report would pool cells that it does not know to differ.
        "comparison" if grid.reshaped else study.layout,
        [command],
        [job.entry for job in grid.jobs],
        show_records=study.show_records,
        own_grid=grid.own,
        date=date.today().isoformat(),
    )
    distinct = {job.entry.key: job for job in grid.jobs}.values()
    pending = [
        job for job in distinct if not store.is_done(job.entry, manifest.shows(job.entry.private))
    ]
    count = f"{len(pending)} of {len(distinct)} cells to run, into {grid.out}"
    opening = [count, *readings(manifest.cells)]
    if dry_run:
        for line in (*opening, *(" ".join(job.overrides) for job in pending)):
            say(line)
        return 0
    hidden = folders_to_hide(manifest)
    resolved = Store(store.folder.resolve())
    worker = Worker(
        resolved, configs.import_paths, grid.threads, replace(manifest, cells=[]), hidden
    )
    with store.holding(without_folders(manifest, hidden)):
        for line in opening:
            say(line)
        breakdown = launch(configs, grid, pending, worker) if pending else None
        if breakdown:
            complain(f"secagg-bench: error: {breakdown} Run the same command to go on.")
        results = StoredRun.load(store)
        if not results.trials or conclude(results, store) or breakdown or results.missing:
            return 1
    if (results.full["status"] == "not_applicable").all():
        reasons = " ".join(results.full["reason"].unique())
        raise InputError(f"No cell applies. {reasons} Choose another attack, scheme or workload.")
    return 0
