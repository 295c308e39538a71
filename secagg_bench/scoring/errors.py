"""How far an estimate is from the truth."""

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, blocks

FLOOR_DB = -200.0
LARGEST = 0.01
SAMPLE = 2**17


def nmse_db(estimate: Floats, truth: Floats) -> Floats:
    """10·log10(‖error‖²/‖truth‖²) along the last axis; NaN where the truth is zero."""
    estimate, truth = np.asarray(estimate), np.asarray(truth)
    error = energy = np.zeros(())
    for part in blocks(truth.shape[-1]):
        true = truth[..., part].astype(np.float64)
        missed = estimate[..., part] - true
        error, energy = error + np.vecdot(missed, missed), energy + np.vecdot(true, true)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(energy > 0, np.maximum(10 * np.log10(error / energy), FLOOR_DB), np.nan)


def median_and_best(errors: Floats) -> tuple[float, float]:
    """Over the clients that have an error. The lowest error is the worst case for privacy."""
    known = errors[~np.isnan(errors)]
    return (float(np.median(known)), float(known.min())) if known.size else (np.nan, np.nan)


def largest_entries(vector: Floats) -> Flags:
    """The largest hundredth of the entries that are not zero, which can swamp an error in dB."""
    sizes, count = np.abs(vector), np.count_nonzero(vector)
    if count < 2:
        return np.zeros(len(vector), bool)
    rank = len(vector) - int(np.ceil(LARGEST * count)) - 1
    return np.asarray(sizes > np.partition(sizes, rank)[rank])


def sampled(vector: Floats) -> Floats:
    """Evenly spaced entries of a very long vector. An odd step visits every column of a layer."""
    return vector[:: len(vector) // SAMPLE | 1]


def decided(mean: Floats) -> Flags:
    """The entries that have a sign. A tie may have rounding in it."""
    return np.asarray(np.abs(mean) > 1e-6 * np.abs(mean).max())
