"""95% confidence intervals."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Interval:
    """NaN throughout when there is no value; NaN limits when there is only one."""

    value: float
    low: float = math.nan
    high: float = math.nan


def mean_interval(values: ArrayLike, least: float = -math.inf, most: float = math.inf) -> Interval:
    """Student's interval for the mean over trials, cut to the range that the measure can take."""
    from scipy.special import stdtrit

    sample = np.asarray(values, np.float64)
    sample = sample[~np.isnan(sample)]
    if not sample.size:
        return Interval(math.nan)
    mean = float(sample.mean())
    if sample.size == 1 or not math.isfinite(mean):
        return Interval(mean)
    half = float(stdtrit(sample.size - 1, 0.975) * sample.std(ddof=1) / math.sqrt(sample.size))
    return Interval(mean, max(mean - half, least), min(mean + half, most))


def rate_interval(hits: int, count: int) -> Interval:
    """Wilson's interval for a proportion."""
    centre = (hits + Z**2 / 2) / (count + Z**2)
    half = Z * math.sqrt(hits * (count - hits) / count + Z**2 / 4) / (count + Z**2)
    return Interval(hits / count, centre - half if hits else 0, min(centre + half, 1))


def pooled_share(shares: ArrayLike, counts: ArrayLike) -> Interval:
    """`rate_interval` over the records of all trials, as if they were independent."""
    shares, counts = np.asarray(shares, float), np.asarray(counts, float)
    known = ~np.isnan(shares * counts)
    if not (count := int(counts[known].sum())):
        return Interval(math.nan)
    hits = float(shares[known] @ counts[known])
    return replace(rate_interval(round(hits), count), value=hits / count)
