"""Texts from lines, CSV or JSON, and Python's own documentation as the default."""

import csv
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from secagg_bench.checks import suggest
from secagg_bench.errors import InputError
from secagg_bench.workloads.files.readers import reading

MOST_BYTES = 200_000_000
TABLES, OBJECTS = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows, since a title may come first

Rows = Iterator[tuple[int, list[Any]]]  # a line's number, and its value in each wanted column


@dataclass(frozen=True)
class Texts:
    columns: Mapping[str, list[str]]  # by option: "column", and "label" and "client" if given
    blank: int = 0  # rows that were left out, since they had other values and no text


def python_sentences() -> list[str]:
    """Those of what `help()` shows."""
    from pydoc_data.topics import topics

    return sentences_of("\n\n".join(topics.values()))


def sentences_of(text: str) -> list[str]:
    """The English sentences of five words or more, without the code and tables between them."""
    paragraphs = re.split(r"\n\s*\n", text)
    parts = (re.split(r"(?<=[.?!]) (?=[A-Z])", _tidy(paragraph)) for paragraph in paragraphs)
    prose = re.compile(r"[A-Z][\w,;:'’“”\"()-]*( [\w,;:'’“”\"()-]+){4,}[.?!]")
    return list(filter(prose.fullmatch, itertools.chain(*parts)))


def read_texts(path: Path, names: Mapping[str, str]) -> Texts:
    """`names` gives the file's column for each option that is set."""
    text, suffix = _decoded(path), path.suffix.lower()
    if not names and suffix not in (*TABLES, *OBJECTS):
        return Texts({"column": list(filter(None, map(_tidy, re.split("[\r\n]", text))))})
    names = {"column": "text", **names}
    objects = suffix in OBJECTS or (suffix not in TABLES and text.lstrip().startswith(("{", "[")))
    rows = (_objects if objects else _table)(text, names, path)
    columns, blank = {option: list[str]() for option in names}, 0
    for line, values in rows:
        place = f"{path}, line {line},"
        row = {
            option: _value(value, names[option], place)
            for option, value in zip(names, values, strict=True)
        }
        if not row["column"]:
            blank += 1
            continue
        for option, value in row.items():
            if not value:
                raise InputError(f"{place} has no {names[option]!r}. Fill it in, or drop the row.")
            columns[option].append(value)
    return Texts(columns, blank)


def _decoded(path: Path) -> str:
    with reading(path):
        if (size := path.stat().st_size) > MOST_BYTES:
            raise InputError(
                f"{path} has {size / 1e6:,.0f} MB, and {MOST_BYTES / 1e6:.0f} MB is the limit. A "
                "trial uses a few thousand records, so give a sample."
            )
        raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}, is not UTF-8 text. Save it as UTF-8.") from None
    return text.rstrip("\x1a\0")


def _tidy(text: str) -> str:
    """What an editor changes unseen does not change the tokens."""
    text = unicodedata.normalize("NFC", text.replace("\ufeff", ""))
    return " ".join(text.encode(errors="replace").decode().split())  # JSON allows half a pair


def _value(value: Any, name: str, place: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{place} has a list or an object as its {name!r}. Give one value.")
    return "" if value is None or value != value else _tidy(str(value))  # pandas writes NaN


def _key(name: str) -> str:
    return _tidy(name).casefold()


def _places(header: Sequence[str], names: Mapping[str, str], place: str) -> list[int]:
    places = []
    for option, name in names.items():
        found = [at for at, one in enumerate(header) if one == name]
        found = found or [at for at, one in enumerate(header) if _key(one) == _key(name)]
        if not found:
            known = [_tidy(one)[:30] for one in header[:12] if one.strip()]
            raise InputError(
                f"{place} has no column {name!r}. Set workload.{option}. {suggest(name, known)}"
            )
        if len(found) > 1:
            raise InputError(f"{place} has {len(found)} columns named {name!r}. Rename one.")
        places += found
    return places


def _objects(text: str, names: Mapping[str, str], path: Path) -> Rows:
    for line, value in _json_values(text, path):
        for record in value if isinstance(value, list) else [value]:
            if isinstance(record, str):
                record = {names["column"]: record}
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {line}, is no JSON object. Give one a line.")
            values = list(record.values())
            yield line, [values[at] for at in _places(list(record), names, f"{path}, line {line},")]


def _json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Values one after another, however they are spread over lines."""
    decoder, space = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    start, at, line = 0, 0, 1
    while (gap := space.match(text, at)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {getattr(error, 'lineno', line)}, is not JSON "
                f"({getattr(error, 'msg', 'too deep')}). Give one object a line."
            ) from None
        yield line, value


def _table(text: str, names: Mapping[str, str], path: Path) -> Rows:
    csv.field_size_limit(MOST_BYTES)
    delimiter, start, header = _header(text, names.values())
    places = _places(header, names, str(path))
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line, unpaired = 0, text.count('"') % 2
    for row in rows:
        first, line = line + 1, rows.line_num
        if line <= start or row == header or not "".join(row).strip():
            continue
        if "".join(row[len(header) :]).strip():
            raise InputError(
                f"{path}, line {first}, has {len(row)} fields and the header has {len(header)}. "
                f"Put quotes around a text that holds {delimiter!r}."
            )
        if line > first and unpaired:
            raise InputError(
                f"{path} has a quote that never closes, from line {first} on. Close it."
            )
        yield first, [row[at] if at < len(row) else "" for at in places]


def _header(text: str, names: Iterable[str]) -> tuple[str, int, list[str]]:
    """The delimiter, last line and cells of the first row that holds most of the names."""
    wanted, found = set(map(_key, names)), []
    for delimiter in DELIMITERS:
        start = io.StringIO(text[:100_000], newline="")
        rows = csv.reader(start, delimiter=delimiter, skipinitialspace=True)
        for row in itertools.islice(rows, HEADER_WITHIN):
            named = len(wanted.intersection(map(_key, row)))
            rank = named, any(row), -rows.line_num, len(row)
            found.append((rank, (delimiter, rows.line_num, row)))
    return max(found, key=lambda one: one[0], default=((), (",", 0, [])))[1]
