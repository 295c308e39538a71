"""The same-sum game: can the attacker tell apart small cohorts whose updates have one sum?

Each round a die picks one of three cohorts. In the plain one, honest clients hold updates in
opposite pairs. The swap passes each update to the next client, and the shift gives each pair a
smaller update and its opposite. Sparsifying, clipping and rounding treat opposites alike, so they
leave the three sums equal.

The game has 600 rounds of five clients with eight entries, or the least cohort that the scheme
allows; a slow scheme gets fewer. Over the air those entries carry a whole update's energy. The
attacker guesses with discriminants, a forest and the nearest earlier round, and its advantage is a
Clopper–Pearson bound. A small game hides masks that are merely wide, so the advantage of the best
swap at the real size is computed from the checked model, and the larger is reported. That counts
from 5%, or from 0.1% where differences between clients are hardly better hidden than their sum.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.base.arrays import Extremes, Floats, Integers
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng, derive_seed
from secagg_bench.base.shared import shared
from secagg_bench.experiment.checks.guessing import Rounds, advantages
from secagg_bench.federation.adversary import Adversary, Plan
from secagg_bench.federation.loop import Loop, Played
from secagg_bench.federation.settings import Federation
from secagg_bench.linear.subcarriers import mix, unpair
from secagg_bench.transcripts.base import Access, Insider, View
from secagg_bench.workloads.base import Cohort, Size

if TYPE_CHECKING:
    from torch import nn

GAMES = ("swap", "shift")
FEWEST_CLIENTS, CLIENTS, MOST_CLIENTS = 3, 5, 64
DIMENSIONS, MOST_ENTRIES = (8, 64), 20_000
ROUNDS, FEWEST_ROUNDS = 600, 120
WIDE = 2000  # numbers in a view; such views and larger cohorts cost more, and get fewer rounds
# Many short runs try many secrets, and a few long ones show masks that come back later.
SHORT_RUNS, LONG_RUN, LONGEST_RUN = (2,) * 8, 16, 64
PROBE = 6  # rounds that try a size
DITHER = 1e-3  # of the updates' size: sums that differ by floating-point rounding are the same

_PLAYED: dict[object, dict[str, float]] = {}


@dataclass(frozen=True, kw_only=True)
class _Dealt(Cohort):
    hands: Floats  # (3, clients, d)
    picks: Integers  # by round

    def updates(
        self,
        clients: Sequence[int],
        round_index: int = 0,
        models: Sequence[nn.Module] | None = None,
    ) -> Floats:
        return np.array(self.hands[self.picks[round_index]])

    def extremes(self, models: Sequence[nn.Module] | None = None) -> Extremes:
        return ((self.dimension, float(np.abs(self.hands).max())),)


@dataclass(frozen=True)
class _Watcher(Adversary):
    stands: Access

    def access(self, clients: int) -> Access:
        return self.stands


@dataclass(frozen=True)
class Game:
    """`access`, `size` and `rounds` are the cell's.

    `scale` is the size of an update's larger entries, and `norm` is its length.
    """

    scheme: Aggregator
    access: Access
    federation: Federation
    size: Size
    rounds: int
    scale: float
    norm: float
    seed: int

    def play(self) -> dict[str, float]:
        """A lower bound on the advantage in each game. Raises if no small cohort is allowed."""
        if self.size.clients - len(self.access.colluders) < 2:
            return dict.fromkeys(GAMES, 0.0)  # the sum is one client's
        access, hands, probe = self._smallest()
        # A receiver's noise would drown a few entries that lacked the whole update's energy.
        loud = power_of_two(self.norm / math.sqrt(hands.shape[2]))
        if loud > self.scale and any(view.heard and view.heard.analogue for view in probe):
            return replace(self, scale=loud).play()
        # Adversaries whose views of one run are the same to the bit play the same game.
        seen = hashlib.sha256(b"".join(one.tobytes() for view in probe for one in _features(view)))
        with np.printoptions(threshold=sys.maxsize, precision=17):  # a repr may omit options
            options = repr((self.scheme, getattr(self.scheme, "__dict__", None), self.federation))
        key = type(self.scheme), options, seen.digest(), hands.tobytes(), self._long_run, self.seed
        if key not in _PLAYED:
            _PLAYED[key] = shared(key, lambda: self._play(access, hands, len(probe[0].raw())))
        return _PLAYED[key]

    @property
    def _long_run(self) -> int:
        return min(max(self.rounds, LONG_RUN), LONGEST_RUN)

    def _play(self, access: Access, hands: Floats, width: int) -> dict[str, float]:
        rng = derive_rng(self.seed, "game")
        total = ROUNDS * min(CLIENTS / hands.shape[1], 1) ** 2 / (2 if width > WIDE else 1)
        wanted, lengths = max(0 if self.scheme.slow else total, FEWEST_ROUNDS), list[int]()
        cycle = itertools.cycle((*SHORT_RUNS, self._long_run))
        while sum(lengths) < wanted:
            lengths.append(next(cycle))
        picks = [rng.integers(len(hands), size=length) for length in lengths]
        views = [
            _features(played.view)
            for run, rolled in enumerate(counted(picks, "same-sum game, run"))
            for played in self._run(access, hands, rolled, run)
        ]
        raw, equalised = map(_padded, zip(*views, strict=True))
        runs = np.arange(len(picks)).repeat(lengths)
        rounds = Rounds(raw, equalised, np.concatenate(picks), runs)
        return dict(zip(GAMES, advantages(rounds, DITHER * self.scale, rng), strict=True))

    def _run(self, access: Access, hands: Floats, picks: Integers, run: int) -> list[Played]:
        _, clients, dimension = hands.shape
        loop = Loop(
            self.scheme,
            _Watcher(access),
            _Dealt(clients=clients, dimension=dimension, hands=hands, picks=picks),
            derive_seed(self.seed, "game", run),
            federation=self.federation,
            replica=1,
        )
        return list(loop.rounds([Plan()] * len(picks)))

    def _smallest(self) -> tuple[Access, Floats, list[View]]:
        """The least cohort that finishes a round, with the cell's share of colluders."""
        real, rng = self.size, derive_rng(self.seed, "cohorts")
        fewest = FEWEST_CLIENTS if self.scheme.slow else CLIENTS
        for dimension in (*DIMENSIONS, min(real.dimension, MOST_ENTRIES)):
            for clients in range(min(fewest, real.clients), min(real.clients, MOST_CLIENTS) + 1):
                share = math.ceil(len(self.access.colluders) * clients / real.clients)
                honest = max(clients - share, 2)
                access = self.access
                if isinstance(access, Insider):
                    access = replace(access, colluders=frozenset(range(honest, clients)))
                hands = self.scale * _hands(clients, honest, dimension, rng)
                with contextlib.suppress(Exception):  # a plug-in may refuse a size in any way
                    tried = self._run(access, hands, np.arange(PROBE) % len(hands), -1)
                    if any(played.result is not None for played in tried):
                        return access, hands, [played.view for played in tried]
        raise NotApplicable(
            f"The scheme finishes no round with at most {MOST_CLIENTS} clients and "
            f"{MOST_ENTRIES:,} entries."
        )


