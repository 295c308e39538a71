"""Texts."""

from typing import cast

import numpy as np

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.attacks.recovery.text.recover import reader_for, recover
from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.kinds.base import Kind
from secagg_bench.results.measured import Row
from secagg_bench.scoring.score import Facts
from secagg_bench.scoring.text import resemblance, text_scores
from secagg_bench.workloads.base import Records, Task
from secagg_bench.workloads.text.task import TextTask

UNORDERED = (
    "Only words were sought. Recovery of their order exists only for a causal model that trains "
    "a layer past its first attention."
)


class TextKind(Kind):
    noun = "texts"
    copy_resemblance = 9.0  # every token in its place

    def recover(
        self, task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
    ) -> Reconstruction:
        return recover(cast(TextTask, task), targets)

    def resemblance(
        self, task: Task, found: Reconstruction, candidates: Records, targets: int
    ) -> Floats:
        return resemblance(found, candidates, task.auxiliary, targets)

    def compare(self, found: Reconstruction, facts: Facts) -> tuple[Row, Arrays]:
        truth, task = facts.data()[0], cast(TextTask, facts.data()[1])
        private, ordered = (
            [truth.private[one] for one in facts.targets],
            reader_for(task).orders_words,
        )
        scores, gallery = text_scores(found, private, task.auxiliary, ordered, task.decode)
        return scores if ordered else scores | {"reason": UNORDERED}, gallery
