"""Texts and chats from lines, tables or JSON, and Python's own documentation as the default."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from secagg_bench.base.checks import suggest
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import whole
from secagg_bench.workloads.file.delimited import (
    TableFile,
    is_table,
    place_of,
    read_table,
    read_text,
    tidy,
)

OBJECTS = (".jsonl", ".ndjson", ".json")

Chat = list[dict[str, Any]]  # turns, each with a "role" and a "content" that are text
Rows = Iterator[tuple[str, Mapping[str, Any]]]  # where a row is, and its values by column


@dataclass
class Texts:
    texts: list[str | Chat] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # empty unless a column is named, like owners
    owners: list[str] = field(default_factory=list)
    blank: int = 0  # rows that were left out, since they had other values and no text


@dataclass(frozen=True)
class Source:
    """A file, and the workload's options on what to read of it."""

    path: Path | None  # None for Python's documentation
    form: TableFile
    columns: tuple[tuple[str, str], ...] = ()  # for each option that is set, the column's name
    roles: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.path.name if self.path else "Python's documentation"

    def read(self) -> Texts:
        if self.path is None:
            return Texts([*python_sentences()])
        found, names, roles = Texts(), dict(self.columns), set[str]()
        for place, row in self._rows(self.path):
            usual = "messages" if "messages" in row and "text" not in row else "text"
            text = _text(_cell(row, names.get("column", usual), "column", place), place)
            if not isinstance(text, str):
                roles.update(turn["role"] for turn in text)
                text = [turn for turn in text if turn["role"] in self.roles or not self.roles]
            if not text:
                found.blank += 1
                continue
            found.texts.append(text)
            for option, values in ("label", found.labels), ("client", found.owners):
                if option in names:
                    values.append(_name(_cell(row, names[option], option, place), option, place))
        for role in set(self.roles) - roles:
            hint = suggest(role, roles) if roles else "Leave workload.roles out."
            raise InputError(f"roles: no turn of a chat in {self} has the role {role!r}. {hint}")
        return found

    def _rows(self, path: Path) -> Rows:
        names = dict(self.columns)
        if path.suffix.lower() in OBJECTS:
            return _objects(read_text(path, self.form), path, names.get("column", "text"))
        if is_table(path) or names:
            table = read_table(path, self.form, names)
            if table.columns.has_duplicates:  # which matters only for those that are read
                for option, name in {"column": "text", **names}.items():
                    place_of(name, list(table.columns), option, str(path))
            rows = table.astype(object).where(table.notna(), None).itertuples(name=None)
            return (
                (f"{path}, data row {number},", dict(zip(table.columns, values, strict=True)))
                for number, *values in rows
            )
        lines = read_text(path, self.form).split("\n")
        return ((str(path), {"text": line}) for line in lines if line.strip())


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


def _cell(row: Mapping[str, Any], name: str, option: str, place: str) -> Any:
    value = row[name] if name in row else [*row.values()][place_of(name, [*row], option, place)]
    if isinstance(value, np.ndarray):  # a list in Parquet
        return value.tolist()
    return "" if value is None or value != value else value  # pandas writes NaN into JSON


def _name(value: Any, option: str, place: str) -> str:
    """A class or a client. pandas writes the number 1 as 1.0 in a column that has gaps."""
    if isinstance(value, list | dict) or not (name := tidy(str(whole(value)))):
        raise InputError(f"{place} has no single value as its {option}. Give one, or drop the row.")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def _text(value: Any, place: str) -> str | Chat:
    if not isinstance(value, list | dict):
        return _plain(value).strip()
    if isinstance(value, dict) or not all(map(_is_turn, value)):
        raise InputError(
            f"{place} has neither a text nor a chat, which is a list of turns like "
            '{"role": "user", "content": "Hello"}. Set workload.column, or convert the file.'
        )
    return [turn | {"content": _content(turn.get("content"), place)} for turn in value]


def _is_turn(turn: Any) -> bool:
    said = isinstance(turn, dict) and ("content" in turn or "tool_calls" in turn)
    return said and isinstance(turn.get("role"), str)


def _content(content: Any, place: str) -> str:
    """A turn's text, which may come in parts, or be null beside a call of a tool."""
    if not isinstance(content, list | dict | np.ndarray):
        return "" if content is None else _plain(content)
    if not all(isinstance(part, dict) and "text" in part for part in content):
        raise InputError(f"{place} has a turn that holds more than text. Keep only its text.")
    return "".join(_plain(part["text"]) for part in content)


def _plain(value: Any) -> str:
    return str(value).replace("\ufeff", "").encode(errors="replace").decode()  # JSON has half pairs


def _objects(text: str, path: Path, column: str) -> Rows:
    for line, value in _json_values(text, path):
        place = f"{path}, line {line},"
        listed = isinstance(value, list) and not all(map(_is_turn, value))
        for record in value if listed else [value]:
            if not isinstance(record, dict | list | str):
                raise InputError(f"{place} is no JSON object. Give one a line.")
            yield place, record if isinstance(record, dict) else {column: record}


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
