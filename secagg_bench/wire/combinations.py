"""From combinations of a view's numbers to the combinations of inputs that they give away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.wire import changes
from secagg_bench.wire.coins import SERVER
from secagg_bench.wire.elimination import eliminate, simplified
from secagg_bench.wire.findings import numbered
from secagg_bench.wire.ring import Ring, Signed, Words
from secagg_bench.wire.span import Combinations, Span

SMALL = 1000  # the largest factor that is printed, or handed to the attacks
CHECKS = 4


@dataclass(frozen=True)
class Learnt:
    """Rows of factors on inputs, whose products with them the coalition can compute modulo q."""

    ring: Ring
    places: Integers  # (k, 3) each input's round, client and entry
    rows: Words  # (m, k)
    sums: Words  # (rounds · entries, k) the rows that it is allowed
    has_sums: bool

    @classmethod
    def of(cls, span: Span, leaks: Combinations) -> "Learnt":
        """Of the leaks that are linear in the tested entries, and free of all others."""
        replays, scene, ring = span.replays, span.replays.scene, span.ring
        span.take_in(leaks)
        places: list[tuple[int, int, int]] = []
        groups = []
        for at, record in enumerate(replays.records):
            summed, rejected = replays.honest(record)
            for entry in sorted(span.entries):
                groups.append(range(len(places), len(places) + len(summed)))
                places += [(at, client, entry) for client in summed + rejected]

        def effect(place: tuple[int, int, int]) -> Words:
            change = np.zeros(scene.shape, np.int64)
            # A protocol may reject an input that is no multiple of the client's weight.
            weight = scene.setting.weights[place[1]]
            change[place] = step = weight if ring.divisor(weight) == 1 else 1
            return ring.times(span.apply(leaks, replays.moved(change)), pow(step, -1, ring.modulus))

        rows, where = np.transpose([effect(place) for place in places]), np.array(places)
        true = np.ones(len(rows), bool)
        for change in (changes.nudge(replays) for _ in range(CHECKS)):
            foreseen = ring.combine(rows, ring.of(change[tuple(where.T)])[:, None])[:, 0]
            true &= foreseen == span.apply(leaks, replays.moved(change))
        where[:, 0] = np.array([one.index for one in scene.rounds])[where[:, 0]]
        sums = np.array([np.isin(np.arange(len(places)), own) for own in groups], np.uint64)
        done = all(record.total is not None for record in replays.records)
        return cls(ring, where, rows[true], sums, done and SERVER in replays.coalition.members)

    def whole(self, round: int | None = None) -> tuple[Integers, Words]:
        """The places of one entry, and the rows on them that hold at every entry that was tested.

        With `round`, they take the inputs of no other.
        """
        within = np.ones(len(self.places), bool) if round is None else self.places[:, 0] == round
        each = [within & (self.places[:, 2] == entry) for entry in np.unique(self.places[:, 2])]
        common = sorted(set.intersection(*map(self._rows_on, each)), reverse=True)
        rows = np.array(common, np.uint64).reshape(-1, each[0].sum())
        return self.places[each[0]], self._news(each[0], rows)

    def describe(self) -> str:
        """The simplest leak, in words; nothing if it has no linear one."""
        places, rows = self.whole()
        single = rows[(np.count_nonzero(rows, axis=1) == 1) & (rows.max(axis=1, initial=0) == 1)]
        if len(single) > 1 and len(set(places[:, 0])) == 1:
            return f"the updates of {numbered('client', places[single.argmax(axis=1), 1])}"
        # The sums may shorten a row, but they also hide which client's messages are at fault.
        rows = np.vstack([replace(self, has_sums=False).whole()[1], rows])
        if not (whole := len(rows)):
            everywhere = np.ones(len(self.places), bool)
            places, rows = self.places, self._news(everywhere, simplified(self.ring, self.rows))
        if not len(rows):
            return ""
        row = rows[np.count_nonzero(rows, axis=1).argmin()]
        return self._words(places, row, entries=not whole)

    def _rows_on(self, own: Flags) -> set[tuple[int, ...]]:
        """The simplest rows that take only these places."""
        rows = np.vstack([self.rows, self.sums]) if self.has_sums else self.rows
        alone = eliminate(self.ring, np.hstack([rows[:, ~own], rows[:, own]]), int((~own).sum()))
        return set(map(tuple, simplified(self.ring, alone[0]).tolist()))

    def _news(self, own: Flags, rows: Words) -> Words:
        """Of `rows` on these places, those that are no combination of the sums."""
        sums = self.sums[:, own] != 0
        news = rows[:, ~sums.any(axis=0)].any(axis=1)
        for group in sums[sums.any(axis=1)]:
            news |= np.ptp(rows[:, group], axis=1) != 0
        return rows[news]

    def _words(self, places: Integers, row: Words, entries: bool) -> str:
        small, modulus = smallest(self.ring, row)
        used, factors = places[small != 0], small[small != 0].tolist()
        rounds, clients, columns = (sorted(set(one)) for one in used.T.tolist())
        if set(factors) == {1} and len(rounds) == len(columns) == 1:
            text = f"the {'sum' if len(clients) > 1 else 'update'} of {numbered('client', clients)}"
            text += f" at entry {columns[0]}" * entries
            text += f" in round {rounds[0]}" * (len(set(places[:, 0])) > 1)
        elif len(factors) <= 3 and max(map(abs, factors)) <= SMALL:
            text = _formula(factors, used.tolist(), entries, len(rounds) > 1)
        else:
            text = "the sum" if set(factors) == {1} else "a combination"
            text += f" of {numbered('entry', columns)}" * entries
            text += f" of {numbered('client', clients)}"
            text += f" in {numbered('round', rounds)}" * (len(rounds) > 1)
        return text + f", modulo 2^{modulus.bit_length() - 1}" * (modulus < self.ring.modulus)


def smallest(ring: Ring, row: Words) -> tuple[Signed, int]:
    """An equivalent row in the least whole numbers, and the modulus to which it holds."""
    divisor = min(map(ring.divisor, row))
    units = np.array([one for one in range(1, SMALL) if ring.divisor(one) == 1], np.uint64)
    multiples = ring.signed(ring.times(units[:, None], row))
    best = multiples[np.abs(multiples.astype(float)).max(axis=1).argmin()]
    best = np.array([int(one) // divisor for one in best])
    return best * np.sign(best[best != 0][0]), ring.modulus // divisor


def _formula(factors: Sequence[int], used: list[list[int]], entries: bool, rounds: bool) -> str:
    text = ""
    for factor, (index, client, entry) in zip(factors, used, strict=True):
        text += " plus " if factor > 0 else " minus "
        text += f"{abs(factor)} times " * (abs(factor) > 1)
        text += f"client {client}'s " + (f"entry {entry}" if entries else "update")
        text += f" in round {index}" * rounds
    return text.removeprefix(" plus ")
