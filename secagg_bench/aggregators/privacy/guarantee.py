"""All that a scheme promises, in one object.

The neighbouring relation is client-level zero-out: one client's updates are replaced by zeros in
every round, and it still takes part and adds its noise. The server sees who uploads, so sampling
clients earns no amplification.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar

from secagg_bench.base.checks import check_choice, check_count, check_number

ADVERSARIES = ("outsider", "server", "colluders")


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """A scheme's claims, which the toolkit checks. The default claims nothing.

    With a `sensitivity`, the noise that each adversary really faces is accounted as Gaussian.
    """

    per_record: ClassVar[bool] = False  # whether it is for a record, as `sampled.py`'s is

    hides_from: tuple[str, ...] = ()  # those of `ADVERSARIES` who learn only sums of updates
    epsilon: float | None = None  # the target, over all of a client's turns
    delta: float = 1e-5
    sensitivity: float | None = None  # Δ: the largest norm that one client puts under the noise
    noise_multiplier: float | None = None  # a round's noise over Δ
    turns: int | None = None  # the most rounds in which one client takes part
    spacing: int = 1  # the fewest rounds from one turn to the next
    trusts: str = ""  # whom ε relies on

    def __post_init__(self) -> None:
        for adversary in self.hides_from:
            check_choice("adversary in hides_from", adversary, ADVERSARIES)
        check_number("A guarantee's epsilon", self.epsilon or 0, at_least=0)
        check_number("A guarantee's delta", self.delta, at_least=0, below=1)
        if self.sensitivity is not None:
            check_number("A guarantee's sensitivity", self.sensitivity, above=0)
        if self.turns is not None:
            check_count("A guarantee's turns", self.turns)

    def epsilon_for(self, information: float) -> float | None:
        """ε against a receiver who gathered hᵀN⁻¹h = `information`; None if nothing is proven."""
        if self.sensitivity is None:
            return None
        if information in (0, math.inf):
            return information
        return self._epsilon(self.sensitivity * math.sqrt(information))

    def success_bound(self, chance: float, information: float) -> float:
        """How often that receiver can be right about a client's data, if a guess has `chance`."""
        if self.sensitivity is None or information == math.inf:
            return 1.0
        shift = self.sensitivity * math.sqrt(information)
        return self._success(chance, shift) if shift else chance

    def columns(self) -> dict[str, Any]:
        """What results.csv says of it."""
        if self.epsilon is None:
            return {}
        turns = f"up to {self.turns:,}" if self.turns else "all"
        return {
            "epsilon_target": self.epsilon,
            "noise_multiplier": self.noise_multiplier,
            "dp_delta": self.delta,
            "privacy_unit": f"a client, in {turns} of the rounds",
            "trusts": self.trusts,
        }

    def _epsilon(self, shift: float) -> float:
        """Gaussian mechanisms compose into one, in which a client moves `shift` deviations."""
        import dp_accounting

        return float(dp_accounting.get_epsilon_gaussian(1 / shift, self.delta))

    def _success(self, chance: float, shift: float) -> float:
        """Φ(Φ⁻¹(chance) + μ), of Hayes, Mahloujifar and Balle (arXiv 2302.07225).

        Two candidates' updates can lie 2Δ apart, but the proof compares each with one common
        reference, the client that sends zeros, and so μ = Δ·√information.
        """
        normal = NormalDist()
        return normal.cdf(normal.inv_cdf(chance) + shift)
