"""Images."""

import numpy as np

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.attacks.recovery.images.recover import recover
from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.kinds.base import Kind
from secagg_bench.results.measured import Row
from secagg_bench.scoring.images import image_scores, resemblance
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.base import Records, Task


class ImageKind(Kind):
    noun = "images"
    copy_resemblance = 3.8  # a cosine of 0.999

    def recover(
        self, task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
    ) -> Reconstruction:
        return recover(task, targets, method, rng, iterations=iterations)

    def resemblance(
        self, task: Task, found: Reconstruction, candidates: Records, targets: int
    ) -> Floats:
        return resemblance(found, candidates, task.auxiliary, targets)

    def variants(self, inputs: Floats) -> list[Floats]:
        """Mirrored, and moved by a pixel each way."""
        moved = [np.roll(inputs, step, axis) for step in (-1, 1) for axis in (-2, -1)]
        return [inputs[..., ::-1], *moved]

    def compare(self, found: Reconstruction, facts: Facts) -> tuple[Row, Arrays]:
        return image_scores(found, facts)
