"""Stored cells, read back as one table."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from secagg_bench.experiment.columns import LABELS, SCORES
from secagg_bench.experiment.store import Entry, Manifest, Store
from secagg_bench.experiment.trial import Measured

NAMED = ("scheme", "attack", "workload", "measure")


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    trials: Mapping[str, Sequence[Measured]]  # by key; a cell that has not run is absent

    @classmethod
    def load(cls, stores: Sequence[Store]) -> "Results":
        """One run, or several as one. A cell that two runs share counts once."""
        manifests = [store.load_manifest() for store in stores]
        trials, cells = {}, {}
        for store, manifest in zip(stores, manifests, strict=True):
            for entry in manifest.cells:
                cells[entry.part, entry.key] = entry
                if (stored := store.load_cell(entry.key)) is not None:
                    trials[entry.key] = stored
        commands = list(dict.fromkeys(line for one in manifests for line in one.commands))
        merged = replace(manifests[0], commands=commands, cells=list(cells.values()))
        if len({manifest.layout for manifest in manifests}) > 1:
            merged = replace(merged, title="Aggregation schemes under attack", layout="comparison")
        return cls(merged, trials)

    def save(self, store: Store) -> None:
        store.save_manifest(self.manifest)
        for key, trials in self.trials.items():
            store.save_cell(key, trials)

    @property
    def missing(self) -> list[Entry]:
        return [entry for entry in self.manifest.cells if entry.key not in self.trials]

    @functools.cached_property
    def swept(self) -> list[str]:
        """The keys that were swept, or set differently in different parts or runs."""
        cells = self.manifest.cells
        settings = [flatten(entry.config) for entry in cells]
        return [
            key
            for key in dict.fromkeys(key for entry in cells for key in entry.overridden)
            if key not in (*NAMED, "trials")
            and not key.endswith(".name")
            and (
                any(key in entry.swept for entry in cells)
                or len({repr(one[key]) for one in settings if key in one}) > 1
            )
        ]

    @functools.cached_property
    def full(self) -> pd.DataFrame:
        """`table`, with each row's `cell` key and every setting under its dotted name."""
        rows = []
        for entry in self.manifest.cells:
            labels = {group: entry.config[group]["name"] for group in NAMED}
            labels |= {"part": entry.part, "cell": entry.key}
            for number, measured in enumerate(self.trials.get(entry.key, ())):
                rows.append(flatten(entry.config) | labels | {"trial": number} | measured.row)
        frame = pd.DataFrame(rows)
        columns = dict.fromkeys([*LABELS, *self.swept, *SCORES, "cell", *frame.columns])
        return frame.reindex(columns=list(columns)).astype(dict.fromkeys(SCORES, float)).copy()

    @property
    def table(self) -> pd.DataFrame:
        """results.csv: one row per cell and trial."""
        return self.full[[*LABELS, *self.swept, *SCORES]].copy()

    def series(self, rows: pd.DataFrame, name: str) -> pd.DataFrame:
        """A series, such as a training curve, of each of these rows of `full`."""
        return pd.DataFrame(
            point
            for key, trial in zip(rows["cell"], rows["trial"], strict=True)
            for point in self.trials[key][trial].series.get(name, ())
        )


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Every value under its dotted key. A list, or a user's model, is also given as JSON."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{key}.")
        if prefix or not isinstance(value, Mapping):
            flat[key] = json.dumps(value) if isinstance(value, Mapping | list) else value
    return flat
