"""The interface of a carrier: vectors in, the means of groups out, with a transcript."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from secagg_bench.aggregators.base import Lie, Outcome, Round
from secagg_bench.aggregators.steps.base import Uploads
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable, RoundAborted
from secagg_bench.base.progress import counted
from secagg_bench.ota.channels import Listener
from secagg_bench.transcripts.base import Transcript
from secagg_bench.transcripts.grouped import GroupSum, GroupSums, channel_seeds


@dataclass(frozen=True)
class Delivery:
    means: Floats  # (groups that arrived, d)
    weights: Floats  # (groups that arrived,) all above zero
    transcript: Transcript


class Carrier(ABC):
    sums: ClassVar[bool]  # whether the server gets only sums, so that by default there is one
    analogue: ClassVar[bool] = False

    @abstractmethod
    def carry(self, uploads: Uploads, groups: Sequence[list[int]], round: Round) -> Delivery:
        """Raise `RoundAborted` if no group arrives."""

    def check(self, clients: int, dimension: int) -> None:  # noqa: B027
        """Refuse options that cannot work for one group of this size."""

    def check_listener(self, listener: Listener) -> None:  # noqa: B027
        """Refuse an outsider whose place the channel gives no meaning."""

    def memory(self, clients: int, dimension: int) -> float:
        return 0.0

    @property
    def needs_extremes(self) -> bool:
        return False


class SummingCarrier(Carrier):
    """Each group makes its sum in a round of its own. One that fails is left out."""

    sums: ClassVar[bool] = True

    @abstractmethod
    def add(self, uploads: Uploads, round: Round) -> Outcome:
        """The weighted mean of all of the round's clients."""

    def carry(self, uploads: Uploads, groups: Sequence[list[int]], round: Round) -> Delivery:
        if len(groups) == 1:
            whole = self.add(uploads, round)
            weight = round.weights[list(whole.transcript.contributors)].sum(keepdims=True)
            return Delivery(whole.mean[None], weight, whole.transcript)
        sums, failure = [], ""
        for number in counted(range(len(groups)), "group"):
            rows, own = groups[number], _round_of(round, groups, number)
            try:
                outcome = self.add(uploads.among(rows), own)
            except RoundAborted as abort:
                failure = str(abort)
                heard = abort.transcript if isinstance(abort.transcript, Transcript) else None
                sums.append(GroupSum(rows, own.weights, heard, None))
            else:
                sums.append(GroupSum(rows, own.weights, outcome.transcript, outcome.mean))
        transcript = GroupSums(sums)
        if not transcript.arrived:
            raise RoundAborted(f"No group gave a sum. The last: {failure}", transcript)
        means = np.array([one.mean for one in transcript.arrived])
        return Delivery(means, np.array([one.weight for one in transcript.arrived]), transcript)


def _round_of(round: Round, groups: Sequence[list[int]], number: int) -> Round:
    """One group's round, with secrets and a channel of its own."""
    rows, lie, deception = groups[number], round.stand_in, round.deception
    place = {row: at for at, row in enumerate(rows)}
    if lie is not None:
        if not isinstance(lie, Lie):
            raise NotApplicable("With several sums a stand-in server needs a target: use sb.Lie.")
        lie = replace(lie, target=place[lie.target]) if lie.target in place else None
    if deception is not None:
        seed = channel_seeds(np.random.default_rng(deception.seed), len(groups))[number]
        deception = replace(deception, factors=deception.factors[rows], seed=seed)
    return replace(
        round,
        updates=round.updates[rows],
        weights=round.weights[rows],
        dropouts={place[row]: stage for row, stage in round.dropouts.items() if row in place},
        identities=[round.identities[row] for row in rows],
        model_digests=round.model_digests and [round.model_digests[row] for row in rows],
        colluders=frozenset(place[row] for row in round.colluders if row in place),
        poisoners=frozenset(place[row] for row in round.poisoners if row in place),
        stand_in=lie,
        deception=deception,
        seed=round.seed_for(f"group {number}"),
        state=round.state.setdefault(f"group {number}", {}),
    )
