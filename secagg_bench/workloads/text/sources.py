"""Texts from lines, CSV or JSON, and Python's own documentation as the default."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.delimited import Sheet, decoded, place_of, tidy

MOST_BYTES = 200_000_000
TABLES, OBJECTS = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")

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
    parts = (re.split(r"(?<=[.?!]) (?=[A-Z])", tidy(paragraph)) for paragraph in paragraphs)
    prose = re.compile(r"[A-Z][\w,;:'’“”\"()-]*( [\w,;:'’“”\"()-]+){4,}[.?!]")
    return list(filter(prose.fullmatch, itertools.chain(*parts)))


def read_texts(path: Path, names: Mapping[str, str]) -> Texts:
    """`names` gives the file's column for each option that is set."""
    text, suffix = decoded(path, MOST_BYTES), path.suffix.lower()
    if not names and suffix not in (*TABLES, *OBJECTS):
        return Texts({"column": list(filter(None, map(tidy, re.split("[\r\n]", text))))})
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


def _value(value: Any, name: str, place: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{place} has a list or an object as its {name!r}. Give one value.")
    return "" if value is None or value != value else tidy(str(value))  # pandas writes NaN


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
    sheet = Sheet.of(path, text, names.values())
    places = _places(sheet.header, names, str(path))
    for line, row in sheet.rows():
        yield line, [row[at] if at < len(row) else "" for at in places]


def _places(header: Sequence[str], names: Mapping[str, str], source: str) -> list[int]:
    return [place_of(name, header, option, source) for option, name in names.items()]
