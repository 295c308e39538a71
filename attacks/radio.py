"""Adversaries who mislead clients about their radio channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.passive import Eavesdropper
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Plan, Public
from secagg_bench.transcripts.base import View
from secagg_bench.workloads.base import Size, check_rounds


@dataclass(frozen=True, kw_only=True)
class ChannelLie(Attack):
    """A server that reports false channel gains, so that all clients but one send too weakly.

    With `lie="mixtures"` it flips the signs of random gains instead. Each round is then a new
    equation in all clients, whose power stays as it was.
    """

    lie: str = option("whisper", "What the false gains do.", choices=("whisper", "mixtures"))
    whisper_db: float = option(
        60.0, "How much too weakly the other clients send.", at_least=0, at_most=120
    )
    rounds: int = option(
        1, "In which it lies; mixtures needs about one for each client.", at_least=1
    )

    def aim(self, public: Public) -> Sequence[int]:
        return super().aim(public)[: 1 if self.lie == "whisper" else None]

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        shape = self.rounds, public.clients
        if self.lie == "whisper":
            factors = np.full(shape, 10 ** (self.whisper_db / 20))
            factors[:, list(self.aim(public))] = 1
        else:
            factors = rng.choice([-1.0, 1.0], shape)
        return [Plan(feedback=dict(enumerate(row)), discarded=True) for row in factors.tolist()]

    def check(self, scheme: Aggregator, size: Size) -> None:
        check_rounds(self.rounds, size.rounds)

    def check_applies(self, view: View) -> None:
        _require_radio(view)

    def memory(self, size: Size) -> float:
        return 8.0 * self.rounds * size.dimension


@dataclass(frozen=True, kw_only=True)
class PilotSpoofing(Eavesdropper):
    """An outsider who sends the server's pilot, so that signals add up at its own antenna."""

    power: float = option(
        1e4,
        "Of its pilot, over the server's.",
        label="Its pilot's power (the server's is 1)",
        at_least=0,
        at_most=1e20,
    )

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        return [Plan(pilot_power=self.power)] * self.rounds

    def check_applies(self, view: View) -> None:
        _require_radio(view)


def _require_radio(view: View) -> None:
    if view.heard is None or not view.heard.analogue:
        raise NotApplicable("No signals added up in the air, so there were no gains to falsify.")
