"""A kind of data. Its workload loads it and names it in the `Task`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.results.measured import Row
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.base import Records, Task


class Kind(ABC):
    noun: ClassVar[str]  # for several records
    copy_resemblance: ClassVar[float] = math.inf  # that only a copy of a candidate reaches

    @abstractmethod
    def recover(
        self, task: Task, targets: Targets, method: str, iterations: int, rng: np.random.Generator
    ) -> Reconstruction:
        """The records behind estimated updates. Raise `NotApplicable` if no method fits."""

    @abstractmethod
    def resemblance(
        self, task: Task, found: Reconstruction, candidates: Records, targets: int
    ) -> Floats:
        """How much each candidate is like what she recovered of each: (targets, candidates)."""

    def variants(self, inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        """Altered copies of public inputs that are about as likely, to learn a covariance from."""
        return ()

    @abstractmethod
    def compare(self, found: Reconstruction, facts: Facts) -> tuple[Row, Arrays]:
        """Scores of a reconstruction against the truth, with `records_exact`, and its gallery."""
