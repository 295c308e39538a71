"""The two controls: no protection, and perfect protection."""

from dataclasses import dataclass
from typing import ClassVar

from secagg_bench.aggregators.base import Aggregator, Outcome, Round
from secagg_bench.base.arrays import rows_of
from secagg_bench.transcripts.clear import ClearUploads, MeanOnly


@dataclass(frozen=True)
class Plain(Aggregator):
    """Clients upload their updates as they are, with no protection."""

    lean: ClassVar[bool] = True

    def run_round(self, round: Round) -> Outcome:
        senders = round.senders()
        uploads = rows_of(round.updates, senders)
        return Outcome(round.mean_of(uploads, senders), ClearUploads(tuple(senders), uploads))


@dataclass(frozen=True)
class Ideal(Aggregator):
    """A trusted party that reveals only the exact mean: the best that any exact scheme can do."""

    lean: ClassVar[bool] = True

    def run_round(self, round: Round) -> Outcome:
        senders = round.senders()
        mean = round.mean_of(rows_of(round.updates, senders), senders)
        return Outcome(mean, MeanOnly(tuple(senders), mean))
