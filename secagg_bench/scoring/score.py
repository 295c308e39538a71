"""A score: columns, and a function of an adversary's claims and the truth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import check_choice
from secagg_bench.base.column import Column
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.seeds import derive_rng

if TYPE_CHECKING:
    from secagg_bench.attacks.analyst import Inference
    from secagg_bench.federation.loop import Loop
    from secagg_bench.workloads.base import Task, Truth


@dataclass(frozen=True)
class Facts:
    """The truth of a finished run. Only scores get it."""

    loop: Loop
    targets: Sequence[int]  # the clients behind the rows of the attacker's claims

    @property
    def updates(self) -> Mapping[int, Floats]:
        """The (d,) update of each client that sent any: its mean over the rounds."""
        return self.loop.ledger.raw

    @property
    def sent(self) -> Mapping[int, Floats]:
        """The same after sparsifying and clipping."""
        return self.loop.ledger.sent

    @property
    def honest(self) -> int:
        return self.loop.cohort.clients - len(self.loop.access.colluders)

    def data(self) -> tuple[Truth, Task]:
        """The records behind the updates, and what is public about them."""
        cohort = self.loop.cohort
        if cohort.truth is None or cohort.task is None:
            raise NotApplicable("The workload holds updates only, without their model or data.")
        return cohort.truth, cohort.task

    def rng(self, purpose: str) -> np.random.Generator:
        return derive_rng(self.loop.seed, purpose)


@dataclass(frozen=True, kw_only=True)
class Score:
    """No columns beyond the built-in ones. A new score declares `columns`, and `compute`s them."""

    title: ClassVar[str] = "Your score"
    columns: ClassVar[Sequence[Column]] = ()

    def compute(self, claims: Inference, facts: Facts) -> dict[str, Any]:
        """Values by column name. What is left out stays empty."""
        return {}

    def values(self, claims: Inference, facts: Facts) -> dict[str, float | None]:
        """`compute`, held to the declaration."""
        found = self.compute(claims, facts)
        for name in found:
            check_choice(f"column of {type(self).__name__}", name, [c.name for c in self.columns])
        return {name: None if value is None else float(value) for name, value in found.items()}

    @classmethod
    def tabled(cls) -> list[Column]:
        return [one for one in cls.with_controls() if one.tabled]

    @classmethod
    def with_controls(cls) -> list[Column]:
        return [each for one in cls.columns for each in (one, *map(one.on, one.controls))]
