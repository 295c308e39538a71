"""The interface of a server rule."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from secagg_bench.base.arrays import Floats


@dataclass(frozen=True)
class Groups:
    """What the server holds: a mean for each group that arrived. A group may be one client."""

    means: Floats  # (groups, d), which a rule must not change
    weights: Floats  # (groups,) their sample counts, all above zero
    poisoners: int = 0  # f: how many of them the rule must bear
    state: dict[Any, Any] = field(default_factory=dict)  # outlives the round


class ServerRule(ABC):
    """Makes one estimate of the groups' means."""

    # Whether it is the weighted mean, in which one client has a known weight.
    averages: ClassVar[bool] = False

    @abstractmethod
    def combine(self, groups: Groups) -> Floats:
        """The (d,) estimate."""

    def fewest(self, poisoners: int) -> int:
        """How many groups it needs to bear this many poisoned ones: by default n > 2f."""
        return 2 * poisoners + 1
