"""Which scheme to use against one adversary."""

from collections.abc import Sequence
from dataclasses import dataclass

MOST_IDENTIFIED = 0.2  # the highest proven limit that counts as protection
USEFUL_LOSS = 0.1  # of accuracy, against the most accurate scheme
ACCURACY_TIE = 0.02  # trials differ by about as much

RULE = (
    "A scheme qualifies against an adversary if it is proved that she can identify at most "
    f"{MOST_IDENTIFIED:.0%} of the records over the whole run, none of her attacks refutes that, "
    f"and it trains to within {100 * USEFUL_LOSS:.0f} points of the most accurate run. The "
    f"advice is the cheapest of those that qualify within {100 * ACCURACY_TIE:.0f} points of their "
    "best accuracy. A low measured leak qualifies nothing, since a stronger attack may exist."
)


@dataclass(frozen=True)
class Option:
    scheme: str
    accuracy: float
    limit: float  # on the share of records identified; 1 where none holds
    cost: float

    @property
    def protects(self) -> bool:
        return self.limit <= MOST_IDENTIFIED


def qualified(options: Sequence[Option], best_accuracy: float) -> list[Option]:
    return [one for one in options if one.protects and one.accuracy >= best_accuracy - USEFUL_LOSS]


def recommend(options: Sequence[Option], best_accuracy: float) -> Option | None:
    fit = qualified(options, best_accuracy)
    best = max((one.accuracy for one in fit), default=0)
    close = [one for one in fit if one.accuracy >= best - ACCURACY_TIE]
    return min(close, key=lambda one: (one.cost, one.limit), default=None)
