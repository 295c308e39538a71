"""Clients that train a classifier, each on its own rows of a table."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from secagg_bench.base.checks import check_choice
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.file.delimited import decoded
from secagg_bench.workloads.file.readers import check_path, stamp
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.options import as_list
from secagg_bench.workloads.partition import Dataset
from secagg_bench.workloads.tables.reader import Choices, Rows, read_rows
from secagg_bench.workloads.tables.schema import Schema

MOST_BYTES = 50_000_000
MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True, kw_only=True)
class TableTask(Task):
    kind_name: str = "secagg_bench.kinds.tables.TableKind"
    schema: Schema


@dataclass(frozen=True, kw_only=True)
class TableWorkload(LearningWorkload):
    """Real gradients on the rows of a CSV file. docs/workloads.md describes the options."""

    noun: ClassVar[str] = "rows"
    built_in: ClassVar[tuple[str, ...]] = ("linear", "mlp")

    path: str | Path | None = None
    label: str | int = "label"
    client: str | int | None = None
    ignore: str | Sequence[str] | None = None
    categorical: str | Sequence[str] | None = None
    decimal: str | None = None
    model: str | Mapping[str, Any] = "mlp"

    def __post_init__(self) -> None:
        self._check_path()
        if self.decimal is not None:
            check_choice("decimal", self.decimal, MARKS)
        if self.client == self.label:
            raise InputError("client and label name the same column. Give each its own.")
        super().__post_init__()

    def load(self) -> Dataset:
        return self._rows().data

    def files(self) -> Sequence[Path]:
        return [Path(str(self.path)).expanduser()]

    def task(self, data: Dataset, **common: Any) -> Task:
        return TableTask(schema=self._rows().schema, **common)

    def reading(self) -> list[str]:
        return [*self._rows().said, self.load().describe(self.noun)]

    def _check_path(self) -> None:
        check_path(self.path)

    def _rows(self) -> Rows:
        client = None if self.client is None else str(self.client)
        ignore, categorical = [
            tuple(map(str, as_list(one))) for one in (self.ignore, self.categorical)
        ]
        mark = MARKS.get(str(self.decimal))
        return self._read(Choices(str(self.label), client, ignore, categorical, mark))

    def _read(self, choices: Choices) -> Rows:
        return _read_file(path := self.files()[0], choices, stamp(path))


@functools.lru_cache(maxsize=2)
def _read_file(path: Path, choices: Choices, stamp: object) -> Rows:
    return read_rows(path, decoded(path, MOST_BYTES), choices)
