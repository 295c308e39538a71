"""How far an estimate is from the truth."""

import numpy as np

from secagg_bench.arrays import Floats

FLOOR_DB = -200.0


def nmse_db(estimate: Floats, truth: Floats) -> Floats:
    """10·log10(‖error‖²/‖truth‖²) along the last axis; NaN where the truth is zero."""
    truth = np.asarray(truth, np.float64)
    error, energy = np.sum((estimate - truth) ** 2, axis=-1), np.sum(truth**2, axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(energy > 0, np.maximum(10 * np.log10(error / energy), FLOOR_DB), np.nan)


def median_and_best(errors: Floats) -> tuple[float, float]:
    """Over the clients that have an error. The lowest error is the worst case for privacy."""
    known = errors[~np.isnan(errors)]
    return (float(np.median(known)), float(known.min())) if known.size else (np.nan, np.nan)
