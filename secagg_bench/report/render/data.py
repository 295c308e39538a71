"""The numbers behind each table and figure, for its CSV file."""

from typing import Any

import numpy as np
import pandas as pd

from secagg_bench.report.document import HeatMap, Plot, Table
from secagg_bench.report.render.outline import cell_columns


def data_frame(block: Table | Plot | HeatMap) -> pd.DataFrame:
    if isinstance(block, Table):
        return _table_frame(block)
    return _plot_frame(block) if isinstance(block, Plot) else _heat_map_frame(block)


def _table_frame(table: Table) -> pd.DataFrame:
    """Each column's text, followed by its unrounded values, marks and notes where it has any."""
    columns: list[pd.Series[Any]] = []
    for heading, cells in zip(table.header, cell_columns(table), strict=True):
        columns.append(pd.Series([cell.text for cell in cells], name=heading, dtype=object))
        if any(cell.value is not None for cell in cells):
            values = [cell.value for cell in cells]
            columns.append(pd.Series(values, name=f"{heading} (value)", dtype=object))
        if any(cell.marks for cell in cells):
            wrong = [" ".join(text for text, marked in cell.runs if marked) for cell in cells]
            columns.append(pd.Series(wrong, name=f"{heading} (wrong)", dtype=object))
        if any(cell.note for cell in cells):
            notes = [cell.note for cell in cells]
            columns.append(pd.Series(notes, name=f"{heading} (note)", dtype=object))
    return pd.concat(columns, axis=1)


def _plot_frame(plot: Plot) -> pd.DataFrame:
    """One row per point, including those that the axes cannot show."""
    extras = [
        field
        for field in ("low", "high", "emphasis")
        if any(getattr(series, field) is not None for series in plot.series)
    ]
    rows: list[list[object]] = []
    for series in plot.series:
        columns = [getattr(series, field) for field in ("x", "y", *extras)]
        filled = [[None] * len(series.x) if column is None else column for column in columns]
        rows += [[series.label, *point] for point in zip(*filled, strict=True)]
    return pd.DataFrame(rows, columns=["series", plot.x_label, plot.y_label, *extras], dtype=object)


def _heat_map_frame(heat_map: HeatMap) -> pd.DataFrame:
    rows = [
        (x, y, value)
        for y, values in zip(heat_map.y, np.asarray(heat_map.values, float), strict=True)
        for x, value in zip(heat_map.x, values, strict=True)
    ]
    return pd.DataFrame(rows, columns=[heat_map.x_label, heat_map.y_label, heat_map.value_label])
