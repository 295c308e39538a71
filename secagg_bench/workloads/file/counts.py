"""Sample counts, from array files, JSON and tables of text."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.readers import Contents, Stored, read_headers
from secagg_bench.workloads.file.tensors import COUNTS, PERHAPS_COUNTS, listed, plain, summary

TEXT_FILES = (".txt", ".csv", ".tsv", ".json")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
VALUE = re.compile(r"(?i)#|\W*(\d|(nan|inf|infinity|n/?a|null|none)$)")  # even a faulty one


def read_counts(source: "Path | Contents", labels: Sequence[str], archive: Path) -> Any:
    """The counts in a file or an entry of `archive`. `labels` are the clients' names, if any."""
    file = source if isinstance(source, Path) else archive
    try:
        if file.suffix.lower() == ".json":
            rows = json.loads(file.read_bytes(), object_pairs_hook=tuple)
        elif file.suffix.lower() in (*TEXT_FILES, ""):
            raw = file.read_bytes()
            return _table(raw.decode(json.detect_encoding(raw), "replace"), labels)
        elif isinstance(held := read_headers(file) if isinstance(source, Path) else source, dict):
            rows = tuple((name, load_counts(str(file), item)) for name, item in held.items())
        else:
            return load_counts(str(file), held)
        if not isinstance(rows, tuple):
            return rows
        return rows[0][1] if len(rows) == 1 else _by_name(rows, labels)
    except InputError:
        raise
    except (OSError, ValueError, csv.Error, RecursionError) as error:
        raise InputError(
            f"Cannot read sample counts from {file}: {str(error).rstrip('.')}. Give one number "
            "per line, alone or after its client's name, or a JSON list."
        ) from error


def load_counts(place: str, contents: Contents) -> Any:
    if isinstance(contents, list):
        return [load_counts(place, item) for item in contents]
    if not isinstance(contents, Stored) or contents.size != max(contents.shape, default=1):
        raise InputError(
            f"The sample counts in {place} are {summary(contents)}. Give one number per client."
        )
    contents.check_real(f"The array of sample counts in {place}")
    return np.squeeze(contents.load().tolist()).tolist()


def natural_order(name: str) -> list[str | int]:
    """client_2 comes before client_10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _table(text: str, labels: Sequence[str]) -> list[Any]:
    lines = [
        line.strip(" \x1a") for line in text.splitlines() if not re.match("#(?![A-Z/]{3})", line)
    ]
    lines = [line for line in lines if line.strip(",;\t\xa0")] or [""]
    delimiter = next((mark for mark in ";\t, " if mark in lines[-1]), ",")
    table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in table]
    header: list[str] = []
    while rows and (rows[0] == ["", "0"] or not any(map(VALUE.match, rows[0]))):
        header = rows.pop(0)  # pandas heads an unnamed series with ",0"
        if len(header) > 1 and all(header) and any(COUNTS.fullmatch(plain(h)) for h in header):
            break
    if not rows:
        raise ValueError("it holds no numbers")
    width = max(map(len, [header, *rows]))
    header, *rows = [row + [""] * (width - len(row)) for row in (header, *rows)]
    used = [index for index in range(width) if any(row[index] for row in rows)]
    if len(rows) == 1 and all(NUMBER.fullmatch(rows[0][index]) for index in used):
        cells = _numbers([rows[0][index] for index in used])
        names = [header[index] for index in used]
        return _by_name(list(zip(names, cells, strict=True)), labels) if all(names[1:]) else cells
    if len(used) == 1:
        return _numbers([row[used[0]] for row in rows])
    named = [
        i for i in used if any(p.fullmatch(plain(header[i])) for p in (COUNTS, PERHAPS_COUNTS))
    ]
    if not named and len(used) == 2 and header[used[1]] in ("", "0"):
        named = used[1:]
    if len(named) != 1:
        raise ValueError("it is not clear which column holds them; head that one 'counts'")
    others = [index for index in used if index not in named]
    column = next((i for i in others if rows[0][i][:1].isalpha()), others[0])
    if not any(header) and re.fullmatch(r"[1-9]\d*", first := rows[0][column]):
        raise ValueError(f"{delimiter.join(rows[0][:2])!r} may be one number, or {first}'s count")
    counts = _numbers([row[named[0]] for row in rows])
    return _by_name([(row[column], n) for row, n in zip(rows, counts, strict=True)], labels)


def _numbers(cells: Sequence[str]) -> list[float]:
    for cell in cells:
        if not NUMBER.fullmatch(cell):
            raise ValueError(f"{cell!r} is not a plain number")
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) and any(map(str.isdigit, cells)):
            raise ValueError(f"the point in {cell!r} may mark decimals or thousands")
    return [float(cell) for cell in cells]


def _by_name(rows: Sequence[tuple[str, Any]], labels: Sequence[str]) -> list[Any]:
    """Match by name, or by the numbers in the names. Clients without names go by row."""
    names = [name for name, _ in rows]
    numbers = [natural_order(name)[1::2] for name in names]
    in_order = any(numbers == [[n + start] for n in range(len(rows))] for start in (0, 1))
    if not labels and (in_order or not all(numbers)):
        return [count for _, count in rows]
    spellings = str, lambda n: Path(n).stem.casefold(), lambda n: str(natural_order(n)[1::2])
    for spell in spellings:
        counts = {spell(name): count for name, count in rows}
        if len(counts) == len(rows) == len(labels) and set(counts) == set(map(spell, labels)):
            return [counts[spell(label)] for label in labels]
    if names == [str(row) for row in range(len(labels))]:  # a table's index
        return [count for _, count in rows]
    clients = listed(labels) if labels else "numbered in the order of their rows"
    raise ValueError(f"it names {listed(names)}, and the clients are {clients}")
