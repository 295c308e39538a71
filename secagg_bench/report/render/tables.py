"""A table as every format shows it: its columns, and their panels on paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from secagg_bench.report.document import Table, TableCell
from secagg_bench.report.render.numerals import in_one_format, read_number

Alignment: TypeAlias = Literal["left", "center", "right"]

# Widths are counted in characters.
GUTTER = 2
NOTE_SCALE = 0.85
LONGEST_WORD = 32  # longer ones may break anywhere; no column of results.csv is longer
LONGEST_NUMBER = 24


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
        lengths = [max(_wrapped(one.text), NOTE_SCALE * _wrapped(one.note)) for one in self.cells]
        return max([_wrapped(self.heading.replace("_", "_ ")), *lengths])


def _wrapped(text: str) -> float:
    """The least width that keeps words and numbers whole, and makes no tower of a sentence."""
    if is_number(text):
        return len(text)
    word = min(max(map(len, text.split()), default=0), LONGEST_WORD)
    return min(len(text), max(word, min(2 * math.sqrt(len(text)), 40)))


def is_number(text: str) -> bool:
    sentence = len(text) > LONGEST_NUMBER or text.endswith(".")
    return not sentence and read_number(text) is not None


def has_long_word(text: str) -> bool:
    return any(len(word) > LONGEST_WORD for word in text.split())


def as_cell(cell: TableCell | str) -> TableCell:
    return TableCell(cell) if isinstance(cell, str) else cell


def is_matrix(table: Table) -> bool:
    """Whether most cells have a tone, so that the table reads as a grid of tiles."""
    toned = [as_cell(cell).tone is not None for row in table.rows for cell in row[1:]]
    return 2 * sum(toned) > len(toned)


def columns_of(table: Table) -> list[TableColumn]:
    matrix, columns = is_matrix(table), []
    for at, heading in enumerate(table.header):
        cells = in_one_format([as_cell(row[at]) for row in table.rows])
        numbers = [is_number(cell.text) for cell in cells if cell.text.strip("– ")]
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
