"""Clients that train a classifier, each on its own rows of a table."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from secagg_bench.base.checks import user_path
from secagg_bench.base.options import option
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.file.readers import check_path, stamp
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.partition import Dataset
from secagg_bench.workloads.tables.options import TableOptions
from secagg_bench.workloads.tables.task import TableTask

if TYPE_CHECKING:
    from secagg_bench.workloads.tables.reader import Rows


@dataclass(frozen=True, kw_only=True)
class TableWorkload(TableOptions, LearningWorkload):
    """Real gradients on the rows of your own table. See docs/tables.md."""

    noun: ClassVar[str] = "rows"
    built_in: ClassVar[tuple[str, ...]] = ("linear", "mlp")

    path: str | Path | None = option(None, "A CSV, .xlsx or .parquet file.")
    model: str | Mapping[str, Any] = option("mlp", "mlp, linear, or {_target_: my_models.Net}.")

    def __post_init__(self) -> None:
        self._check_path()
        super().__post_init__()

    def load(self) -> Dataset:
        return self._rows().data

    def files(self) -> Sequence[Path]:
        return [user_path(str(self.path))]

    def task(self, data: Dataset, **common: Any) -> Task:
        return TableTask(schema=self._rows().schema, **common)

    def reading(self) -> list[str]:
        return [*self._rows().said, *super().reading()]

    def _check_path(self) -> None:
        check_path(self.path)

    def _rows(self) -> Rows:
        return _read_file(path := self.files()[0], self.only(TableOptions), stamp(path))


@functools.lru_cache(maxsize=2)
def _read_file(path: Path, options: TableOptions, stamp: object) -> Rows:
    from secagg_bench.workloads.tables.reader import read_rows

    return read_rows(path, options)
