"""What each command of `secagg-bench` does and prints."""

import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console, Group
from rich.table import Table

from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.dotted import leaves
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import defaults_of, help_of, summary
from secagg_bench.cli.configs import Configs, quote
from secagg_bench.cli.grid import plan
from secagg_bench.cli.launch import launch
from secagg_bench.experiment.cell import GROUPS, SETTINGS, build, locate
from secagg_bench.experiment.contract import run_contract, verdicts
from secagg_bench.report.publish import publish
from secagg_bench.report.render.text import one_line
from secagg_bench.report.studies import LAYOUTS
from secagg_bench.report.terminal import notices, summary_table
from secagg_bench.results.merge import merge
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import Manifest, Store, readings
from secagg_bench.results.table import TITLE, StoredRun
from secagg_bench.workloads.options import check_flag

WITHOUT_RECORDS = "study.show_records=false"


def _console() -> Console:
    """Names are printed as they are, never as markup."""
    width = None if sys.stdout.isatty() else 140
    return Console(markup=False, emoji=False, highlight=False, width=width)


def run(arguments: Sequence[str], config_dir: Path | None, command: str, dry_run: bool) -> int:
    console, configs = _console(), Configs(config_dir)
    grid = plan(configs, arguments)
    study, store = grid.config.study, Store(grid.out)
    check_choice("study.layout", study.layout, LAYOUTS)
    check_count("study.workers", study.workers)
    check_flag("study.show_records", shown := study.show_records)
    distinct = {job.entry.key: job for job in grid.jobs}
    pending = [job for key, job in distinct.items() if not store.is_done(key, shown)]
    entries = [job.entry for job in grid.jobs]
    count = f"{len(pending)} of {len(distinct)} cells to run, into {grid.out}"
    opening = "\n".join([count, *map(one_line, readings(entries))])
    if dry_run:
        for line in (opening, *(" ".join(job.overrides) for job in pending)):
            console.print(line, soft_wrap=True)
        return 0
    # A study's own report would pool cells that it does not know to differ.
    layout = "comparison" if grid.reshaped else study.layout
    manifest = Manifest(
        str(study.title or TITLE), layout, [command], entries, show_records=shown, own_grid=grid.own
    )
    with store.holding(manifest):
        console.print(opening, soft_wrap=True)
        breakdown = launch(configs, grid, pending, console) if pending else None
        if breakdown:
            _complain(f"secagg-bench: error: {breakdown} Run the same command to go on.")
        results = StoredRun.load(store)
        if not results.trials:
            return 1
        return _publish(results, store, console) or int(bool(breakdown or results.missing))


def report(words: Sequence[str]) -> int:
    outs = [word.removeprefix("out=") for word in words if word.startswith("out=")]
    names = [word for word in words if not word.startswith("out=") and word != WITHOUT_RECORDS]
    if not names:
        raise InputError("report needs the folder of a run, as in report runs/default.")
    runs = {name: StoredRun.load(Store(Path(name).expanduser())) for name in names}
    for name, results in runs.items():
        if not results.trials:
            raise InputError(
                f"{name} holds no finished cell to report on. To compute them, run: "
                + "; ".join(results.manifest.commands)
            )
    results = merge(runs) if len(runs) > 1 else runs[names[0]]
    hidden = WITHOUT_RECORDS in words or not all(one.manifest.show_records for one in runs.values())
    if hidden:
        results = results.without_records()
    own = f"runs/combined-{digest(names)[:8]}" if len(runs) > 1 else names[0]
    target = Store(Path(outs[-1] if outs else own).expanduser())
    if (
        WITHOUT_RECORDS in words
        or len(runs) > 1
        or target.folder.resolve() != Path(own).expanduser().resolve()
    ):
        if target.folder.resolve() not in [Path(name).expanduser().resolve() for name in names]:
            target.refuse_other_run(results.manifest)
        results.save(target)
    console = _console()
    for line in readings(results.manifest.cells):
        console.print(one_line(line), soft_wrap=True)
    return _publish(results, target, console)


