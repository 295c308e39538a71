"""Clients that lie: what they know of a round, and the class from which they are written."""

import contextlib
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Round
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.options import Options, option
from secagg_bench.federation.adversary import Public
from secagg_bench.transcripts.base import Access, Insider
from secagg_bench.workloads.base import Size, Task
from secagg_bench.workloads.records import Records

NOT_ADMITTED = (
    "The poisoners' updates went through the scheme's own client code. Real poisoners could skip "
    "any clipping in it, and do more harm."
)


@dataclass(frozen=True)
class Knowledge:
    """What the poisoners know of a round: as is usual, every update and the server's rule."""

    public: Public
    _round: Round  # as it would be if they were honest
    rows: list[int]  # theirs
    rng: np.random.Generator
    # The others' updates reach them through this alone, so that the loop can tell if they did.
    rehearse: Callable[[Round], Outcome]
    # Their (poisoners, d) updates, after each has passed its records through a function.
    train: Callable[[Callable[[Records], Records]], Floats]

    @property
    def weights(self) -> Floats:
        return self._round.weights

    @property
    def own(self) -> Floats:
        """The (poisoners, d) updates that they would honestly send."""
        return self._round.updates[self.rows]

    @functools.cached_property
    def honest(self) -> Floats:
        """The others' (clients, d) updates after their steps, or their own if they are alone."""
        sent = None
        with contextlib.suppress(RoundAborted):
            sent = self.rehearse(self._round).sent
        others = np.delete(self._round.updates if sent is None else sent, self.rows, axis=0)
        return others if len(others) else self.own

    def estimate(self, forged: Floats) -> Floats | None:
        """What the server would make of the round. None if it would give no mean."""
        try:
            return self.rehearse(self._poisoned(forged)).mean
        except (RoundAborted, InputError):  # a scheme's own range check may refuse it
            return None

    def _poisoned(self, forged: Floats) -> Round:
        updates = np.array(self._round.updates)
        updates[self.rows] = forged
        return replace(self._round, updates=updates, poisoners=frozenset(self.rows))


@dataclass(frozen=True, kw_only=True)
class Poisoner(Options, ABC):
    """Subclasses implement `forge`. A server that attacks has the poisoners on its side."""

    clients: int = option(1, "How many poison: the last ones.", label="Poisoners", at_least=0)
    power: float = option(
        1.0,
        "Over the air, each one's limit over the power budget or, without one, over the most that "
        "an honest client spends.",
        label="Poisoner's power (over the budget)",
        above=0,
        at_most=1e12,
    )

    @abstractmethod
    def forge(self, known: Knowledge) -> Floats:
        """What they send: (d,) for all, or (poisoners, d)."""

    def triggered(self, records: Records, task: Task) -> Records | None:
        """For a backdoor: these records with its trigger, under the labels that it wants."""
        return None

    def check(self, scheme: Aggregator, size: Size) -> None:
        if self.clients >= size.clients:
            raise InputError(
                f"poison.clients={self.clients} leaves none of the {size.clients} clients honest. "
                f"Use at most {size.clients - 1}."
            )

    def among(self, clients: int) -> Sequence[int]:
        return range(clients - self.clients, clients)

    def joining(self, access: Access, clients: int) -> Access:
        """A server that did not know what they sent would seem to learn less than it can."""
        if not (self.clients and isinstance(access, Insider)):
            return access
        return replace(access, colluders=access.colluders.union(self.among(clients)))

    def poison(self, known: Knowledge) -> Round:
        forged, shape = np.asarray(self.forge(known), float), known.own.shape
        if forged.shape not in (shape, shape[1:]) or not math.isfinite(np.abs(forged).max()):
            raise InputError(
                f"{type(self).__name__}.forge must return finite numbers of the shape {shape[1:]} "
                f"or {shape}. It gave the shape {forged.shape}."
            )
        return replace(known._poisoned(forged), poison_power=self.power)


@dataclass(frozen=True, kw_only=True)
class NoPoison(Poisoner):
    """Every client is honest."""

    clients: int = field(default=0, init=False)
    power: float = field(default=1.0, init=False)

    def forge(self, known: Knowledge) -> Floats:
        return known.own
