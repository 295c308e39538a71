"""What is left of views once their model is subtracted, held to the noise that they declare.

Each round's residual gets noise of a tolerated size added, and is whitened by the sum of the two
covariances. If the model is right, every number is then an independent standard normal. Each test
allows a factor of `SLACK` beyond a margin for sampling that is passed about once in 10⁸ times.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import scipy

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.subcarriers import hermitian, mix, pair
from secagg_bench.scoring.errors import largest_entries, sampled

TOLERATED = 0.1  # of the signal's power: an update this noisy still counts as exposed
MISMATCH = 10  # an error in the channel estimate is declared on average only
SLACK, SIGMAS = 1.5, 6.0
CORRELATION = 0.1
# Correlations are taken between this many rows, on this many entries.
MOST_ROWS, MOST_ENTRIES = 2048, 4096
ENOUGH_ROWS, ENOUGH_ENTRIES = 16, 1_000_000
AGAIN = 2  # the rounds that are played again under further secrets

MEND = (
    " Give sb.ClearUploads its noise_variance or noise_covariance. In the air, return the "
    "variances from modulate, or a covariance from precode."
)
ENCODING = " Updates that an encoding saturates or rounds away also do this."


@dataclass
class Residuals:
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    noisy: bool = False  # whether any declared noise is large enough to hide something
    replicas: int = 0
    products: dict[int, Floats] = field(default_factory=dict)  # (K, K) by round, over replicas
    counts: dict[int, int] = field(default_factory=dict)  # the entries behind each of those
    squares: dict[int, tuple[Floats, int]] = field(default_factory=dict)  # by length: sums, rows
    rows: list[Floats] = field(default_factory=list)
    places: list[tuple[int, int, int]] = field(default_factory=list)  # replica, round, row

    def add(self, seen: Observation, sent: Floats, replica: int, index: int) -> None:
        white = self._whitened(seen, sent)
        count, length = white.shape
        self.replicas = replica + 1
        if self.products.setdefault(index, np.zeros((count, count))).shape == (count, count):
            self.products[index] += white @ white.T
            self.counts[index] = self.counts.get(index, 0) + length
        total, before = self.squares.get(length, (np.zeros(length), 0))
        self.squares[length] = total + np.einsum("ks,ks->s", white, white), before + count
        if not self.rows or len(self.rows[0]) == min(length, MOST_ENTRIES):
            # Half of the room is kept for the second replica.
            room = max(MOST_ROWS // (1 if replica else 2) - len(self.rows), 0)
            entries = np.random.default_rng(0).choice(length, min(length, MOST_ENTRIES), False)
            self.rows += list(white[:room, entries])
            self.places += [(replica, index, row) for row in range(min(count, room))]

    @property
    def enough(self) -> bool:
        """Whether more replicas would add little."""
        first = {index: count for index, count in self.counts.items() if index < AGAIN}
        if any(count < _needed(len(self.products[index])) for index, count in first.items()):
            return False
        plenty = len(self.rows) >= ENOUGH_ROWS or sum(first.values()) >= ENOUGH_ENTRIES
        return not self.noisy or (self.replicas > 1 and plenty)

    def fault(self) -> str | None:
        if not self.rows:
            return None
        return self._size() or self._across_draws() or self._across_rows() or self._by_entry()

    def _whitened(self, seen: Observation, sent: Floats) -> Floats:
        symbols = seen.compression.apply(sent)
        signal = mix(seen.gains, pair(symbols) if seen.paired else symbols)
        # A few large entries must not set the scale for all the others.
        powers = [
            np.mean(row[~largest_entries(row)] ** 2, dtype=float) for row in map(sampled, symbols)
        ]
        power = np.median([one for one in powers if one] or [0])
        floor = TOLERATED * power * np.sum(np.abs(seen.gains) ** 2, axis=2)  # (B, K)
        floor += MISMATCH * np.einsum("bkk->bk", seen.disturbance - seen.noise).real
        declared = np.einsum("bkk->bk", seen.noise).real
        self.noisy |= bool(np.any(declared > 0.1 * floor))
        floor += 1e-6 * floor.max() + 1e-13 * declared.max() + 1e-60
        tolerated = floor[..., None] * np.eye(floor.shape[1])

        rest = (seen.values - signal).astype(complex if seen.paired else float)
        draws = self.rng.standard_normal(rest.view(float).shape).view(rest.dtype)
        rest += mix(np.sqrt(tolerated), draws)
        covariance = seen.noise + tolerated
        variances, axes = np.linalg.eigh(covariance if seen.paired else covariance.real)
        variances = np.maximum(variances, floor.min())
        white = mix((axes / np.sqrt(variances)[:, None]) @ hermitian(axes), rest)
        return np.ascontiguousarray(white).view(float)[:, : seen.compression.rows]

    def _size(self) -> str | None:
        for index, products in self.products.items():
            count = self.counts[index] * len(products)
            ratio = np.trace(products) / count
            if not _within(ratio, ratio, SIGMAS / math.sqrt(2 * count)):
                return (
                    f"What arrives differs from what was sent by {ratio:.2g} times the variance "
                    f"that is declared or tolerated.{MEND}{ENCODING}"
                )
        return None

    def _across_rows(self) -> str | None:
        """The limits are those of a Gaussian matrix's singular values (Davidson and Szarek)."""
        for index, products in self.products.items():
            count = self.counts[index]
            least, most = np.linalg.eigvalsh(products / count)[[0, -1]]
            if not _within(least, most, (math.sqrt(len(products)) + SIGMAS) / math.sqrt(count)):
                return (
                    f"Across clients the noise is not as declared: some mixtures of them carry "
                    f"{max(least, 0):.2g} times the variance, and others {most:.2g} times.{MEND}"
                )
        return None

    def _across_draws(self) -> str | None:
        rows = np.array(self.rows)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        length, places = rows.shape[1], np.array(self.places)
        one, other = np.triu_indices(len(rows), 1)
        cosines = np.abs(rows @ rows.T)[one, other]
        replica, round, row = (places[one, axis] != places[other, axis] for axis in range(3))
        # White noise has a mean squared cosine of 1/length, and any pattern across entries more.
        apart = cosines[replica & (round | row)] ** 2
        limit = math.tanh(math.atanh(CORRELATION) + (SIGMAS + 1) / math.sqrt(max(length - 3, 1)))
        patterned = len(apart) and apart.mean() * length > SLACK * _chi_squared(len(apart), True)
        if not (patterned and apart.mean() > 0.25):  # else any two draws look alike
            if np.any(cosines[replica] > limit):
                return (
                    "The noise does not change with the secret seed, so anyone can remove it. Draw "
                    "it from round.rng(purpose). Coarse rounding also does this."
                )
            if np.any(cosines[round & ~replica] > limit):
                return "The noise of one round comes back in another. Draw it afresh in each round."
        if not patterned:
            return None
        return (
            "The noise is not independent from entry to entry, so some combinations of entries "
            f"carry less than is declared. Draw each entry afresh.{ENCODING}"
        )

    def _by_entry(self) -> str | None:
        for length, (total, count) in self.squares.items():
            bare: Integers = np.flatnonzero(total / count < _chi_squared(count, False, length) / 4)
            if len(bare):
                return (
                    f"{len(bare):,} of {length:,} entries, the first of them at {bare[0]}, carry "
                    "far less noise than is declared. Add it to every entry."
                )
        return None


def _needed(rows: int) -> float:
    """The entries that bring the margin on singular values down to a quarter."""
    return 16 * (math.sqrt(rows) + SIGMAS) ** 2


def _within(least: float, most: float, margin: float) -> bool:
    """For variances, given the margin on their square roots."""
    return bool(
        max(1 - margin, 0) ** 2 / SLACK <= max(least, 0) and most <= (1 + margin) ** 2 * SLACK
    )


def _chi_squared(count: int, upper: bool, tests: int = 1) -> float:
    """A limit on the mean of `count` squared standard normals."""
    quantile = scipy.stats.chi2.isf if upper else scipy.stats.chi2.ppf
    return float(quantile(1e-8 / tests, count) / count)
