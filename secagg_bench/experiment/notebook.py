"""The grid from Python. It leaves the working directory, logging and Hydra alone."""

import itertools
import json
import os
import uuid
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from secagg_bench.aggregators import SCHEMES
from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks import ATTACKS
from secagg_bench.attacks.base import Attack
from secagg_bench.base.dotted import leaves
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import configure, load, settings_of
from secagg_bench.experiment.cell import GROUPS, Cell
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import Trial
from secagg_bench.results.measured import Measured
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import NAMED, Entry, Manifest, Store
from secagg_bench.results.table import TITLE, StoredRun
from secagg_bench.scoring.catalogue import COLUMNS, LABELS, TEXTS
from secagg_bench.scoring.score import Score
from secagg_bench.workloads.file import ArrayWorkload
from secagg_bench.workloads.images import ImageWorkload


def evaluate(
    schemes: Sequence[str | Aggregator] | Mapping[str, str | Aggregator],
    attacks: Sequence[str | Attack] | Mapping[str, str | Attack],
    *,
    updates: Any = None,
    weights: Any = None,
    workload: Mapping[str, Any] | None = None,
    trials: int = 3,
    seed: int = 0,
    score: Score | None = None,
    control: str = "plain",
) -> pd.DataFrame:
    """Every scheme against every attack, as the table of results.csv.

    Schemes and attacks are names or objects; in a dict, the keys name them. Give your own
    `updates` (with `weights`, their sample counts), or options of the MNIST `workload`, or neither.
    `score` adds columns of your own, and `control` names the scheme that is not itself judged.
    """
    if (updates is None and weights is not None) or (updates is not None and workload is not None):
        raise InputError("Give either updates, with any weights, or workload options.")
    if updates is None:
        source: Any = configure(ImageWorkload, workload or {}, "workload")
        described = {"name": source.dataset, **settings_of(source)}
    else:
        source, described = ArrayWorkload(updates, weights), {"name": "updates"}
    size, reading, cells = source.size(), source.reading(), []
    entries: list[Entry] = []
    named = _named("scheme", schemes, SCHEMES, source.any_scale), _named("attack", attacks, ATTACKS)
    varied = [*_varied("scheme", named[0]), *_varied("attack", named[1])]
    for (scheme_config, scheme), (attack_config, attack) in itertools.product(*named):
        cells.append(
            Cell(Trial(scheme, attack, source, seed, score=score or Score()), Leakage(), trials)
        )
        cells[-1].check(size)
        config = {"scheme": scheme_config, "attack": attack_config, "workload": described}
        config["measure"] = {"name": "leakage"}
        entries.append(
            Entry(str(len(entries)), "grid", config, varied, varied, **cells[-1].described(reading))
        )
    setting = uuid.uuid4().hex
    done = {entry.key: cell.run(setting) for entry, cell in zip(entries, cells, strict=True)}
    table = StoredRun(Manifest(TITLE, "comparison", [], entries), done).table
    for row in table[table["status"] == "failed"].drop_duplicates("reason").itertuples():
        warnings.warn(f"{row.scheme!s} against {row.attack!s} failed: {row.reason!s}", stacklevel=2)
    table.attrs = {"columns": entries[0].columns, "control": control}
    return table


def write_report(table: pd.DataFrame, out: str | os.PathLike[str], title: str = TITLE) -> Path:
    """Store a table from `evaluate`, or several joined, with its report. Returns the HTML's path.

    A column that you added counts as a swept key, and becomes the axis of a plot.
    """
    from secagg_bench.report.publish import publish

    if missing := [column for column in LABELS if column not in table]:
        raise InputError(
            f"The table has no column {missing[0]!r}. Pass one that evaluate returned."
        )
    own = table.attrs.get("columns", [])
    measured = ("status", "reason", *TEXTS, *COLUMNS, *(column["name"] for column in own))
    keys = [str(column) for column in table if column not in (*LABELS, *measured)]
    if table.empty:
        raise InputError("The table has no rows.")
    if table.duplicated([*NAMED, "part", "trial", *keys]).any():
        raise InputError(
            "The table holds the same cell and trial twice, so they would be pooled. Add a column "
            "that tells them apart, as in table.assign(seed=1)."
        )
    entries, trials = [], {}
    for _, rows in table.groupby([*NAMED, "part", *keys], sort=False, dropna=False):
        records = json.loads(json.dumps(rows.to_dict("records"), default=str))
        known = [{key: one[key] for key in one if not pd.isna(one[key])} for one in records]
        first = known[0]
        config = {group: {"name": str(first[group])} for group in NAMED}
        config |= {key: first[key] for key in keys if key in first}
        # Nothing is known of the inputs but the scores that they gave.
        inputs = digest(known)
        control = first["scheme"] == table.attrs.get("control", "plain")
        entry = Entry(digest(config, inputs), first["part"], config, keys, keys, inputs, control)
        entries.append(replace(entry, columns=own))
        trials[entries[-1].key] = [
            Measured({"reason": ""} | {key: one[key] for key in one if key in measured})
            for one in known
        ]
    results = StoredRun(Manifest(title, "comparison", [], entries), trials)
    store = Store(Path(out).expanduser())
    results.save(store)
    publish(results, store)
    return store.folder / "report.html"


def _named(
    group: str, given: Any, registry: Mapping[str, Any], any_scale: bool = False
) -> list[tuple[dict[str, Any], Any]]:
    """Each scheme or attack, with its name and options."""
    if isinstance(given, str | GROUPS[group]):
        given = [given]
    built_in = {kind: name for name, kind in registry.items()}
    named = []
    for name, item in given.items() if isinstance(given, Mapping) else [(None, x) for x in given]:
        built = item
        if isinstance(item, str):
            suited = registry[item].any_scale_defaults if any_scale and item in registry else {}
            built = load(group, registry, item, suited)
        if not isinstance(built, GROUPS[group]):
            raise InputError(
                f"Each {group} must be a name or an {GROUPS[group].__name__}: {item!r}."
            )
        options = settings_of(built)
        name = name or built_in.get(type(built), type(built).__name__)
        named.append(({**options, "name": str(name)}, built))
    if not named:
        raise InputError(f"Give at least one {group}.")
    if len({repr(config) for config, _ in named}) < len(named):
        raise InputError(f"Two {group}s have the same name and options. Name them in a dict.")
    return named


def _varied(group: str, named: Sequence[tuple[dict[str, Any], Any]]) -> list[str]:
    """The options in which namesakes differ."""
    keys = [
        key
        for (one, _), (other, _) in itertools.combinations(named, 2)
        if one["name"] == other["name"]
        for key, value in leaves(one, f"{group}.").items()
        if repr(leaves(other, f"{group}.").get(key)) != repr(value)
    ]
    return list(dict.fromkeys(keys))