def power_of_two(size: float) -> float:
    """The greatest that `size` reaches, so that cells of like sizes share a game."""
    return 2.0 ** math.floor(math.log2(size)) if size else 0.0


def _hands(clients: int, honest: int, dimension: int, rng: np.random.Generator) -> Floats:
    """The plain, swapped and shifted cohorts, (3, clients, d), with entries in [−1, 1]."""
    shape = (2, clients, dimension)
    plain, other = rng.uniform(0.25, 1, shape) * rng.choice([-1, 1], shape)
    paired = honest // 2 * 2
    for updates in (plain, other):
        updates[1:paired:2] = -updates[:paired:2]
    swapped, shifted = plain.copy(), plain.copy()
    swapped[:honest] = np.roll(plain[:honest], 1, axis=0)
    shifted[:paired] = other[:paired] / 4
    return np.stack([plain, swapped, shifted])


def _features(view: View) -> tuple[Floats, Floats]:
    """The raw view, and each client's symbols by least squares through its own channel."""
    raw = np.asarray(view.raw(), float)
    seen = view.linear() if view.heard is None else view.heard.unprocessed(view)
    if isinstance(seen, str):
        return raw, np.zeros(0)
    symbols = mix(np.linalg.pinv(seen.gains), seen.values)
    return raw, unpair(symbols, seen.compression.rows).ravel()


def _padded(rows: Sequence[Floats]) -> Floats:
    table = np.zeros((len(rows), max(1, *map(len, rows))))
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return np.nan_to_num(table, copy=False)
