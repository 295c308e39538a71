"""From a CSV file to encoded rows. What is unclear is refused, and what is left out is said."""

import functools
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.delimited import Sheet, place_of, tidy
from secagg_bench.workloads.file.tensors import abridged
from secagg_bench.workloads.partition import Dataset, set_aside
from secagg_bench.workloads.tables.numbers import FORMS, GAPS, UNKNOWN, number
from secagg_bench.workloads.tables.schema import GAP, Categories, Numbers, Schema

MOST_CATEGORIES = 100
FEWEST_IN_CLASS = 5


@dataclass(frozen=True)
class Choices:
    """The options of `TableWorkload` that say how to read the file."""

    label: str
    client: str | None
    ignore: tuple[str, ...]
    categorical: tuple[str, ...]
    decimal: str | None


@dataclass(frozen=True)
class Rows:
    data: Dataset
    schema: Schema
    said: list[str]  # on columns and counts, never on a value


@dataclass(frozen=True)
class Cells:
    """A column's text."""

    name: str
    distinct: list[str]  # sorted
    codes: Integers  # (rows,) into `distinct`

    @classmethod
    def of(cls, name: str, cells: Sequence[str]) -> "Cells":
        codes, raw = pd.factorize(np.array(cells, object))
        distinct, places = np.unique(np.array([*map(tidy, raw)], object), return_inverse=True)
        return cls(tidy(name), distinct.tolist(), places[codes])

    @functools.cached_property
    def readings(self) -> dict[str, Floats]:
        """The (rows,) numbers, or NaN, by decimal mark."""
        return {
            mark: np.array([number(one, mark) for one in self.distinct])[self.codes]
            for mark in FORMS
        }

    def strays(self, mark: str) -> Integers:
        """The rows that hold something other than a number."""
        filled = np.array([one.casefold() not in GAPS for one in self.distinct])[self.codes]
        return np.flatnonzero(filled & np.isnan(self.readings[mark]))

    @property
    def numeric(self) -> bool:
        """Whether it holds more numbers than other text."""
        return any(np.isfinite(self.readings[one]).sum() > len(self.strays(one)) for one in FORMS)

    def categories(self) -> Categories:
        return Categories(self.name, tuple(one or GAP for one in self.distinct))


def read_rows(path: Path, text: str, choices: Choices) -> Rows:
    sheet = Sheet.of(path, text, [choices.label])
    place = functools.partial(place_of, header=sheet.header, source=str(path))
    label = place(choices.label, option="label")
    client = None if choices.client is None else place(choices.client, option="client")
    ignored = {place(one, option="ignore") for one in choices.ignore}
    categorical = {place(one, option="categorical") for one in choices.categorical}
    lines, rows, said = _labelled_rows(sheet, label)
    cells = list(map(Cells.of, sheet.header, zip(*rows, strict=True)))
    if client is not None and not cells[client].distinct[0]:
        line = lines[int(cells[client].codes.argmin())]
        raise InputError(f"{path}, line {line}, has no {choices.client!r}. Fill it in.")

    # A column without a name is the index that pandas and R write.
    wanted = {at: one for at, one in enumerate(cells) if one.name and at not in (label, client)}
    used = {at: one for at, one in wanted.items() if at not in ignored and len(one.distinct) > 1}
    numeric = {at: one for at, one in used.items() if at not in categorical and one.numeric}
    mark = choices.decimal or _decimal_mark(sheet, list(numeric.values()), lines)
    columns: list[tuple[Numbers | Categories, Floats | Integers]] = []
    for at, one in used.items():
        if at in numeric:
            columns.append(_numbers(one, mark, path, lines))
        elif at in categorical or len(one.distinct) <= min(MOST_CATEGORIES, len(rows) / 2):
            columns.append((one.categories(), one.codes))
    if not columns:
        raise InputError(f"{path} has no column of numbers or categories beside the label.")

    schema = Schema(tuple(column for column, _ in columns), cells[label].categories())
    width = sum(column.width for column in schema.columns)
    check_memory(f"Loading {path}", 24 * len(rows) * width, "Use fewer rows or categories.")
    parts = [column.encode(values) for column, values in columns]  # type: ignore[arg-type]
    owners = None if client is None else cells[client].codes
    data = set_aside(np.concatenate(parts, axis=1, dtype=np.float32), cells[label].codes, owners)
    return Rows(data, schema, [*_described(schema, list(wanted.values())), *said])


