"""From a table to encoded rows. What is unclear is refused, and what is left out is said."""

import dataclasses
import itertools
import re
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted
from secagg_bench.workloads.file.delimited import TYPED, place_of, read_table, tidy
from secagg_bench.workloads.file.tensors import abridged
from secagg_bench.workloads.options import as_list
from secagg_bench.workloads.partition import Dataset, set_aside
from secagg_bench.workloads.tables.columns import Column
from secagg_bench.workloads.tables.numbers import GAPS, UNKNOWN, marks_of, settled_mark
from secagg_bench.workloads.tables.options import MARKS, TableOptions
from secagg_bench.workloads.tables.schema import GAP, Categories, Numbers, Schema

MOST_CATEGORIES, MOST_HIDDEN = 100, 20
FEWEST_IN_CLASS = 5
FIRST_CELLS = 2000  # are read as text, to see how pandas may parse the rest
BLOCK = 8192  # rows that are encoded at once, within the processor's cache
INDEX = re.compile(r"|Unnamed: [\d.]+|__index_level_\d+__|\.\.\.\d+")  # as pandas and R head it


@dataclass(frozen=True)
class Rows:
    data: Dataset
    schema: Schema
    said: list[str]  # on columns and counts, never on a value


@dataclass(frozen=True)
class Roles:
    """The columns' positions."""

    label: int
    client: int | None
    hidden: int | None
    categorical: set[int]
    features: list[int]


