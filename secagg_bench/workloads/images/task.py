"""What is particular to images in a task."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.images.scores import image_scores, resemblance
from secagg_bench.workloads.records import Held, Reconstruction, Records


@dataclass(frozen=True)
class ImageTask(Task):
    """A record's inputs are its (channels, height, width) pixels, in [0, 1]."""

    folder: ClassVar[str] = "images"
    noun: ClassVar[str] = "images"
    copy_resemblance: ClassVar[float] = 3.8  # a cosine of 0.999

    def variants(self, inputs: Floats) -> list[Floats]:
        """Mirrored, and moved by a pixel each way."""
        moved = [np.roll(inputs, step, axis) for step in (-1, 1) for axis in (-2, -1)]
        return [inputs[..., ::-1], *moved]

    def resemblance(self, found: Reconstruction, candidates: Records, targets: int) -> Floats:
        return resemblance(found, candidates, self.auxiliary, targets)

    def compare(self, found: Reconstruction, held: Held) -> tuple[dict[str, Any], Arrays]:
        return image_scores(found, held, self.auxiliary)
