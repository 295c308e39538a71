"""A kind of data. Its workload loads it and names it in the `Task`."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.cache import Arrays
from secagg_bench.results.measured import Row
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.base import Task


class Kind(ABC):
    noun: ClassVar[str]  # for several records

    @abstractmethod
    def recover(
        self, task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
    ) -> Reconstruction:
        """The records behind estimated updates. Raise `NotApplicable` if no method fits."""

    @abstractmethod
    def compare(self, found: Reconstruction, facts: Facts) -> tuple[Row, Arrays]:
        """Scores of a reconstruction against the truth, and the arrays for its gallery."""
