"""What each table and figure shows, for its CSV file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from secagg_bench.base.column import NOTHING
from secagg_bench.report.document import Entry, HeatMap, Number, Plot, Table, TableCell
from secagg_bench.report.render.numerals import as_cell


def data_frame(block: Table | Plot | HeatMap) -> pd.DataFrame:
    if isinstance(block, Table):
        return _table_frame(block)
    return _plot_frame(block) if isinstance(block, Plot) else _heat_map_frame(block)


def _table_frame(table: Table) -> pd.DataFrame:
    columns = [
        pd.Series(np.array(values, object), name=name, dtype=object)
        for at, heading in enumerate(table.header)
        for order, (name, values) in enumerate(_fields(heading, [row[at] for row in table.rows]))
        if not order or any(value not in (None, "") for value in values)
    ]
    return pd.concat(columns, axis=1)


def _fields(heading: str, entries: Sequence[Entry]) -> Iterator[tuple[str, Sequence[object]]]:
    """A column's numbers and their intervals, or else its words, and then its other words."""
    numbers = [one if isinstance(one, Number) else None for one in entries]
    cells = [
        TableCell("", note=one.note) if isinstance(one, Number) else as_cell(one) for one in entries
    ]
    texts = [cell.text for cell in cells]
    if first := next(filter(None, numbers), None):
        name = replace(first.column, label=heading).axis
        yield name, [one and one.value * one.column.scale for one in numbers]
        for at, end in enumerate(("from", "to")):
            ends = [one and one.interval and one.interval[at] * one.column.scale for one in numbers]
            yield f"{name}, {end}", ends
        yield f"{heading} (text)", [text.strip(NOTHING) for text in texts]
    else:
        yield heading, texts
    wrong = [" ".join(text for text, marked in cell.runs if marked) for cell in cells]
    yield f"{heading} (wrong)", wrong
    yield f"{heading} (note)", [cell.note for cell in cells]


def _plot_frame(plot: Plot) -> pd.DataFrame:
    """One row per point, including those that the axes cannot show."""
    y = plot.y_label
    names = {"x": plot.x_label, "y": y, "low": f"{y}, from", "high": f"{y}, to"}
    names = {
        field: name
        for field, name in (names | {"theory": "Closed form"}).items()
        if any(getattr(series, field) is not None for series in plot.series)
    }
    rows: list[list[object]] = []
    for series in plot.series:
        columns = [getattr(series, field) for field in names]
        filled = [[None] * len(series.x) if column is None else column for column in columns]
        rows += [[series.label, *point] for point in zip(*filled, strict=True)]
    return pd.DataFrame(rows, columns=["Series", *names.values()], dtype=object)


def _heat_map_frame(heat_map: HeatMap) -> pd.DataFrame:
    rows = [
        (x, y, value)
        for y, values in zip(heat_map.y, np.asarray(heat_map.values, float), strict=True)
        for x, value in zip(heat_map.x, values, strict=True)
    ]
    return pd.DataFrame(rows, columns=[heat_map.x_label, heat_map.y_label, heat_map.value_label])
