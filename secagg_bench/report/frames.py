"""Cutting the table of results into cells, and summarising them as tables and curves."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pandas as pd

from secagg_bench.base.column import NOTHING, Column
from secagg_bench.base.dotted import flatten
from secagg_bench.base.errors import BenchError
from secagg_bench.report.document import Number, Plot, Series, Table
from secagg_bench.report.settings import setting_name
from secagg_bench.results.store import Entry
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS

FINISHED = Column("finished", "Rounds that gave a mean", unit="%")  # derived in reports
SETTING = Column("", "", unit="signed", digits=10)
RADIO_COLUMNS = (
    *("channel_uses", "channel_uses_shared", "energy", "snr_db"),
    *("cond_server", "cond_attacker"),
)
By: TypeAlias = "str | pd.Series[str]"


class MissingResults(BenchError):
    """A study's own report cannot be written from this run."""


def require(holds: object, missing: str) -> None:
    if not holds:
        raise MissingResults(missing)


def declared(column: str | Column) -> Column:
    return COLUMNS[column] if isinstance(column, str) else column


def groups(frame: pd.DataFrame, *by: By) -> Iterator[tuple[Any, pd.DataFrame]]:
    """In the order of the grid. The key is a tuple if there are several `by`."""
    return iter(frame.groupby(list(by) if by[1:] else by[0], sort=False, dropna=False))


def part(results: StoredRun, *names: str) -> pd.DataFrame:
    for name in names:
        ran = (results.full["part"] == name) & results.full["status"].isin(["ok", "aborted"])
        require(ran.any(), f"the part {name!r}")
    return results.full[results.full["part"].isin(names)]


def where(frame: pd.DataFrame, **equal: object) -> pd.DataFrame:
    """The rows with these values. Two underscores stand for the dot in a key."""
    for key, value in equal.items():
        column = key.replace("__", ".")
        frame = frame[frame[column] == value] if column in frame else frame.iloc[:0]
    return frame


def varying(results: StoredRun, frame: pd.DataFrame) -> list[str]:
    """The keys that tell apart rows of one scheme and attack. Other seeds are just more trials."""
    cells = frame.groupby(["scheme", "attack"])
    return [
        key
        for key in ("workload", "measure", *results.swept)
        if key != "seed" and (cells[key].nunique(dropna=False) > 1).any()
    ]


def value_text(value: object) -> str:
    """A setting as one would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "null"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def given(entry: Entry) -> dict[str, str]:
    """The options that a cell was given by dotted key, with their values as one would type them."""
    settings = flatten(entry.config)
    keys = (key for key in entry.overridden if "." in key and key in settings)
    return {key: value_text(settings[key]) for key in keys}


def named(frame: pd.DataFrame, column: str, keys: Sequence[str]) -> "pd.Series[str]":
    """A column's names, each with the values of those `keys` that vary under that name."""
    names = frame[column].astype(object)
    for _, rows in groups(frame, column):
        for key in keys:
            if rows[key].nunique(dropna=False) > 1:
                short = key.partition(".")[2] or key
                names = names.mask(
                    frame.index.isin(rows.index), names + f", {short}=" + frame[key].map(value_text)
                )
    return names.astype(str)


def labels(frame: pd.DataFrame, keys: Sequence[str]) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """Each row's scheme and attack, which between them carry all of `keys`."""
    own = [key for key in keys if key.startswith("scheme.")]
    return named(frame, "scheme", own), named(frame, "attack", [k for k in keys if k not in own])


def by_cell(results: StoredRun, frame: pd.DataFrame) -> dict[str, By]:
    """The keys of a table with a row for each scheme, attack and swept setting."""
    schemes, attacks = labels(frame, varying(results, frame))
    return {"Scheme": schemes, "Attack": attacks}


def listed(names: Iterable[str], most: int | None = None) -> str:
    """Each name once. Beyond `most`, the rest are counted."""
    shown = list(dict.fromkeys(names))
    if most and len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1} more"]
    *first, last = shown
    return f"{', '.join(first)} and {last}" if first else last


def has_radio(results: StoredRun) -> bool:
    """Runs that were stored without the column `analogue` may have."""
    asked = any("federation.snr_db" in entry.overridden for entry in results.manifest.cells)
    return bool(asked or results.full["analogue"].max() != 0)


