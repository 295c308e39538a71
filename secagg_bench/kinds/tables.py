"""Rows of a table."""

from typing import Any

from secagg_bench.attacks.recovery.tables.recover import recover
from secagg_bench.kinds.base import Kind
from secagg_bench.scoring.records import held_by
from secagg_bench.workloads.tables.scores import resemblance, table_scores


class TableKind(Kind):
    noun = "rows"
    copy_resemblance = -0.5

    def recover(self, *arguments: Any) -> Any:
        return recover(*arguments)

    def resemblance(self, task: Any, *arguments: Any) -> Any:
        return resemblance(*arguments[:2], task.schema, arguments[2])

    def compare(self, found: Any, facts: Any) -> Any:
        task = facts.data()[1]
        return table_scores(found, held_by(facts), task.auxiliary, task.schema)
