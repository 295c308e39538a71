"""The grid from Python. It leaves the working directory, logging and Hydra alone."""

import os
import uuid
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import yaml

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks import ATTACKS
from secagg_bench.attacks.base import Attack
from secagg_bench.base.checks import check_choice, user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.memo import forget_names
from secagg_bench.base.options import defaults_of, settings_of
from secagg_bench.base.progress import counted, listening
from secagg_bench.base.terminal import complain, escaped
from secagg_bench.experiment.cell import GROUPS, build
from secagg_bench.experiment.planner import Request, plan_jobs
from secagg_bench.experiment.schemes import SCHEMES
from secagg_bench.federation.poisoner import Poisoner
from secagg_bench.results.from_table import check_table, from_table
from secagg_bench.results.merge import differing
from secagg_bench.results.store import TITLE, Manifest, Store
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS, LABELS, TEXTS
from secagg_bench.scoring.score import Score
from secagg_bench.workloads.file import ArrayWorkload

Choice: TypeAlias = tuple[dict[str, Any], Any]  # a config, and the object if one was given


def evaluate(
    schemes: Sequence[str | Aggregator] | Mapping[str, str | Aggregator],
    attacks: Sequence[str | Attack] | Mapping[str, str | Attack],
    *,
    updates: Any = None,
    weights: Any = None,
    workload: str | Mapping[str, Any] | None = None,
    measure: str | Mapping[str, Any] = "leakage",
    poison: str | Mapping[str, Any] | Poisoner = "none",
    dropout: float | Mapping[str, Any] = 0.0,
    federation: Mapping[str, Any] | None = None,
    trials: int = 3,
    seed: int = 0,
    score: Score | None = None,
    control: str = "plain",
) -> pd.DataFrame:
    """Every scheme against every attack, as the table of results.csv.

    Schemes and attacks are names or objects; in a dict, the keys name them. Give your own
    `updates` (with `weights`, their sample counts), or a `workload`, or neither for MNIST.
    `workload`, `measure` and `poison` are names, or dicts of the command line's options with a
    "name". `poison` may also be an object.
    `dropout` is a rate or a dict of options, and `federation` such a dict.
    `score` adds columns of your own, and `control` names the scheme that is not itself judged.
    """
    if (updates is None and weights is not None) or (updates is not None and workload is not None):
        raise InputError("Give either updates, with any weights, or workload options.")
    forget_names()
    if updates is None:
        described = _built_in("workload", workload or {}, "mnist")
        source = build("workload", described)
    else:
        source, described = ArrayWorkload(updates, weights), {"name": "updates"}
    if isinstance(poison, Poisoner):
        lying = _named("poison", poison, {})[0][0]
    else:
        poison = build("poison", lying := _built_in("poison", poison, "none"))
    shared = {
        "poison": lying,
        "workload": described,
        "measure": _built_in("measure", measure, "leakage"),
        "dropout": dropout if isinstance(dropout, Mapping) else {"rate": dropout},
        "federation": _options("federation", federation or {}),
        "device": "cpu",
        "seed": seed,
        "trials": trials,
    }

    def ask(part: str, chosen: dict[str, Choice]) -> Request:
        configs = {group: dict(config) for group, (config, _) in chosen.items()}
        built = {group: one for group, (_, one) in chosen.items() if one is not None}
        objects = built | {"workload": source, "poison": poison, "score": score or Score()}
        return Request(configs | shared, built=objects)

    sweep = {"scheme": _named("scheme", schemes, SCHEMES)}
    sweep["attack"] = _named("attack", attacks, ATTACKS)
    setting = uuid.uuid4().hex
    with listening(complain, "evaluating"):
        jobs = plan_jobs({"grid": sweep}, ask, control)
        done = {job.entry.key: job.cell.run(setting) for job in counted(jobs, "cell")}
    varied = differing(job.entry for job in jobs)
    entries = [replace(job.entry, overridden=varied, swept=varied) for job in jobs]
    table = StoredRun(Manifest(TITLE, "comparison", [], entries), done).table
    for row in table[table["status"] == "failed"].drop_duplicates("reason").itertuples():
        words = f"{row.scheme!s} against {row.attack!s} failed: {row.reason!s}"
        warnings.warn(escaped(words), stacklevel=2)
    table.attrs = {"columns": entries[0].columns, "control": control}
    return table


def write_report(table: pd.DataFrame, out: str | os.PathLike[str], title: str = TITLE) -> Path:
    """Store a table from `evaluate`, or several joined, with its report. Returns the HTML's path.

    A column that you added counts as a swept key, and becomes the axis of a plot. The table holds
    no records, so neither does the folder.
    """
    from secagg_bench.report.publish import publish

    check_table(table, "The table")
    own = table.attrs.get("columns", [])
    known = (*LABELS, *TEXTS, *COLUMNS, *(column["name"] for column in own))
    keys = [str(column) for column in table if column not in known]
    manifest, trials = from_table(table, keys, table.attrs.get("control", "plain"), columns=own)
    results, store = StoredRun(replace(manifest, title=title), trials), Store(user_path(out))
    results.save(store)
    publish(results, store)
    return store.folder / "report.html"


def _built_in(group: str, given: str | Mapping[str, Any], default: str) -> dict[str, Any]:
    """The config of a workload, a measure or a poisoner, with the given options."""
    options = {"name": given} if isinstance(given, str) else _options(group, given)
    name = options.get("name") or options.get("dataset") or default
    folder = resources.files("secagg_bench.conf").joinpath(group)
    files = {file.name.removesuffix(".yaml"): file for file in folder.iterdir()}
    check_choice(group, name, sorted(files))
    return {**yaml.safe_load(files[name].read_bytes()), **options, "name": name}


def _options(group: str, given: object) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{group} must be a dict of options, not {given!r}.")
    return dict(given)


def _named(group: str, given: Any, registry: Mapping[str, type]) -> list[Choice]:
    """Each scheme or attack, with its name and options."""
    if isinstance(given, str | GROUPS[group]):
        given = [given]
    built_in = {kind: name for name, kind in registry.items()}
    named: list[Choice] = []
    for name, item in given.items() if isinstance(given, Mapping) else [(None, x) for x in given]:
        if isinstance(item, str):
            check_choice(group, item, registry)
            kind, built, options = registry[item], None, defaults_of(registry[item])
        elif isinstance(item, GROUPS[group]):
            kind, built, options = type(item), item, settings_of(item)
        else:
            raise InputError(
                f"Each {group} must be a name or an {GROUPS[group].__name__}: {item!r}."
            )
        name = str(name or built_in.get(kind, kind.__name__))
        target = f"{kind.__module__}.{kind.__qualname__}"
        named.append(({**options, "_target_": target, "name": name}, built))
    if not named:
        raise InputError(f"Give at least one {group}.")
    if len({repr(config) for config, _ in named}) < len(named):
        raise InputError(f"Two {group}s have the same name and options. Name them in a dict.")
    return named
