"""A run from its table of results, where its cells are not at hand. It has no series or records."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from secagg_bench.base.errors import InputError
from secagg_bench.results import migration
from secagg_bench.results.measured import Measured, Row
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import (
    MANIFEST,
    NAMED,
    TABLE,
    TITLE,
    Entry,
    Manifest,
    Store,
    is_control,
)
from secagg_bench.scoring.catalogue import COLUMNS, LABELS, TEXTS

Run: TypeAlias = tuple[Manifest, Mapping[str, Sequence[Measured]]]


def from_table(table: pd.DataFrame, keys: list[str], control: str = "plain", **entry: Any) -> Run:
    """The cells that the labels and the columns in `keys` tell apart."""
    if table.duplicated([*NAMED, "part", "trial", *keys]).any():
        raise InputError(
            "The table holds the same cell and trial twice, so they would be pooled. Add a column "
            "that tells them apart, as in table.assign(seed=1)."
        )
    entries, trials = [], {}
    for rows in _grouped(table, [*NAMED, "part", *keys]):
        first = rows[0]
        config = {name: {"name": str(first[name])} for name in NAMED}
        config |= {key: first[key] for key in keys if key in first}
        inputs = digest(rows)  # nothing is known of them but the scores that they gave
        key, role = digest(config, inputs), is_control(config, control)
        entries.append(Entry(key, first["part"], config, keys, keys, inputs, role, **entry))
        trials[key] = _measured(rows, keys)
    return Manifest(TITLE, "comparison", [], entries), trials


def from_csv(store: Store) -> Run:
    """The run in a folder's results.csv, with its manifest if it has one."""
    path = store.folder / TABLE
    table = _read(path)
    # Swept keys stand between the labels and the results.
    scores = table.columns.isin([*TEXTS, *COLUMNS]).argmax()
    keys = [column for column in table.columns[:scores] if column not in LABELS]
    has_manifest = (store.folder / MANIFEST).exists()
    manifest, trials = _as_planned(store, table, keys) if has_manifest else from_table(table, keys)
    version = migration.table_format(list(table.columns))
    return manifest, {
        entry.key: [
            Measured(migration.row(one.row, version, entry.config)) for one in trials[entry.key]
        ]
        for entry in manifest.cells
    }


def _as_planned(store: Store, table: pd.DataFrame, keys: list[str]) -> Run:
    manifest = store.load_manifest()
    cells = _grouped(table, [(table["trial"] == 0).cumsum()])
    planned = [[entry.config[name]["name"] for name in NAMED] for entry in manifest.cells]
    if [[rows[0].get(name) for name in NAMED] for rows in cells] != planned:
        raise InputError(
            f"{store.folder / TABLE} does not hold the cells that were planned. To get them, run: "
            + "; ".join(manifest.commands)
        )
    # Under keys of their own, since a resumed run must not take them for whole cells.
    entries = [replace(entry, key=digest(entry.key, TABLE)) for entry in manifest.cells]
    trials = {one.key: _measured(rows, keys) for one, rows in zip(entries, cells, strict=True)}
    return replace(manifest, cells=entries), trials


def check_table(table: pd.DataFrame, name: str) -> None:
    if missing := [column for column in LABELS if column not in table]:
        raise InputError(f"{name} has no column {missing[0]!r}, so it is no table of results.")
    if table.empty:
        raise InputError(f"{name} has no rows.")


def _read(path: Path) -> pd.DataFrame:
    types = dict.fromkeys([*NAMED, "part", "reason", *TEXTS], str) | dict.fromkeys(COLUMNS, float)
    try:
        table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise InputError(f"{path} is not as a run wrote it: {error}") from None
    check_table(table, str(path))
    # The apostrophe was put there to keep a spreadsheet from running the text.
    return table.replace(r"^'(\s*[=+\-@])", r"\1", regex=True)


def _grouped(table: pd.DataFrame, by: list[Any]) -> list[list[Row]]:
    """Each group's rows, as plain values without the empty ones."""
    numbers = table.groupby(by, sort=False, dropna=False).ngroup()
    records = json.loads(json.dumps(table.to_dict("records"), default=str))
    groups: dict[int, list[Row]] = {}
    for number, record, known in zip(numbers, records, table.notna().to_numpy(), strict=True):
        groups.setdefault(number, []).append(dict(itertools.compress(record.items(), known)))
    return list(groups.values())


def _measured(rows: Sequence[Row], keys: Sequence[str]) -> list[Measured]:
    labels = {*NAMED, "part", "trial", *keys}
    return [
        Measured({"reason": ""} | {key: row[key] for key in row if key not in labels})
        for row in rows
    ]