def _labelled_rows(sheet: Sheet, label: int) -> tuple[list[int], list[list[str]], list[str]]:
    """The lines and cells of the rows in a class of some size, and a sentence on the others."""
    found, others, width = [], 0, len(sheet.header)
    while not sheet.header[width - 1].strip():
        width -= 1
    for line, row in sheet.rows():
        if len(row) == 1 or (len(row) >= width and tidy(row[label]).casefold() in UNKNOWN):
            others += 1
        elif len(row) < width:
            raise InputError(
                f"{sheet.path}, line {line}, has {len(row)} fields and the header has {width}. "
                "Give every row all its fields, empty or not."
            )
        else:
            found.append((line, row[:width], tidy(row[label])))
    sizes = Counter(name for _, _, name in found)
    kept = [(line, row) for line, row, name in found if sizes[name] >= FEWEST_IN_CLASS]
    classes = sum(size >= FEWEST_IN_CLASS for size in sizes.values())
    if not 2 <= classes <= MOST_CATEGORIES or 2 * len(kept) < len(found):
        raise InputError(
            f"{sheet.path} has {len(found):,} labelled rows, with {len(sizes):,} distinct labels "
            f"in {sheet.header[label]!r}. Give 2 to {MOST_CATEGORIES} classes of {FEWEST_IN_CLASS} "
            "rows or more. To predict a number, cut it into ranges first."
        )
    left_out = {
        "Lines with no label": others,
        f"Rows in classes of fewer than {FEWEST_IN_CLASS}": len(found) - len(kept),
    }
    said = [f"{what}, left out: {count:,}." for what, count in left_out.items() if count]
    return [line for line, _ in kept], [row for _, row in kept], said


def _decimal_mark(sheet: Sheet, columns: list[Cells], lines: list[int]) -> str:
    """The one that reads more of the file. Between commas, a tie goes to the point."""
    point, comma = (sum(len(one.strays(mark)) for one in columns) for mark in ".,")
    if point != comma or sheet.delimiter == ",":
        return "." if point <= comma else ","
    for one in columns:
        if len(rows := np.flatnonzero(np.abs(one.readings["."] - one.readings[","]) > 0)):
            raise InputError(
                f"{sheet.path}, line {lines[rows[0]]}, has {one.distinct[one.codes[rows[0]]]!r} as "
                f"its {one.name!r}, which reads two ways. Set workload.decimal to point or comma."
            )
    return "."


def _numbers(cells: Cells, mark: str, path: Path, lines: list[int]) -> tuple[Numbers, Floats]:
    if len(strays := cells.strays(mark)):
        raise InputError(
            f"{path}, line {lines[strays[0]]}, has {cells.distinct[cells.codes[strays[0]]][:40]!r} "
            f"among the numbers of {cells.name!r}. Correct it, or list the column in "
            "workload.categorical or workload.ignore."
        )
    values = cells.readings[mark]
    known = values[np.isfinite(values)]
    mean, deviation = math.fsum(known) / len(known), float(np.sort(known).std()) or 1.0
    low, high = ((float(end) - mean) / deviation for end in (known.min(), known.max()))
    return Numbers(cells.name, mean, deviation, low, high, len(known) < len(values)), values


def _described(schema: Schema, wanted: list[Cells]) -> list[str]:
    read = {one.name for one in schema.columns}
    numbers = [one for one in schema.columns if isinstance(one, Numbers)]
    lists = {
        "Label": [f"{schema.label.name!r}, with {schema.label.width} classes"],
        "Numbers": [repr(one.name) + (" (with gaps)" if one.gaps else "") for one in numbers],
        "Categories": [
            f"{one.name!r} ({one.width})" for one in schema.columns if isinstance(one, Categories)
        ],
        "Kept apart, though some values differ only in case or punctuation": [
            repr(one.name)
            for one in (*schema.columns, schema.label)
            if isinstance(one, Categories) and len(set(map(_letters, one.names))) < one.width
        ],
        "Columns left out, as ignored, constant or text with too many values": [
            repr(one.name) for one in wanted if one.name not in read
        ],
    }
    return [f"{what}: {abridged(names)}." for what, names in lists.items() if names]


def _letters(text: str) -> str:
    """Without what a typist varies. A short code, such as A+, is taken as it is."""
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text).casefold()))
    return letters if len(letters) > 1 and not any(map(str.isdigit, text)) else text
