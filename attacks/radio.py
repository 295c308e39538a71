"""Adversaries who mislead clients about their radio channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.passive import Eavesdropper
from secagg_bench.base.checks import check_choice, check_count, check_number
from secagg_bench.base.errors import NotApplicable
from secagg_bench.federation.adversary import Plan, Public
from secagg_bench.transcripts.base import View
from secagg_bench.workloads.base import Size, check_rounds


@dataclass(frozen=True, kw_only=True)
class ChannelLie(Attack):
    """A server that reports false channel gains, so that all clients but one send too weakly.

    With `lie="mixtures"` she flips the signs of random gains instead. Each round is then a new
    equation in all clients, whose power stays as it was.
    """

    lie: str = "whisper"
    whisper_db: float = 60.0
    rounds: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("lie", self.lie, ("whisper", "mixtures"))
        check_number("whisper_db", self.whisper_db, at_least=0, at_most=120)
        check_count("rounds", self.rounds)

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
    """An outsider who sends the server's pilot, so that the clients' signals add up at her."""

    power: float = 1e4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("power", self.power, at_least=0, at_most=1e20)

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        return [Plan(pilot_power=self.power)] * self.rounds

    def check_applies(self, view: View) -> None:
        _require_radio(view)


def _require_radio(view: View) -> None:
    if view.heard is None or not view.heard.analogue:
        raise NotApplicable("No signals added up in the air, so there were no gains to falsify.")
