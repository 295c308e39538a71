"""A clipping norm that follows a quantile of the updates' norms, paid for from the same ε."""

import math
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.privacy.budget import Budget
from secagg_bench.aggregators.steps.base import Onward, Step, Uploads
from secagg_bench.aggregators.steps.shaping import Clip, clipped
from secagg_bench.base.errors import RoundAborted
from secagg_bench.base.options import option
from secagg_bench.transcripts.base import Transcript
from secagg_bench.transcripts.rescaled import Rescaled


@dataclass(frozen=True, kw_only=True)
class Clipping(Budget):
    clip_quantile: float | None = option(
        None,
        "The norm starts at clip_norm, and follows this quantile of the updates' norms.",
        above=0,
        below=1,
    )
    clip_share: float = option(
        0.1, "Of the squared sensitivity, spent on the votes about the norm.", above=0, below=1
    )
    clip_rate: float = option(
        0.2, "How fast the norm's logarithm follows the votes.", above=0, at_most=10
    )

    def clipping(self) -> tuple[Step, ...]:
        if self.clip_quantile is None:
            return (Clip(self.clip_norm),)
        adaptive = AdaptiveClip(self.clip_norm, self.clip_quantile, self.clip_share, self.clip_rate)
        return adaptive, Clip(self.clip_norm)

    def entries(self, dimension: int) -> int:
        """How many go under the noise."""
        return dimension + (self.clip_quantile is not None)


@dataclass(frozen=True)
class AdaptiveClip(Step):
    """The method of Andrew, Thakkar, McMahan and Ramaswamy (arXiv 1905.03871).

    Each client votes on whether its update was too long, in one more entry. Update and vote are
    scaled to the joint length `norm`, so the scheme's own noise and accounting cover both. A
    client that sends zeros abstains.
    """

    norm: float
    quantile: float
    share: float
    rate: float

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        limit = round.state.get("clip norm", self.norm)
        norms = np.linalg.norm(uploads.sent.astype(np.float64), axis=1)
        sent = clipped(uploads.sent, limit)
        sent[sorted(round.poisoners)] = round.updates[sorted(round.poisoners)]
        factor = self.norm * math.sqrt(1 - self.share) / limit
        vote = self.norm * math.sqrt(self.share)
        joint = np.column_stack([factor * sent, np.where(norms > limit, vote, -vote) * (norms > 0)])
        try:
            outcome = onward(Uploads.of(joint), replace(round, updates=joint, tensors=()))
        except RoundAborted as abort:
            heard = abort.transcript
            partial = Rescaled(heard, factor, limit) if isinstance(heard, Transcript) else None
            raise RoundAborted(str(abort), partial, sent) from None
        within = np.clip((1 - outcome.mean[-1] / vote) / 2, 0, 1)
        change = math.exp(self.rate * (self.quantile - within))
        round.state["clip norm"] = float(np.clip(limit * change, 1e-20, 1e20))
        transcript = Rescaled(outcome.transcript, factor, limit, outcome.mean)
        return Outcome(outcome.mean[:-1] / factor, transcript, sent)
