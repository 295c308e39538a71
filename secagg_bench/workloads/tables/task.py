"""What is particular to tables in a task."""

from dataclasses import dataclass
from typing import Any, ClassVar

from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.tables.schema import Schema
from secagg_bench.workloads.tables.scores import resemblance, table_scores


@dataclass(frozen=True, kw_only=True)
class TableTask(Task):
    """A record's inputs are one row, as the `schema` encodes it."""

    folder: ClassVar[str] = "tables"
    noun: ClassVar[str] = "rows"
    # Every category right, and every number within 1% of a deviation.
    copy_resemblance: ClassVar[float] = -0.5

    schema: Schema

    def resemblance(self, found: Reconstruction, candidates: Records, targets: int) -> Floats:
        return resemblance(found, candidates, self.schema, targets)

    def compare(self, found: Reconstruction, held: Held) -> tuple[dict[str, Any], Arrays]:
        return table_scores(found, held, self.auxiliary, self.schema)
