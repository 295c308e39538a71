"""Images."""

import numpy as np

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.attacks.recovery.images.recover import recover
from secagg_bench.cache import Arrays
from secagg_bench.kinds.base import Kind
from secagg_bench.results.measured import Row
from secagg_bench.scoring.images import image_scores
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.base import Task


class ImageKind(Kind):
    noun = "images"

    def recover(
        self, task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
    ) -> Reconstruction:
        return recover(task, targets, method, rng, iterations=iterations)

    def compare(self, found: Reconstruction, facts: Facts) -> tuple[Row, Arrays]:
        return image_scores(found, facts)
