"""Clients that train a model, each on its own rows of a table."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from secagg_bench.base.checks import user_path
from secagg_bench.base.options import option
from secagg_bench.workloads.base import Size, Task
from secagg_bench.workloads.cohort import TrainingCohort
from secagg_bench.workloads.file.readers import check_path, stamp
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.partition import Dataset
from secagg_bench.workloads.tables.options import TableOptions
from secagg_bench.workloads.tables.task import RegressionTask, TableTask

if TYPE_CHECKING:
    from secagg_bench.workloads.tables.reader import Rows

SMALL = 3000  # rows, under which the clients keep 70%
CLIENTS, SAMPLES = LearningWorkload.clients, LearningWorkload.samples


@dataclass(frozen=True, kw_only=True)
class TableWorkload(TableOptions, LearningWorkload):
    """Real gradients on the rows of your own table. See docs/data.md."""

    noun: ClassVar[str] = "rows"
    built_in: ClassVar[tuple[str, ...]] = ("linear", "mlp")

    clients: int | None = option(  # type: ignore[assignment]
        None,
        f"Clients in a round; null is {CLIENTS}, or fewer if `client` names fewer.",
        at_least=1,
    )
    samples: int | None = option(  # type: ignore[assignment]
        None, f"Rows of each client; null is {SAMPLES}, or with `client` all its own.", at_least=1
    )
    path: str | Path | None = option(None, "A CSV, .xlsx or .parquet file.")
    model: str | Mapping[str, Any] = option("mlp", "mlp, linear, or {_target_: my_models.Net}.")

    def __post_init__(self) -> None:
        self._check_path()
        super().__post_init__()

    def load(self) -> Dataset:
        return self._rows().data

    def files(self) -> Sequence[Path]:
        return [user_path(str(self.path))]

    def new_task(self, data: Dataset, **common: Any) -> Task:
        kind = RegressionTask if self.task == "regression" else TableTask
        return kind(schema=self._rows().schema, **common)

    def split(self, data: Dataset, clients: int, seed: int) -> Dataset:
        spare = data.owners is not None and data.owners.max() >= 2 * clients
        return (
            data.for_clients(clients) if spare or len(data.labels) >= SMALL else data.folded(seed)
        )

    def size(self) -> Size:
        return LearningWorkload.size(self._sized())

    def draw(self, seed: int, device: str = "cpu") -> TrainingCohort:
        return LearningWorkload.draw(self._sized(), seed, device)

    def reading(self) -> list[str]:
        return [*self._rows().said, *LearningWorkload.reading(self._sized())]

    def _sized(self) -> Self:
        """With numbers in place of null."""
        data, clients, samples = self.load(), CLIENTS, SAMPLES
        if data.owners is not None:
            clients, samples = (
                min(CLIENTS, len(np.unique(data.owners[data.pool]))),
                len(data.labels),
            )
        return replace(self, clients=self.clients or clients, samples=self.samples or samples)

    def _check_path(self) -> None:
        check_path(self.path)

    def _rows(self) -> Rows:
        return _read_file(path := self.files()[0], self.only(TableOptions), stamp(path))


@functools.lru_cache(maxsize=2)
def _read_file(path: Path, options: TableOptions, stamp: object) -> Rows:
    from secagg_bench.workloads.tables.reader import read_rows

    return read_rows(path, options)
