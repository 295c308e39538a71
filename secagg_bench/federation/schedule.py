"""Who takes part in which round, and the limit that clients put on their own turns."""

from collections import Counter
from collections.abc import Iterable, Sized
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.federation.settings import sample_clients


@dataclass(frozen=True)
class Schedule:
    """A public list of `rounds` cohorts of `count` clients, with no client in more than `most`.

    Where that limit cannot bind, each cohort is drawn afresh. Otherwise clients queue in one random
    order, which spaces their turns evenly.
    """

    clients: int
    count: int
    rounds: int
    most: int | None
    group_size: int
    seed: int

    def __post_init__(self) -> None:
        self._draw(0)
        if self.most is not None and (needed := self.turns) > self.most:
            raise InputError(
                f"Its epsilon holds for scheme.rounds={self.most} turns of each client, and "
                f"{self.rounds} rounds of {self.count} of {self.clients} clients need {needed}. "
                f"Set scheme.rounds={needed}, or lower measure.rounds or measure.participants."
            )

    @property
    def turns(self) -> int:
        """The lowest limit under which the run can be filled."""
        return -(-self.rounds * self.count // self.clients)

    @property
    def spacing(self) -> int:
        """The fewest rounds from one of a client's turns to its next, if clients queue."""
        return self.clients // self.count

    def cohort(self, index: int, including: int | None = None) -> tuple[int, ...]:
        """A server may put the group of the client `including` in the place of another."""
        cohort, size = self._cohort(index), self.group_size
        if including is None or including in cohort:
            return cohort
        first = including - including % size
        return tuple(sorted([*range(first, first + size), *cohort[size:]]))

    def _cohort(self, index: int) -> tuple[int, ...]:
        if not self._queued:
            return self._draw(index)
        size = self.group_size
        queue = derive_rng(self.seed, "queue").permutation(self.clients // size)
        places = index * self.count // size + np.arange(self.count // size)
        groups = np.sort(queue[places % len(queue)])
        return tuple((groups[:, None] * size + np.arange(size)).ravel().tolist())

    @property
    def _queued(self) -> bool:
        return self.most is not None and self.most < self.rounds

    def _draw(self, index: int) -> tuple[int, ...]:
        rng = derive_rng(self.seed, "participants", index)
        return sample_clients(self.clients, self.count, self.group_size, rng)


def too_few(clients: Sized, scheduled: int) -> bool:
    """Whether the mean of these would do the model more harm than good."""
    return 4 * len(clients) < scheduled


class Turns:
    """Each client's own count of the rounds in which it sent an update."""

    def __init__(self, limit: Guarantee) -> None:
        self._limit = limit
        self._taken: Counter[int] = Counter()
        self._latest: dict[int, int] = {}

    def allows(self, client: int, index: int) -> bool:
        if self._limit.turns is None or client not in self._latest:
            return True
        rested = index - self._latest[client] >= self._limit.spacing
        return rested and self._taken[client] < self._limit.turns

    def take(self, clients: Iterable[int], index: int) -> None:
        for client in clients:
            self._taken[client] += 1
            self._latest[client] = index
