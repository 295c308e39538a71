"""The two controls: no protection, and perfect protection."""

from dataclasses import dataclass

from secagg_bench.aggregators.base import Aggregator, Outcome, Round, Traits
from secagg_bench.aggregators.carriers.clear import Clear
from secagg_bench.aggregators.composed import Composed, Parts
from secagg_bench.base.arrays import rows_of
from secagg_bench.transcripts.clear import MeanOnly


@dataclass(frozen=True, kw_only=True)
class Plain(Composed):
    """Clients upload their updates as they are, with no protection."""

    def compose(self) -> Parts:
        return Parts((), Clear())


@dataclass(frozen=True)
class Ideal(Aggregator):
    """A trusted party that reveals only the exact mean: the best that any exact scheme can do."""

    @property
    def traits(self) -> Traits:
        return Traits(lean=True, admits_poisoners=True)

    def run_round(self, round: Round) -> Outcome:
        senders = round.senders()
        mean = round.mean_of(rows_of(round.updates, senders), senders)
        return Outcome(mean, MeanOnly(tuple(senders), mean))
