"""Local differential privacy."""

import math
from dataclasses import dataclass

from secagg_bench.aggregators.adaptive import AdaptiveClipping
from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.private import clipped
from secagg_bench.transcripts.clear import ClearUploads


@dataclass(frozen=True, kw_only=True)
class LocalDP(AdaptiveClipping):
    """Each client clips its update, adds all the Gaussian noise itself and uploads in the clear."""

    def run_clipped(self, round: Round) -> Outcome:
        senders = round.senders()
        sent = clipped(round.updates, self.clip_norm)
        variance = self.required_variance(*sent.shape)
        uploads = round.rng("noise").normal(sent, math.sqrt(variance))[senders]
        transcript = ClearUploads(tuple(senders), uploads, noise_variance=variance)
        return Outcome(round.mean_of(uploads, senders), transcript, sent)
