"""Whether the shares of a cell's records exceed chance, a control or a proven limit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.base.intervals import Interval, mean_interval, pooled_share, rate_interval
from secagg_bench.scoring.catalogue import COLUMNS

if TYPE_CHECKING:
    import pandas as pd

BOUND = "records_identified_bound"
MOST_IDENTIFIED = 0.2  # the highest proven limit that counts as protection
SUSPICIOUS = 0.2  # a lead that too few records may fail to prove
FEWEST_TRIALS = 3  # for an interval over trials
LUCK = 0.01  # copies count if chance gives as many less often than this
# Each test of which records a client holds has these columns, under a prefix of its own.
TESTS = tuple(
    name.removesuffix("_identified_chance") for name in COLUMNS if "_identified_chance" in name
)


def share(trials: pd.DataFrame, test: str, name: str) -> Interval:
    return pooled_share(trials[f"{test}_{name}"], trials[f"{test}_scored"])


def leads(trials: pd.DataFrame, test: str, one: str, other: str, over_trials: bool = False) -> bool:
    """Whether one share exceeds another. The records of one round are not independent."""
    rival = share(trials, test, other)
    # The chance of naming the right client is known, not measured.
    if not share(trials, test, one).low > (rival.value if "attributed" in other else rival.high):
        return False
    gaps = (trials[f"{test}_{one}"] - trials[f"{test}_{other}"]).dropna()
    return not over_trials or len(gaps) < FEWEST_TRIALS or mean_interval(gaps).low > 0


def are_identified(trials: pd.DataFrame) -> bool:
    return any(leads(trials, test, "identified", "identified_chance") for test in TESTS)


def are_too_few(trials: pd.DataFrame) -> bool:
    """Whether a perfect test, or the large lead that was seen, could pass for chance."""
    count = int(trials["records_scored"].sum())
    found, chance = (share(trials, "records", one) for one in ("identified", "identified_chance"))
    hidden = found.value - chance.value > SUSPICIOUS
    return not count or hidden or not rate_interval(count, count).low > chance.high


def exceeds_limit(trials: pd.DataFrame) -> bool:
    """Whether more were identified than the proven limit allows, over records and over trials."""
    bound = trials[BOUND].mean()
    over_records = share(trials, "records", "identified").low > bound
    return bool(over_records and not mean_interval(trials["records_identified"]).low <= bound)


def are_limited(trials: pd.DataFrame) -> bool:
    return bool(trials[BOUND].max() <= MOST_IDENTIFIED) and not exceeds_limit(trials)


def are_copied(trials: pd.DataFrame) -> bool:
    """Whether luck cannot explain the copies. Where chance is nil, one is enough."""
    from scipy.special import bdtrc

    if not (exact := trials["records_exact"].fillna(0)).any():
        return False
    counts = trials["records_compared"].fillna(trials["records_scored"]).fillna(0).clip(lower=1)
    count = int(counts.sum())
    chance = float(trials["records_exact_chance"].fillna(0) @ counts) / count
    if are_limited(trials):
        # Against a proof, that no stranger happened to be copied does not show that none can be.
        chance = max(chance, 1 / (count + 1))
    return bool(bdtrc(max(int(np.rint(exact @ counts)), 1) - 1, count, chance) < LUCK)
