"""A plug-in as a black box: its rounds played again, with other updates and other secrets."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from secagg_bench.aggregators.base import Aggregator, Round
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import RoundAborted
from secagg_bench.base.seeds import derive_rng, derive_seed
from secagg_bench.transcripts.base import Access, Insider, Transcript, View
from secagg_bench.wire.coins import bits_of
from secagg_bench.wire.wire import Turnout

PUBLIC = ("channel", "groups", "ring")  # purposes for which the toolkit draws what everyone knows
SHORT = (2, 8, 64)  # entries
TELLING_SIZE, TELLING_COUNT = 2**16, 8  # a coin with less could be found in a view by chance
UNNOTED = -1


class Coin(NamedTuple):
    """One row of one draw from `round.rng(purpose)`; or all that it gives in other ways."""

    round: int
    purpose: str
    draw: int = UNNOTED
    row: int = 0


@dataclass(frozen=True)
class Secrets:
    """Those of one replay. Coins that are not `fresh` are the same in all replays."""

    seed: int
    salt: int
    fresh: Callable[[Coin], bool]
    drawn: dict[Coin, NDArray[Any]] = field(default_factory=dict)

    def entropy(self, coin: Coin) -> str:
        self.drawn.setdefault(coin, np.zeros(0))
        return f"{self.seed} {self.salt * self.fresh(coin)} {coin.round} {coin.purpose}"


class _Generator(np.random.Generator):
    """It notes the usual draws, and takes each row of them from the fixed or the fresh stream."""

    def __init__(self, round: "_Round", purpose: str) -> None:
        self._secrets, self._coin = round.secrets, Coin(round.index, purpose)
        self._shape, self._count = round.updates.shape, 0
        super().__init__(bits_of(self._secrets.entropy(self._coin)))
        names = (f"{round.secrets.seed} {salt} {self._coin}" for salt in (0, round.secrets.salt))
        self._streams = [np.random.Generator(bits_of(name)) for name in names]

    def _draw(self, method: str, *arguments: Any, **options: Any) -> Any:
        fixed, fresh = (getattr(one, method)(*arguments, **options) for one in self._streams)
        values, (clients, dimension) = np.array(fixed), self._shape
        seeds = values.ndim < 2 and dimension != values.size <= clients**2
        width = 1 if seeds or not values.size else values.shape[-1] if values.ndim else 1
        rows, others = values.reshape(-1, width), np.reshape(fresh, (-1, width))
        for at, row in enumerate(rows):
            coin = self._coin._replace(draw=self._count, row=at)
            if self._secrets.fresh(coin):
                row[:] = others[at]
            self._secrets.drawn[coin] = row.copy()
        self._count += 1
        return values[()]


for _method in ("integers", "normal", "poisson", "random", "standard_normal", "uniform"):
    setattr(_Generator, _method, functools.partialmethod(_Generator._draw, _method))


@dataclass(frozen=True, kw_only=True)
class _Round(Round):
    secrets: Secrets

    def rng(self, purpose: str) -> np.random.Generator:
        return _Generator(self, purpose)

    def seed_for(self, purpose: str) -> int:
        return derive_seed(0, self.secrets.entropy(Coin(self.index, purpose)))


@dataclass(frozen=True)
class Replayed:
    """One round."""

    view: View
    transcript: Transcript | None
    mean: Floats | None  # None if it aborted
    sent: Floats

    @property
    def contributors(self) -> tuple[int, ...]:
        return () if self.transcript is None else tuple(self.transcript.contributors)


@dataclass(frozen=True, eq=False)
class Box:
    """`round` is the cell's first. The adversary keeps its views of the `rounds`."""

    scheme: Aggregator
    round: Round
    access: Access
    seed: int
    stage: str  # from which absent clients are silent
    rounds: tuple[Turnout, ...] = (Turnout(0),)

    @property
    def shape(self) -> tuple[int, int, int]:
        clients, dimension = self.round.updates.shape
        return len(self.rounds), clients, dimension

    @functools.cached_property
    def usual(self) -> float:
        """The size of an update's larger entries."""
        sizes = np.abs(self.round.updates[self.round.updates != 0])
        return float(np.quantile(sizes, 0.9)) if sizes.size else 0.1

    def over(self, *rounds: Turnout) -> "Box":
        return replace(self, rounds=rounds)

    def among(self, colluders: frozenset[int]) -> "Box":
        if not isinstance(self.access, Insider):
            return self
        return replace(self, access=replace(self.access, colluders=colluders))

    def cut(self, clients: int, dimension: int) -> "Box":
        """With the first clients, and the entries that are largest."""
        whole = self.round
        order = np.argsort(-np.abs(whole.updates).sum(axis=0), kind="stable")[:dimension]
        updates = whole.updates[:clients, np.sort(order)]
        extremes = tuple((len(order), size) for size in sorted(e for _, e in whole.extremes)[-1:])
        round = Round(updates=updates, weights=whole.weights[:clients], extremes=extremes)
        round = replace(round, dropout_rate=whole.dropout_rate, decode=whole.decode)
        return replace(self, round=round).among(self.access.colluders & {*range(clients)})

    def shortest(self, clients: int | None = None) -> "Box":
        """On the fewest entries that the scheme takes, and with so few `clients` if it allows."""
        _, everyone, whole = self.shape
        for count in dict.fromkeys([min(clients or everyone, everyone), everyone]):
            for dimension in (min(one, whole) for one in SHORT):
                with contextlib.suppress(Exception):  # a plug-in may refuse a size in any way
                    short = self.cut(count, dimension)
                    if short.over(Turnout(0)).play()[0].mean is not None:
                        return short
        return self

    def secrets(self, salt: int) -> Secrets:
        """With all the coins drawn again that the adversary is not known to hold."""
        held = self._held if salt else frozenset()
        return Secrets(self.seed, salt, lambda one: one.purpose not in PUBLIC and one not in held)

    def play(self, updates: Floats | None = None, secrets: Secrets | None = None) -> list[Replayed]:
        """On (rounds, clients, d) updates. A scheme with state also plays the rounds between."""
        cohorts = np.broadcast_to(self.round.updates if updates is None else updates, self.shape)
        secrets, state, played = secrets or self.secrets(0), dict[Any, Any](), []
        kept = {turnout.index: at for at, turnout in enumerate(self.rounds)}
        self.scheme.check(*self.shape[1:])
        self.scheme.prepare(*self.shape[1:])
        for index in range(max(kept) + 1):
            if index in kept:
                at = kept[index]
                played.append(self._round(cohorts[at], self.rounds[at], secrets, state))
            elif state or not index:
                self._round(cohorts[0], Turnout(index), secrets, state)
        return played

    def _round(
        self, updates: Floats, turnout: Turnout, secrets: Secrets, state: dict[Any, Any]
    ) -> Replayed:
        weights, colluders, index = self.round.weights, self.access.colluders, turnout.index
        clients, dropouts = tuple(range(len(updates))), dict.fromkeys(turnout.absent, self.stage)
        round = replace(
            _Round(**vars(self.round), secrets=secrets),
            updates=np.array(updates),
            dropouts=dropouts | dict.fromkeys(turnout.leaving, "unmasking"),
            identities=clients,
            colluders=colluders,
            record=True,
            seed=derive_seed(0, secrets.entropy(Coin(0, "round.seed"))),
            index=index,
            state=state,
        )
        transcript: Any
        sent: Any
        try:
            outcome = self.scheme.run_round(round)
            transcript, mean, sent = outcome.transcript, outcome.mean, outcome.sent
        except RoundAborted as abort:
            transcript, mean, sent = abort.transcript, None, abort.sent
        transcript = transcript if isinstance(transcript, Transcript) else None
        sent = updates if sent is None else sent
        rng = derive_rng(self.seed, secrets.salt, index)
        heard = None if transcript is None else transcript.view(self.access, rng)
        own, own_sent = ({one: rows[one] for one in colluders} for rows in (updates, sent))
        view = View(clients, weights, updates.shape[1], heard, own, own_sent)
        return Replayed(view, transcript, mean, sent)

    @functools.cached_property
    def _held(self) -> frozenset[Coin]:
        """The coins that stand in its view as they were drawn, such as seeds that it was given."""
        rng, found = derive_rng(self.seed, "held"), []
        one, other = self.usual * rng.uniform(-1, 1, (2, *self.shape))
        for updates, salt in ((one, 0), (other, 0), (other, 1)):
            secrets = Secrets(self.seed, salt, lambda coin: coin.purpose not in PUBLIC)
            numbers = numbers_of(self.play(updates, secrets)).astype(float)
            found.append(dict(_places(secrets.drawn, numbers)))
        first, moved, redrawn = found
        # A draw around an update, as in normal(update, σ), is an upload and no coin.
        return frozenset(
            coin for coin, place in first.items() if moved.get(coin) == place and coin in redrawn
        )


def numbers_of(played: list[Replayed]) -> NDArray[Any]:
    """The raw views as one vector, of the type that the plug-in gave them."""
    views = [np.asarray(one.view.raw()).ravel() for one in played]
    return np.concatenate([one for one in views if one.size] or [np.zeros(0)])


def _places(drawn: Mapping[Coin, NDArray[Any]], numbers: Floats) -> Iterator[tuple[Coin, float]]:
    """Each coin that is found among the numbers, with its first value."""
    order = np.argsort(numbers, kind="stable")
    ranked = numbers[order]
    for coin, row in drawn.items():
        values = row.astype(float)
        telling = row.dtype.kind == "f" or row.size >= TELLING_COUNT
        if not (row.size and (telling or np.abs(values).max() >= TELLING_SIZE)):
            continue
        first, last = (np.searchsorted(ranked, values[0], side) for side in ("left", "right"))
        if any(np.array_equal(numbers[at : at + row.size], values) for at in order[first:last]):
            yield coin, float(values[0])
