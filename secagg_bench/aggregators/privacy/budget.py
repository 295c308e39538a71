"""The options of a promised ε, and the Gaussian noise that meets it."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Self

from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option

DEFAULT_EPSILON = 4.0


@dataclass(frozen=True, kw_only=True)
class Budget(Options):
    """Noise calibrated to (`epsilon`, `dp_delta`) over `rounds` turns of each client.

    Within the options' limits, the noise's variance and its square stay inside float64's range.
    """

    epsilon: float | None = option(
        DEFAULT_EPSILON,
        "The target, for one client's updates replaced by zeros.",
        label="Target ε",
        at_least=0.01,
        at_most=1e6,
    )
    noise_multiplier: float | None = option(
        None, "A round's noise over clip_norm; replaces epsilon.", at_least=1e-3, at_most=1e6
    )
    dp_delta: float = option(
        1e-5, "The δ at which ε holds.", label="Privacy parameter δ", above=0, below=1
    )
    rounds: int | None = option(
        1,
        "The most in which one client takes part; null is as few as fill a training run.",
        label="Most turns of a client",
        at_most=10**12,
    )
    clip_norm: float = option(
        1.0, "The largest norm of an update.", label="Clipping norm", at_least=1e-20, at_most=1e20
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise_multiplier is None and self.epsilon is None:
            raise InputError("epsilon must be a number, unless noise_multiplier is given.")
        if self.noise_multiplier is not None and self.epsilon not in (None, DEFAULT_EPSILON):
            raise InputError("epsilon and noise_multiplier each fix the other. Give one of them.")

    @property
    def turns(self) -> int:
        return self.rounds or 1

    def for_training(self, rounds: int, turns: int, spacing: int) -> Self:
        """Itself, for a run that needs `turns` of a client, `spacing` apart if clients queue."""
        return replace(self, rounds=self.rounds or turns)

    def composition(self) -> float:
        """The squared sensitivity of all of a client's turns, in units of one turn's."""
        return self.turns

    def multiplier(self) -> float:
        """A round's Gaussian noise over the sensitivity."""
        if self.noise_multiplier is not None:
            return self.noise_multiplier
        return math.sqrt(self.composition()) * _multiplier(self.epsilon, self.dp_delta)

    def promise(self, accountant: Guarantee, multiplier: float) -> Guarantee:
        """The `accountant` with this budget's claims, given the noise that is really added."""
        stated = replace(
            accountant, delta=self.dp_delta, turns=self.turns, noise_multiplier=multiplier
        )
        if self.noise_multiplier is None:
            return replace(stated, epsilon=self.epsilon)
        assert stated.sensitivity is not None
        information = self.composition() / (multiplier * stated.sensitivity) ** 2
        return replace(stated, epsilon=stated.epsilon_for(information))


@dataclass(frozen=True, kw_only=True)
class SharedBudget(Budget):
    """Each client adds a share of the noise, which only protects inside the sum."""

    tolerated_dropouts: int = option(
        0, "The target still holds without the noise of this many in a sum.", at_least=0
    )
    tolerated_colluders: int = option(0, "And without that of this many more.", at_least=0)

    def trusted(self) -> str:
        spared = self.tolerated_dropouts + self.tolerated_colluders
        who = f"all but {spared:,} of a round's clients" if spared else "every client of a round"
        return f"{who} to add its secret share of the noise"

    def shares(self, clients: int) -> int:
        """How many shares of the noise can be counted on in a sum of `clients`."""
        left = clients - self.tolerated_dropouts - self.tolerated_colluders
        if left < 1:
            raise InputError(
                f"tolerated_dropouts and tolerated_colluders leave none of the {clients} clients "
                "of a sum to add noise. Lower them."
            )
        return left


@functools.cache
def _multiplier(epsilon: float, delta: float) -> float:
    import dp_accounting

    return float(dp_accounting.get_sigma_gaussian(epsilon, delta))
