"""Several runs as one. Unlike cells are never pooled, and no trial counts twice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from secagg_bench.base.dotted import leaves
from secagg_bench.base.options import whole
from secagg_bench.results.measured import Measured
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import NAMED, TITLE, Entry, has_failed
from secagg_bench.results.table import StoredRun

Cells: TypeAlias = list[tuple[str, Entry]]  # each with the name of its run


def merge(runs: Mapping[str, StoredRun]) -> StoredRun:
    trials: dict[str, Sequence[Measured]] = {}
    for results in runs.values():
        for key, stored in results.trials.items():
            if key not in trials or has_failed(trials[key]):
                trials[key] = stored

    def worth(cell: tuple[str, Entry]) -> int:
        return sum(one.row["status"] != "failed" for one in trials.get(cell[1].key, ()))

    # A cell with more trials starts with those of the same cell with fewer.
    alike: dict[str, Cells] = defaultdict(list)
    for run, results in runs.items():
        for entry in results.manifest.cells:
            alike[digest(_settings(entry), entry.inputs)].append((run, entry))
    cells = [max(copies, key=worth) for copies in alike.values()]

    entries = _told_apart(_in_comparable_parts(cells))
    manifests = [results.manifest for results in runs.values()]
    commands = list(dict.fromkeys(line for one in manifests for line in one.commands))
    merged = replace(manifests[0], commands=commands, cells=entries)
    if len(entries) > min(len(one.cells) for one in manifests):
        merged = replace(merged, title=TITLE, layout="comparison", own_grid=True)
    return StoredRun(merged, {one.key: trials[one.key] for one in entries if one.key in trials})


def _settings(entry: Entry) -> str:
    return digest(entry.part, entry.config | {"trials": None})


def differing(entries: Iterable[Entry]) -> list[str]:
    """The keys whose values differ, between namesakes where they are a scheme's or the like's."""
    values = defaultdict(set)
    for entry in entries:
        flat = leaves(entry.config)
        for key, value in flat.items():
            group = key.partition(".")[0]
            values[key, flat.get(f"{group}.name") if group in (*NAMED, "poison") else None].add(
                repr(whole(value))
            )
        values["workload", None].add(flat["workload.name"])
        values["poison", None].add(flat.get("poison.name", "none"))
    return list(dict.fromkeys(key for (key, _), seen in values.items() if len(seen) > 1))


def _in_comparable_parts(cells: Cells) -> Cells:
    """Runs whose schemes met different conditions get a part each, not rows of one table."""
    parts: dict[str, dict[tuple[str, str], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for _, entry in cells:
        pair = entry.config["scheme"]["name"], entry.config["attack"]["name"]
        parts[entry.part][pair].append(entry)
    split = set()
    for part, pairs in parts.items():
        swept = {key for entries in pairs.values() for key in differing(entries)}
        for key in differing(entry for entries in pairs.values() for entry in entries):
            if key not in (*swept, "trials", "seed") and not key.startswith(("scheme.", "attack.")):
                split.add(part)
    return [
        (run, replace(entry, part=f"{entry.part} of {run}") if entry.part in split else entry)
        for run, entry in cells
    ]


def _told_apart(cells: Cells) -> list[Entry]:
    """Whatever differs becomes a swept key: `run`, where only the files or the code do."""
    if len({_settings(entry) for _, entry in cells}) < len(cells):
        cells = [(run, replace(entry, config=entry.config | {"run": run})) for run, entry in cells]
    keys = differing(entry for _, entry in cells)
    return [
        replace(entry, overridden=list(dict.fromkeys([*entry.overridden, *keys])))
        for _, entry in cells
    ]
