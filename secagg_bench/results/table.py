"""Stored cells, read back as one table."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from secagg_bench.base.column import Column
from secagg_bench.base.dotted import flatten
from secagg_bench.results.from_table import from_csv
from secagg_bench.results.measured import Measured
from secagg_bench.results.paths import folders_to_hide, shortened, without_folders
from secagg_bench.results.store import NAMED, Entry, Manifest, Store
from secagg_bench.scoring.catalogue import COLUMNS, LABELS, TEXTS
from secagg_bench.scoring.outcome import derived


@dataclass(frozen=True)
class StoredRun:
    manifest: Manifest
    trials: Mapping[str, Sequence[Measured]]  # by key; a cell that has not run is absent

    @classmethod
    def load(cls, store: Store) -> "StoredRun":
        if store.is_table_only:
            return cls(*from_csv(store))
        manifest = store.load_manifest()
        stored = {entry.key: store.load_cell(entry) for entry in manifest.cells}
        return cls(manifest, {key: trials for key, trials in stored.items() if trials is not None})

    def save(self, store: Store) -> None:
        with store.holding(self.manifest):
            for entry in self.manifest.cells:
                if entry.key in self.trials:
                    store.save_cell(
                        entry, self.trials[entry.key], self.manifest.shows(entry.private)
                    )

    def showing(self, show_records: bool | None) -> "StoredRun":
        """With only the records and paths that this `Manifest.show_records` allows."""
        manifest = replace(self.manifest, show_records=show_records)
        hidden = folders_to_hide(manifest)
        shown = {entry.key for entry in manifest.cells if manifest.shows(entry.private)}

        def kept(key: str, trial: Measured) -> Measured:
            trial = replace(trial, row=shortened(trial.row, hidden))
            return trial if key in shown else trial.without_records()

        trials = {key: [kept(key, one) for one in own] for key, own in self.trials.items()}
        return StoredRun(without_folders(manifest, hidden), trials)

    @property
    def galleries(self) -> int:
        """How many cells hold records."""
        return sum(bool(trials[0].gallery) for trials in self.trials.values())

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
            if key not in (*NAMED, "score", "trials")
            and not key.endswith(".name")
            and (
                any(key in entry.swept for entry in cells)
                or len({repr(one[key]) for one in settings if key in one}) > 1
            )
        ]

    @functools.cached_property
    def columns(self) -> list[Column]:
        """The built-in columns, and those that the run's plug-in scores declared."""
        own = {one["name"]: Column(**one) for entry in self.manifest.cells for one in entry.columns}
        return [*(COLUMNS | own).values()]

    @functools.cached_property
    def full(self) -> pd.DataFrame:
        """`table`, with each row's `cell` key and every setting under its dotted name."""
        rows = []
        for entry in self.manifest.cells:
            labels = {group: entry.config[group]["name"] for group in NAMED}
            labels |= {"part": entry.part, "cell": entry.key, "control": entry.control}
            for number, measured in enumerate(self.trials.get(entry.key, ())):
                rows.append(flatten(entry.config) | labels | {"trial": number} | measured.row)
        frame = pd.DataFrame(rows)
        scores = [column.name for column in self.columns]
        known = [*LABELS, *self.swept, *TEXTS, *scores, "cell", "control"]
        frame = frame.reindex(columns=list(dict.fromkeys([*known, *frame.columns])))
        types = dict.fromkeys(scores, float) | dict.fromkeys(TEXTS, object)
        return _judged(frame.astype(types).copy())

    @property
    def table(self) -> pd.DataFrame:
        """results.csv: one row per cell and trial. A measure's own columns come last."""
        rows = (measured.row for trials in self.trials.values() for measured in trials)
        known = [*LABELS, *self.swept, *TEXTS, *(column.name for column in self.columns)]
        own = sorted({column for row in rows for column in row}.difference(known))
        return self.full[[*known, *own]].copy()

    def series(self, rows: pd.DataFrame, name: str) -> pd.DataFrame:
        """A series, such as a training curve, of each of these rows of `full`."""
        return pd.DataFrame(
            point
            for key, trial in zip(rows["cell"], rows["trial"], strict=True)
            for point in self.trials[key][trial].series.get(name, ())
        )


def _judged(frame: pd.DataFrame) -> pd.DataFrame:
    """Each cell's verdict and warnings, on each of its rows."""
    found: dict[int, Mapping[str, str]] = {}
    for _, trials in frame.groupby(["cell", "part"]):
        found |= dict.fromkeys(trials.index, derived(trials))
    words = pd.DataFrame([*found.values()], index=list(found), dtype=object)
    return frame.assign(**{str(name): column for name, column in words.items()})
