"""Sample counts, from array files, JSON and tables of text."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.delimited import tidy
from secagg_bench.workloads.file.readers import Contents, Stored, natural_order, read_headers
from secagg_bench.workloads.file.tensors import COUNTS, PERHAPS_COUNTS, listed, plain, summary

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": r"\s+", "": r"\s+"}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
VALUE = re.compile(r"(?i)\W*(\d|(nan|inf|infinity|n/?a|null|none)$)")  # even a faulty one


def read_counts(source: "Path | Contents", labels: Sequence[str], archive: Path) -> Any:
    """The counts in a file or an entry of `archive`. `labels` are the clients' names, if any."""
    file = source if isinstance(source, Path) else archive
    try:
        if file.suffix.lower() == ".json":
            rows = json.loads(file.read_bytes(), object_pairs_hook=tuple)
        elif file.suffix.lower() in SEPARATORS:
            return _table(file, labels)
        elif isinstance(held := read_headers(file) if isinstance(source, Path) else source, dict):
            rows = tuple((name, load_counts(str(file), item)) for name, item in held.items())
        else:
            return load_counts(str(file), held)
        if not isinstance(rows, tuple):
            return rows
        return rows[0][1] if len(rows) == 1 else _by_name(rows, labels)
    except InputError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        cause = str(error).rpartition("C error: ")[2].strip().rstrip(".")
        raise InputError(
            f"Cannot read sample counts from {file}: {cause}. Save it as a UTF-8 .csv file with "
            "lines such as client_1,400 and no title, or set workload.counts=[400,250,...]."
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


def _table(file: Path, labels: Sequence[str]) -> list[Any]:
    import pandas as pd

    separator = SEPARATORS[file.suffix.lower()]
    comment = "#" if separator == r"\s+" else None  # as np.savetxt writes
    frame = pd.read_csv(
        file, sep=separator, comment=comment, header=None, dtype=str, na_filter=False
    ).map(tidy)
    filled = frame != ""
    rows = frame.loc[filled.any(axis=1), filled.any(axis=0)].to_numpy().tolist()
    # A header holds no count, but pandas heads an unnamed series with ",0".
    headed = rows and (rows[0] == ["", "0"] or not any(map(VALUE.match, rows[0])))
    header = rows.pop(0) if headed else []
    if not rows:
        raise ValueError("it holds no numbers")
    if len(rows[0]) == 1:
        return _numbers([cell for [cell] in rows])
    if len(rows) == 1 and all(map(NUMBER.fullmatch, rows[0])):
        counts = _numbers(rows[0])
        return _by_name(list(zip(header, counts, strict=True)), labels) if header else counts
    counted, named = _columns(header, rows[0])
    counts = _numbers([row[counted] for row in rows])
    return _by_name([(row[named], n) for row, n in zip(rows, counts, strict=True)], labels)


def _columns(header: Sequence[str], first: Sequence[str]) -> tuple[int, int]:
    """That of the counts, and that of the clients' names."""
    names = [plain(name) for name in header]
    found = [at for at, n in enumerate(names) if COUNTS.fullmatch(n) or PERHAPS_COUNTS.fullmatch(n)]
    if len(first) == 2 and names[1:] in ([], ["0"]):
        if not header and re.fullmatch(r"[1-9]\d*", first[0]):
            raise ValueError(f"{','.join(first)!r} may be one number, or {first[0]}'s count")
        found = [1]
    if len(found) != 1:
        raise ValueError("it is not clear which column holds them; head that one 'counts'")
    others = [at for at in range(len(first)) if at not in found]
    return found[0], next((at for at in others if first[at][:1].isalpha()), others[0])


def _numbers(cells: Sequence[str]) -> list[float]:
    for cell in cells:
        if not NUMBER.fullmatch(cell):
            raise ValueError(f"{cell[:40]!r} is not a plain number")
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell):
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
