"""A clipping norm that follows a quantile of the updates' norms, paid for from the same ε."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.private import Private, clipped
from secagg_bench.base.checks import check_number
from secagg_bench.base.errors import RoundAborted
from secagg_bench.transcripts.base import as_transcript
from secagg_bench.transcripts.rescaled import Rescaled


@dataclass(frozen=True, kw_only=True)
class AdaptiveClipping(Private):
    """The method of Andrew, Thakkar, McMahan and Ramaswamy (arXiv 1905.03871).

    Each client votes on whether its update was too long, in one more entry. Update and vote are
    scaled to a joint norm of `clip_norm`, so the scheme's own noise and accounting cover both. A
    client that sends zeros abstains.
    """

    clip_quantile: float | None = None
    clip_share: float = 0.1
    clip_rate: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.clip_quantile is not None:
            check_number("clip_quantile", self.clip_quantile, above=0, below=1)
        check_number("clip_share", self.clip_share, above=0, below=1)
        check_number("clip_rate", self.clip_rate, above=0, at_most=10)

    @abstractmethod
    def run_clipped(self, round: Round) -> Outcome:
        """A round at the fixed norm `clip_norm`."""

    def entries(self, dimension: int) -> int:
        """How many go under the noise."""
        return dimension + (self.clip_quantile is not None)

    def run_round(self, round: Round) -> Outcome:
        if self.clip_quantile is None:
            return self.run_clipped(round)
        limit = round.state.get("clip norm", self.clip_norm)
        norms = np.linalg.norm(round.updates.astype(np.float64), axis=1)
        sent = clipped(round.updates, limit)
        factor = self.clip_norm * math.sqrt(1 - self.clip_share) / limit
        vote = self.clip_norm * math.sqrt(self.clip_share)
        votes = np.where(norms > limit, vote, -vote) * (norms > 0)
        joint = replace(round, updates=np.column_stack([factor * sent, votes]), tensors=())
        try:
            outcome = replace(self, clip_quantile=None).run_clipped(joint)
        except RoundAborted as abort:
            if abort.transcript is None:
                raise
            partial = Rescaled(as_transcript(abort.transcript), factor, limit)
            raise RoundAborted(str(abort), partial, sent) from None
        within = np.clip((1 - outcome.mean[-1] / vote) / 2, 0, 1)
        step = math.exp(self.clip_rate * (self.clip_quantile - within))
        round.state["clip norm"] = float(np.clip(limit * step, 1e-20, 1e20))
        transcript = Rescaled(outcome.transcript, factor, limit, outcome.mean)
        return Outcome(outcome.mean[:-1] / factor, transcript, sent)
