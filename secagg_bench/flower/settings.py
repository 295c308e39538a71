"""The options of Flower's SecAggPlusWorkflow, read as it reads them."""

import math
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, blocks
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option

LARGEST_MODULUS = 2**62  # Flower's words are int64
COPIES = (
    "All clients have the same update. Under SecAgg+ a strategy is handed copies of the mean, so "
    "record a round with it off."
)


@dataclass(frozen=True)
class Graph:
    """Flower's shuffled ring for one round."""

    clients: int
    shares: int  # that each client makes
    threshold: int

    @property
    def group(self) -> int:
        """A client and its neighbours, who are equally many on either side."""
        return min(self.shares // 2 * 2 + 1, self.clients)

    @property
    def fault(self) -> str | None:
        """Why no round can finish."""
        if self.group > self.shares:
            return (
                f"With an even num_shares, Flower links {self.group} clients and each makes only "
                f"{self.shares} shares. Use an odd number."
            )
        if self.threshold > self.group:
            return f"The threshold is {self.threshold}, and only {self.group} clients hold a share."
        return None


@dataclass(frozen=True)
class Losses:
    """What Flower's encoding does to one round."""

    entries: int  # over all clients
    clipped: int
    wrapped: int  # words of the sum
    blurred: int  # entries whose change is not zero, and under a step
    clipping: float  # the squared error on the mean, summed over entries
    rounding: float  # the same, expected
    signal: float  # the squared norm of the mean change

    @property
    def error(self) -> float:
        """Of the mean, over the norm of the mean change."""
        return math.sqrt((self.clipping + self.rounding) / self.signal) if self.signal else 0.0


@dataclass(frozen=True, kw_only=True)
class Encoding(Options):
    """A client sends its weight level, then its values times level / quantization_range."""

    max_weight: float = option(
        1000.0, "The sample count that has full weight.", at_least=1e-9, at_most=1e30
    )
    clipping_range: float = option(
        8.0, "Weighted values are cut to this range.", at_least=1e-30, at_most=1e30
    )
    quantization_range: int = option(2**22, "The levels in that range.", at_least=1)
    modulus_range: int = option(
        2**32, "The modulus of the masked sum.", at_least=1, at_most=LARGEST_MODULUS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.modulus_range.bit_count() != 1 or self.modulus_range <= self.quantization_range:
            raise InputError(
                "Flower needs a modulus_range that is a power of 2 and above quantization_range, "
                f"not {self.modulus_range}."
            )

    @property
    def step(self) -> float:
        """For a client with `max_weight` samples."""
        return 2 * self.clipping_range / self.quantization_range

    @property
    def overflows(self) -> bool:
        """Whether the top of the range is beyond the int32 to which Flower rounds."""
        return bool(np.float32(self.quantization_range) >= 2**31)

    def levels(self, counts: Floats) -> Floats:
        return np.asarray(np.rint(counts / self.max_weight * self.quantization_range))

    def variance(self) -> float:
        """Of a client's error on an entry: its stochastic rounding, and float32 arithmetic."""
        return self.step**2 / 6 + self._float_variance

    @property
    def _float_variance(self) -> float:
        return float(np.spacing(np.float32(self.clipping_range))) ** 2 / 12

    def losses(self, changes: Floats, base: Floats | None, counts: Floats) -> Losses:
        """For clients that send `base` plus their row of `changes`, (clients, d)."""
        limit, levels = self.clipping_range, self.levels(counts)
        ratios = levels[:, None] / self.quantization_range
        scale = 1 / ratios.sum() if ratios.any() else np.inf
        clipped = blurred = 0
        wrapped = int(levels.sum() >= self.modulus_range)
        clipping = rounding = signal = 0.0
        for part in blocks(changes.shape[1]):
            start = 0 if base is None else base[part]
            total = np.zeros(len(changes[0, part]))
            lost, mean = total.copy(), total.copy()
            for ratio, count, row in zip(ratios, counts, changes[:, part], strict=True):
                change = row.astype(float)
                wanted = ratio * (change + start)
                kept = wanted.clip(-limit, limit)
                words = (kept + limit) / self.step
                clipped += _how_many(kept != wanted)
                blurred += _how_many((change != 0) & (np.abs(ratio * change) < self.step))
                wrapped += _how_many(words >= 2**31)
                rounding += float((words % 1) @ (1 - words % 1)) * self.step**2
                total += words
                lost += wanted - kept
                mean += change * count / counts.sum()
            wrapped += _how_many(total >= self.modulus_range)
            clipping += float(lost @ lost)
            signal += float(mean @ mean)
        rounding += changes.size * self._float_variance
        errors = (clipping * scale**2, rounding * scale**2) if ratios.any() else (0.0, np.inf)
        return Losses(changes.size, clipped, wrapped, blurred, *errors, signal)


@dataclass(frozen=True, kw_only=True)
class Settings(Encoding):
    """An integer counts and a float is a fraction, but the integer 1 means 1.0."""

    num_shares: int | float = option(
        1.0, "A client and its neighbours; a float is a share of the clients.", above=0, at_most=1e9
    )
    reconstruction_threshold: int | float = option(
        0.7, "Shares that rebuild a key; a float is a share of num_shares.", above=0, at_most=1e9
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        shares, threshold = self.num_shares, self.reconstruction_threshold
        if _counts(shares) and shares == 2:
            raise InputError("Flower refuses num_shares=2. Give 3 or more, or a fraction.")
        if not _counts(threshold) and threshold > 1:
            raise InputError(
                f"Flower reads the float reconstruction_threshold={threshold} as a fraction, and "
                "refuses one above 1. Write a number of shares without a decimal point."
            )
        if _counts(shares) and _counts(threshold) and threshold >= shares:
            raise InputError(
                f"Flower refuses reconstruction_threshold={threshold} with num_shares={shares}. "
                "Give a smaller threshold, or 1.0 for all the shares."
            )

    def graph(self, clients: int) -> Graph:
        shares, threshold = self.num_shares, self.reconstruction_threshold
        if not _counts(shares):
            shares = round(shares * clients)
            if shares < clients and shares % 2 == 0:
                shares += 1
            if shares <= 2:
                shares = clients
        if not _counts(threshold):
            threshold = max(round(threshold * shares), 2)
        return Graph(clients, int(shares), int(threshold))


def are_copies(updates: Floats) -> bool:
    return all(np.array_equal(row, updates[0]) for row in updates[1:]) and bool(updates[0].any())


def _counts(value: float) -> bool:
    return isinstance(value, int) and value != 1


def _how_many(flags: Flags) -> int:
    return int(np.count_nonzero(flags))
