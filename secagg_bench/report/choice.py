"""Which scheme to use against one adversary, from its accuracy, leakage and cost."""

from collections.abc import Sequence
from dataclasses import dataclass

# Differences up to these are ties: trials differ by about as much.
ACCURACY_TIE, LEAKAGE_TIE, COST_TIE = 0.01, 0.05, 0.1
USEFUL_LOSS = 0.02  # of accuracy, against the best scheme
WEAK_EPSILON = 10  # beyond this, e^ε bounds next to nothing

RULE = (
    "One scheme beats another if it is no worse in accuracy, images identified and channel uses, "
    f"and better in one. Differences up to {ACCURACY_TIE:.0%} of the test images, "
    f"{LEAKAGE_TIE:.0%} of the private images and {COST_TIE:.0%} of the cost are ties. A "
    "scheme that exposed a client beats none that did not."
)


@dataclass(frozen=True)
class Option:
    scheme: str
    accuracy: float
    leakage: float  # the fraction of images identified
    cost: float
    held: bool  # the attack worked on its control, and exposed no client here


def beats(one: Option, other: Option) -> bool:
    gains = (
        (one.accuracy - other.accuracy) / ACCURACY_TIE,
        (other.leakage - one.leakage) / LEAKAGE_TIE,
        (other.cost - one.cost) / (COST_TIE * max(one.cost, other.cost)),
    )
    return min(gains) >= -1 and max(gains) > 1 and one.held >= other.held


def unbeaten(options: Sequence[Option]) -> list[Option]:
    return [one for one in options if not any(beats(other, one) for other in options)]


def recommend(options: Sequence[Option]) -> Option | None:
    """Of the schemes that held, the cheapest among those nearly as accurate as the best of them."""
    held = [one for one in options if one.held]
    if not held:
        return None
    best = max(one.accuracy for one in held)
    useful = unbeaten([one for one in held if one.accuracy >= best - USEFUL_LOSS])
    return min(useful, key=lambda one: (one.cost, one.leakage))
