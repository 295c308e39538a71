"""Rows of a table."""

from typing import cast

import numpy as np

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.attacks.recovery.tables.recover import recover
from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.kinds.base import Kind
from secagg_bench.results.measured import Row
from secagg_bench.scoring.score import Facts
from secagg_bench.scoring.tables import resemblance, table_scores
from secagg_bench.workloads.base import Records, Task
from secagg_bench.workloads.tables import TableTask


class TableKind(Kind):
    noun = "rows"
    copy_resemblance = -0.5  # every category right, and every number within 1% of a deviation

    def recover(
        self, task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
    ) -> Reconstruction:
        """Matching rows takes seconds, so it is done whatever the `method`."""
        return recover(cast(TableTask, task), targets, iterations, rng)

    def resemblance(
        self, task: Task, found: Reconstruction, candidates: Records, targets: int
    ) -> Floats:
        return resemblance(found, candidates, cast(TableTask, task).schema, targets)

    def compare(self, found: Reconstruction, facts: Facts) -> tuple[Row, Arrays]:
        return table_scores(found, facts, cast(TableTask, facts.data()[1]).schema)
