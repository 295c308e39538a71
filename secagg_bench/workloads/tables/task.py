"""What is particular to tables in a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.tables.schema import Schema
from secagg_bench.workloads.tables.scores import resemblance, table_scores

if TYPE_CHECKING:
    from torch import Tensor, nn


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

    def alternatives(self, records: Records) -> tuple[Records, Floats]:
        if self.schema.hidden is None:
            return super().alternatives(records)
        column, span = list(self.schema.spans())[self.schema.hidden]
        values = records.inputs[:, span].argmax(axis=1)[:, None]
        others = (values + np.arange(1, column.width)) % column.width
        variants = records.take(np.repeat(np.arange(len(records)), column.width - 1))
        variants.inputs[:, span] = np.eye(column.width)[others.ravel()]
        prior = self._prior(records, span)
        return variants, np.take_along_axis(prior, others, 1) - np.take_along_axis(prior, values, 1)

    def _prior(self, records: Records, span: slice) -> Floats:
        """(records, values) log probabilities of one column, given the rest of each row."""
        from sklearn.linear_model import LogisticRegression

        def rest(rows: Records) -> Floats:
            label = np.eye(self.classes)[rows.labels] if self.classes > 1 else rows.labels
            return np.column_stack([np.delete(rows.inputs, span, axis=1), label])

        # An average row with each value keeps possible those that no public row has.
        public, width = rest(self.auxiliary), span.stop - span.start
        fitted = LogisticRegression(max_iter=1000).fit(
            np.vstack([public, np.tile(public.mean(axis=0), (width, 1))]),
            np.append(self.auxiliary.inputs[:, span].argmax(axis=1), np.arange(width)),
        )
        return np.asarray(np.log(fitted.predict_proba(rest(records)) + 1e-12))


@dataclass(frozen=True, kw_only=True)
class RegressionTask(TableTask):
    """The model has one output, and the labels are standardised numbers."""

    def loss(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
        errors: Tensor = model(inputs).flatten() - labels.flatten()
        return errors.square().mean()