def read_rows(path: Path, options: TableOptions) -> Rows:
    names = {"label": str(options.label)}
    if path.suffix.lower() in TYPED:
        return encode_rows(path, read_table(path, options, names), options)
    width = read_table(path, options, names, nrows=0).shape[1]
    first = read_table(path, options, names, nrows=max(20, FIRST_CELLS // width))
    roles, columns = _roles(path, first, options), _columns(path, first, options)
    numeric = _numeric(columns, roles, options)
    mark = _mark([columns[at] for at in numeric], options)
    # Codes such as 007 stay as written. For the rest, pandas is fastest if it finds the type.
    types: dict[Hashable, Any] = {}
    for at, column in enumerate(columns):
        if not column.numeric and 0 < column.cells.nunique() < len(first) / 2:
            types[at] = "category"
        elif at not in numeric and at in (roles.label, roles.client, *roles.categorical):
            types[at] = str
    gaps = [spell(word) for word in GAPS for spell in (str, str.upper, str.title)]
    frame = read_table(
        path,
        options,
        names,
        dtype=types,
        na_values={at: [*gaps, "NaN"] if at in numeric else [""] for at in range(width)},
        decimal=mark or "\x1f",  # until it is settled, only whole numbers are parsed
    )
    return encode_rows(path, frame, options, mark)


def encode_rows(
    path: Path, frame: pd.DataFrame, options: TableOptions, mark: str | None = None
) -> Rows:
    """`mark` is the decimal mark, if it is known already."""
    roles = _roles(path, frame, options)
    real, whole = options.task == "regression", _columns(path, frame, options)
    if real:
        mark = mark or _mark([whole[at] for at in _numeric(whole, roles, options)], options)
        kept, said = _measured(whole[roles.label], mark)
    else:
        kept, said = _labelled(whole[roles.label], frame, options)
    columns = _columns(path, frame if kept.all() else frame[kept], options)
    numeric = _numeric(columns, roles, options)
    mark = mark or _mark([columns[at] for at in numeric], options)
    read: dict[int, tuple[Numbers | Categories, Floats | Integers]] = {}
    for at in counted(roles.features, "reading column"):
        if at in numeric:
            values = columns[at].numbers(mark)
            if _informative(values):
                read[at] = _scale(columns[at].name, values), values
        elif at in roles.categorical or _has_few_values(columns[at]):
            categories, codes = _categories(columns[at], options)
            if categories.width > 1:
                read[at] = categories, codes
    if not read:
        raise InputError(f"{path} has no column of numbers or categories beside the label.")

    hidden = None if roles.hidden is None else _hidden(read, roles.hidden, options)
    label: Numbers | Categories
    labels: Floats | Integers
    if real:
        label = _scale(columns[roles.label].name, values := columns[roles.label].numbers(mark))
        labels = label.encode(values)[:, 0]
    else:
        label, labels = _categories(columns[roles.label], options)
    schema = Schema(tuple(column for column, _ in read.values()), label, hidden)
    width = sum(column.width for column in schema.columns)
    check_memory(f"Loading {path}", 12 * len(labels) * width, "Use fewer rows or categories.")
    inputs = _encoded(schema, [cells for _, cells in read.values()], width)
    owners = None if roles.client is None else _owners(columns[roles.client], options)
    used = {*read, roles.label, roles.client}
    unread = [one.name for at, one in enumerate(columns) if one.name and at not in used]
    data = set_aside(inputs, labels, owners, real)
    return Rows(data, schema, [*_described(schema, unread), *said])


def _numeric(columns: list[Column], roles: Roles, options: TableOptions) -> list[int]:
    read = [*roles.features, roles.label] if options.task == "regression" else roles.features
    return [at for at in read if at not in roles.categorical and columns[at].numeric]


def _hidden(
    read: dict[int, tuple[Numbers | Categories, Any]], at: int, options: TableOptions
) -> int:
    if at not in read or read[at][0].width > MOST_HIDDEN:
        raise InputError(
            f"workload.hidden={options.hidden} must be an input of the model with 2 to "
            f"{MOST_HIDDEN} values. It cannot be the label, the client or ignored. Cut a number "
            "into ranges first."
        )
    return list(read).index(at)


def _measured(label: Column, mark: str | None) -> tuple[Flags, list[str]]:
    """Which rows have a number to predict, and a sentence on the others."""
    values = label.numbers(mark) if label.numeric else np.zeros(0)
    kept = ~np.isnan(values)
    if len(np.unique(values[kept])) < 2:
        raise InputError(
            f"With task=regression, {label.name!r} in {label.path} must hold numbers that differ. "
            "For classes, leave task out."
        )
    return kept, [f"Rows with no label, left out: {np.sum(~kept):,}."] * (not kept.all())


def _encoded(schema: Schema, columns: list[Any], width: int) -> Floats:
    inputs = np.zeros((len(columns[0]), width), np.float32)
    for start in counted(range(0, len(inputs), BLOCK), "encoding block"):
        block = inputs[start : start + BLOCK]
        for (column, span), cells in zip(schema.spans(), columns, strict=True):
            part = cells[start : start + BLOCK]
            if isinstance(column, Numbers):
                block[:, span] = column.encode(part)
            else:
                block.reshape(-1)[np.arange(span.start, block.size, width) + part] = 1
    return inputs


def _roles(path: Path, frame: pd.DataFrame, options: TableOptions) -> Roles:
    def places(option: str) -> list[int]:
        names = as_list(getattr(options, option))
        return [place_of(str(name), list(frame.columns), option, str(path)) for name in names]

    label, client, hidden = places("label"), places("client"), places("hidden")
    categorical = {*places("categorical"), *hidden}
    indices = {at for at, name in enumerate(frame.columns) if INDEX.fullmatch(tidy(name))}
    others = {*label, *client, *places("ignore"), *(indices - categorical)}
    features = [at for at in range(frame.shape[1]) if at not in others]
    return Roles(
        label[0], next(iter(client), None), next(iter(hidden), None), categorical, features
    )


def _columns(path: Path, frame: pd.DataFrame, options: TableOptions) -> list[Column]:
    missing = {"null" if word is None else tidy(str(word)) for word in as_list(options.missing)}
    return [Column(path, tidy(str(name)), cells, missing) for name, cells in frame.items()]


def _mark(numeric: list[Column], options: TableOptions) -> str | None:
    texts = itertools.chain.from_iterable(map(Column.written, numeric))
    return MARKS.get(str(options.decimal)) or settled_mark(map(tidy, texts))


def _without_gap_words(column: Column, options: TableOptions) -> Column:
    """Among numbers, NA is a gap. Among other names it may be one too, or North America."""
    names, codes = column.categories("apart")
    words = [name for name in names if name and name.casefold() in UNKNOWN]
    if words and all(marks_of(name) for name in names if name and name not in words):
        return column if options.missing is not None else dataclasses.replace(column, missing=words)
    if words and options.missing is None:
        column.refuse(
            codes == names.index(words[0]),
            f"which may be a gap. If it is, set workload.missing=\"['{words[0]}']\", and if not, "
            "workload.missing=[].",
        )
    return column


def _labelled(label: Column, frame: pd.DataFrame, options: TableOptions) -> tuple[Flags, list[str]]:
    """Which rows are in a class of some size, and sentences on the others."""
    if len(label.distinct[1]) > max(MOST_CATEGORIES, len(frame) / 2):
        names, codes = ["?"] * len(label.distinct[1]), label.distinct[0]  # no need to spell them
    else:
        names, codes = _without_gap_words(label, options).categories(options.spellings)
    sizes = np.bincount(codes, minlength=len(names)) * np.array([*map(bool, names)], int)
    kept, labelled = (sizes >= FEWEST_IN_CLASS)[codes], sizes.sum()
    if not 2 <= np.sum(sizes >= FEWEST_IN_CLASS) <= MOST_CATEGORIES or 2 * kept.sum() < labelled:
        raise InputError(
            f"{label.path} has {labelled:,} labelled rows, with {np.count_nonzero(sizes):,} "
            f"distinct labels in {label.name!r}. Give 2 to {MOST_CATEGORIES} classes of "
            f"{FEWEST_IN_CLASS} rows or more. To predict a number, set workload.task=regression."
        )
    left_out = {
        "Rows with no label": frame[sizes[codes] == 0].notna().any(axis=1).sum(),
        f"Rows in classes of fewer than {FEWEST_IN_CLASS}": labelled - kept.sum(),
    }
    return kept, [f"{what}, left out: {count:,}." for what, count in left_out.items() if count]


def _owners(client: Column, options: TableOptions) -> Integers:
    names, codes = _without_gap_words(client, options).categories(options.spellings)
    if not names[0]:
        client.refuse(codes == 0, "so nobody holds it. Fill it in, or drop the row.")
    return codes


def _has_few_values(column: Column) -> bool:
    most = min(MOST_CATEGORIES, len(column.cells) / 2)
    # The first rows tell of most free text. Other spellings of a value do not count as more.
    if column.cells.iloc[:2000].astype(str).nunique() > 5 * most:
        return False
    return len(column.categories("join")[0]) <= most


def _categories(column: Column, options: TableOptions) -> tuple[Categories, Integers]:
    names, codes = column.categories(options.spellings)
    return Categories(column.name, tuple(name or GAP for name in names)), codes


def _informative(values: Floats) -> bool:
    """Neither constant nor the rows' numbers."""
    counting = values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))
    same = np.isnan(values).all() if np.isnan(values[0]) else (values == values[0]).all()
    return not (counting or same)


def _scale(name: str, values: Floats) -> Numbers:
    known = values[~gaps] if (gaps := np.isnan(values)).any() else values
    mean, deviation = float(known.mean()), float(known.std()) or 1.0
    low, high = ((float(end) - mean) / deviation for end in (known.min(), known.max()))
    return Numbers(name, mean, deviation, low, high, len(known) < len(values))


def _described(schema: Schema, unread: list[str]) -> list[str]:
    numbers = [one for one in schema.columns if isinstance(one, Numbers)]
    kind = "a number" if isinstance(schema.label, Numbers) else f"with {schema.label.width} classes"
    lists = {
        "Label": [f"{schema.label.name!r}, {kind}"],
        "Hidden": [] if schema.hidden is None else [repr(schema.columns[schema.hidden].name)],
        "Numbers": [repr(one.name) + (" (with gaps)" if one.gaps else "") for one in numbers],
        "Categories": [
            f"{one.name!r} ({one.width})" for one in schema.columns if isinstance(one, Categories)
        ],
        "Columns left out, as ignored, constant, row numbers or text with too many values": [
            *map(repr, unread)
        ],
    }
    return [f"{what}: {abridged(names)}." for what, names in lists.items() if names]