def _publish(results: StoredRun, store: Store, console: Console) -> int:
    publish(results, store)
    console.print(summary_table(results))
    for notice in notices(results):
        console.print(notice, soft_wrap=True)
    failed = results.full[results.full["status"] == "failed"]
    for row in failed.drop_duplicates(["scheme", "attack", "reason"]).itertuples():
        _complain(f"failed: {row.scheme!s} against {row.attack!s}: {row.reason!s}")
    if results.missing:
        console.print(f"Planned cells with no results yet: {len(results.missing)}")
    console.print(f"Report: {store.folder / 'report.html'}", soft_wrap=True)
    return int(len(failed) > 0)


def _complain(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def list_options(names: Sequence[str], config_dir: Path | None) -> int:
    """All that can be chosen, with its defaults. What is named gets each option's help."""
    console, configs = _console(), Configs(config_dir)
    choices = {group: configs.choices(group) for group in (*GROUPS, "experiment")}
    for name in names:
        check_choice("name", name, [*choices, *SETTINGS, *itertools.chain(*choices.values())])
    for group, options in choices.items():
        table = Table(f"{group}=", "What it is", "Options and their defaults", show_lines=True)
        table.columns[0].no_wrap = True
        for name in options:
            if name in names:
                console.print(_explained(f"{group}={name}", *_describe(configs, group, name)))
            elif not names or group in names:
                about, defaults, _ = _describe(configs, group, name)
                table.add_row(name, about, " ".join(_settings(defaults)))
        if table.rows:
            console.print(table)
    others = {
        key: configs.compose([])[key] for key in ("trials", "seed", "out", "device", "threads")
    }
    for key, kind in SETTINGS.items():
        defaults = leaves(defaults_of(kind))
        others |= {f"{key}.{option}": value for option, value in defaults.items()}
        if key in names:
            console.print(_explained(key, one_line(summary(kind)), defaults, help_of(kind)))
    if not names:
        console.print("Other keys:", *_settings(others))
        console.print("secagg-bench list NAME explains the options of any of these.")
    return 0


def _describe(
    configs: Configs, group: str, name: str
) -> tuple[str, dict[str, Any], dict[str, str]]:
    """What it is, and its options' defaults and help."""
    try:
        if group == "experiment":
            return str(configs.compose([f"experiment={quote(name)}"]).study.title), {}, {}
        config = configs.group(group, name)
        kind = locate(group, config)
    except InputError as error:  # one broken plug-in should not hide the rest
        return f"Cannot be used: {error}", {}, {}
    options = leaves(defaults_of(kind), ".") | leaves(config, ".")
    defaults = {key[1:]: options[key] for key in options if key != "._target_"}
    return one_line(summary(kind)), defaults, help_of(kind)


def _explained(
    title: str, about: str, defaults: Mapping[str, Any], helps: Mapping[str, str]
) -> Group:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(no_wrap=True)
    for key, setting in zip(defaults, _settings(defaults), strict=True):
        table.add_row(setting, helps.get(key, ""))
    return Group(f"{title}: {about}", table)


def _settings(options: Mapping[str, Any]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, default=repr)}"
        for key, value in options.items()
    ]


def check_scheme(name: str, overrides: Sequence[str], config_dir: Path | None) -> int:
    console = _console()
    for override in overrides:
        if not override.lstrip("+").startswith("scheme."):
            raise InputError(f"check-scheme takes only scheme.KEY=VALUE, not {override!r}.")
    grid = plan(Configs(config_dir), [f"scheme={name}", "attack=none", *overrides])
    failed = False
    for job in grid.jobs:
        own = [override for override in job.overrides if override.startswith("scheme")]
        console.print(" ".join(own), style="bold", soft_wrap=True)
        scheme = build("scheme", job.entry.config["scheme"])
        for check in run_contract(scheme):
            style = "red" if check.status == "FAILED" else None
            failed |= check.status == "FAILED"
            console.print(f"  {check.status:8} {check.claim}", style=style, soft_wrap=True)
            if check.why:
                console.print(f"{'':11}{check.why}", soft_wrap=True)
        for attack, found in verdicts(scheme):
            words = one_line(f"{attack}: {found.verdict}. {found.why}")
            console.print(f"  {'verdict':8} {words}", soft_wrap=True)
    return int(failed)
