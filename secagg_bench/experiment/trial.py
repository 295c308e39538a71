"""One trial of one cell: what goes in, and what comes out."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.record_dp import RecordDP
from secagg_bench.attacks.base import Attack
from secagg_bench.base.errors import BenchError, NotApplicable, describe
from secagg_bench.base.holding import RecordsUnfit
from secagg_bench.base.seeds import derive_seed
from secagg_bench.federation.loop import Loop
from secagg_bench.federation.optimiser import ServerOptimiser
from secagg_bench.federation.poisoner import NoPoison, Poisoner
from secagg_bench.federation.settings import Dropout, Federation
from secagg_bench.results.measured import Measured, Row
from secagg_bench.scoring.score import Score
from secagg_bench.scoring.spent import spent_epsilon
from secagg_bench.workloads.base import Cohort, Workload


@dataclass(frozen=True)
class Trial:
    """The seed depends on the trial's number alone, which pairs trials across schemes."""

    scheme: Aggregator
    attack: Attack
    workload: Workload
    seed: int
    dropout: Dropout = field(default_factory=Dropout)
    federation: Federation = field(default_factory=Federation)
    device: str = "cpu"
    score: Score = field(default_factory=Score)  # the user's, beside the built-in ones
    # Controls, which do not depend on the scheme. Share it only between trials that are equal in
    # all but their schemes and attacks.
    controls: dict[Any, Row] = field(default_factory=dict)
    poison: Poisoner = field(default_factory=NoPoison)

    def __post_init__(self) -> None:
        with contextlib.suppress(RecordsUnfit):  # `check` refuses it, so that a sweep can go on
            object.__setattr__(self, "scheme", self._fitted())

    def check(self) -> None:
        """Refuse a scheme that cannot train this workload's clients."""
        self._fitted()

    def _fitted(self) -> Aggregator:
        if isinstance(self.scheme, RecordDP):  # its ε depends on how the clients train
            return self.scheme.following(*self.workload.sampled_steps())
        return self.scheme

    def draw_cohort(self) -> Cohort:
        """The trial's clients, which are the same under every scheme, attack and measure."""
        self.check()
        return self.workload.draw(derive_seed(self.seed, "workload"), self.device)

    def loop(self, cohort: Cohort, replica: int | None = None) -> Loop:
        """The attack on the scheme, with the server's step between rounds if there is one."""
        optimiser = None
        if cohort.task is not None and self.federation.learning_rate:
            optimiser = ServerOptimiser(cohort.task, "sgd", self.federation.learning_rate)
        settings = self.seed, self.dropout, self.federation, optimiser
        return Loop(
            self.scheme, self.attack, cohort, *settings, replica=replica, poison=self.poison
        )


class Measure(ABC):
    """What a cell finds out about its scheme."""

    lean: ClassVar[bool] = False  # as `Traits.lean`

    @abstractmethod
    def run(self, trial: Trial) -> Measured: ...

    def check(self, trial: Trial) -> None:  # noqa: B027
        """Refuse, cheaply, options that cannot work with this trial's."""

    def review(self, trials: Sequence[Trial], rows: Sequence[Row]) -> Sequence[Row]:
        """The rows of a cell's trials, with whatever is found out once for all of them."""
        return rows


def attempt(measure: Measure, trial: Trial) -> Measured:
    """Run a trial. Whatever goes wrong becomes its `status` and `reason`, so the grid goes on."""
    try:
        size = trial.workload.size()
        trial.poison.check(trial.scheme, size)
        measured = measure.run(trial)
        row = trial.scheme.guarantee(size.clients, size.dimension).columns() | measured.row
        if trial.poison.clients:
            row["poisoners"] = trial.poison.clients
        if (spent := spent_epsilon(row)) is not None:
            row["epsilon"] = spent
    except NotApplicable as error:
        return Measured({"status": "not_applicable", "reason": str(error)})
    except BenchError as error:
        return Measured({"status": "failed", "reason": str(error)})
    except Exception as error:  # noqa: BLE001
        return Measured({"status": "failed", "reason": describe(error)})
    return Measured({"status": "ok", "reason": "", **row}, measured.series, measured.gallery)
