"""How far an estimate is from the truth."""

import numpy as np

from secagg_bench.arrays import Floats, blocks

FLOOR_DB = -200.0


def nmse_db(estimate: Floats, truth: Floats) -> Floats:
    """10·log10(‖error‖²/‖truth‖²) along the last axis; NaN where the truth is zero."""
    estimate, truth = np.asarray(estimate), np.asarray(truth)
    error = energy = np.zeros(())
    for part in blocks(truth.shape[-1]):
        true = truth[..., part].astype(np.float64)
        error = error + np.sum((estimate[..., part] - true) ** 2, axis=-1)
        energy = energy + np.sum(true**2, axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(energy > 0, np.maximum(10 * np.log10(error / energy), FLOOR_DB), np.nan)


def median_and_best(errors: Floats) -> tuple[float, float]:
    """Over the clients that have an error. The lowest error is the worst case for privacy."""
    known = errors[~np.isnan(errors)]
    return (float(np.median(known)), float(known.min())) if known.size else (np.nan, np.nan)
