"""A table as every format shows it: its columns, and their panels on paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from secagg_bench.report.document import Table, TableCell
from secagg_bench.report.render.numerals import written

Alignment: TypeAlias = Literal["left", "center", "right"]
STRONG = ("severe", "grave")  # in bold, where there is no colour

# Widths are counted in characters.
GUTTER = 2
NOTE_SCALE = 0.85
LONGEST_WORD = 32  # longer ones may break anywhere; no column of results.csv is longer


@dataclass(frozen=True)
class TableColumn:
    heading: str
    cells: Sequence[TableCell]
    alignment: Alignment
    is_key: bool  # it names the rows

    @cached_property
    def full_width(self) -> float:
        lengths = [max(len(cell.text), NOTE_SCALE * len(cell.note)) for cell in self.cells]
        return max([len(self.heading), *lengths])

    @cached_property
    def least_width(self) -> float:
        """With its text wrapped. Only a heading breaks at an underscore."""
        lengths = [
            max(width(one.text), NOTE_SCALE * width(one.note))
            for one in self.cells
            for width in [len if one.is_number else _wrapped]
        ]
        return max([_wrapped(self.heading.replace("_", "_ ")), *lengths])


def _wrapped(text: str) -> float:
    """The least width that keeps words whole, and makes no tower of a sentence."""
    word = min(max(map(len, text.split()), default=0), LONGEST_WORD)
    return min(len(text), max(word, min(2 * math.sqrt(len(text)), 40)))


def has_long_word(text: str) -> bool:
    return any(len(word) > LONGEST_WORD for word in text.split())


def is_matrix(table: Table) -> bool:
    """Whether the table reads as a grid of tiles: it ends in ranks, or most cells have a tone."""
    cells = [one for row in table.rows for one in row[1:]]
    toned = sum(isinstance(one, TableCell) and one.tone is not None for one in cells)
    ranked = any(isinstance(last, TableCell) and last.rank for *_, last in table.rows)
    return ranked or 2 * toned > len(cells)


def columns_of(table: Table) -> list[TableColumn]:
    matrix, columns = is_matrix(table), []
    for at, heading in enumerate(table.header):
        cells = written([row[at] for row in table.rows])
        numbers = [cell.is_number for cell in cells if cell.text.strip("– ")]
        alignment: Alignment = "right" if 2 * sum(numbers) > len(numbers) else "left"
        if matrix and any(cell.tone for cell in cells):
            alignment = "center"
        columns.append(TableColumn(heading, cells, alignment, at < table.keys))
    return columns


def rows_of(columns: Sequence[TableColumn]) -> list[tuple[TableCell, ...]]:
    return list(zip(*(column.cells for column in columns), strict=True))


def least_width(columns: Sequence[TableColumn]) -> float:
    return sum(column.least_width + GUTTER for column in columns)


def panels(columns: Sequence[TableColumn], room: float) -> list[list[TableColumn]]:
    """The fewest equal groups of columns that each fit in `room` beside the keys."""
    keys = [column for column in columns if column.is_key]
    rest, found = columns[len(keys) :], [list(columns)]
    for count in range(2, len(rest) + 1):
        if max(map(least_width, found)) <= room:
            break
        size = math.ceil(len(rest) / count)
        found = [[*keys, *rest[start : start + size]] for start in range(0, len(rest), size)]
    return found
