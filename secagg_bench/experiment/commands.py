"""What each command of `secagg-bench` does and prints."""

import inspect
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from rich.console import Console
from rich.table import Table

from secagg_bench.checks import check_choice
from secagg_bench.errors import InputError
from secagg_bench.experiment.cell import GROUPS, build, locate
from secagg_bench.experiment.configs import Configs
from secagg_bench.experiment.contract import run_contract
from secagg_bench.experiment.grid import plan
from secagg_bench.experiment.keys import digest
from secagg_bench.experiment.launch import launch
from secagg_bench.experiment.results import Results, flatten
from secagg_bench.experiment.store import Manifest, Store
from secagg_bench.options import defaults_of
from secagg_bench.report.publish import publish
from secagg_bench.report.studies import LAYOUTS
from secagg_bench.report.terminal import summary_table


def _console() -> Console:
    """Names are printed as they are, never as markup."""
    width = None if sys.stdout.isatty() else 140
    return Console(markup=False, emoji=False, highlight=False, width=width)


def run(arguments: Sequence[str], config_dir: Path | None, command: str, dry_run: bool) -> int:
    console, configs = _console(), Configs(config_dir)
    grid = plan(configs, arguments)
    study, store = grid.config.study, Store(grid.out)
    check_choice("study.layout", study.layout, LAYOUTS)
    distinct = {job.entry.key: job for job in grid.jobs}
    pending = [job for key, job in distinct.items() if not store.is_done(key)]
    console.print(
        f"{len(pending)} of {len(distinct)} cells to run, into {grid.out}", soft_wrap=True
    )
    if dry_run:
        for job in pending:
            console.print(" ".join(one.lstrip("+") for one in job.overrides), soft_wrap=True)
        return 0
    entries = [job.entry for job in grid.jobs]
    store.save_manifest(Manifest(str(study.title), study.layout, [command], entries))
    breakdown = launch(configs, grid, pending, console) if pending else None
    results = Results.load([store])
    status = _publish(results, store, console)
    if breakdown or results.missing:
        print(
            f"secagg-bench: error: {len(results.missing)} cells did not finish. {breakdown or ''} "
            "Run the same command to go on.",
            file=sys.stderr,
        )
        return 1
    return status


def report(words: Sequence[str]) -> int:
    outs = [Path(word.removeprefix("out=")) for word in words if word.startswith("out=")]
    stores = [Store(Path(word).expanduser()) for word in words if not word.startswith("out=")]
    if not stores:
        raise InputError("report needs the folder of a run, as in report runs/default.")
    results = Results.load(stores)
    combined = Path("runs", f"combined-{digest([str(store.folder) for store in stores])[:8]}")
    target = (
        Store(outs[-1].expanduser()) if outs else stores[0] if not stores[1:] else Store(combined)
    )
    if stores[1:] or target.folder.resolve() != stores[0].folder.resolve():
        results.save(target)
    return _publish(results, target, _console())


def _publish(results: Results, store: Store, console: Console) -> int:
    publish(results, store)
    console.print(summary_table(results))
    failed = results.full[results.full["status"] == "failed"]
    for row in failed.drop_duplicates(["scheme", "attack", "reason"]).itertuples():
        print(f"failed: {row.scheme!s} against {row.attack!s}: {row.reason!s}", file=sys.stderr)
    if results.missing:
        console.print(f"{len(results.missing)} planned cells have no results yet.")
    console.print(f"Report: {store.folder / 'report.html'}", soft_wrap=True)
    return int(len(failed) > 0)


def list_options(names: Sequence[str], config_dir: Path | None) -> int:
    console, configs = _console(), Configs(config_dir)
    choices = {group: configs.choices(group) for group in (*GROUPS, "experiment")}
    for name in names:
        check_choice("name", name, [*choices, *(one for all in choices.values() for one in all)])
    for group, options in choices.items():
        table = Table(f"{group}=", "What it is", "Options and their defaults", show_lines=True)
        table.columns[0].no_wrap = True
        for name in options:
            if not names or name in names or group in names:
                table.add_row(name, *_describe(configs, group, name))
        if table.rows:
            console.print(table)
    if not names:
        config = configs.compose([])
        keys = ("trials", "seed", "out", "device", "threads", "dropout", "federation")
        console.print(
            "Other keys:",
            _settings(OmegaConf.to_container(OmegaConf.masked_copy(config, list(keys)))),
        )
    return 0


def _describe(configs: Configs, group: str, name: str) -> tuple[str, str]:
    if group == "experiment":
        return str(configs.compose([f"experiment={name}"]).study.title), ""
    config = configs.group(group, name)
    kind = locate(group, config)
    options = defaults_of(kind) | {key: config[key] for key in config if key != "_target_"}
    return " ".join((inspect.getdoc(kind) or "").split("\n\n")[0].split()), _settings(options)


def _settings(options: Any) -> str:
    flat = flatten(options)
    leaves = [key for key in flat if not any(other.startswith(f"{key}.") for other in flat)]
    return " ".join(f"{key}={json.dumps(flat[key], default=str).strip(chr(34))}" for key in leaves)


def check_scheme(name: str, overrides: Sequence[str], config_dir: Path | None) -> int:
    console = _console()
    grid = plan(Configs(config_dir), [f"scheme={name}", "attack=none", *overrides])
    failures = 0
    for job in grid.jobs:
        config = job.entry.config["scheme"]
        console.print(config["name"], style="bold")
        for check in run_contract(build("scheme", config)):
            failures += check.failure is not None
            line = f"  {'ok    ' if check.failure is None else 'FAILED'}  {check.claim}"
            console.print(line, style="red" if check.failure else None, soft_wrap=True)
            if check.failure:
                console.print(f"          {check.failure}", soft_wrap=True)
    return int(failures > 0)
