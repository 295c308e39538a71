"""What each table and figure shows, for its CSV file."""

import numpy as np
import pandas as pd

from secagg_bench.report.document import HeatMap, Plot, Table
from secagg_bench.report.render.tables import columns_of


def data_frame(block: Table | Plot | HeatMap) -> pd.DataFrame:
    if isinstance(block, Table):
        return _table_frame(block)
    return _plot_frame(block) if isinstance(block, Plot) else _heat_map_frame(block)


def _table_frame(table: Table) -> pd.DataFrame:
    """Each column's text, followed by its marked words and its second lines if it has any."""
    columns = []
    for column in columns_of(table):
        wrong = [" ".join(text for text, marked in cell.runs if marked) for cell in column.cells]
        notes = [cell.note for cell in column.cells]
        shown = {"": [cell.text for cell in column.cells], " (wrong)": wrong, " (note)": notes}
        columns += [
            pd.Series(texts, name=column.heading + suffix, dtype=object)
            for suffix, texts in shown.items()
            if any(texts) or not suffix
        ]
    return pd.concat(columns, axis=1)


def _plot_frame(plot: Plot) -> pd.DataFrame:
    """One row per point, including those that the axes cannot show."""
    y = plot.y_label
    names = {"x": plot.x_label, "y": y, "low": f"{y}, from", "high": f"{y}, to"}
    names = {
        field: name
        for field, name in (names | {"emphasis": "Ringed", "theory": "Closed form"}).items()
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
