"""Text files, and the rows of CSV as spreadsheets and people write it."""

import csv
import io
import itertools
import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from secagg_bench.base.checks import suggest
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.readers import reading

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows, since a title may come first


def decoded(path: Path, most_bytes: int) -> str:
    with reading(path):
        if (size := path.stat().st_size) > most_bytes:
            raise InputError(
                f"{path} has {size / 1e6:,.0f} MB, and {most_bytes / 1e6:.0f} MB is the limit. A "
                "trial uses a few thousand records, so give a sample."
            )
        raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}, is not UTF-8 text. Save it as UTF-8.") from None
    return text.rstrip("\x1a\0")


def tidy(text: str) -> str:
    """Without what an editor changes unseen."""
    text = unicodedata.normalize("NFC", text.replace("\ufeff", ""))
    return " ".join(text.encode(errors="replace").decode().split())  # JSON allows half a pair


def _key(name: str) -> str:
    return tidy(name).casefold()


def place_of(name: str, header: Sequence[str], option: str, source: str) -> int:
    """The position of the column that the workload's `option` names."""
    found = [at for at, one in enumerate(header) if one == name]
    found = found or [at for at, one in enumerate(header) if _key(one) == _key(name)]
    if not found:
        known = [tidy(one)[:30] for one in header if one.strip()]
        hint = suggest(name, known, known[:12])
        raise InputError(f"{source} has no column {name!r}. Set workload.{option}. {hint}")
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {name!r}. Rename one.")
    return found[0]


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: str
    delimiter: str
    start: int  # the header's last line
    header: list[str]

    @classmethod
    def of(cls, path: Path, text: str, names: Iterable[str]) -> Self:
        """The header is the first row that, with some delimiter, holds most of the `names`."""
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        wanted, found = set(map(_key, names)), []
        for delimiter in DELIMITERS:
            start = io.StringIO(text[:100_000], newline="")
            rows = csv.reader(start, delimiter=delimiter, skipinitialspace=True)
            for row in itertools.islice(rows, HEADER_WITHIN):
                named = len(wanted.intersection(map(_key, row)))
                rank = named, any(row), -rows.line_num, len(row)
                found.append((rank, (delimiter, rows.line_num, row)))
        return cls(path, text, *max(found, key=lambda one: one[0], default=((), (",", 0, [])))[1])

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells, which may be fewer than the header's."""
        source, width = io.StringIO(self.text, newline=""), len(self.header)
        rows = csv.reader(source, delimiter=self.delimiter, skipinitialspace=True)
        line, unpaired = 0, self.text.count('"') % 2
        for row in rows:
            first, line = line + 1, rows.line_num
            if line <= self.start or row == self.header or not "".join(row).strip():
                continue
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{self.path}, line {first}, has {len(row)} fields and the header has {width}. "
                    f"Put quotes around a value that holds {self.delimiter!r}."
                )
            if line > first and unpaired:
                raise InputError(
                    f"{self.path} has a quote that never closes, from line {first} on. Close it."
                )
            yield first, row[:width]