def suited(results: StoredRun, columns: Iterable[Column]) -> list[Column]:
    """Without those that only a comparison with the radio needs, if the run has none."""
    radio = has_radio(results)
    return [one for one in columns if radio or one.name not in RADIO_COLUMNS]


def mean_of(rows: pd.DataFrame, column: str) -> str:
    return COLUMNS[column].mean_text(rows)


def mean_cell(column: Column, trials: pd.DataFrame) -> Number:
    """The mean over trials, above its interval. A share of few records is above their count."""
    found = column.interval(trials[column.name])
    interval = None if math.isnan(found.low) else (found.low, found.high)
    return Number(found.value, column, interval, column.few(trials))


def value_cell(value: object) -> Number | str:
    """A setting."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value):
        return Number(float(value), SETTING)
    return value_text(value)


def span_of(rows: pd.DataFrame, column: str) -> str:
    """The range of the cells' means."""
    means = rows.groupby("cell")[column].mean().dropna()
    if not len(means):
        return NOTHING
    low, high = (rows[rows["cell"] == key] for key in (means.idxmin(), means.idxmax()))
    if COLUMNS[column].few(low) or COLUMNS[column].few(high):
        return "up to " * (means.nunique() > 1) + COLUMNS[column].fine_text(means.max())
    return COLUMNS[column].span(means)


def score_table(
    name: str,
    caption: str,
    frame: pd.DataFrame,
    by: Mapping[str, By],
    columns: Sequence[str | Column],
    folded: bool = False,
) -> list[Table]:
    """A row per group, of means and intervals. Empty columns go, and so does an empty table."""
    shown = [column for column in map(declared, columns) if frame[column.name].notna().any()]
    rows: list[list[Number | str]] = [
        [*map(value_cell, key if isinstance(key, tuple) else [key])]
        + [mean_cell(column, trials) for column in shown]
        for key, trials in groups(frame, *by.values())
    ]
    header = [*by, *(column.label for column in shown)]
    return [Table(name, caption, header, rows, folded, len(by))] if shown else []


def curve(
    label: str,
    frame: pd.DataFrame,
    x: str,
    y: str | Column,
    style: Literal["line", "points", "reference"] = "line",
    group: str | None = None,
) -> Series:
    """The mean of `y` at each `x`, with intervals. Values that are not numbers are categories."""
    metric, numeric = declared(y), is_numeric(frame[x])
    points = [(at, metric.interval(rows[metric.name])) for at, rows in groups(frame, x)]
    if numeric:
        points.sort(key=lambda point: point[0])
    places: Any = [float(at) if numeric else value_text(at) for at, _ in points]
    value, low, high = (
        [getattr(found, field) * metric.scale for _, found in points]
        for field in ("value", "low", "high")
    )
    if style == "reference":
        return Series(label, places, value, style=style, group=group)
    return Series(label, places, value, low, high, style if numeric else "points", group)


def line_plot(
    name: str, caption: str, frame: pd.DataFrame, by: By, x: str, y: str | Column, x_label: str = ""
) -> list[Plot]:
    """One curve per group, if `y` has any value."""
    y = declared(y)
    frame = frame.dropna(subset=y.name)
    series = [
        curve(value_text(label), rows, x, y, group=scheme_of(rows))
        for label, rows in groups(frame, by)
    ]
    logs = wide(frame[x]), not y.unit and wide(frame[y.name])
    return (
        [Plot(name, caption, x_label or setting_name(x), y.axis, series, *logs)] if series else []
    )


def scheme_of(rows: pd.DataFrame) -> str | None:
    """The rows' one scheme, whose look their curve takes."""
    return str(rows["scheme"].iloc[0]) if rows["scheme"].nunique() == 1 else None


def is_numeric(values: "pd.Series[Any]") -> bool:
    return all(type(value) in (int, float) and not math.isnan(value) for value in values.tolist())


def wide(values: "pd.Series[Any]") -> bool:
    """Whether a logarithmic axis suits these values."""
    return bool(len(values) and is_numeric(values) and 0 < 16 * values.min() <= values.max())
